import errno
import html
import os
import shutil
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import slicer

from slicer_host.application import CHECKOUT
from slicer_host.checks import CROSS, MIP, POST, SUB, figures, in_file, in_scene, node_ids


def review(reader):
    """Changes of every kind. Gives the lesion that was assessed."""
    lesion_id = reader.case.selected
    reader.slide("thresholdSlider", 70)
    reader.click("assessFold")
    for name, term in (("birads", "4B"), ("margin", "spiculated"), ("pathology", "invasive carcinoma")):
        reader.pick(f"{name}Combo", term)
    reader.type("noteEdit", "max <b>gap</b>")
    reader.click("assessFold")
    reader.click("acceptButton")
    if reader.case.selected != lesion_id:
        reader.click("rejectButton")
    reader.go_to(2)
    reader.click_cell("motionTable", 0, 0, tick=True)
    reader.pick("maskCombo", "Otsu mask")
    reader.go_to(4)
    reader.pick("rightBpeCombo", "marked")
    reader.pick("rightBiradsCombo", "5")
    reader.wait()
    return lesion_id


def test_the_panel_the_command_line_and_the_report_agree(either_case, host, reader):
    folder = either_case.session.folder
    review(reader)
    assert "marked, by the reader" in reader.text("rightBpeLabel")
    assert "out of date" in (folder / "report.html").read_text()
    from_panel = figures(folder)
    assert from_panel.items() >= either_case.findings.as_json().items()

    reader.click("copyButton")
    text = host.qt.clipboard().text()
    assert "Reader: accepted; BI-RADS 4B; spiculated margin; pathology: invasive carcinoma; max <b>gap</b>." in text
    assert "right breast BI-RADS 5" in text and text == reader.text("reportText")
    (folder / "result.json").unlink()
    reader.click("reportButton")
    assert "measure" in reader.logic.refreshes.jobs[folder][0].process.args
    reader.wait()
    assert figures(folder) == from_panel
    page = (folder / "report.html").read_text()
    assert text in html.unescape(page) and "<b>gap" not in page
    assert host.dialogs.opened[-1] == str(folder / "report.html")


def test_a_new_analysis_with_ants_keeps_the_whole_review(case, reader, phantom):
    review(reader)
    folder, labels, decisions = case.session.folder, in_scene(case, "lesions"), case.session.review
    reader.go_to(2)
    reader.click("antsButton")
    assert "Open the exam's images first" in reader.text("problemLabel")
    reader.open_folder(phantom.folder)
    reader.go_to(2)
    reader.click("antsButton")
    reader.wait()
    case = reader.case
    assert case.session.folder == folder and {motion.method for motion in case.session.stored.motion} == {"ants"}
    assert case.session.review == decisions and np.array_equal(in_scene(case, "lesions"), labels)
    assert figures(folder)["bpe"]["right"]["source"] == "reader"
    assert [lesion["id"] for lesion in figures(folder)["lesions"]] == [lesion.id for lesion in case.findings.lesions]


def test_export_writes_dicom_of_the_review(case, reader, tmp_path):
    import pydicom

    reader.click("rejectButton")
    reader.go_to(4)
    reader.click("exportButton", answer=str(tmp_path))
    reader.wait()
    assert "were written" in reader.text("noticeLabel")
    (path,) = (tmp_path / "result-export").glob("*lesions*.dcm")
    assert len(pydicom.dcmread(path).SegmentSequence) == len(case.lesions) - 1

    reader.pick("rightBiradsCombo", "5")
    reader.wait()
    assert "were written" not in reader.text("noticeLabel") and "Export again" in reader.text("noticeLabel")
    path.unlink()
    reader.click("exportButton", answer=str(tmp_path))
    reader.click("closeButton")
    reader.wait()
    assert path.is_file() and "were written" in reader.text("noticeLabel")


@pytest.mark.parametrize("since", ["nothing", "edited", "deleted"])
def test_a_saved_scene_reopens_whole(case, reader, tmp_path, since):
    review(reader)
    reader.press(".")
    reader.pick("overlayCombo", "Kinetic colours")
    case.images.post.GetDisplayNode().SetWindowLevel(777, 333)
    reader.wait()
    case.poll()
    folder, labels, findings = case.session.folder, in_scene(case, "lesions"), case.findings
    pictures, nodes = [reader.view(name).pixels() for name in (SUB, POST)], len(node_ids())
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    if since == "edited":
        reader.pick("leftBiradsCombo", "2")
    slicer.mrmlScene.Clear(0)
    reader.logic.refreshes.stop(folder)
    assert reader.case is None
    if since == "deleted":
        shutil.rmtree(folder)

    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    reader.until(lambda: reader.case or reader.logic.problem)
    case = reader.case
    assert (case.session.folder == folder) == (since == "nothing") == ("is now in" not in reader.text("noticeLabel"))
    assert case.findings.as_json() == findings.as_json() and np.array_equal(in_scene(case, "lesions"), labels)
    for name, picture in zip((SUB, POST), pictures, strict=True):
        # A scene keeps a view's position to six digits, which can move an edge by a pixel.
        assert np.mean(np.abs(reader.view(name).pixels() - picture.astype(int)) > 3) < 0.001
    assert len(node_ids()) <= nodes
    if since == "edited":
        assert figures(folder)["review"]["breasts"]["left"]["birads"] == "2"
        assert f"{folder}, holds newer edits" in reader.text("noticeLabel")
        fork = case.session.folder
        reader.click("rejectButton")
        decisions = case.session.review
        slicer.mrmlScene.Clear(0)
        assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
        reader.until(lambda: reader.case or reader.logic.problem)
        assert reader.case.session.folder == fork and reader.case.session.review == decisions
        assert reader.text("examLabel").startswith("result-scene-") and "made there since" in reader.text("noticeLabel")


def test_what_is_left_of_a_scene_that_cannot_be_resumed_goes_when_an_exam_opens(case, reader, tmp_path):
    folder = case.session.folder
    slicer.util.getNode("Result files").SetSaveWithScene(False)
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear(0)
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    reader.until(lambda: reader.logic.problem)
    reader.open_folder(folder)
    layers = [layer.node for layer in reader.case.outlines.layers.values()]
    assert slicer.util.getNodesByClass("vtkMRMLSegmentationNode") == layers
    assert slicer.util.getNodesByClass("vtkMRMLSequenceBrowserNode") == [reader.case.images.browser]


def test_the_next_exam_leaves_nothing_of_the_last_but_its_saved_edits(phantom_result, real_result, reader, tmp_path):
    def look():
        texts = [reader.text(name) for name in ("reportText", "detailsLabel", "noteEdit", "noticeLabel")]
        return texts, [reader.view(name).pixels().tobytes() for name in (SUB, POST, CROSS, MIP)]

    empty = node_ids()
    reader.open_folder(real_result.folder)
    alone = look()
    folder = shutil.copytree(phantom_result.folder, tmp_path / "first")
    reader.open_folder(folder)
    lesion_id = review(reader)
    reader.go_to(3)
    reader.click("editButton")
    reader.drag(SUB, reader.case.lesions[reader.case.selected].center_lps_mm + np.array([9, 0, 0]))
    painted = in_scene(reader.case, "lesions")
    reader.open_folder(real_result.folder)

    assert look() == alone and not reader.find("undoButton").isEnabled()
    assert np.array_equal(in_file(folder, "lesions.nii.gz"), painted)
    assert f"Lesion {lesion_id}" in (folder / "report.html").read_text()
    reader.go_to(4)
    reader.click("closeButton")
    assert node_ids() == empty
    assert not any(reader.view(name).pixels().any() for name in (SUB, POST, CROSS, MIP))


def test_deleting_a_node_closes_the_exam_and_is_no_edit(case, reader):
    folder, before = case.session.folder, in_scene(case, "lesions")
    slicer.mrmlScene.RemoveNode(case.outlines.layers["lesions"].node)
    reader.until(lambda: reader.case is None)
    assert "was closed" in reader.text("noticeLabel")
    assert np.array_equal(in_file(folder, "lesions.nii.gz"), before)


def test_a_full_disk_is_announced_keeps_the_exam_open_and_is_recovered_from(case, reader, monkeypatch):
    def refuse(path, volume):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("breast_dce.io.result_folder.saving.write_volume", refuse)
        reader.slide("thresholdSlider", 80)
        reader.wait()
        assert "NOT saved" in reader.text("problemLabel") and reader.text("savedLabel") == "Not saved"
        reader.go_to(4)
        reader.click("closeButton")
        assert reader.case is case
    reader.until(lambda: reader.text("savedLabel") == "Saved")
    assert np.array_equal(in_file(case.session.folder, "lesions.nii.gz"), in_scene(case, "lesions"))
    assert reader.text("problemLabel") == ""


def test_a_read_only_result_is_reviewed_in_a_copy_that_is_found_again(phantom_result, reader, monkeypatch):
    folder, access = phantom_result.folder, os.access
    monkeypatch.setattr(os, "access", lambda path, mode: path != folder and access(path, mode))
    reader.open_folder(folder)
    reader.click("acceptButton")
    reader.open_folder(folder)
    assert "read-only" in reader.text("noticeLabel") and reader.rows("lesionTable")[0][5] == "accepted"
    assert not (folder / "review.json").exists()


def test_a_host_that_is_killed_during_an_edit_loses_only_the_last_moments(phantom_result, reader, tmp_path):
    """The slider never rests, so there is no pause to save in."""
    folder = shutil.copytree(phantom_result.folder, tmp_path / "result")
    script = f"""
        import os, sys, time
        from slicer_host.application import Host
        host = Host({str(tmp_path)!r})
        assert not {{"nibabel", "filelock"}} & set(sys.modules), "the panel must open before anything is installed"
        from slicer_host.reader import Reader
        reader = Reader(host)
        reader.open_folder({str(folder)!r})
        reader.click("acceptButton")
        started, turn = time.monotonic(), 0
        while time.monotonic() - started < 4:
            turn += 1
            reader.slide("thresholdSlider", 80 + turn % 10)
        assert not {{"torch", "skimage", "jinja2", "rich", "cyclopts"}} & set(sys.modules)
        os.kill(os.getpid(), 9)
    """
    run = subprocess.run([sys.executable, "-c", textwrap.dedent(script)], cwd=CHECKOUT / "Testing" / "host")
    assert run.returncode == -9
    reader.open_folder(folder)
    assert reader.rows("lesionTable")[0][5] == "accepted"
    assert (
        0
        < np.count_nonzero(in_scene(reader.case, "lesions"))
        < np.count_nonzero(in_file(folder, "automatic/lesions.nii.gz"))
    )


def test_a_script_reviews_with_a_logic_of_its_own_and_leaves_the_panels_exam_alone(case, host, reader, tmp_path):
    from breast_dce.workflows import corrections

    folder, logic = shutil.copytree(case.session.folder, tmp_path / "scripted"), host.module.BreastDCELogic()
    logic.poll()
    logic.open(folder)
    logic.case.act(corrections.assess_lesion, 1, status="rejected", birads="2")
    logic.wait()
    logic.dispose()
    logic.refreshes.stop(folder)
    assert figures(folder)["review"]["lesions"]["1"]["birads"] == "2"
    assert reader.case is case and case.nodes.complete()
