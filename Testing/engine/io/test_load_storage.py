"""No phase is lost to the way in which its files were stored, and every file is accounted for."""

import bz2
import gzip
import json
import lzma
import shutil

import nibabel
import numpy as np
import pytest
from pydicom import uid

from breast_dce.cli.main import main
from breast_dce.core.errors import InputError
from breast_dce.core.grid import Grid, Volume
from breast_dce.io.load import inspect_exam, load_exam
from breast_dce.io.nifti import read_volume, write_volume
from studies import (
    arrays,
    assert_same,
    clean,
    enhanced,
    extra,
    flat,
    loaded,
    one_series,
    save,
    study,
    tag,
    with_arrays,
)


def write_phases(folder, grid=None):
    for index, array in enumerate(arrays()):
        write_volume(folder / f"p{index}.nii", Volume(array, grid or clean().grid))


@pytest.mark.parametrize("library", [gzip, bz2, lzma])
def test_a_phase_whose_files_are_compressed_is_read(tmp_path, library):
    for path in save(study(), tmp_path)[60:]:
        path.write_bytes(library.compress(path.read_bytes()))
    assert_same(load_exam([tmp_path]))


def test_a_truncated_gzip_file_is_named(tmp_path):
    path = save(study(), tmp_path)[30]
    path.write_bytes(gzip.compress(path.read_bytes())[:-200])
    with pytest.raises(InputError, match=f"damaged file, {path.name}"):
        load_exam([tmp_path])


@pytest.mark.parametrize("multi_frame", [False, True])
def test_deflated_files_are_read(tmp_path, multi_frame):
    images = flat(enhanced(study()) if multi_frame else study())
    for image in images[-20:]:
        image.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    assert_same(loaded(images, tmp_path))


@pytest.mark.parametrize("zipped", [1, 4])
def test_series_in_zips_within_the_folder_are_read(tmp_path, zipped):
    phases = study()
    save(phases[zipped:], tmp_path / "exam")
    for index in range(zipped):
        save(phases[index], tmp_path / str(index))
        shutil.make_archive(tmp_path / "exam" / str(index), "zip", tmp_path / str(index))
    assert_same(load_exam([tmp_path / "exam"]))


def test_an_archive_that_is_not_read_gives_a_warning(tmp_path):
    (tmp_path / "late.7z").write_bytes(b"7z")
    assert_same(loaded(study(), tmp_path), warning="archives that could not be read")


def test_phases_that_repeat_one_instance_uid_stay(tmp_path):
    phases = tag(one_series(study()), SOPInstanceUID="1.2.3", InstanceNumber=1, AcquisitionTime=None)
    for number, images in enumerate(phases):
        tag(images, AcquisitionNumber=number)
    np.testing.assert_array_equal(arrays(loaded(phases, tmp_path)), arrays())


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("renumbered", [True, False])
@pytest.mark.parametrize("cut", [7, 30, 79])
def test_a_series_whose_uid_changes_midway_is_whole(tmp_path, together, renumbered, cut):
    images = flat(one_series(study()) if together else study())
    rest = images[cut:] if together else images[cut : 20 * (cut // 20 + 1)]
    tag(rest, SeriesInstanceUID=uid.generate_uid(), **{"SeriesNumber": 99} if renumbered else {})
    assert_same(loaded(images, tmp_path))


def test_every_file_that_is_not_used_is_listed(tmp_path):
    shutil.copy(save(study(), tmp_path)[0], tmp_path / "z copy")
    for name in ("report.pdf", ".hidden"):
        (tmp_path / name).write_text("text")
    write_volume(tmp_path / "mask.nii", clean().pre)
    assert {entry["label"]: entry["reason"] for entry in inspect_exam(tmp_path)["ignored"]} == {
        ".hidden": "it is hidden",
        "mask.nii": "it is a NIfTI or NRRD file, not DICOM",
        "report.pdf": "it is not DICOM",
        "z copy": "it repeats another file",
    }


def test_import_names_the_files_and_series_that_it_leaves_out(tmp_path, capsys):
    phases, tree = study(), tmp_path / "tree"
    save([phases, extra(phases, arrays()[0], 9, EchoTime=90)], tree / "mr")
    save(tag(study()[0][:1], Modality="CT", SOPClassUID=uid.CTImageStorage), tree / "ct")
    write_volume(tree / "converted.nii", clean().pre)
    assert main(["import", "dicom", str(tree), "-o", str(tmp_path / "cohort.csv")]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "converted.nii" in printed and "CT Image Storage" in printed
    assert "9 dynamic: it is not T1-weighted" in (tmp_path / "cohort.csv").read_text()


def test_dixon_images_as_dcm2niix_names_them(tmp_path):
    write_phases(tmp_path)
    for index in range(4):
        (tmp_path / f"p{index}.json").write_text(json.dumps({"ImageType": ["DERIVED", "PRIMARY", "DIXON", "WATER"]}))
    plain = arrays(clean(fat_saturated=False))[0]
    for name, words in {"in": ["IN", "PHASE"], "out": ["OUT", "PHASE"]}.items():
        write_volume(tmp_path / f"{name}.nii", Volume(plain, clean().grid))
        (tmp_path / f"{name}.json").write_text(json.dumps({"ImageType": ["DERIVED", "PRIMARY", "DIXON", *words]}))
    found = inspect_exam(tmp_path)
    assert (len(found["phases"]), found["plain_t1"]["label"]) == (4, "in.nii")
    assert [entry["label"] for entry in found["ignored"]] == ["out.nii"]


def test_a_picture_in_a_folder_of_volumes_is_listed(tmp_path):
    write_phases(tmp_path)
    nibabel.save(nibabel.Nifti1Image(np.ones((9, 9), np.uint8), np.eye(4)), tmp_path / "mip.nii")
    assert inspect_exam(tmp_path)["ignored"] == [
        {"label": "mip.nii", "description": "", "reason": "it has the size 9 x 9"}
    ]


def sheared(share):
    affine = clean().grid.affine.copy()
    affine[1, 0] += share * affine[2, 0]
    return Grid(clean().grid.shape, affine)


def test_a_sheared_grid_is_read_back_as_written(tmp_path):
    write_volume(tmp_path / "a.nii", Volume(arrays()[0], sheared(0.03)))
    assert read_volume(tmp_path / "a.nii").grid.matches(sheared(0.03), 1e-3)


def test_dicom_slices_that_shift_evenly_are_a_sheared_grid(tmp_path):
    phases = study()
    for images in phases:
        for z, image in enumerate(images):
            image.ImagePositionPatient = sheared(0.02).to_lps((z, 0, 0)).round(4).tolist()
    assert_same(loaded(phases, tmp_path), with_arrays(arrays(), sheared(0.02)))


@pytest.mark.parametrize("scale", [(0.005,) * 3, (0.1,) * 3, (10,) * 3, (1000,) * 3, (100, 1, 1)], ids=str)
def test_an_absurd_voxel_size_is_refused(tmp_path, scale):
    write_phases(tmp_path, Grid(clean().grid.shape, clean().grid.affine @ np.diag([*scale, 1])))
    with pytest.raises(InputError, match=r"has a voxel size of .* No breast scan is"):
        load_exam([tmp_path])


def write_nrrd(path, space, signs, time_axis=3, scale=1, step=None, lines=()):
    """With a ``step``, time is a fourth dimension of the space."""
    columns = [[*(scale * np.array(signs) * column), *([0] if step else [])] for column in clean().grid.affine[:3].T]
    z, y, x, origin = (f"({','.join(map(str, column))})" for column in columns)
    directions, kinds = [x, y, z], ["space"] * 3
    directions.insert(time_axis, f"(0,0,0,{step})" if step else "none")
    kinds.insert(time_axis, "time" if step else "list")
    data = np.stack(arrays(), axis=3 - time_axis)
    header = ["NRRD0005", "type: float", "dimension: 4", f"space: {space}", "endian: little", "encoding: raw"]
    header += [f"sizes: {' '.join(map(str, data.shape[::-1]))}", f"kinds: {' '.join(kinds)}"]
    header += [f"space directions: {' '.join(directions)}", f"space origin: {origin}", *lines]
    path.write_bytes("\n".join([*header, "", ""]).encode() + data.tobytes())
    return [path]


@pytest.mark.parametrize("time_axis", [0, 3])
@pytest.mark.parametrize(
    ("space", "signs"),
    [("right-anterior-superior-time", (-1, -1, 1)), ("LAST", (1, -1, 1)), ("left-posterior-superior-time", (1, 1, 1))],
)
def test_a_nrrd_space_with_time_keeps_left_and_right(tmp_path, space, signs, time_axis):
    assert_same(load_exam(write_nrrd(tmp_path / "a.nrrd", space, signs, time_axis, step=120)))


@pytest.mark.parametrize(
    ("space", "step"), [("scanner-xyz", None), ("3D-right-handed", None), ("scanner-xyz-time", 90)]
)
def test_a_nrrd_space_without_anatomical_directions_is_refused(tmp_path, space, step):
    with pytest.raises(InputError, match="names no anatomical space"):
        load_exam(write_nrrd(tmp_path / "a.nrrd", space, (1, 1, 1), step=step))


def test_the_units_of_a_nrrd_space_are_honoured(tmp_path):
    lines = ['space units: "cm" "cm" "cm" "min"']
    assert_same(load_exam(write_nrrd(tmp_path / "a.nrrd", "LPST", (1, 1, 1), scale=0.1, step=2, lines=lines)))


@pytest.mark.parametrize("axis", [0, 3])
@pytest.mark.parametrize(
    ("label", "unit", "values", "timed"),
    [
        ("time", "s", "0 300 420 540", True),
        ("time", "", "0 300 420 540", True),
        ("TriggerTime", "ms", "0 300000 420000 540000", True),
        ("time", "s", "0 1 2 3", False),
        ("frame", "", "0 30 60 90", False),
    ],
)
def test_the_times_of_a_slicer_sequence(tmp_path, axis, label, unit, values, timed):
    def per_axis(text):
        return " ".join(f'"{text}"' if place == axis else '""' for place in range(4))

    lines = [f"labels: {per_axis(label)}", f"units: {per_axis(unit)}", f"axis {axis} index values:={values}"]
    exam = load_exam(write_nrrd(tmp_path / "a.seq.nrrd", "LAS", (1, -1, 1), axis, lines=lines))
    assert_same(exam, **{} if timed else {"times_s": [None] * 4, "warning": "no believable phase times"})
