import csv
import json
import shutil

import pytest

import breast_dce
from breast_dce.cli.main import main
from breast_dce.io.cohort import read_cohort
from breast_dce.networks.model_folder import CARD, STARTERS, load_model
from breast_dce.workflows.campaign.folder import open_campaign
from breast_dce.workflows.campaign.worklist import Worklist
from breast_dce.workflows.evaluate import evaluate_model
from released import RELEASED, model_answers, unpack
from slice_tables import make_crop_rows, write_table

FIRST = RELEASED / "0.1.0"
ANSWERS = json.loads((RELEASED / "0.3.0" / "model-answers.json").read_text())


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return unpack("0.3.0", "models", tmp_path_factory.mktemp("models"))


def with_unknown_gain(phases):
    return [phase | {"gain": None if index else 1} for index, phase in enumerate(phases)]


def test_a_result_folder_opens_with_its_edits_and_decisions(tmp_path):
    folder = unpack("0.1.0", "result", tmp_path / "result")
    before = json.loads((folder / "result.json").read_text())
    masks = {path: path.read_bytes() for path in folder.glob("*.nii.gz") if path.name != "kinetics.nii.gz"}
    breast_dce.remeasure(folder)
    after = json.loads((folder / "result.json").read_text())
    assert all(path.read_bytes() == content for path, content in masks.items())
    assert after["edited"] == before["edited"] == ["lesions", "review"]
    assert after["phases"] == with_unknown_gain(before["phases"])
    assert after["nodes"] is after["dismissed"] is None
    for key in ("review", "models"):
        assert after[key] == before[key]
    for key in ("id", "score", "volume_ml", "center_lps_mm", "kinetics"):
        assert [lesion[key] for lesion in after["lesions"]] == [lesion[key] for lesion in before["lesions"]]
    assert (after["bpe"]["left"]["category"], after["bpe"]["left"]["source"]) == ("marked", "reader")
    assert after["density"]["left"]["percent"] == pytest.approx(before["density"]["left"]["percent"], abs=0.01)


def test_a_malignancy_model_gives_the_same_scores(tmp_path):
    table = write_table(tmp_path / "slices.csv", make_crop_rows(tmp_path, 6, "new"))
    evaluate_model(FIRST / "malignancy", table, tmp_path / "scores")
    now, then = (
        {row["patient"]: float(row["uncalibrated_mean"]) for row in csv.DictReader(lines)}
        for path in (tmp_path / "scores" / "predictions.csv", FIRST / "malignancy-predictions.csv")
        for lines in [path.read_text("utf-8-sig").splitlines()]
    )
    assert now == pytest.approx(then, abs=0.02)


def test_a_detector_with_its_card_loads(tmp_path):
    folder = shutil.copytree(STARTERS["starter-resnet"], tmp_path / "mine")
    shutil.copyfile(FIRST / "detector-card.json", folder / CARD)
    assert load_model(folder).card.threshold == 0.737


def test_an_edited_result_keeps_its_masks_decisions_and_predictions(tmp_path):
    folder = unpack("0.3.0", "result", tmp_path / "result")
    before = json.loads((folder / "result.json").read_text())
    masks = {path: path.read_bytes() for path in folder.glob("*.nii.gz") if path.name != "kinetics.nii.gz"}
    breast_dce.remeasure(folder)
    after = json.loads((folder / "result.json").read_text())
    assert all(path.read_bytes() == content for path, content in masks.items())
    assert after["edited"] == before["edited"] == ["breast", "fgt", "lesions", "nipples", "review"]
    assert after["phases"] == with_unknown_gain(before["phases"])
    assert after["nodes"] is after["dismissed"] is None
    for key in ("review", "models", "density"):
        assert after[key] == before[key]
    for key in ("id", "score", "volume_ml", "center_lps_mm", "location", "kinetics", "malignancy"):
        assert [lesion[key] for lesion in after["lesions"]] == [lesion[key] for lesion in before["lesions"]]
    assert all(lesion["malignancy"]["probability"] for lesion in after["lesions"])
    assert (after["bpe"]["left"]["source"], after["density"]["left"]["source"]) == ("model", "calibrated")
    assert after["bpe"]["left"]["probabilities"] == before["bpe"]["left"]["probabilities"]
    assert main(["export", str(folder), "-o", str(tmp_path / "dicom")]) == 0


def test_a_campaign_opens_with_every_reading_and_can_go_on(tmp_path):
    campaign = open_campaign(unpack("0.3.0", "campaign", tmp_path / "share") / "campaign")
    first, second = (Worklist(campaign, reader) for reader in ("reader-a", "reader-b"))
    assert [str(second.sheet(one)) for one in ("first", "second")] == ["reviewed, no lesion", "not reviewed"]
    assert str(first.sheet("second")) == "skipped: motion"
    reading = first.open("first")
    stored = json.loads((reading.folder / "result.json").read_text())
    now = reading.findings.as_json()
    assert now["review"] == stored["review"]
    assert [one["volume_ml"] for one in now["lesions"]] == [one["volume_ml"] for one in stored["lesions"]] != []
    assert second.open("second").pending_lesions()

    assert main(["agreement", str(campaign.folder), "-o", str(tmp_path / "agreement")]) == 0
    assert main(["import", "results", str(reading.folder.parent), "-o", str(tmp_path / "read.csv")]) == 0
    (row,) = read_cohort(tmp_path / "read.csv")
    assert (row.patient, row.columns["site"], row.columns["bpe"]) == ("P1", "A", "mild")


@pytest.mark.parametrize("name", ANSWERS)
def test_a_model_of_each_kind_says_what_it_said(models, name):
    assert model_answers(models / name) == pytest.approx(ANSWERS[name], rel=0.1, abs=0.01)
