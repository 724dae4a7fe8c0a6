"""The time of the injection, doubtful times, and time points that are missing."""

import json

import nibabel
import numpy as np
import pytest

from breast_dce.cli.main import main
from breast_dce.core.errors import InputError
from breast_dce.core.grid import Volume
from breast_dce.io.load import inspect_exam, load_exam
from breast_dce.io.nifti import write_volume
from breast_dce.io.selection import Selection
from studies import arrays, assert_same, clean, clock, enhanced, extra, item, loaded, one_series, save, study, tag


def middles(folder):
    return [phase["since_injection_s"] for phase in inspect_exam(folder)["phases"][1:]]


def test_the_user_gives_the_injection(tmp_path, capsys):
    save(tag(study(), ContrastBolusStartTime=clock(-50)), tmp_path)
    assert main(["inspect", str(tmp_path), "--json", "--injection", "20"]) == 0
    assert [phase["since_injection_s"] for phase in json.loads(capsys.readouterr().out)["phases"]] == [
        None,
        80,
        200,
        320,
    ]
    assert load_exam([tmp_path], Selection(injection_s=0)).timing.injection_s == 0


@pytest.mark.parametrize("seconds", [-5, 36_000, float("nan")])
def test_an_impossible_injection_is_refused(seconds):
    with pytest.raises(InputError, match="seconds from the injection"):
        Selection(injection_s=seconds)


@pytest.mark.parametrize(
    ("recorded", "injection_s"),
    [(clock(-35), 35), (clock(4), 0), (clock(-600), None), (clock(200), None), ("000000", None)],
)
def test_a_recorded_injection_is_used_if_it_fits_the_phases(tmp_path, recorded, injection_s):
    phases = study()
    tag(phases[1:], ContrastBolusStartTime=recorded)
    assert loaded(phases, tmp_path).timing.injection_s == injection_s


def test_times_and_injection_of_a_philips_enhanced_file(tmp_path):
    file = enhanced(tag(study(), AcquisitionTime=clock(-240), Manufacturer="Philips Medical Systems"))
    profile = item(ContrastBolusStartTime=clock(-25))
    file.ContrastBolusAgentSequence = [item(ContrastAdministrationProfileSequence=[profile])]
    for index, groups in enumerate(file.PerFrameFunctionalGroupsSequence):
        private = item()
        private.private_block(0x2005, "Philips MR Imaging DD 001", create=True).add_new(
            0xA0, "FL", (0, 240, 360, 480)[index % 4]
        )
        groups.add_new(0x20050014, "LO", "Philips MR Imaging DD 005")
        groups.add_new(0x2005140F, "SQ", [private])
    assert_same(exam := loaded(file, tmp_path))
    assert exam.timing.injection_s == 25


@pytest.mark.parametrize(("baseline_frames", "injection_s"), [(2, 72), (8, 44)])
def test_the_clock_starts_with_an_ultrafast_block(tmp_path, baseline_frames, injection_s):
    phases, (pre, early, *_) = study(), arrays()
    grid = clean().grid.cropped(box := np.s_[:, ::2, ::2])
    fast = [
        extra(phases, (pre if step < baseline_frames else early)[box] + step, 10, -72 + 6 * step, grid, FlipAngle=20)
        for step in range(12)
    ]
    save([phases, one_series(fast)], tmp_path)
    assert middles(tmp_path) == [injection_s + 60, injection_s + 180, injection_s + 300]


@pytest.mark.parametrize("by_position", [True, False])
@pytest.mark.parametrize(("lost", "first_middle_s"), [(1, 180), (3, 60)])
def test_a_missing_time_point_is_named_and_the_clock_allows_for_it(tmp_path, by_position, lost, first_middle_s):
    phases = study(clean(posts=4))
    if by_position:
        for position, images in enumerate(phases, start=1):
            tag(images, TemporalPositionIdentifier=position, NumberOfTemporalPositions=5)
    else:
        one_series(phases)
    del phases[lost]
    (warning,) = loaded(phases, tmp_path).warnings
    assert warning.startswith(f"Time point {lost + 1} is missing")
    assert middles(tmp_path)[0] == first_middle_s


def test_a_series_that_ends_early_is_named(tmp_path):
    phases = one_series(study())
    for position, images in enumerate(phases, start=1):
        tag(images, TemporalPositionIdentifier=position, NumberOfTemporalPositions=6)
    assert_same(loaded(phases, tmp_path), warning="ends with time point 4 of 6")


def test_a_missing_series_shows_in_the_rhythm_and_a_missing_file_in_the_names(tmp_path):
    exam = clean(posts=4)
    phases = tag(study(exam), SeriesDescription="dynamic")
    assert "A time point may be missing: 5" in loaded(phases[:2] + phases[3:], tmp_path / "dicom").warnings[0]
    (tmp_path / "files").mkdir()
    for index in (0, 2, 3):
        write_volume(tmp_path / "files" / f"a_{index:04}.nii", Volume(arrays(exam)[index], exam.grid))
    assert any("Number 1 is missing" in warning for warning in load_exam([tmp_path / "files"]).warnings)


def write_4d(folder, step_s, sidecar):
    affine_ras = np.diag([-1, -1, 1, 1]) @ clean().grid.affine[:, [2, 1, 0, 3]]
    image = nibabel.Nifti1Image(np.array(arrays()).T, affine_ras)
    image.header.set_xyzt_units("mm", "sec")
    image.header["pixdim"][4] = step_s
    nibabel.save(image, folder / "dce.nii")
    (folder / "dce.json").write_text(json.dumps(sidecar))
    return [folder / "dce.nii"]


@pytest.mark.parametrize(
    ("step_s", "sidecar", "times_s", "warning"),
    [
        (120, {"RepetitionTime": 120, "RepetitionTimeExcitation": 0.005}, [None, 0, 120, 240], "are approximate"),
        (120, {"ConversionSoftware": "dcm2niix"}, [None, 0, 120, 240], "are approximate"),
        (11, {}, [None, 0, 11, 22], "repetition time (TR) in milliseconds"),
        (11, {"RepetitionTime": 0.011}, [None] * 4, "no believable phase times"),
    ],
)
def test_a_time_step_that_may_be_something_else_is_questioned(tmp_path, step_s, sidecar, times_s, warning):
    paths = write_4d(tmp_path, step_s, sidecar)
    assert_same(load_exam(paths), times_s=times_s, warning=warning)
    assert_same(load_exam(paths, Selection(times_s=(0, 120, 240))))


def test_a_sidecar_gives_the_injection(tmp_path):
    sidecar = {"VolumeTiming": [0, 200, 320, 440], "AcquisitionTime": "23:58:00", "ContrastBolusStartTime": "000050"}
    assert load_exam(write_4d(tmp_path, 1, sidecar)).timing.injection_s == 30
