import csv
import json
import shutil
from pathlib import Path

import pytest

import breast_dce
from breast_dce.networks.model_folder import CARD, STARTERS, load_model
from breast_dce.workflows.evaluate import evaluate_model
from slice_tables import make_crop_rows, write_table

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"


def test_a_result_folder_opens_with_its_edits_and_decisions(tmp_path):
    shutil.unpack_archive(RELEASED / "result.tar.xz", folder := tmp_path / "result")
    before = json.loads((folder / "result.json").read_text())
    masks = {path: path.read_bytes() for path in folder.glob("*.nii.gz") if path.name != "kinetics.nii.gz"}
    breast_dce.remeasure(folder)
    after = json.loads((folder / "result.json").read_text())
    assert all(path.read_bytes() == content for path, content in masks.items())
    assert after["edited"] == before["edited"] == ["lesions", "review"]
    for key in ("review", "phases", "models"):
        assert after[key] == before[key]
    for key in ("id", "score", "volume_ml", "center_lps_mm", "kinetics"):
        assert [lesion[key] for lesion in after["lesions"]] == [lesion[key] for lesion in before["lesions"]]
    assert (after["bpe"]["left"]["category"], after["bpe"]["left"]["source"]) == ("marked", "reader")
    assert after["density"]["left"]["percent"] == pytest.approx(before["density"]["left"]["percent"], abs=0.01)


def test_a_malignancy_model_gives_the_same_scores(tmp_path):
    table = write_table(tmp_path / "slices.csv", make_crop_rows(tmp_path, 6, "new"))
    evaluate_model(RELEASED / "malignancy", table, tmp_path / "scores")
    now, then = (
        {row["patient"]: float(row["uncalibrated_mean"]) for row in csv.DictReader(path.read_text().splitlines())}
        for path in (tmp_path / "scores" / "predictions.csv", RELEASED / "malignancy-predictions.csv")
    )
    assert now == pytest.approx(then, abs=0.02)


def test_a_detector_with_its_card_loads(tmp_path):
    folder = shutil.copytree(STARTERS["starter-resnet"], tmp_path / "mine")
    shutil.copyfile(RELEASED / "detector-card.json", folder / CARD)
    assert load_model(folder).card.threshold == 0.737
