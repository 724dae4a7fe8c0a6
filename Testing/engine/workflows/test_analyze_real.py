"""The whole analysis on the real exams. Only ``duke-153`` is new to all the starter models."""

import shutil
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from scipy import ndimage

import breast_dce
import planted
from breast_dce.core.candidates import candidate_labels
from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Grid
from breast_dce.core.masks import AIR, CHEST
from breast_dce.core.orientation import Reorientation
from breast_dce.imaging.resample import CPU
from breast_dce.io.load import load_exam
from breast_dce.measure.projection import projected, with_nodes_shown
from breast_dce.workflows.models import named_search
from exams import dice, find_anatomy, outlines, write_phases
from real_data import truth, unpacked

CANCERS = ["duke-153", "ispy1-1002", "nact-06"]


@pytest.fixture(scope="module", params=[*CANCERS, "uta-24"])
def analysed(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real") / "result"
    findings = breast_dce.analyze(unpacked(request.param), folder)
    analysis = breast_dce.read_analysis(folder)
    shutil.rmtree(folder)
    return request.param, findings, analysis


def only(*names):
    return pytest.mark.parametrize("analysed", names, indirect=True)


def assert_cancer_comes_first(findings, analysis, box_lps_mm, side):
    low, high = np.sort(box_lps_mm, axis=0)
    first = findings.lesions[0]
    assert first.side == side
    assert (low < first.center_lps_mm).all() and (first.center_lps_mm < high).all()
    for name in ("resnet", "yolo"):
        heat = analysis.heatmaps[name]
        peak = heat.grid.to_lps(np.unravel_index(heat.array.argmax(), heat.grid.shape))
        assert (low < peak).all() and (peak < high).all(), name


@only(*CANCERS)
def test_the_first_lesion_is_the_known_cancer_and_both_heatmaps_peak_on_it(analysed):
    name, findings, analysis = analysed
    assert_cancer_comes_first(findings, analysis, truth(name)["box_lps_mm"], truth(name)["side"])


@only(*CANCERS)
def test_so_it_is_after_mirroring_rescaling_and_reorienting(analysed, tmp_path):
    name, original, _ = analysed
    exam = load_exam([unpacked(name)])
    mirrored = Grid(exam.grid.shape, np.diag([-1, 1, 1, 1]) @ exam.grid.affine)
    phases = tuple(replace(phase, array=phase.array * np.float32(0.037)) for phase in exam.phases)
    paths = write_phases(DceExam(mirrored, phases).reoriented(Reorientation((1, 0, 2), (-1, 1, -1))), tmp_path / "in")
    selection = breast_dce.Selection(times_s=tuple(phase.time_s for phase in exam.posts))
    findings = breast_dce.analyze(paths, tmp_path / "out", selection=selection)
    analysis = breast_dce.read_analysis(tmp_path / "out")
    shutil.rmtree(tmp_path)

    side = "left" if truth(name)["side"] == "right" else "right"
    assert_cancer_comes_first(findings, analysis, np.multiply(truth(name)["box_lps_mm"], (-1, 1, 1)), side)
    assert findings.lesions[0].volume_ml == pytest.approx(original.lesions[0].volume_ml, rel=0.1)


def test_contrast_is_seen_and_no_mark_is_in_heart_skin_or_chest_wall(analysed):
    _, findings, analysis = analysed
    assert findings.contrast.arrived
    masks = analysis.masks
    assert not np.isin(masks.body[masks.lesions > 0], (AIR, CHEST)).any()
    for lesion in findings.lesions:
        index = np.rint(masks.grid.to_index(lesion.center_lps_mm)).astype(int)
        reach = np.ceil(3 / masks.grid.spacing_mm).astype(int)
        assert masks.body[tuple(slice(max(i - r, 0), i + r + 1) for i, r in zip(index, reach, strict=True))].all()


@only("duke-153")
def test_the_breast_without_cancer_has_no_mark(analysed):
    assert {lesion.side for lesion in analysed[1].lesions} == {"right"}


@only("duke-153")
def test_non_mass_enhancement_behind_the_cancer_is_not_taken_for_background(analysed):
    """Model-labelled: it lies in the segment of a multifocal cancer, and the other breast has none."""
    assert any(lesion.volume_ml > 2 for lesion in analysed[1].lesions[1:])


@only("nact-06")
def test_shrunken_tumours_of_8_mm_are_found_beside_a_large_cancer(analysed):
    name, _, analysis = analysed
    host = planted.make_host(analysis.exam, find_anatomy(analysis.exam), np.array(truth(name)["box_lps_mm"]))
    donors = planted.read_donors(planted.held_out_rows(unpacked("cancer-windows") / "slices.csv")[:160])
    found, false = planted.search(host, donors, 8, 0, named_search([], CPU))
    assert len(found) == planted.LESIONS_PER_PASS
    assert found.sum() >= 13
    assert false <= 2


@only("uta-24")
def test_diffuse_enhancement_is_kept_among_the_dismissed_and_not_marked(analysed):
    findings = analysed[1]
    assert any(one.kind == "background enhancement" for one in findings.dismissed)
    assert len(findings.lesions) <= 2
    assert all(lesion.volume_ml < 1 for lesion in findings.lesions)


@only("nact-06")
def test_a_large_axillary_node_is_one_node_and_shows_in_the_projection(analysed):
    _, findings, analysis = analysed
    (node,) = (one for one in findings.nodes if np.linalg.norm(np.subtract(one.center_lps_mm, (110, 60, -11))) < 10)
    assert node.place == "axillary" and node.short_axis_mm > 10
    masks = with_nodes_shown(analysis.masks, analysis.candidates)
    outline = candidate_labels(analysis.candidates, masks.grid) == node.id
    assert projected(outline.astype(np.float32), masks, 2).sum() == outline.any(axis=2).sum()


@only("ispy1-1002")
def test_a_cancer_5_mm_from_the_edge_of_the_field_of_view_is_found(analysed, tmp_path):
    name, _, analysis = analysed
    exam, (rows, _, _) = analysis.exam, np.nonzero(analysis.masks.lesions == 1)
    box = np.s_[: rows.max() + round(5 / exam.grid.spacing_mm[0]), :, :]
    cropped = DceExam(exam.grid.cropped(box), tuple(replace(phase, array=phase.array[box]) for phase in exam.phases))
    first = breast_dce.analyze(write_phases(cropped, tmp_path / "in"), tmp_path / "out", register="none").lesions[0]
    low, high = np.sort(truth(name)["box_lps_mm"], axis=0)
    assert (low < first.center_lps_mm).all() and (first.center_lps_mm < high).all()


@only("duke-153")
def test_the_clock_hour_is_that_of_the_known_box_seen_from_the_nipple(analysed):
    """The collection's table says 11 o'clock. As scanned, the cancer lies 12 mm below the nipple."""
    name, findings, analysis = analysed
    nipple = analysis.masks.nipples_lps_mm["right"]
    # Model-labelled, from the post-contrast slices.
    assert np.linalg.norm(np.subtract(nipple, (-76, -135, -29))) < 5
    dx, _, dz = np.mean(truth(name)["box_lps_mm"], axis=0) - nipple
    assert findings.lesions[0].location.clock_hour == round(np.degrees(np.arctan2(dx, dz)) / 30) % 12


@only("duke-153")
def test_the_masks_match_the_outlined_slices(analysed):
    name, _, analysis = analysed
    files = (path for path in unpacked(name).rglob("*.dcm") if path.stat().st_size > 0)
    seg = next(path for path in files if pydicom.dcmread(path, specific_tags=["Modality"]).Modality == "SEG")
    drawn = outlines(seg, analysis.exam.grid)

    def overlaps(mask, numbers):
        slices = [drawn[number].any(axis=(1, 2)) for number in numbers]
        return [dice(mask[z], drawn[number][z]) for number, z in zip(numbers, slices, strict=True)]

    assert np.mean(overlaps(analysis.masks.breast > 0, (3, 4, 5))) >= 0.89
    assert sorted(overlaps(analysis.otsu == 1, (3, 4, 5))) == pytest.approx([0.58, 0.61, 0.81], abs=0.02)


@only("duke-153")
def test_registration_leaves_under_a_third_of_the_motion_residue(analysed):
    """ANTs leaves 63% of it, so this is half of that. The benchmark runs both."""
    analysis = analysed[2]
    pre, inside = analysis.exam.phases[0].array, analysis.masks.breast > 0
    before, after = (
        np.maximum(ndimage.gaussian_filter(pre - post, 1)[inside], 0).mean()
        for post in (analysis.raw_posts[0], analysis.exam.phases[1].array)
    )
    assert after < 0.31 * before


@only("ispy1-1002")
def test_the_outline_matches_the_trials_mask(analysed):
    name, _, analysis = analysed
    (trial,) = outlines(next(unpacked(name).glob("*/32100.*/*")), analysis.exam.grid).values()
    assert trial.sum() * analysis.exam.grid.voxel_ml == pytest.approx(truth(name)["trial_volume_ml"], abs=0.01)
    assert dice(analysis.masks.lesions == 1, trial) >= 0.85


@only("uta-24")
def test_one_post_contrast_phase_leaves_the_curve_type_unknown(analysed):
    findings = analysed[1]
    assert set(findings.bpe) == set(findings.density) == {"right", "left"}
    assert all(lesion.malignancy.baum_score is None and lesion.unknown for lesion in findings.lesions)
