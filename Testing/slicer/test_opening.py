import json
import os
import signal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import slicer
from PySide6 import QtCore, QtWidgets

from breast_dce.core.exam import DceExam
from exams import write_phases
from slicer_host.checks import MIP, POST, SUB


def roles(reader):
    table = reader.find("phaseTable")
    return [table.cellWidget(row, 0).currentText() for row in range(table.rowCount())]


def scene_volumes(exam):
    to_ras = np.diag([-1, -1, 1, 1]) @ exam.grid.affine[:, [2, 1, 0, 3]]
    return [slicer.util.addVolumeFromArray(phase.array, to_ras, f"t1/{i}") for i, phase in enumerate(exam.phases)]


def tick(reader, *names):
    for name in names:
        reader.find("nodeList").findItems(name, QtCore.Qt.MatchExactly)[0].setCheckState(QtCore.Qt.Checked)


@pytest.fixture
def unfolded(reader):
    """Call it to open the list of what Slicer holds."""
    yield lambda: reader.click("slicerFold")
    reader.find("slicerFold").setProperty("collapsed", True)


def test_a_dicom_folder_shows_its_phases_and_images_before_any_analysis(reader, phantom):
    reader.open_folder(phantom.folder)
    assert roles(reader) == ["Pre-contrast", "Post 1", "Post 2", "Post 3"]
    assert [row[1] for row in reader.rows("phaseTable")] == ["", "0", "120", "240"]
    assert all(reader.view(name).pixels()[40:-40, 40:-40].max() > 150 for name in (SUB, POST, MIP))
    assert not Path(reader.logic.settings.results).exists()


def test_the_reader_changes_the_phases_and_their_times(reader, phantom):
    reader.open_folder(phantom.folder)
    table = reader.find("phaseTable")
    reader.pick(table.cellWidget(2, 0), "Post 1")
    assert not reader.find("analyseButton").isEnabled()
    reader.click("applyButton")
    assert "each phase to one series only" in reader.text("problemLabel")

    reader.pick(table.cellWidget(1, 0), "Not used")
    table.item(3, 1).setText("200")
    reader.click("applyButton")
    reader.wait()
    found = reader.logic.source.found["phases"]
    assert [(phase["label"], phase["time_s"]) for phase in found] == [("2", None), ("4", 0), ("5", 80)]
    assert roles(reader) == ["Pre-contrast", "Post 1", "Post 2", "Not used"]
    assert reader.find("analyseButton").isEnabled()


def test_a_folder_without_an_exam_gets_the_engines_message_and_clears_the_last_exam(case, reader, tmp_path):
    (tmp_path / "<b>empty").mkdir()
    reader.open_folder(tmp_path / "<b>empty")
    assert "<b>empty is empty" in reader.text("problemLabel")
    assert reader.find("problemLabel").textFormat() == QtCore.Qt.PlainText
    assert reader.case is None and not reader.find("analyseButton").isEnabled()
    assert reader.view(SUB).pixels().max() == 0


def test_volumes_in_the_scene_are_an_exam(reader, phantom, unfolded):
    nodes = scene_volumes(phantom.exam)
    unfolded()
    tick(reader, "t1/0", "t1/1")
    reader.click("nodesButton")
    reader.wait()
    assert roles(reader) == ["Pre-contrast", "Post 1"]
    bounds = np.zeros((2, 6))
    nodes[0].GetRASBounds(bounds[0])
    reader.logic.preview.images.post.GetRASBounds(bounds[1])
    np.testing.assert_allclose(*bounds, atol=0.01)
    reader.logic.close()
    assert all(node.GetScene() for node in nodes)


def test_a_sequence_in_the_scene_brings_its_times(reader, phantom, unfolded):
    sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode", "dynamic")
    sequence.SetIndexUnit("ms")
    for node, time_ms in zip(scene_volumes(phantom.exam), (0, 200_000, 290_000, 380_000), strict=True):
        sequence.SetDataNodeAtValue(node, str(time_ms))
    unfolded()
    tick(reader, "dynamic (sequence)")
    reader.click("nodesButton")
    reader.wait()
    assert [row[1] for row in reader.rows("phaseTable")] == ["", "0", "90", "180"]


def test_a_study_in_the_dicom_database_finds_its_earlier_result(phantom_result, host, reader, phantom, unfolded):
    host.database.add(phantom.folder)
    reader.logic.settings.results = str(phantom_result.folder.parent)
    unfolded()
    reader.click("studyButton")
    reader.wait()
    assert reader.case.session.folder == phantom_result.folder
    assert "analysed before" in reader.text("noticeLabel")


def test_a_result_brings_back_its_phases_and_times_and_is_not_taken_for_its_t1(case, reader, phantom):
    folder = case.session.folder
    reader.logic.close()
    record = json.loads((folder / "analysis.json").read_text())
    record |= {"phases": record["phases"][:3], "motion": record["motion"][:2]}
    record["phases"][2]["time_s"] = 200
    (folder / "analysis.json").write_text(json.dumps(record))
    reader.open_folder(phantom.folder)
    assert reader.case.session.folder == folder and roles(reader) == ["Pre-contrast", "Post 1", "Post 2", "Not used"]
    assert (reader.logic.source.phases, reader.logic.source.times_s) == (("2", "3", "4"), (0, 200))

    reader.go_to(1)
    reader.click("filesButton", answer=[str(folder / "phase-0.nii")])
    reader.wait()
    assert reader.logic.source.found["fingerprint"] == record["fingerprint"] and reader.case is None
    reader.click("analyseButton")
    assert str(folder) not in reader.logic.job.process.args


def test_a_folder_dropped_on_the_window_is_opened(phantom_result, host, reader):
    data, accepted = QtCore.QMimeData(), []
    data.setUrls([QtCore.QUrl.fromLocalFile(str(phantom_result.folder))])
    dialog = host.module.BreastDCEFileDialog(SimpleNamespace(mimeData=lambda: data, acceptMimeData=accepted.append))
    dialog.isMimeDataAccepted()
    dialog.dropEvent()
    assert reader.case is None and reader.find("cancelButton").isVisible()
    reader.wait()
    assert accepted == [True] and reader.case.session.folder == phantom_result.folder


def test_results_appear_one_by_one_while_the_window_stays_alive(result):
    percents, messages, corrected, overlays = zip(*result.seen, strict=True)
    assert list(percents) == sorted(percents) and "Running the detectors" in messages
    assert 0 < corrected.index(True) < overlays.index("fused")


@pytest.mark.parametrize("ending", ["cancel", "crash"])
def test_an_analysis_that_does_not_end_loses_nothing(case, reader, phantom, ending):
    folder, rejected = case.session.folder, case.selected
    reader.click("rejectButton")
    reader.open_folder(phantom.folder)
    reader.go_to(1)
    reader.click("analyseButton")
    reader.until(lambda: list(folder.glob(".partial-*/files/*.nii")))
    launcher = psutil.Process(reader.logic.job.process.pid)
    (engine,) = launcher.children()
    if ending == "cancel":
        reader.click("cancelButton")
    else:
        os.kill(engine.pid, signal.SIGKILL)
    reader.wait()
    if ending == "cancel":
        assert "Cancelled" in reader.text("noticeLabel")
    else:
        assert "stopped unexpectedly" in reader.text("problemLabel") and "memory" in reader.text("problemLabel")
    assert not engine.is_running() or engine.status() == psutil.STATUS_ZOMBIE
    assert reader.case.session.review.rejected_lesions == [rejected]
    assert not list(folder.glob(".*"))


def test_a_t1_alone_gives_masks_and_density_and_offers_no_lesion_tools(reader, phantom, tmp_path):
    (path,) = write_phases(DceExam(phantom.exam.grid, phantom.exam.phases[:1]), tmp_path / "t1")
    reader.click("filesButton", answer=[str(path)])
    reader.wait()
    reader.click("analyseButton")
    reader.wait()
    assert reader.find("steps").currentIndex() == 1
    for key in "NAGM.H":
        reader.press(key)
    reader.drag(SUB, (0, 0, 0))
    assert "No lesion can be marked" in reader.text("problemLabel")
    assert "not assessed" in reader.text("headlineLabel") and not reader.find("growButton").isEnabled()
    assert "estimated" in reader.text("rightDensityLabel") and reader.text("rightBpeLabel") == "not assessed"


def test_advanced_settings_reach_the_engine_and_are_remembered(reader, phantom, tmp_path):
    reader.open_folder(phantom.folder)
    reader.click("advancedFold")
    reader.pick("registerCombo", "None")
    reader.type(reader.find("deviceCombo").findChild(QtWidgets.QLineEdit), "cpu")
    reader.click("modelButton", answer=str(tmp_path / "my model"))
    reader.click("analyseButton")
    assert {"--register=none", "--device=cpu", f"--model={tmp_path / 'my model'}"} < set(reader.logic.job.process.args)
    assert '"device": "cpu"' in QtCore.QSettings().value("BreastDCE/settings")
    reader.click("cancelButton")
    reader.wait()
    reader.type("pythonEdit", "/no/such/python")
    reader.click("analyseButton")
    assert "/no/such/python, was not found" in reader.text("problemLabel")
    reader.click("advancedFold")


def test_packages_are_installed_only_with_consent_and_never_over_slicers_own(host, reader, phantom):
    host.packaging.absent |= {"timm", "nibabel"}
    host.dialogs.answers += [str(phantom.folder), False]
    reader.click("folderButton")
    assert "timm" in host.dialogs.questions[-1] and "Nothing was installed" in reader.text("problemLabel")
    assert not host.packaging.installs and reader.logic.job is None

    host.dialogs.answers += [str(phantom.folder), True]
    reader.click("folderButton")
    ((packages, _, constraints),) = host.packaging.installs
    assert sorted(name.partition(">")[0] for name in packages) == ["nibabel", "timm"]
    assert f"numpy=={np.__version__}" in constraints and reader.logic.job
