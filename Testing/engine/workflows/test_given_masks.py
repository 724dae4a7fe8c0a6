import json
import shutil
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

import breast_dce
from breast_dce import InputError
from breast_dce.anatomy.checks import NoBreast
from breast_dce.cli.main import main
from breast_dce.core.grid import Grid
from breast_dce.core.masks import CHEST, SUPERFICIAL
from breast_dce.io.masks.reading import PlacedMask
from breast_dce.io.masks.sides import NO_SIDE
from breast_dce.workflows import given_masks
from breast_dce.workflows.session import Session
from exams import dice, find_anatomy, standard_phantom, starter_segmenter, write_phases
from mask_files import ball, dicom_seg, itk_file, nifti, slicer_file
from results import contents

_, EXAM, TRUTH = standard_phantom(pixel_mm=2.5, posts=2, motion_mm=0.0)
GRID = EXAM.grid
# Nothing enhances there, so no detector would mark it.
QUIET = ball(GRID, (-80, -40, -30), 8)


def with_breast(labels, exam):
    return given_masks.anatomy_with({"breast": PlacedMask(labels, (), ())}, exam, starter_segmenter())


def result(folder):
    return json.loads((folder / "result.json").read_text())


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("given")
    write_phases(EXAM, root / "exam")
    segments = {"Lesion 4": TRUTH.lesions == 1, "Spot": QUIET, "Skin": ball(GRID, (80, -40, 30), 8)}
    dicom_seg(root / "Jane Doe.dcm", GRID, segments)
    itk_file(root / "breast.mha", [TRUTH.breast > 0], GRID)
    nifti(root / "fgt.nii", TRUTH.fgt.repeat(2, axis=2), GRID.resized(np.multiply(GRID.shape, (1, 1, 2)).tolist()))
    masks = ["--lesions", root / "Jane Doe.dcm", "--breast", root / "breast.mha", "--fgt", root / "fgt.nii"]
    command = ["analyze", root / "exam", "-o", root / "result", "--register", "none", *masks]
    assert main([*map(str, command)]) == 2 and not (root / "result").exists()
    assert main([*map(str, command), "--segment", "spot=lesion"]) == 0
    return root


@pytest.fixture
def folder(root, tmp_path):
    return shutil.copytree(root / "result", tmp_path / "result")


def analyze(root, folder, **options):
    return breast_dce.analyze(root / "exam", folder, register="none", **options)


def test_given_masks_are_measured_in_place_of_the_automatic_ones(root):
    masks, found = breast_dce.read_analysis(root / "result").masks, result(root / "result")
    assert np.array_equal(masks.lesions, 4 * (TRUTH.lesions == 1) + 5 * QUIET)
    assert np.array_equal(masks.breast, TRUTH.breast) and np.array_equal(masks.fgt, TRUTH.fgt)
    volumes = {lesion["id"]: lesion["volume_ml"] / GRID.voxel_ml for lesion in found["lesions"]}
    assert volumes == pytest.approx({4: (TRUTH.lesions == 1).sum(), 5: QUIET.sum()}, rel=1e-4)
    assert {(lesion["score"], lesion["side"]) for lesion in found["lesions"]} == {(None, "right")}
    assert all(lesion["location"]["chest_wall_mm"] is not None for lesion in found["lesions"])
    assert found["density"]["left"]["breast_ml"] == pytest.approx((TRUTH.breast == 2).sum() * GRID.voxel_ml)
    assert (found["given"], found["edited"]) == (["breast", "fgt", "lesions"], [])


def test_the_result_says_what_each_segment_became_and_names_no_file(root, folder, capsys):
    assert main(["measure", str(folder)]) == 0
    printed = capsys.readouterr().out
    assert "'Lesion 4' became lesion 4" in printed and "'Spot' became lesion 5" in printed
    assert "Left out of the lesion mask: segment 'Skin'" in printed
    assert result(folder)["lesions"] == result(root / "result")["lesions"]
    assert "did not look for others" in (folder / "report.html").read_text()
    assert not any(b"Jane" in content for content in contents(folder).values())


def test_given_lesions_can_be_reviewed_and_exported(folder, tmp_path):
    assert Session(folder).pending_lesions() == [4, 5]
    assert "lesions.dcm" in breast_dce.export(folder, tmp_path / "out")


def test_an_edit_outlasts_the_mask_that_it_was_made_on_and_another_mask_does_not_replace_it(root, folder):
    nifti(folder / "lesions.nii.gz", QUIET * np.uint8(5), GRID)
    before = contents(folder)
    with pytest.raises(InputError, match="would replace that work"):
        analyze(root, folder, lesions=root / "Jane Doe.dcm", segments={"Spot": "ignore"})
    with pytest.raises(InputError, match="would be replaced"):
        analyze(root, folder, lesions=folder / "lesions.nii.gz", discard_edits=True)
    assert contents(folder) == before
    findings = analyze(root, folder, lesions=str(root / "Jane Doe.dcm"), segments={"Spot": "lesion"})
    assert [lesion.id for lesion in findings.lesions] == [5]


def test_fgt_beyond_the_breast_is_named(root, tmp_path):
    findings = analyze(
        root, tmp_path / "r", breast=nifti(tmp_path / "b.nii", TRUTH.breast == 2, GRID), fgt=root / "fgt.nii"
    )
    lost_ml = np.count_nonzero(TRUTH.fgt[TRUTH.breast != 2]) * GRID.voxel_ml
    assert list(findings.density) == ["left"] and {lesion.side for lesion in findings.lesions} == {"left"}
    assert any(f"{lost_ml:.3g} ml of the FGT mask lies outside" in warning for warning in findings.warnings)


def test_after_an_edit_the_notes_on_the_given_lesions_are_gone(root, tmp_path):
    folder = shutil.copytree(root / "result", tmp_path / "result")
    assert any("Spot" in note for note in result(folder)["mask_notes"])
    nifti(folder / "lesions.nii.gz", TRUTH.lesions == 1, GRID)
    breast_dce.remeasure(folder)
    assert not any("Spot" in note for note in result(folder)["mask_notes"])


def test_a_breast_that_was_cut_out_of_the_images_is_analysed_with_its_mask(tmp_path):
    breast = TRUTH.breast == 1
    write_phases(replace(EXAM, phases=[replace(one, array=one.array * breast) for one in EXAM.phases]), tmp_path / "e")
    findings = breast_dce.analyze(tmp_path / "e", tmp_path / "r", breast=nifti(tmp_path / "b.nii", breast, GRID))
    masks = breast_dce.read_analysis(tmp_path / "r").masks
    assert dice(masks.fgt > 0, (TRUTH.fgt > 0) & breast) > 0.7
    assert dice(masks.lesions == 1, TRUTH.lesions == 1) > 0.6
    assert findings.lesions[0].location.chest_wall_mm is None and findings.lesions[0].location.skin_mm > 5


def test_a_breast_mask_serves_where_no_anatomy_is_found(monkeypatch):
    monkeypatch.setattr(given_masks, "find_anatomy", Mock(side_effect=NoBreast("No breast.")))
    anatomy = with_breast(TRUTH.breast, EXAM)
    assert np.array_equal(anatomy.breast, TRUTH.breast) and CHEST not in anatomy.body
    assert "recognised no breast" in anatomy.doubt


def test_a_wrong_chest_wall_is_not_measured_from(monkeypatch):
    wrong = replace(find_anatomy(EXAM), body=np.where(TRUTH.body == SUPERFICIAL, np.uint8(CHEST), TRUTH.body))
    monkeypatch.setattr(given_masks, "find_anatomy", lambda *_: wrong)
    anatomy = with_breast(TRUTH.breast, EXAM)
    assert CHEST not in anatomy.body and "chest wall are unknown" in anatomy.warnings[0]
    assert anatomy.nipples_lps_mm["left"] == pytest.approx(TRUTH.nipples_lps_mm["left"], abs=6)


def test_a_side_that_the_mask_does_not_tell_comes_from_the_chest_with_a_warning():
    _, exam, truth = standard_phantom(plane="sagittal", side="left", pixel_mm=2.5)
    affine = exam.grid.affine.copy()
    affine[0, 3] -= exam.grid.to_lps(np.divide(exam.grid.shape, 2))[0]
    anatomy = with_breast((truth.breast > 0) * np.uint8(NO_SIDE), replace(exam, grid=Grid(exam.grid.shape, affine)))
    assert np.array_equal(anatomy.breast, truth.breast) and "check the side" in anatomy.warnings[0]


def test_a_mask_of_a_few_slices_is_named_and_does_not_move_the_nipple():
    breast = TRUTH.breast * (np.abs(np.arange(GRID.shape[0]) - GRID.to_index((0, 0, -35))[0]) < 2)[:, None, None]
    anatomy = with_breast(breast, EXAM)
    assert "small part of the right breast" in anatomy.warnings[0]
    assert anatomy.nipples_lps_mm["right"] == pytest.approx(TRUTH.nipples_lps_mm["right"], abs=6)


def test_no_breast_mask_makes_up_for_normalised_images():
    pre = replace(EXAM.phases[0], array=EXAM.pre.array - EXAM.pre.array.mean())
    with pytest.raises(InputError, match="negative"):
        with_breast(TRUTH.breast, replace(EXAM, phases=(pre,)))


@pytest.mark.parametrize("name", ["lesions.seg.nrrd", "Lesions.SEG.nrrd", "lesions.dcm"])
def test_an_edit_in_layers_keeps_its_ids_and_a_later_save_replaces_it(folder, name):
    write = dicom_seg if name.endswith("dcm") else slicer_file
    write(folder / name.lower(), GRID, {"Lesion 9": QUIET, "Lesion 2": np.roll(QUIET, 3, axis=2)}).rename(folder / name)
    assert {lesion.id for lesion in breast_dce.remeasure(folder).lesions} == {2, 9}
    assert "'Lesion 9' became lesion 9" in " ".join(result(folder)["mask_notes"])
    session = Session(folder)
    session.edit(session.patch("lesions", session.regions[9].box, np.zeros(session.regions[9].mask.shape, np.uint8)))
    session.save()
    assert [lesion.id for lesion in breast_dce.remeasure(folder).lesions] == [2] and not (folder / name).exists()


def test_a_binary_edit_of_the_breast_mask_keeps_the_sides(folder):
    nifti(folder / "breast.nii.gz", (TRUTH.breast > 0) & ~QUIET, GRID)
    assert np.array_equal(breast_dce.read_analysis(folder).masks.breast, TRUTH.breast * ~QUIET)
