from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from breast_dce.core.errors import InputError
from breast_dce.core.exam import DceExam, Phase
from breast_dce.core.grid import Grid
from breast_dce.core.masks import OTSU_BREAST, OTSU_THORAX
from breast_dce.core.orientation import Reorientation
from breast_dce.imaging.anatomy import find_anatomy
from breast_dce.imaging.otsu import otsu_mask
from breast_dce.phantom.anatomy import Tissue
from exams import standard_phantom
from real_data import unpacked


@pytest.mark.parametrize("fat_saturated", [True, False])
@pytest.mark.parametrize(("plane", "side"), [("axial", "right"), ("sagittal", "right"), ("sagittal", "left")])
def test_the_masks_follow_the_phantom(plane, side, fat_saturated):
    phantom, exam, true = standard_phantom(plane=plane, side=side, fat_saturated=fat_saturated, motion_mm=0.0)
    found = find_anatomy(exam)
    tissues = Reorientation.to_standard(phantom.exam.grid).array(phantom.tissues)

    assert found.fat_saturated is fat_saturated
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


def test_without_a_bump_the_nipple_is_the_top_of_the_mound():
    phantom, exam, _ = standard_phantom(posts=0)
    pre = exam.phases[0].array.copy()
    nipple = np.argwhere(phantom.tissues == Tissue.NIPPLE)
    pre[tuple(nipple[exam.grid.to_lps(nipple)[:, 1] < -100].T)] = 15
    found = find_anatomy(DceExam(exam.grid, (Phase(pre),))).nipples_lps_mm
    assert np.abs(np.subtract([found["right"], found["left"]], [(-78, -100, 0), (78, -100, 0)])).max() < 4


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


def test_the_otsu_mask_has_the_published_chest_line():
    image = np.zeros((1, 100, 120), np.float32)
    image[:, 30:] = 100
    image[:, 10:, 10:40] = 100
    labels = otsu_mask(image)[0]
    # Dilation moves the skin from row 30 to 27. The line lies 120 / 20 rows behind, is flat for 120 / 6 columns, and
    # then falls by 1.5 rows a column.
    assert np.flatnonzero(labels[:, 60] == OTSU_BREAST).tolist() == list(range(27, 33))
    assert (labels[:, 79] == OTSU_THORAX).argmax() == 33
    assert (labels[:, 99] == OTSU_THORAX).argmax() == 33 + 30
    assert (labels[:, 20] == OTSU_BREAST).argmax() == 7


def test_real_slices_of_many_shapes_get_two_breasts_in_front_of_the_heart():
    balanced = []
    for path in sorted(unpacked("t1-slices").glob("*.jpg")):
        image = np.array(Image.open(path).convert("L"), np.float32)
        image = image[::-1] if image[:60].mean() > image[-60:].mean() else image
        grid = Grid.axial((1, *image.shape), (1.5, 0.96, 0.96), (-177, -177, 0))
        found = find_anatomy(DceExam(grid, (Phase(image[None].copy()),)))
        assert found.fat_saturated, path.name
        # Over the sternum there is only skin and fat.
        middle = int(np.flatnonzero((found.breast[0] == 1).any(axis=0))[-1])
        right, left = ((found.breast == label).sum() for label in (1, 2))
        balanced.append(0.5 < right / left < 2 and np.count_nonzero(found.breast[0, :, middle]) < 35)
    assert len(balanced) == 93
    assert np.mean(balanced) > 0.93
