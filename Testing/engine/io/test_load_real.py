"""The real exams and the vendors' headers give their known phases."""

import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pydicom
import pytest
import SimpleITK

from breast_dce.core.errors import InputError
from breast_dce.io.load import inspect_exam, load_exam
from breast_dce.io.scan import Notes
from breast_dce.io.sources import find_scans
from breast_dce.phantom.dicom import write_dicom
from real_data import unpacked
from studies import clean


@pytest.mark.parametrize(
    ("name", "labels", "times_s", "plain_t1"),
    [
        ("duke-153", ["2", "4", "7", "12"], [None, 0, 121.41, 244.062], "26"),
        ("ispy1-1002", ["3:1", "3:2", "3:3"], [None, 0, 345], None),
        ("nact-06", ["2:1", "2:2", "2:3"], [None, 0, 354], None),
        ("uta-24", ["pre.nii", "post.nii"], [None, None], None),
    ],
)
def test_a_real_exam_gives_its_phases_without_a_warning(name, labels, times_s, plain_t1):
    found = inspect_exam([unpacked(name)])
    assert [phase["label"] for phase in found["phases"]] == labels
    assert [phase["time_s"] for phase in found["phases"]] == pytest.approx(times_s, abs=0.01)
    assert (found["plain_t1"] or {}).get("label") == plain_t1
    assert found["warnings"] == []


@pytest.mark.parametrize(
    ("name", "count"),
    {
        "ge_classic": 2,
        "philips_classic": 4,
        "siemens_classic": 2,
        "philips_enhanced": 4,
        "siemens_xa10_enhanced": 4,
    }.items(),
)
def test_each_vendors_series_splits_into_its_phases(name, count):
    assert len(load_exam([unpacked("vendor-headers") / name]).phases) == count


def test_the_times_of_a_philips_enhanced_file_are_read():
    with ExitStack() as closing:
        scans, _ = find_scans([unpacked("vendor-headers") / "philips_enhanced"], None, Notes(), closing)
    assert [scan.stamps["DynamicScanBeginTime"] for scan in scans] == pytest.approx([0, 3, 6, 9], abs=0.01)


def dynamic_files(name, pattern):
    paths = unpacked(name).glob(pattern)
    return sorted(paths, key=lambda path: pydicom.dcmread(path, specific_tags=["InstanceNumber"]).InstanceNumber)


def test_the_trials_phases_stay_as_stored_and_lie_where_itk_puts_them():
    exam, paths = load_exam([unpacked("ispy1-1002")]), dynamic_files("ispy1-1002", "*/3.0*/*")
    for index, phase in enumerate(exam.phases):
        image = SimpleITK.ReadImage(paths[60 * index : 60 * (index + 1)])
        np.testing.assert_array_equal(phase.array, SimpleITK.GetArrayViewFromImage(image))
        assert exam.grid.to_lps((59, 9, 200)) == pytest.approx(image.TransformIndexToPhysicalPoint((200, 9, 59)))


@pytest.mark.parametrize(("name", "pattern"), [("ispy1-1002", "*/3.0*/*"), ("nact-06", "*orig/*")])
def test_a_real_series_without_its_first_phase_is_refused(name, pattern):
    with pytest.raises(InputError, match="No pre-contrast phase"):
        inspect_exam(dynamic_files(name, pattern)[60:])


def test_a_real_study_without_its_pre_contrast_series_is_refused():
    with pytest.raises(InputError, match="No pre-contrast phase"):
        inspect_exam([folder for folder in unpacked("duke-153").glob("*/*") if not folder.name.startswith("2.")])


def test_loading_plain_dicom_imports_no_heavy_library(tmp_path):
    write_dicom(clean(), tmp_path)
    script = (
        "import sys, pathlib; from breast_dce.io.load import load_exam; load_exam([pathlib.Path(sys.argv[1])]);"
        "print(*{'torch', 'SimpleITK', 'scipy', 'nibabel'}.intersection(sys.modules), end='')"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path]) == b""
