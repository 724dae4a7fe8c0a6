from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from breast_dce.core.errors import InputError
from breast_dce.core.exam import DceExam, Phase
from breast_dce.core.grid import Grid
from breast_dce.core.masks import AIR, CHEST, SIDE_LABELS
from breast_dce.core.orientation import Reorientation
from breast_dce.phantom.anatomy import Tissue
from exams import find_anatomy, standard_phantom


@pytest.mark.parametrize("fat_saturated", [True, False])
@pytest.mark.parametrize(("plane", "side"), [("axial", "right"), ("sagittal", "right"), ("sagittal", "left")])
def test_the_masks_follow_the_phantom(plane, side, fat_saturated):
    phantom, exam, true = standard_phantom(plane=plane, side=side, fat_saturated=fat_saturated, motion_mm=0.0)
    found = find_anatomy(exam)
    tissues = Reorientation.to_standard(phantom.exam.grid).array(phantom.tissues)

    assert found.doubt is None and found.warnings == ()
    assert (found.breast == true.breast)[true.breast > 0].mean() > 0.95
    assert found.breast[true.lesions > 0].all()
    assert not found.breast[np.isin(tissues, (Tissue.HEART, Tissue.LUNG))].any()
    assert (found.breast[tissues == Tissue.MUSCLE] > 0).mean() < 0.03
    assert found.nipples_lps_mm.keys() == true.nipples_lps_mm.keys()
    for name, nipple in true.nipples_lps_mm.items():
        assert np.linalg.norm(np.subtract(found.nipples_lps_mm[name], nipple)) < 8


@pytest.mark.parametrize("side", ["right", "left"])
def test_one_breast_in_the_middle_of_the_scanner_is_named_from_the_chest_and_doubted(side):
    _, exam, _ = standard_phantom(plane="sagittal", side=side, motion_mm=0.0)
    affine = exam.grid.affine.copy()
    affine[0, 3] += 80 if side == "right" else -80
    found = find_anatomy(replace(exam, grid=Grid(exam.grid.shape, affine)))
    assert list(found.nipples_lps_mm) == [side]
    assert "check the side" in found.warnings[0]


@pytest.mark.parametrize(
    ("change", "laterality", "side", "doubted"),
    [
        ("none", "L", "left", False),
        ("none", "R", "left", True),
        ("moved", "L", "left", True),
        ("zeroed", "", "left", True),
    ],
)
def test_the_side_of_one_breast_goes_by_vote_and_any_dissent_is_named(change, laterality, side, doubted):
    _, exam, _ = standard_phantom(plane="sagittal", side="left", motion_mm=0.0)
    affine = exam.grid.affine.copy()
    if change == "moved":
        affine[0, 3] -= 160
    if change == "zeroed":
        affine[:3, 3] -= exam.grid.to_lps(np.array(exam.grid.shape) - 1)
    found = find_anatomy(replace(exam, grid=Grid(exam.grid.shape, affine), origin={"laterality": laterality}))
    assert list(found.nipples_lps_mm) == [side]
    assert any("check the side" in warning for warning in found.warnings) is doubted


def test_an_array_saved_without_its_geometry_is_doubted_and_if_back_to_front_refused():
    _, exam, _ = standard_phantom(posts=0)
    grid, pre = Grid.axial(exam.grid.shape, exam.grid.spacing_mm), exam.phases[0].array
    assert "without its geometry" in find_anatomy(DceExam(grid, (Phase(pre),))).warnings[0]
    with pytest.raises(InputError):
        find_anatomy(DceExam(grid, (Phase(pre[:, ::-1].copy()),)))


@pytest.mark.parametrize("fill", ["zeros", "ones", "noise"])
def test_an_image_without_a_body_is_refused(fill):
    grid = Grid.axial((30, 80, 80), (3.0, 3.0, 3.0))
    image = np.random.default_rng(0).rayleigh(20, grid.shape) if fill == "noise" else getattr(np, fill)(grid.shape)
    with pytest.raises(InputError, match="breast"):
        find_anatomy(DceExam(grid, (Phase(image.astype(np.float32)),)))


def test_a_normalised_image_is_refused():
    _, exam, _ = standard_phantom()
    pre = exam.phases[0].array
    with pytest.raises(InputError, match="negative"):
        find_anatomy(DceExam(exam.grid, (Phase((pre - pre.mean()) / pre.std()),)))


def test_a_breast_that_the_field_of_view_cuts_off_is_whole_and_has_no_nipple():
    _, exam, true = standard_phantom(posts=0, fgt_share=0.03)
    box = np.s_[:, 20:, :]
    found = find_anatomy(DceExam(exam.grid.cropped(box), (Phase(exam.phases[0].array[box]),)))
    assert (found.breast == true.breast[box])[true.breast[box] > 0].mean() > 0.97
    assert found.nipples_lps_mm == {}


def test_a_slab_is_said_to_show_only_a_part_of_each_breast():
    _, exam, _ = standard_phantom(posts=0)
    box = np.s_[30:50, :, :]
    found = find_anatomy(DceExam(exam.grid.cropped(box), (Phase(exam.pre.array[box]),)))
    assert sum("only partly in view" in warning for warning in found.warnings) == 2


def test_a_chest_wall_that_is_out_of_view_is_not_invented():
    _, exam, true = standard_phantom(posts=0)
    box = np.s_[:, : np.flatnonzero((true.body == CHEST).any(axis=(0, 2)))[0] - 3, :]
    found = find_anatomy(DceExam(exam.grid.cropped(box), (Phase(exam.pre.array[box]),)))
    assert not (found.body == CHEST).any()
    assert (found.breast == true.breast[box])[true.breast[box] > 0].mean() > 0.95


def test_the_side_of_a_mastectomy_has_no_breast_and_that_is_said():
    _, exam, true = standard_phantom(posts=0)
    pre = exam.pre.array.copy()
    far_from_wall = ndimage.distance_transform_edt(true.body != CHEST, exam.grid.spacing_mm) > 9
    removed = far_from_wall & (np.arange(pre.shape[2]) > pre.shape[2] / 2)
    pre[removed] = np.random.default_rng(0).choice(
        pre[ndimage.binary_erosion(true.body == AIR, iterations=3)], removed.sum()
    )
    found = find_anatomy(DceExam(exam.grid, (Phase(pre),)))
    assert set(np.unique(found.breast)) == {0, SIDE_LABELS["right"]} and list(found.nipples_lps_mm) == ["right"]
    assert "mastectomy" in found.warnings[0]
