"""Maps, masks and processed copies never pass for phases, whatever their headers and names say."""

import shutil
from contextlib import suppress
from functools import cache

import nibabel
import numpy as np
import pytest
from pydicom import uid
from scipy import ndimage

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Volume
from breast_dce.io.load import inspect_exam, load_exam
from breast_dce.io.nifti import write_volume
from real_data import unpacked
from studies import arrays, clean, clock, extra, flat, loaded, one_series, save, study, tag, with_arrays


def smooth(array, sigma=0.9):
    return ndimage.gaussian_filter(array, sigma)


def body(phases):
    return phases[0] > 0.05 * np.quantile(phases[0], 0.99)


DERIVED = {
    "wash-in": lambda p: 6 * smooth(np.abs(p[1] - p[0])),
    "wash-out": lambda p: 5 * smooth(np.abs(p[1] - p[-1])) * body(p),
    "signed wash-out": lambda p: (p[-1] - p[1] + 2000) * body(p),
    "time to peak": lambda p: smooth(60.0 + 60 * p.argmax(0)) * body(p),
    "enhancement integral": lambda p: smooth(np.maximum(p[1:] - p[0], 0).sum(0), 0.6),
    "signal integral": lambda p: (p[1:] + p[:-1]).sum(0) / 2,
    "temporal mean": lambda p: p.mean(0),
    "temporal maximum": lambda p: p.max(0),
    "scaled temporal maximum": lambda p: 1.6 * p[1:].max(0),
    "temporal median": lambda p: np.median(p, axis=0),
    "root mean square": lambda p: np.sqrt((p**2).mean(0)),
    "gamma": lambda p: p[1].max() * (p[1] / p[1].max()) ** 0.7,
    "standard deviation": lambda p: 3 * p.std(0),
    "subtraction": lambda p: np.maximum(p[2] - p[0], 0),
    "mask": lambda p: 255.0 * body(p),
    "copy": lambda p: p[1],
    "copy of pre-contrast": lambda p: p[0],
    "bias-corrected": lambda p: p[-1] * np.linspace(0.8, 1.2, p.shape[2])[:, None],
    "smoothed": lambda p: smooth(p[1]),
    "denoised": lambda p: ndimage.median_filter(p[-1], (1, 3, 3)),
    "resampled": lambda p: ndimage.shift(p[2], 0.4, order=1, mode="nearest"),
}


def derived(name, exam=None):
    return np.rint(DERIVED[name](np.array(arrays(exam)))).astype(np.float32)


def write(folder, named_arrays, grid=None):
    folder.mkdir(exist_ok=True)
    for name, array in named_arrays.items():
        write_volume(folder / f"{name}.nii", Volume(array, grid or clean().grid))
    return [folder / f"{name}.nii" for name in named_arrays]


def numbered_phases(exam=None):
    return {f"dce_{index}": array for index, array in enumerate(arrays(exam))}


@pytest.mark.parametrize("name", DERIVED)
def test_a_derived_series_with_the_header_and_the_time_of_a_next_phase_is_left_out(tmp_path, name):
    phases = study()
    save([phases, extra(phases, derived(name), 10, at_s=360)], tmp_path)
    found = inspect_exam(tmp_path)
    assert [phase["label"] for phase in found["phases"]] == ["2", "3", "4", "5"]
    assert [entry["label"] for entry in found["ignored"]] == ["10"]


@cache
def real_exam():
    return load_exam([unpacked("nact-06")])


@pytest.mark.parametrize("name", DERIVED)
def test_a_derived_file_beside_a_real_exam_is_left_out(tmp_path, name):
    grid = real_exam().grid.cropped(box := np.s_[20:44, :, :])
    exam = with_arrays([array[box] for array in arrays(real_exam())], grid)
    write(tmp_path, numbered_phases(exam) | {"dce_3": derived(name, exam)}, grid)
    if name in ("smoothed", "denoised", "resampled"):
        # Under this name it could be a registered phase.
        (tmp_path / "dce_3.nii").rename(tmp_path / "filtered.nii")
    assert [phase["label"] for phase in inspect_exam(tmp_path)["phases"]] == ["dce_0.nii", "dce_1.nii", "dce_2.nii"]


def test_a_phase_is_not_taken_for_a_sum_minus_another_phase(tmp_path):
    others = {name: derived(name, real_exam()) for name in ("signal integral", "subtraction")}
    write(tmp_path, numbered_phases(real_exam()) | others, real_exam().grid)
    assert {entry["label"] for entry in inspect_exam(tmp_path)["ignored"]} == {f"{name}.nii" for name in others}


@pytest.mark.parametrize("name", ["wash-in", "temporal maximum", "mask"])
def test_a_map_within_the_dynamic_series_or_a_list_of_files_is_left_out(tmp_path, name):
    phases = study()
    exam = loaded(one_series([*phases, extra(phases, derived(name), 10, at_s=360)]), tmp_path / "dicom")
    np.testing.assert_array_equal(arrays(exam), arrays())
    exam = load_exam(write(tmp_path / "files", {f"Doe_{i}": a for i, a in enumerate([*arrays(), derived(name)])}))
    np.testing.assert_array_equal(arrays(exam), arrays())
    assert exam.warnings[0].startswith("file 4 is left out")


@pytest.mark.parametrize("pattern", ["{}_corrected", "c{}"])
@pytest.mark.parametrize(
    "process",
    [lambda a: a * np.linspace(0.7, 1.3, a.shape[2]), smooth, lambda a: np.roll(a, 1, 2)],
    ids=["bias", "smooth", "moved"],
)
def test_a_processed_version_of_the_whole_exam_is_left_out(tmp_path, pattern, process):
    phases = numbered_phases()
    write(tmp_path, phases | {pattern.format(name): np.float32(process(array)) for name, array in phases.items()})
    np.testing.assert_array_equal(arrays(load_exam([tmp_path])), arrays())


def test_phases_that_were_registered_interpolated_or_simulated_without_noise_stay(tmp_path):
    pre, first, second, last = arrays()
    exams = {
        "registered": [pre, first, ndimage.shift(second, 0.15, order=1, mode="nearest"), smooth(last, 0.5)],
        "interpolated": [pre, *(first + (last - first) * np.float32(share) for share in (0, 0.25, 0.5, 1))],
        "all registered": [pre, *(ndimage.shift(a, 0.3, order=1, mode="nearest") for a in (first, second, last))],
        "noiseless": arrays(clean(noise=0.0, motion_mm=0.0)),
    }
    for name, phases in exams.items():
        write(tmp_path / name, numbered_phases(with_arrays(phases)))
        np.testing.assert_array_equal(arrays(load_exam([tmp_path / name])), phases)


def test_a_delayed_phase_in_a_series_of_its_own_stays(tmp_path):
    phases = study()
    exam = loaded([one_series(phases[:3]), tag(phases[3], AcquisitionTime=clock(500))], tmp_path)
    assert [phase.time_s for phase in exam.phases] == [None, 0, 120, 500]


def add_strays(folder, rng):
    """Returns their names."""
    contents = {"notes.txt": b"none", "Thumbs.db": rng.bytes(3000), ".DS_Store": bytes(9), "view.png": b"\x89PNG"}
    names = [name for name in contents if rng.random() < 0.5]
    for name in names:
        (folder / name).write_bytes(contents[name])
    colour = np.zeros((8, 8, 8), [("R", "u1"), ("G", "u1"), ("B", "u1")])
    nibabel.save(nibabel.Nifti1Image(colour, np.eye(4)), folder / "colour.nii")
    return [*names, "colour.nii"]


def add_to_dicom(exam, names, folder, rng):
    phases = study(exam)
    timed = rng.random() < 0.6
    others = []
    for number, name in enumerate(names, start=10):
        image_type = ["ORIGINAL\\PRIMARY\\M", "ORIGINAL\\SECONDARY\\M\\X", "DERIVED\\PRIMARY\\M"][rng.integers(3)]
        at_s = rng.choice([-240, 0, 240, 360 + 120 * (number - 10)])
        others.append(extra(phases, derived(name, exam), number, at_s, exam.grid, ImageType=image_type))
    if not timed:
        tag([phases, others], AcquisitionTime=None)
    if rng.random() < 0.4:
        one_series(phases)
    paths = save([phases, others], folder)
    shutil.copy(paths[rng.integers(len(flat(phases)))], folder / "sent again")
    save(tag(phases[1][3], SOPInstanceUID=uid.generate_uid()), folder / "new UID")


def add_to_files(exam, names, folder, rng):
    others = {f"{rng.choice(['a', 'z'])} {name}": derived(name, exam) for name in names}
    write(folder, numbered_phases(exam) | others, exam.grid)


@pytest.mark.parametrize("seed", range(24))
def test_derived_series_copies_and_stray_files_give_the_same_phases_or_a_refusal(tmp_path, seed):
    rng = np.random.default_rng(seed)
    exam = clean(plane=str(rng.choice(["axial", "sagittal"])), fat_saturated=bool(rng.random() < 0.7))
    names = rng.choice(list(DERIVED), rng.integers(1, 5), replace=False)
    (add_to_dicom if seed % 2 else add_to_files)(exam, names, tmp_path, rng)
    strays = add_strays(tmp_path, rng)
    with suppress(InputError):
        np.testing.assert_array_equal(arrays(load_exam([tmp_path])), arrays(exam))
        assert set(strays) <= {entry["label"] for entry in inspect_exam(tmp_path)["ignored"]}


@pytest.mark.parametrize(
    "regrade",
    [lambda a: a.max() * (a / a.max()) ** 0.7, lambda a: a.clip(0, np.percentile(a, 97))],
    ids=["gamma", "clip"],
)
def test_a_real_phase_with_another_grey_scale_is_no_phase(tmp_path, regrade):
    exam = load_exam([unpacked("nact-06")])
    write(tmp_path, numbered_phases(exam) | {"dce_3": np.rint(regrade(exam.phases[1].array))}, exam.grid)
    assert len(load_exam([tmp_path]).phases) == 3
