from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import breast_dce
from breast_dce.core.masks import AIR
from breast_dce.imaging.gain import divided, estimate_gains
from breast_dce.io.load import load_standard
from exams import find_anatomy, standard_phantom, write_phases
from real_data import unpacked

GAINS = [0.8, 0.9, 0.95, 1.0, 1.06, 1.15, 1.24, 1.4, 4.0]


def with_gains(exam, *gains):
    posts = (
        replace(phase, array=phase.array * np.float32(gain)) for phase, gain in zip(exam.posts, gains, strict=True)
    )
    return replace(exam, phases=(exam.phases[0], *posts))


@cache
def phantom(**spec):
    exam = standard_phantom(posts=2, **spec)[1]
    return exam, find_anatomy(exam)


@pytest.mark.parametrize(
    "spec", [{}, {"fat_saturated": False}, {"plane": "sagittal", "fgt_share": 0.6, "background_enhancement": 1.0}]
)
def test_any_change_of_gain_is_measured_to_3_percent_and_divided_out(spec):
    exam, anatomy = phantom(**spec)
    for gain in GAINS:
        changed = with_gains(exam, gain, gain)
        gains = estimate_gains(changed, anatomy.tissues)
        assert gains.factors == pytest.approx([gain, gain], rel=0.03)
        assert bool(gains.warnings) is (gain != 1)
        assert divided(changed, gains).posts[1].array.sum() == pytest.approx(exam.posts[1].array.sum(), rel=0.03)


def test_each_phase_has_its_own_gain():
    exam, anatomy = phantom()
    assert estimate_gains(with_gains(exam, 1, 1.12), anatomy.tissues).factors == pytest.approx([1, 1.12], rel=0.03)


@pytest.mark.parametrize("name", ["duke-153", "ispy1-1002", "nact-06", "uta-24"])
def test_in_real_exams_it_is_right_to_3_percent_or_unknown(name):
    exam, _ = load_standard([unpacked(name)])
    exam = replace(exam, phases=exam.phases[:2])
    tissues = find_anatomy(exam).tissues
    assert estimate_gains(exam, tissues).warnings == ()
    for gain in (0.9, 1.12):
        gains = estimate_gains(with_gains(exam, gain), tissues)
        assert gains.factors is None or gains.factors == pytest.approx([gain], rel=0.03)


def test_without_noise_in_the_air_a_small_change_is_unknown_and_a_large_one_corrected():
    exam, anatomy = phantom()
    blanked = replace(exam, phases=tuple(replace(one, array=one.array * (anatomy.body != AIR)) for one in exam.phases))
    assert estimate_gains(blanked, anatomy.tissues).factors is None
    doubted = estimate_gains(with_gains(blanked, 1.15, 1.15), anatomy.tissues)
    assert doubted.factors is None and "may have changed" in doubted.warnings[0]
    assert estimate_gains(with_gains(blanked, 2, 2), anatomy.tissues).factors == pytest.approx([2, 2], rel=0.1)


def test_the_findings_are_those_of_the_unchanged_exam(tmp_path):
    exam, _ = phantom(plane="sagittal", background_enhancement=0.22)
    plain, changed = (
        breast_dce.analyze(write_phases(one, tmp_path / name), tmp_path / f"{name}-result")
        for name, one in (("plain", exam), ("changed", with_gains(exam, 1.15, 1.15)))
    )
    assert [phase.gain for phase in changed.phases] == pytest.approx([1, 1.15, 1.15], rel=0.03)
    assert changed.bpe["right"].percent == pytest.approx(plain.bpe["right"].percent, abs=3)
    rises = (one.lesions[0].kinetics.mean.early_percent for one in (plain, changed))
    assert next(rises) == pytest.approx(next(rises), abs=6)
    assert breast_dce.remeasure(tmp_path / "changed-result").phases == changed.phases
