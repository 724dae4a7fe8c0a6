"""From heat and the classifier's answers to marks. Both are made up here, so that no network is involved."""

import numpy as np
import pytest

from breast_dce.anatomy.training.phantoms import phantom_tissues
from breast_dce.core.candidates import KINDS, candidate_labels
from breast_dce.core.grid import Volume
from breast_dce.core.masks import CHEST
from breast_dce.detection import marks as marking
from breast_dce.detection.marks import marks_from
from breast_dce.detection.proposals import propose
from breast_dce.detection.scene import Scene
from breast_dce.detection.zones import find_zones
from breast_dce.imaging.resample import resample
from breast_dce.phantom.spec import LESIONS
from exams import dice, standard_phantom

CENTERS = [lesion.center_lps_mm for lesion in LESIONS]


def scene_with(spots, **spec):
    """Give the phantom's scene and true masks. Each (position, peak) is a spot of heat."""
    phantom, exam, masks = standard_phantom(pixel_mm=1.5, motion_mm=0.0, **spec)
    grid = exam.grid.respaced(2.0)
    positions = grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1))
    heat = np.max([peak * np.exp(-((((positions - at) ** 2).sum(-1) / 9**2) ** 2)) for at, peak in spots], axis=0)
    tissues = Volume(resample(Volume(phantom_tissues(phantom), exam.grid), grid, labels=True), grid)
    return Scene(exam, tissues, 0.5, find_zones(tissues, 0.5), Volume(heat.astype(np.float32), grid)), masks


def marks_for(spots, kind="lesion", sureness=0.99, **spec):
    """Give the marks and the true masks, if each spot is taken for a ``kind``."""
    scene, masks = scene_with(spots, **spec)
    places, grid = propose(scene), scene.grid
    on_spot = np.linalg.norm(grid.to_lps(places)[:, None] - [at for at, _ in spots], axis=2).min(axis=1) < 12
    on_spot &= ((masks.lesions != 0) | (masks.body == CHEST))[
        *np.rint(masks.grid.to_index(grid.to_lps(places))).astype(int).T
    ]
    chances = np.zeros((len(places), len(KINDS)))
    chances[:, KINDS.index("vessel")] = 1 - sureness * on_spot
    chances[on_spot, KINDS.index(kind)] += sureness
    return marks_from(scene, masks.body, places, chances, 0.5), masks


@pytest.mark.parametrize("spec", [{}, {"fat_saturated": False}, {"background_enhancement": 0.4}])
def test_lesions_are_outlined_and_numbered_by_falling_heat(spec):
    marks, true = marks_for(list(zip(CENTERS, (1.4, 1.2, 1.8), strict=True)), **spec)
    for found_id, true_id in ((1, 3), (2, 1), (3, 2)):
        assert dice(marks.lesions == found_id, true.lesions == true_id) > 0.85
    assert marks.doubtful == ()


def test_two_spots_on_one_lesion_give_one_mark():
    marks, true = marks_for([(np.add(CENTERS[0], (10, 0, 0)), 1.8), (np.add(CENTERS[0], (-10, 0, 0)), 1.6)])
    assert marks.lesions.max() == 1
    assert dice(marks.lesions == 1, true.lesions == 1) > 0.85


@pytest.mark.parametrize(("peak", "sureness"), [(0.2, 0.99), (1.8, 0.7)], ids=["cold", "unsure"])
def test_a_mark_is_doubtful_unless_detectors_and_classifier_agree(peak, sureness):
    marks, true = marks_for([(CENTERS[2], peak)], sureness=sureness)
    assert marks.doubtful == (1,)
    assert dice(marks.lesions == 1, true.lesions == 3) > 0.8


def test_a_spot_that_the_detectors_did_not_pass_needs_a_surer_classifier():
    assert not marks_for([(CENTERS[2], 0.2)], sureness=0.7)[0].lesions.any()


def test_the_heart_is_no_mark_whatever_the_networks_say():
    assert not marks_for([((20, 58, -20), 1.8)])[0].lesions.any()


def test_a_node_inside_the_breast_is_marked():
    assert marks_for([(CENTERS[2], 1.8)], "lymph node")[0].lesions.max() == 1


@pytest.mark.parametrize("kind", ["vessel", "nipple or skin", "background enhancement", "artefact"])
def test_a_hot_spot_that_is_dismissed_is_kept_whole_with_its_kind(kind):
    marks, true = marks_for([(CENTERS[0], 1.8)], kind)
    assert not marks.lesions.any()
    labels = candidate_labels(marks.candidates, true.grid)
    kept = marks.candidates[np.bincount(labels[true.lesions == 1]).argmax() - 1]
    assert (kept.kind, kept.node_place) == (kind, None)
    assert dice(labels == kept.id, true.lesions == 1) > 0.85


def test_no_voxel_belongs_to_two_and_ids_count_from_the_likeliest():
    marks, true = marks_for([(CENTERS[0], 1.8), (CENTERS[1], 0.3)], sureness=0.4)
    labels = candidate_labels(marks.candidates, true.grid)
    assert np.count_nonzero(labels) == sum(one.mask.sum() for one in marks.candidates)
    assert not marks.lesions[labels != 0].any()
    assert [one.id for one in marks.candidates] == list(range(1, len(marks.candidates) + 1))
    assert marks.candidates[0].lesion_probability == 0.4 == max(one.lesion_probability for one in marks.candidates)


def test_marks_beyond_the_limit_stay_as_candidates_with_a_warning(monkeypatch):
    monkeypatch.setattr(marking, "MAX_MARKS", 1)
    marks, true = marks_for([(CENTERS[0], 1.8), (CENTERS[1], 1.4)])
    assert marks.lesions.max() == 1 and "Over 1 spots" in marks.warnings[0]
    assert candidate_labels(marks.candidates, true.grid)[true.lesions == 2].any()


def test_spots_on_the_rim_of_a_hot_mark_get_no_marks_of_their_own():
    scene, masks = scene_with([(CENTERS[0], 1.8)])
    lesion = np.argwhere(masks.lesions == 1)
    beside = masks.grid.to_lps(lesion[lesion[:, 2].argmax()]) + np.array([4, 0, 0])
    places = scene.grid.to_index(np.array([CENTERS[0], beside]))
    marks = marks_from(scene, masks.body, places, np.eye(len(KINDS))[[0, 0]], 0.5)
    assert marks.lesions.max() == 1 and dice(marks.lesions == 1, masks.lesions == 1) > 0.85
    assert len(marks.candidates) == 1


def test_a_node_that_looks_diseased_is_a_node():
    scene, masks = scene_with([(CENTERS[0], 1.8)])
    scene.zones.axillae[:] = True
    marks = marks_from(scene, masks.body, scene.grid.to_index([CENTERS[0]]), np.array([[0.3, 0.1, 0.6, 0, 0, 0]]), 0.5)
    assert [(one.kind, one.node_place) for one in marks.candidates] == [("lymph node", "axillary")]


def test_a_large_node_with_several_candidates_is_one_node():
    scene, masks = scene_with([(CENTERS[0], 0.0)])
    scene.zones.axillae[:] = True
    places = scene.grid.to_index(np.add(CENTERS[0], [(-6, 0, 0), (0, 0, 5), (6, 0, 0)]))
    marks = marks_from(scene, masks.body, places, np.eye(len(KINDS))[[KINDS.index("lymph node")] * 3], 0.5)
    assert [one.node_place for one in marks.candidates] == ["axillary"]
    assert dice(candidate_labels(marks.candidates, masks.grid) == 1, masks.lesions == 1) > 0.8
