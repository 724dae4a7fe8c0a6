import json
from dataclasses import replace

import numpy as np
import pytest

from analyses import edited_at_random, mirrored, phantom_analysis, with_masks, with_phases
from breast_dce.core.result import Contrast
from breast_dce.measure.findings import measure_findings


def flat(value, path=""):
    """Each leaf of a JSON value, by its path."""
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {leaf: found for key, item in items for leaf, found in flat(item, f"{path}/{key}").items()}


def test_the_json_has_the_public_keys():
    result = json.loads(json.dumps(measure_findings(phantom_analysis()).as_json(), allow_nan=False))
    first = result["lesions"][0]
    assert [phase["time_s"] for phase in result["phases"]] == [None, 0, 120, 240]
    assert (first["id"], first["score"], first["side"]) == (1, 0.95, "right")
    assert first["center_lps_mm"] == pytest.approx([-92, -58, 17], abs=1)
    assert first["volume_ml"] == pytest.approx(5.8, abs=0.3)
    assert first["malignancy"].items() >= {"baum_score": 5, "probability": None}.items()
    assert result["bpe"]["left"].items() >= {"category": "minimal", "source": "estimate"}.items()
    assert result["density"]["right"]["percent"] == pytest.approx(15, abs=1)
    assert result["warnings"] == []


@pytest.mark.parametrize("spec", [{}, {"pixel_mm": 1.4}, {"fat_saturated": False}, {"posts": 7, "interval_s": 60.0}])
def test_each_phantom_lesion_has_its_curve_type(spec):
    curves = [lesion.kinetics for lesion in measure_findings(phantom_analysis(**spec)).lesions]
    assert [curve.mean.type for curve in curves] == ["washout", "plateau", "persistent"]
    assert [curve.worst.type for curve in curves] == ["washout", "plateau", "persistent"]


@pytest.mark.parametrize("gain", [1e-4, 37.3])
def test_no_figure_depends_on_the_intensity_scale(gain):
    analysis = phantom_analysis(background_enhancement=0.3)
    scaled = with_phases(analysis, lambda _, phase: replace(phase, array=phase.array * np.float32(gain)))
    expected = flat(measure_findings(analysis).as_json())
    assert flat(measure_findings(scaled).as_json()) == pytest.approx(expected, abs=1e-3)


def test_a_mirror_image_swaps_sides_and_changes_no_figure():
    original = measure_findings(phantom_analysis()).as_json()
    other = {"right": "left", "left": "right"}
    for lesion in original["lesions"]:
        lesion["side"] = other[lesion["side"]]
        lesion["location"]["clock_hour"] = 12 - lesion["location"]["clock_hour"]
        lesion["center_lps_mm"][0] *= -1
        lesion["kinetics"]["worst_lps_mm"][0] *= -1
    for key in ("bpe", "density"):
        original[key] = {other[side]: grade for side, grade in original[key].items()}
    for key in ("bpe_asymmetry_points", "fgt_asymmetry_points"):
        original[key] *= -1
    assert flat(measure_findings(mirrored(phantom_analysis())).as_json()) == pytest.approx(flat(original), abs=1e-3)


def test_a_sagittal_scan_of_one_breast_agrees_with_the_axial_one():
    findings = measure_findings(phantom_analysis(plane="sagittal"))
    (sagittal,), axial = findings.lesions, measure_findings(phantom_analysis()).lesions[0]
    assert (list(findings.bpe), list(findings.density), findings.bpe_symmetric) == (["right"], ["right"], None)
    assert sagittal.malignancy == axial.malignancy
    assert vars(sagittal.location) == pytest.approx(vars(axial.location), abs=2)
    assert sagittal.diameters_mm == pytest.approx(axial.diameters_mm, abs=2)


def test_lesions_are_ranked_by_score_and_then_those_without_one_by_volume():
    analysis = phantom_analysis()
    renumbered = np.array([0, 700, 5, 40], np.uint16)[analysis.masks.lesions]
    edited = replace(with_masks(analysis, lesions=renumbered), scores={40: 0.0, 5: float("nan"), 9: 0.99})
    lesions = measure_findings(edited).lesions
    assert [(lesion.id, lesion.score) for lesion in lesions] == [(40, 0.0), (700, None), (5, None)]
    assert "No detector" in lesions[1].unknown["score"]


def test_an_empty_lesion_mask_is_an_empty_list_and_no_mask_is_null():
    analysis = phantom_analysis()
    assert measure_findings(with_masks(analysis, lesions=0 * analysis.masks.lesions)).as_json()["lesions"] == []
    assert measure_findings(with_masks(analysis, lesions=None)).as_json()["lesions"] is None


def test_a_t1_alone_gives_density_only():
    findings = measure_findings(phantom_analysis(posts=0))
    assert (findings.lesions, findings.bpe, list(findings.density)) == (None, None, ["right", "left"])
    assert "no post-contrast" in findings.unknown["lesions"]


def test_an_exam_without_contrast_is_never_negative():
    analysis = replace(phantom_analysis(lesions=()), contrast=Contrast(False, "The heart does not enhance."))
    findings = measure_findings(analysis)
    assert (findings.lesions, findings.bpe, findings.bpe_symmetric) == (None, None, None)
    assert any("neither show nor exclude" in warning for warning in findings.warnings)


@pytest.mark.parametrize("spec", [{"posts": 1}, {"posts": 3, "interval_s": 10.0}])
def test_without_a_late_phase_there_is_a_rise_but_no_type(spec):
    findings = measure_findings(phantom_analysis(**spec))
    lesion = findings.lesions[0]
    assert lesion.kinetics.worst.rise == "fast"
    assert (lesion.kinetics.worst.type, lesion.functional_volume_ml, lesion.malignancy.baum_score) == (None,) * 3
    assert {"type", "shares_percent", "functional_volume_ml", "baum_score"} <= set(lesion.unknown)
    assert "no curve types" in findings.warnings[0]


def test_unknown_times_stay_unknown_and_the_assumed_phases_are_named():
    findings = measure_findings(with_phases(phantom_analysis(), lambda _, phase: replace(phase, time_s=None)))
    assert {(phase.time_s, phase.since_injection_s) for phase in findings.phases} == {(None, None)}
    assert findings.lesions[0].kinetics.worst.type == "washout"
    assert "phase 1 to be early and phase 3 to be late" in findings.warnings[0]


def test_an_empty_breast_mask_leaves_lesions_measured_but_without_a_side():
    analysis = phantom_analysis()
    findings = measure_findings(with_masks(analysis, breast=0 * analysis.masks.breast))
    assert (findings.density, findings.bpe, findings.lesions[0].side) == (None, None, None)
    assert findings.lesions[0].malignancy.baum_score == 5
    assert {"The breast mask is empty.", "Lesion 1 lies outside the breast mask."} <= set(findings.warnings)


def test_a_lesion_in_pieces_spans_them_all_and_says_so():
    analysis = phantom_analysis()
    findings = measure_findings(with_masks(analysis, lesions=np.minimum(analysis.masks.lesions, 2)))
    merged = findings.lesions[1]
    assert (merged.pieces, merged.morphology.shape) == (2, "round")
    assert merged.diameters_mm[0] == pytest.approx(np.linalg.norm([30, 14, 34]) + (16 + 13) / 2, abs=2)
    assert "2 separate pieces" in findings.warnings[0]


def test_warnings_from_every_stage_appear_once():
    analysis = phantom_analysis()
    analysis = replace(analysis, exam=replace(analysis.exam, warnings=("A", "B")), warnings=("B", "C"))
    assert measure_findings(analysis).warnings == ("A", "B", "C")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(20))
def test_after_any_edit_each_null_has_a_reason(seed):
    result = measure_findings(edited_at_random(seed)).as_json()
    assert {key for key, value in result.items() if value is None} <= set(result["unknown"])
    for lesion in result["lesions"]:
        unknown = lesion["unknown"]
        nulls = {path.rsplit("/")[-1] for path, value in flat(lesion).items() if value is None}
        derived = {"edge_width_mm", "variation", "core_to_rim", "late_change_percent", "baum_category", "spread"}
        assert nulls - derived - set(lesion["malignancy"]["baum_parts"]) <= set(unknown)
        assert sorted(lesion["diameters_mm"], reverse=True) == lesion["diameters_mm"]
