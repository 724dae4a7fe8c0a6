import json
import mmap

import nibabel
import numpy as np
import pytest

import breast_dce
from breast_dce.io import shelf
from breast_dce.io.load import load_standard
from breast_dce.io.result_folder.reading import read_lean
from breast_dce.phantom import PhantomSpec, make_phantom
from breast_dce.phantom.dicom import write_dicom
from exams import write_phases


@pytest.fixture(scope="module")
def exam():
    return make_phantom(PhantomSpec(plane="sagittal", side="left", pixel_mm=2.5, posts=6, interval_s=50)).exam


def take_all_for_large(monkeypatch):
    monkeypatch.setattr(shelf, "_HELD_MIB_OF_MANY", 0)


def is_mapped(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(getattr(array, "obj", array), mmap.mmap)


@pytest.mark.parametrize("seed", range(5))
def test_a_shelf_gives_back_what_it_was_given_whatever_is_done_to_it(seed):
    rng, one = np.random.default_rng(seed), shelf.Shelf()
    arrays = [(100 * rng.random(rng.integers(1, 30, 3))).astype(kind).T[::-1] for kind in ("f4", "i2", "u1", "f4")]
    kept = [one.put(array) for array in arrays]
    del one
    for array, fetch in zip(arrays, kept, strict=True):
        fetch()[...] = 0
        assert fetch().dtype == array.dtype and np.array_equal(fetch(), array)


def test_many_or_huge_phases_are_large_and_a_usual_exam_is_not():
    assert shelf.is_large((100, 256, 256), 40) and shelf.is_large((256, 512, 512), 4)
    assert not shelf.is_large((160, 448, 448), 4) and not shelf.is_large((60, 256, 256), 8)


@pytest.mark.parametrize("form", ["files", "4d"])
def test_a_large_exam_loads_the_same_without_holding_its_phases(exam, form, tmp_path, monkeypatch):
    paths = write_phases(exam, tmp_path / "exam")
    if form == "4d":
        nibabel.save(nibabel.concat_images(paths), tmp_path / "all.nii.gz")
        paths = [tmp_path / "all.nii.gz"]
    held, _ = load_standard(paths)
    take_all_for_large(monkeypatch)
    shelved, _ = load_standard(paths)
    assert len(shelved.posts) == 6 and all(is_mapped(phase.array) for phase in shelved.posts)
    assert all(np.array_equal(a.array, b.array) for a, b in zip(held.phases, shelved.phases, strict=True))


def test_a_large_exam_has_the_same_result_and_measures_the_same_again(exam, tmp_path, monkeypatch):
    write_dicom(exam, tmp_path / "exam")
    held = breast_dce.analyze(tmp_path / "exam", tmp_path / "held").as_json()
    take_all_for_large(monkeypatch)
    assert breast_dce.analyze(tmp_path / "exam", tmp_path / "shelved").as_json() == held
    assert held["lesions"]
    for path in (tmp_path / "held").glob("*.nii"):
        assert path.read_bytes() == (tmp_path / "shelved" / path.name).read_bytes()
    lean = read_lean(tmp_path / "shelved")
    assert all(map(is_mapped, [*lean.raw_posts, *(phase.array for phase in lean.exam.posts)]))
    assert json.dumps(breast_dce.remeasure(tmp_path / "shelved").as_json()) == json.dumps(held)
    del lean
    cut = tmp_path / "shelved" / "phase-1.nii"
    cut.write_bytes(cut.read_bytes()[:5000])
    with pytest.raises(breast_dce.InputError, match="truncated or damaged"):
        breast_dce.remeasure(tmp_path / "shelved")
