"""FGT and BPE on the real exams, from the pre-contrast and the early phase."""

from dataclasses import replace
from functools import cache

import numpy as np
import pydicom
import pytest

from analyses import analysis_of
from breast_dce.anatomy.vessels import without_vessels
from breast_dce.core.grid import Grid
from breast_dce.core.masks import Masks
from breast_dce.core.orientation import Reorientation
from breast_dce.imaging.registration.phases import register_phases
from breast_dce.io.load import load_exam
from breast_dce.measure.findings import measure_findings
from exams import dice, find_anatomy, outlines
from real_data import unpacked


def standard(exam):
    return exam.reoriented(Reorientation.to_standard(exam.grid))


def scanned(name):
    exam = load_exam([unpacked(name)])
    return standard(replace(exam, phases=exam.phases[:2]))


def with_arrays(exam, *arrays):
    return replace(exam, phases=tuple(replace(p, array=a) for p, a in zip(exam.phases, arrays, strict=True)))


def registered(exam):
    anatomy = find_anatomy(exam)
    post, _ = next(register_phases(exam, anatomy.breast))
    return with_arrays(exam, exam.pre.array, post), anatomy


def analysed(exam, anatomy, lesions=None):
    assert anatomy.warnings == () and anatomy.doubt is None
    fgt = without_vessels(anatomy.fgt, exam)
    return analysis_of(exam, Masks(exam.grid, anatomy.body, anatomy.breast, fgt, lesions, {}))


def bpe(*arguments):
    (grade,) = measure_findings(analysed(*arguments)).bpe.values()
    return grade


@cache
def sagittal():
    exam = scanned("ispy1-1002")
    return exam, *registered(exam)


def test_the_fatty_exam_matches_its_outlines_through_failed_saturation_and_reads_least_dense():
    exam, anatomy = registered(scanned("duke-153"))
    seg = next(
        path
        for path in unpacked("duke-153").rglob("*.dcm")
        if len(list(path.parent.iterdir())) == 1 and pydicom.dcmread(path, specific_tags=["Modality"]).Modality == "SEG"
    )
    drawn = outlines(seg, exam.grid)

    def overlaps(mask, numbers):
        slices = [drawn[number].any(axis=(1, 2)) for number in numbers]
        return np.array([dice(mask[z] > 0, drawn[number][z]) for number, z in zip(numbers, slices, strict=True)])

    analysis = analysed(exam, anatomy)
    # These only guard against getting worse. The aims are 0.72 and 0.93, which the starter misses.
    assert overlaps(analysis.masks.fgt, (1, 2)).mean() >= 0.6
    assert overlaps(analysis.masks.breast, (3, 4, 5)).mean() >= 0.89
    # Model-labelled: the brightest of the escaped fat, in the medial left breast.
    assert analysis.masks.fgt[50:62, 165:200, 272:295].mean() < 0.02

    fatty = max(grade.percent for grade in measure_findings(analysis).density.values())
    small = scanned("uta-24")
    for other in (analysed(*sagittal()[1:]), analysed(small, find_anatomy(small))):
        assert min(grade.percent for grade in measure_findings(other).density.values()) > 2 * fatty


def test_a_t1_alone_reads_like_its_whole_exam():
    def percents(path):
        exam = standard(load_exam([path]))
        return [grade.percent for grade in measure_findings(analysed(exam, find_anatomy(exam))).density.values()]

    assert max(percents(next(unpacked("duke-153").glob("*/*t1 tse*")))) < 5
    assert percents(unpacked("uta-24") / "pre.nii") == pytest.approx([34.5, 24.5], abs=3)


def test_bpe_rises_when_the_enhancement_is_scaled_up():
    _, exam, anatomy = sagittal()
    pre, post = (phase.array for phase in exam.phases)
    grades = [bpe(with_arrays(exam, pre, pre + scale * (post - pre)), anatomy) for scale in (0.5, 1, 1.5, 2.5)]
    assert (np.diff([grade.percent for grade in grades]) > 3).all()
    assert (np.diff([grade.median_enhancement_percent for grade in grades]) > 0).all()


def test_bpe_holds_with_the_scanners_gain_and_in_a_mirror():
    exam, *original = sagittal()
    quiet = with_arrays(exam, *(phase.array * np.float32(0.037) for phase in exam.phases))
    mirror = standard(replace(exam, grid=Grid(exam.grid.shape, np.diag([-1, 1, 1, 1]) @ exam.grid.affine), origin={}))
    for changed in (quiet, mirror):
        assert bpe(*registered(changed)).percent == pytest.approx(bpe(*original).percent, abs=1)


def test_bpe_holds_when_a_lesion_is_planted_in_the_gland():
    _, exam, anatomy = sagittal()
    gland = np.argwhere(analysed(exam, anatomy).masks.fgt)
    offsets_mm = (np.moveaxis(np.indices(exam.grid.shape), 0, -1) - gland[len(gland) // 3]) * exam.grid.spacing_mm
    lesion = np.linalg.norm(offsets_mm, axis=-1) < 8
    pre, post = (phase.array for phase in exam.phases)
    level = np.median(pre[tuple(gland.T)])
    planted = with_arrays(exam, np.where(lesion, level, pre), np.where(lesion, 2.8 * level, post))
    measured = bpe(planted, find_anatomy(planted), lesion.astype(np.uint8))
    assert measured.percent == pytest.approx(bpe(exam, anatomy).percent, abs=1)
