import json
import time
from types import SimpleNamespace

import numpy as np
import pytest
import slicer

from breast_dce.io.result_folder.sheet import read_sheet
from breast_dce.workflows import corrections
from breast_dce.workflows.campaign.folder import create_campaign
from breast_dce.workflows.campaign.worklist import Worklist
from breast_dce.workflows.session import Session
from results import contents, write_batch
from slicer_host.checks import CROSS, MIP, POST, SUB, WASHOUT, coloured


@pytest.fixture
def batch(tmp_path):
    return write_batch(tmp_path / "batch", {"sure": 0.99, "clean": 0.05, "doubtful": 0.55})


@pytest.fixture
def campaign(batch, tmp_path):
    return create_campaign(batch, tmp_path / "campaign")


def test_a_reader_works_through_a_new_campaign_with_one_key(batch, host, reader, tmp_path):
    before = contents(batch)
    reader.go_to(5)
    reader.type("readerEdit", "Anna")
    host.dialogs.answers += [str(batch), str(tmp_path / "campaign")]
    reader.click("newCampaignButton")
    reader.wait()
    assert reader.text("examLabel") == "sure · anna · not reviewed · malignant"
    reader.press("A")
    reader.press("D")
    assert "redraw lesion" in reader.text("problemLabel") and reader.logic.campaign.current == "sure"
    reader.go_to(5)
    reader.pick("orderCombo", "Least certain first")
    assert [row[:2] for row in reader.rows("worklistTable")] == [
        ["doubtful", "not reviewed"],
        ["clean", "not reviewed"],
        ["sure", "started"],
    ]
    reader.go_to(3)
    for key in "XX":
        reader.press(key)
    reader.wait()
    reader.press("D")
    assert reader.case.session.exam_id == "doubtful", "the next exam was not loaded ahead"
    assert reader.text("lastLabel") == "Last: sure: reviewed, 1 lesion"

    reader.click("skipButton")
    assert "reason" in reader.text("problemLabel")
    reader.pick("skipCombo", "No contrast")
    reader.click("skipButton")
    reader.wait()
    for key in "XXXD":
        reader.press(key)
    assert reader.case is None and "Every exam" in reader.text("noticeLabel")
    assert reader.find("campaignProgress").format() == "2 of 3 reviewed, 1 skipped"
    statuses = ["skipped: No contrast", "reviewed, no lesion", "reviewed, 1 lesion"]
    assert [row[1] for row in reader.rows("worklistTable")] == statuses
    reader.click_cell("worklistTable", 2, 0)
    reader.wait()
    assert [row[5] for row in reader.rows("lesionTable")] == ["accepted", "rejected", "rejected"]
    assert read_sheet(reader.case.session.folder).seconds > 0 and contents(batch) == before


def test_a_blind_reader_sees_nothing_of_the_proposal_even_in_a_saved_scene(batch, reader, tmp_path):
    campaign = create_campaign(batch, tmp_path / "blind", blind=True)
    Worklist(campaign, "ben").open("sure").finish()
    reader.join(campaign.folder, "anna")
    reader.go_to(5)
    assert not reader.find("orderCombo").isEnabled()
    assert {tuple(row[3:]) for row in reader.rows("worklistTable")} == {("", "")}
    reader.go_to(3)
    assert reader.rows("lesionTable") == [] and "malignant" not in reader.text("examLabel")
    assert not any(coloured(reader.view(name)).any() for name in (SUB, POST, CROSS, MIP))
    reader.press("G")
    reader.drag(MIP, WASHOUT * (1, 1, 0))
    reader.wait()
    reading = reader.case.session.folder
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    for _ in range(2):
        assert reader.rows("lesionTable")[0][4] == "–" and "core" not in reader.text("detailsLabel")
        assert list(reader.case.overlays.makers) == ["kinetics"] and "fgt" not in reader.case.outlines.layers
        assert reader.text("reportText") == reader.text("rightBpeLabel") == reader.text("tissueLabel") == ""
        assert not any(reader.find(name).isEnabled() for name in ("reportButton", "copyButton", "pathologyCombo"))
        slicer.mrmlScene.Clear(0)
        assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
        reader.until(lambda: reader.case or reader.logic.problem)
    assert reader.case.session.folder != reading


def test_what_was_saved_on_another_computer_is_shown_and_never_overwritten(campaign, reader):
    reader.join(campaign.folder, "anna")
    for exam_id in ("sure", "clean"):
        elsewhere = Worklist(campaign, "anna").open(exam_id)
        corrections.assess_breast(elsewhere, "left", bpe="marked")
        elsewhere.save()
    first = reader.case
    reader.press("X")
    reader.until(lambda: reader.case not in (first, None))
    (aside,) = campaign.reading("anna", "sure").glob("conflict-*")
    assert str(aside) in reader.text("problemLabel") and len(Session(aside).review.rejected_lesions) == 1
    assert reader.case.session.review == elsewhere.review

    reader.wait()
    elsewhere = Worklist(campaign, "anna").open("clean")
    corrections.assess_breast(elsewhere, "left", bpe="mild")
    elsewhere.save()
    for key in "AAAD":
        reader.press(key)
    reader.wait()
    assert reader.case.session.review.breast("left").bpe == "mild" and reader.text("problemLabel") == ""


def test_a_reading_that_is_opened_as_a_result_is_edited_in_a_copy(campaign, reader):
    folder = Worklist(campaign, "ben").open("sure").folder
    before = contents(folder)
    reader.open_folder(folder)
    reader.press("X")
    reader.wait()
    assert "go into a copy" in reader.text("noticeLabel") and contents(folder) == before
    assert not list(reader.case.session.folder.glob("*.nii"))
    assert np.array_equal(reader.case.images.phases[1], Session(folder).stored.exam.phases[1].array)


def test_an_exam_that_does_not_open_can_be_skipped(campaign, reader):
    (campaign.results / "sure" / "phase-2.nii").unlink()
    reader.join(campaign.folder, "anna")
    assert "phase-2.nii" in reader.text("problemLabel") and not reader.find("doneButton").isEnabled()
    reader.type(reader.find("skipCombo").lineEdit(), "damaged")
    reader.click("skipButton")
    reader.wait()
    assert reader.case.session.exam_id == "clean" and reader.text("lastLabel") == "Last: sure: skipped: damaged"


def test_the_clock_stops_while_the_reader_is_away(campaign, reader, monkeypatch):
    reader.join(campaign.folder, "anna")
    reader.logic.poll()
    reading, clock = reader.case.session, time.monotonic
    seconds = reading.seconds
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 3600)
    reader.logic.poll()
    reader.logic.close()
    assert 0 < json.loads((reading.folder / "reading.json").read_text())["seconds"] - seconds <= 120.1


def test_a_double_stroke_does_not_take_an_unseen_exam_for_one_without_a_lesion(batch, reader, tmp_path, monkeypatch):
    campaign = create_campaign(batch, tmp_path / "blind", blind=True)
    reader.join(campaign.folder, "anna")
    assert "new reader, 'anna'" in reader.text("noticeLabel")
    now = time.monotonic() + 5
    monkeypatch.setattr("BreastDCELib.campaigning.time", SimpleNamespace(monotonic=lambda: now))
    for key in "DD":
        reader.press(key)
    assert "only just opened" in reader.text("problemLabel")
    assert [str(sheet) for sheet in campaign.sheets("anna").values() if sheet.is_ended] == ["reviewed, no lesion"]

    now += 1
    for folder, advice in ((campaign.folder, "Campaign tab"), (batch, "batch's results")):
        reader.open_folder(folder)
        assert advice in reader.text("problemLabel") and reader.logic.campaign.reading
