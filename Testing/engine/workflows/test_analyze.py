import json
import shutil

import nibabel
import numpy as np
import pytest

import breast_dce
from breast_dce import InputError
from breast_dce.core.grid import Grid, Volume, bounding_box
from breast_dce.core.orientation import Reorientation
from breast_dce.io.nifti import read_volume, write_volume
from breast_dce.phantom import PhantomSpec, make_phantom
from breast_dce.phantom.spec import LESIONS
from exams import write_phases

SMALL = {"plane": "sagittal", "side": "left", "pixel_mm": 1.6, "posts": 2}


def phantom_files(folder, **spec):
    return write_phases(make_phantom(PhantomSpec(**SMALL | spec)).exam, folder)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def result(folder):
    return json.loads((folder / "result.json").read_text())


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    root = tmp_path_factory.mktemp("analysed")
    paths = phantom_files(root / "exam")
    breast_dce.analyze(paths, root / "result")
    return paths, root / "result"


@pytest.fixture
def exam(first_run):
    return first_run[0]


@pytest.fixture
def folder(first_run, tmp_path):
    return shutil.copytree(first_run[1], tmp_path / "result")


def keep_only_first_lesion(folder, label=7, name="lesions.nii.gz"):
    lesions = read_volume(folder / "lesions.nii.gz")
    edited = Volume((lesions.array == 1) * np.uint16(label), lesions.grid)
    write_volume(folder / name, edited)
    return edited


def test_the_folder_holds_what_the_interface_promises_on_the_grid_of_the_source(exam, folder):
    source = nibabel.load(exam[0])
    for name in ("phase-0", "phase-1", "phase-2", "breast", "breast-otsu", "fgt", "lesions", "pe", "ser", "kinetics"):
        (path,) = folder.glob(f"{name}.nii*")
        image = nibabel.load(path)
        assert image.shape == source.shape and np.allclose(image.affine, source.affine), name
    assert np.array_equal(nibabel.load(folder / "phase-0.nii").get_fdata(), source.get_fdata())
    assert np.array_equal(nibabel.load(folder / "raw-2.nii").get_fdata(), nibabel.load(exam[2]).get_fdata())
    for name in ("resnet", "yolo", "fused"):
        heat = read_volume(folder / f"heatmap-{name}.nii.gz").array
        assert 0 <= heat.min() < heat.max() <= 1

    found = result(folder)
    assert found["format_version"] == 2
    assert list(found["bpe"]) == list(found["density"]) == ["left"]
    assert {"load", "register"} <= found["timings_s"].keys()
    first, second, *others = found["lesions"]
    # Thick slices break the phantom's vessels into beads, of which a few get a doubtful mark.
    assert (first["id"], second["id"]) == (1, 2) and len(others) <= 3 and all(one["doubtful"] for one in others)
    centers = sorted(lesion["center_lps_mm"] for lesion in (first, second))
    assert np.allclose(centers, sorted(lesion.center_lps_mm for lesion in LESIONS[1:]), atol=2)


def test_measuring_again_without_edits_changes_no_number(folder):
    before = result(folder)
    breast_dce.remeasure(folder)
    after = result(folder)
    assert after["edited"] == []
    assert json.loads(json.dumps(after["lesions"]), parse_float=lambda text: round(float(text), 2)) == json.loads(
        json.dumps(before["lesions"]), parse_float=lambda text: pytest.approx(float(text), abs=0.02)
    )


@pytest.mark.parametrize("saved_as", ["same", "other name", "float", "cropped and turned"])
def test_an_edited_mask_is_measured_however_it_was_saved(folder, saved_as):
    first = result(folder)["lesions"][0]
    edited = keep_only_first_lesion(folder, name="lesions.nii" if saved_as == "other name" else "lesions.nii.gz")
    if saved_as == "float":
        write_volume(folder / "lesions.nii.gz", Volume(edited.array.astype(np.float32), edited.grid))
    if saved_as == "cropped and turned":
        box = bounding_box(edited.array)
        cropped = Volume(edited.array[box], edited.grid.cropped(box))
        write_volume(folder / "lesions.nii.gz", Reorientation((2, 0, 1), (1, -1, 1)).volume(cropped))
    (lesion,) = breast_dce.remeasure(folder).lesions
    assert (lesion.id, lesion.volume_ml, lesion.score) == pytest.approx((7, first["volume_ml"], first["score"]), 1e-3)
    assert result(folder)["edited"] == ["lesions"]


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("lesions", lambda volume: Volume(volume.array * np.float32(0.5), volume.grid), "not whole numbers"),
        (
            "lesions",
            lambda v: Volume(v.array, Grid(v.grid.shape, v.grid.affine * [1, 1.1, 1, 1])),
            "another voxel size",
        ),
        ("breast", lambda v: Volume(v.array + (v.array.cumsum(0) > 9) * (v.array > 0), v.grid), "label 3"),
    ],
)
def test_an_unusable_edit_is_refused_and_nothing_changes(folder, name, change, cause):
    write_volume(folder / f"{name}.nii.gz", change(read_volume(folder / f"{name}.nii.gz")))
    before = contents(folder)
    with pytest.raises(InputError, match=cause):
        breast_dce.remeasure(folder)
    assert contents(folder) == before


def test_a_new_analysis_keeps_edits_and_the_users_files_unless_told(exam, folder):
    keep_only_first_lesion(folder)
    edited = (folder / "lesions.nii.gz").read_bytes()
    (folder / "notes.txt").write_text("mine")
    assert [lesion.id for lesion in breast_dce.analyze(exam, folder, register="none").lesions] == [7]
    assert (folder / "lesions.nii.gz").read_bytes() == edited
    assert not list(folder.glob("raw-*"))

    assert breast_dce.analyze(exam, folder, discard_edits=True).lesions[0].id == 1
    assert (folder / "notes.txt").read_text() == "mine"
    assert not list(folder.glob(".*"))


def test_a_change_to_a_mask_that_is_not_editable_is_neither_measured_nor_lost(exam, folder):
    otsu = read_volume(folder / "breast-otsu.nii.gz")
    write_volume(folder / "breast-otsu.nii.gz", Volume(1 - otsu.array, otsu.grid))
    before = contents(folder)
    for run in (lambda: breast_dce.remeasure(folder), lambda: breast_dce.analyze(exam, folder)):
        with pytest.raises(InputError, match="not one of the masks that can be edited"):
            run()
    assert contents(folder) == before


def test_a_nipple_typed_in_ras_is_named(folder):
    x, y, z = json.loads((folder / "nipples.json").read_text())["left"]
    (folder / "nipples.json").write_text(json.dumps({"left": [-x, -y, z]}))
    assert any("nipple is far" in warning for warning in breast_dce.remeasure(str(folder)).warnings)
    assert breast_dce.read_analysis(str(folder)).masks.nipples_lps_mm == {"left": (-x, -y, z)}


def test_another_exam_does_not_inherit_or_erase_edits(folder, tmp_path):
    keep_only_first_lesion(folder)
    before = contents(folder)
    with pytest.raises(InputError, match="of another exam"):
        breast_dce.analyze(phantom_files(tmp_path / "other", seed=1), folder)
    assert contents(folder) == before


def test_an_interrupted_run_leaves_the_old_result_or_none(exam, folder, tmp_path):
    def interrupt(step):
        if step.stage == "lesions" and not step.file:
            raise KeyboardInterrupt

    before = contents(tmp_path)
    for output in (folder, tmp_path / "new"):
        with pytest.raises(KeyboardInterrupt):
            breast_dce.analyze(exam, output, register="none", on_progress=interrupt)
    assert contents(tmp_path) == before
    assert [path.name for path in tmp_path.iterdir()] == ["result"]


def test_neither_a_folder_of_other_files_nor_the_input_is_written_over(exam, folder):
    with pytest.raises(InputError, match="not a result folder"):
        breast_dce.analyze(exam, exam[0].parent)
    with pytest.raises(InputError, match="would be replaced"):
        breast_dce.analyze(sorted(folder.glob("phase-*")), folder)


def test_a_t1_alone_gives_masks_and_density_and_leaves_nothing_of_the_last_result(exam, folder):
    breast_dce.analyze(exam[0], folder)
    found = result(folder)
    assert (found["lesions"], found["bpe"]) == (None, None)
    assert 8 < found["density"]["left"]["percent"] < 20
    assert not [path for pattern in ("lesions*", "heatmap*", "phase-1*", "pe.*") for path in folder.rglob(pattern)]
    assert breast_dce.remeasure(folder).lesions is None


def test_a_failed_injection_is_never_a_negative_exam(tmp_path):
    breast_dce.analyze(phantom_files(tmp_path / "exam", contrast=0.0), tmp_path / "result")
    found = result(tmp_path / "result")
    assert (found["contrast"]["arrived"], found["lesions"], found["bpe"]) == (False, None, None)
    assert any("neither show nor exclude" in warning for warning in found["warnings"])


def test_a_healthy_exam_has_an_empty_list_of_lesions(tmp_path):
    files = write_phases(make_phantom(PhantomSpec(lesions=(), posts=2)).exam, tmp_path / "exam")
    assert breast_dce.analyze(files, tmp_path / "result").lesions == ()
