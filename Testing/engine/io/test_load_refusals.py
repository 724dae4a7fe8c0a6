"""What cannot be loaded safely is refused with its cause, and what is left out is said."""

import struct
import subprocess
import sys
import zipfile

import nibabel
import numpy as np
import pytest
from pydicom import uid

from breast_dce.core.errors import InputError
from breast_dce.io.load import load_exam
from breast_dce.io.selection import Selection
from studies import (
    arrays,
    assert_same,
    clean,
    enhanced,
    extra,
    first_phases,
    flat,
    loaded,
    numbered,
    one_series,
    save,
    study,
    tag,
    with_arrays,
)

LAYOUTS = {
    "a series a phase": lambda phases: phases,
    "one series": one_series,
    "one series without times": lambda phases: tag(one_series(phases), AcquisitionTime=None),
}
layouts = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)


@layouts
@pytest.mark.parametrize(("phase", "z"), [(0, 0), (2, 9), (3, 9), (3, 19)])
def test_a_missing_slice_is_never_stretched_over(tmp_path, layout, phase, z):
    phases = layout(study())
    del phases[phase][z]
    with pytest.raises(InputError, match=r"lacks 1 of (its|the) 20 slices.*export the study again"):
        loaded(phases, tmp_path)


@layouts
def test_a_slice_that_all_phases_lack_is_refused(tmp_path, layout):
    with pytest.raises(InputError, match=r"lacks 1 of its 20 slices: IM\d+ and IM\d+ are 16.0 mm apart instead of 8.0"):
        loaded([images[:7] + images[8:] for images in layout(study())], tmp_path)


def test_the_phases_that_are_whole_can_still_be_named(tmp_path):
    phases = study()
    del phases[3][9]
    assert_same(loaded(phases, tmp_path, Selection(phases=("2", "3", "4"))), first_phases(3), [None, 0, 120])


@layouts
@pytest.mark.parametrize("kept", [np.s_[:2], np.s_[8:]])
def test_an_aborted_last_phase_is_dropped(tmp_path, layout, kept):
    phases = layout(study())
    exam = loaded([phases[:3], phases[3][kept]], tmp_path)
    assert "The last phase" in exam.warnings[0]
    np.testing.assert_array_equal(arrays(exam), arrays()[:3])


@layouts
def test_a_blank_phase_is_dropped(tmp_path, layout):
    pre, first, second, last = arrays()
    exam = loaded(layout(study(with_arrays([pre, first, 0 * second, last]))), tmp_path)
    assert "is blank" in exam.warnings[0]
    np.testing.assert_array_equal(arrays(exam), [pre, first, last])


@layouts
def test_a_blank_pre_contrast_phase_is_refused(tmp_path, layout):
    with pytest.raises(InputError, match="is blank, so there is no pre-contrast image"):
        loaded(layout(study(with_arrays([0 * arrays()[0], *arrays()[1:]]))), tmp_path)


@layouts
@pytest.mark.parametrize("spec", [{"plane": "sagittal"}, {"fat_saturated": False}], ids=str)
def test_an_exam_without_its_pre_contrast_phase_is_refused(tmp_path, layout, spec):
    with pytest.raises(InputError, match=r"No pre-contrast phase was found.*--phases"):
        loaded(layout(study(clean(**spec)))[1:], tmp_path)


def test_washout_alone_shows_that_the_pre_contrast_phase_is_missing(tmp_path):
    with pytest.raises(InputError, match="as contrast washes out"):
        loaded(tag(one_series(study()[1:]), ContrastBolusAgent=None), tmp_path)


def test_times_that_put_an_enhanced_phase_first_are_refused(tmp_path):
    pre, first, *later = arrays()
    with pytest.raises(InputError, match="is already enhanced, while the later 3"):
        loaded(study(with_arrays([first, pre, *later])), tmp_path)


def test_time_points_that_nothing_puts_in_order_are_refused_beside_a_usable_t1(tmp_path):
    phases = numbered(tag(one_series(study()), AcquisitionTime=None), np.random.default_rng(0).permutation(80))
    with pytest.raises(InputError, match="4 images at each position, and no time or number"):
        loaded([phases, extra(phases, arrays()[0], 9, FlipAngle=30)], tmp_path)


@layouts
@pytest.mark.parametrize(("index", "keep_bytes"), [(5, -1), (5, 200), (79, 900)])
def test_a_truncated_file_in_a_needed_series_is_named(tmp_path, layout, keep_bytes, index):
    path = save(layout(study()), tmp_path)[index]
    path.write_bytes(path.read_bytes()[:keep_bytes])
    with pytest.raises(InputError, match=f"truncated or damaged.*{path.name}"):
        load_exam([tmp_path])


def test_a_truncated_multi_frame_phase_is_refused(tmp_path):
    path = save([enhanced([images]) for images in study()], tmp_path)[2]
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(InputError, match=f"truncated or damaged file, {path.name}"):
        load_exam([tmp_path])


def test_a_truncated_file_in_another_series_does_no_harm(tmp_path):
    phases = study()
    path = save([phases, extra(phases, arrays()[0], 9, EchoTime=90)], tmp_path)[-1]
    path.write_bytes(path.read_bytes()[:-100])
    assert_same(load_exam([tmp_path]))


@pytest.mark.parametrize("patient", ["PHANTOM", "SOMEONE"])
def test_several_studies_are_listed_without_names_and_one_can_be_picked(tmp_path, patient):
    other = clean(seed=1)
    save([study(), tag(study(other), PatientID=patient, StudyDate="20210304")], tmp_path)
    with pytest.raises(InputError, match=r"(?s)2 studies.*1: patient 1, 20200101.*2: .*20210304.*--study") as refusal:
        load_exam([tmp_path])
    assert "Phantom^Breast" not in str(refusal.value)
    assert_same(load_exam([tmp_path], Selection(study=2)), other)


def test_a_study_without_a_t1_is_refused_with_what_it_holds(tmp_path):
    with pytest.raises(InputError, match=r"(?s)No T1-weighted volume.*TE 90 ms"):
        loaded(tag(study()[0], EchoTime=90), tmp_path)


def test_paths_that_hold_no_exam_are_refused(tmp_path):
    with pytest.raises(InputError, match="is empty"):
        load_exam([tmp_path])
    with pytest.raises(InputError, match="There is no file or folder"):
        load_exam([tmp_path / "absent"])
    (tmp_path / "notes.zip").write_text("not a zip")
    with pytest.raises(InputError, match=r"No MR image was found.*notes\.zip"):
        load_exam([tmp_path])
    with pytest.raises(InputError, match="truncated or not a zip"):
        load_exam([tmp_path / "notes.zip"])


def oversized_inputs(folder):
    """Small files whose headers claim too much."""
    save(tag(flat(study())[:3], Rows=65535, Columns=65535), folder / "wide")
    save(tag(enhanced(study()), NumberOfFrames=2**31 - 1), folder / "long")
    for name, shape in {"wide.nii": (30000, 30000, 30000), "long.nii": (512, 512, 200, 400)}.items():
        header = nibabel.Nifti1Header()
        header.set_data_shape(shape)
        (folder / name).write_bytes(header.binaryblock + bytes(1000))
    fields = "type: float\ndimension: 3\nspace: LPS\nsizes: 4000 4000 4000\nencoding: raw\nendian: little"
    directions = "space directions: (1,0,0) (0,1,0) (0,0,1)\nspace origin: (0,0,0)"
    (folder / "wide.nrrd").write_text(f"NRRD0004\n{fields}\n{directions}\n\n")
    with zipfile.ZipFile(folder / "bomb.zip", "w") as archive:
        archive.writestr("IM1", b"DICM")
        archive.filelist[0].file_size = 2**40
    return sorted(folder.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_claims_past_the_limits_are_refused_before_anything_is_allocated(tmp_path):
    script = """
import os, resource, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
from pathlib import Path
from breast_dce.core.errors import InputError
from breast_dce.io.load import load_exam
for path in sys.argv[1:]:
    try:
        load_exam([Path(path)])
    except InputError as error:
        print(error)
"""
    paths = oversized_inputs(tmp_path)
    run = subprocess.run(
        [sys.executable, "-c", script, *paths], capture_output=True, text=True, timeout=120, check=True
    )
    assert ["The limit is" in line for line in run.stdout.splitlines()] == [True] * len(paths)


def test_an_element_that_claims_gigabytes_marks_its_file_as_damaged(tmp_path):
    images = study()
    for image in flat(images):
        image.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    path = save(images, tmp_path)[4]
    data = path.read_bytes()
    length_at = data.index(struct.pack("<HH", 0x20, 0x32)) + 4
    path.write_bytes(data[:length_at] + struct.pack("<I", 2**32 - 2) + data[length_at + 4 :])
    with pytest.raises(InputError, match=f"damaged file, {path.name}"):
        load_exam([tmp_path])
