import numpy as np
import pytest

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Grid
from breast_dce.io.cohort import read_cohort
from breast_dce.io.masks.paths import MaskPaths
from breast_dce.io.masks.reading import Target, UnclearSegments
from breast_dce.io.masks.roles import parse_roles
from breast_dce.io.masks.sides import NO_SIDE
from breast_dce.io.masks.tissues import read_breasts, read_fgt
from mask_files import ball, dicom_seg, nifti, slicer_file

# The patient lies off centre, so the scanner's midline is not hers.
GRID = Grid.axial((30, 30, 80), (4, 4, 4), (-100, -110, -60))
TARGET = Target(GRID)
RIGHT, LEFT = ball(GRID, (-25, -50, 0), 52), ball(GRID, (140, -50, 0), 42)
GLAND = ball(GRID, (-25, -50, 0), 20) | ball(GRID, (140, -50, 0), 20)
SIDES = (RIGHT + 2 * LEFT).astype(np.uint8)

WAYS = {
    "ours": lambda to: nifti(to / "m.nii", SIDES, GRID),
    "binary": lambda to: nifti(to / "m.nii", SIDES > 0, GRID),
    "0 and 255": lambda to: nifti(to / "m.nii", (SIDES > 0) * np.uint8(255), GRID),
    "left first": lambda to: nifti(to / "m.nii", LEFT + RIGHT * np.uint8(2), GRID),
    "named": lambda to: dicom_seg(to / "m.dcm", GRID, {"Breast L": LEFT, "Breast R": RIGHT, "FGT": GLAND}),
    "by tissue": lambda to: slicer_file(to / "m.seg.nrrd", GRID, {"Fat": (SIDES > 0) & ~GLAND, "Dense": GLAND}),
}


@pytest.mark.parametrize("way", WAYS)
def test_each_breast_gets_its_side_however_the_mask_was_saved(tmp_path, way):
    assert np.array_equal(read_breasts(WAYS[way](tmp_path), TARGET).labels, SIDES)


def test_breasts_that_are_joined_part_where_the_mask_is_thinnest(tmp_path):
    joined = SIDES > 0
    joined[10:20, 18:22, 20:60] = True
    labels = read_breasts(nifti(tmp_path / "m.nii", joined, GRID), TARGET).labels
    assert np.array_equal(labels > 0, joined) and np.array_equal(labels[SIDES > 0], SIDES[SIDES > 0])


@pytest.mark.parametrize(("breast", "label"), [(RIGHT, 1), (LEFT, 2)])
def test_one_breast_of_a_wide_scan_gets_its_side(tmp_path, breast, label):
    assert np.array_equal(read_breasts(nifti(tmp_path / "m.nii", breast, GRID), TARGET).labels, breast * label)


@pytest.mark.parametrize(
    ("x_mm", "laterality", "label"), [(80, "", 2), (-80, "R", 1), (5, "L", 2), (5, "", NO_SIDE), (80, "R", NO_SIDE)]
)
def test_the_side_of_a_scan_of_one_breast_is_never_guessed(tmp_path, x_mm, laterality, label):
    grid = Grid.axial((30, 30, 30), (4, 4, 4), (x_mm - 58, -110, -60))
    path = nifti(tmp_path / "m.nii", ball(grid, (x_mm, -50, 0), 45), grid)
    assert read_breasts(path, Target(grid, {"laterality": laterality})).labels.max() == label
    assert read_breasts(path, Target(grid, roles={"1": "left"})).labels.max() == 2


def test_names_that_contradict_the_positions_and_an_empty_mask_are_refused(tmp_path):
    with pytest.raises(InputError, match="named right lies on the patient's left"):
        read_breasts(slicer_file(tmp_path / "m.seg.nrrd", GRID, {"Right breast": LEFT, "Left breast": RIGHT}), TARGET)
    with pytest.raises(InputError, match="is empty"):
        read_breasts(nifti(tmp_path / "m.nii", SIDES * 0, GRID), TARGET)
    with pytest.raises(InputError, match="no breast segment"):
        read_breasts(slicer_file(tmp_path / "m.seg.nrrd", GRID, {"FGT": GLAND}), TARGET)


def test_tissue_classes_are_not_taken_for_sides(tmp_path):
    path = nifti(tmp_path / "m.nii", (SIDES > 0) + GLAND.astype(np.uint8), GRID)
    for reader in (read_breasts, read_fgt):
        with pytest.raises(UnclearSegments, match="label 1, label 2"):
            reader(path, TARGET)
    target = Target(GRID, roles=parse_roles(["1=breast", " 2 = FGT"]))
    assert np.array_equal(read_breasts(path, target).labels, SIDES)
    assert np.array_equal(read_fgt(path, target).labels, GLAND)


def test_fgt_is_picked_by_name_or_is_all_that_is_marked(tmp_path):
    for path in (WAYS["named"](tmp_path), WAYS["by tissue"](tmp_path), nifti(tmp_path / "m.nii", SIDES * GLAND, GRID)):
        assert np.array_equal(read_fgt(path, TARGET).labels, GLAND)


def test_a_label_is_meant_for_one_of_several_masks(tmp_path):
    masks = MaskPaths(tmp_path, tmp_path.parent, roles=parse_roles(["Breast:2=ignore"]))
    masks.check()
    assert masks.roles_in("breast")["2"] == "ignore" and "2" not in masks.roles_in("lesions")
    with pytest.raises(InputError, match="Several masks"):
        MaskPaths(tmp_path, tmp_path.parent, roles={"2": "ignore"}).check()
    with pytest.raises(InputError, match="not NAME=ROLE"):
        parse_roles(["Spot=yes"])


def test_a_tables_columns_breast_and_fgt_are_masks_only_if_they_name_some(tmp_path):
    table = tmp_path / "t.csv"
    table.write_text("patient,exam,Breast,FGT,use segments\n1,a,left,m/a.nii.gz,B=lesion; C=ignore\n2,b,n/a,typo,\n")
    first, second = read_cohort(table)
    assert first.masks == MaskPaths(fgt=tmp_path / "m" / "a.nii.gz", roles={"B": "lesion", "C": "ignore"})
    assert second.masks == MaskPaths(fgt=tmp_path / "typo")
