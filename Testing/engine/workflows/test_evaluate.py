import csv
import json
import shutil

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import average_precision_score

from breast_dce.cli.main import main
from breast_dce.core.errors import InputError
from breast_dce.io.patient_digests import patient_digest
from breast_dce.io.slice_table import read_slice_table
from breast_dce.networks.model_folder import CARD, STARTERS, load_model
from breast_dce.training.splits import split_patients
from breast_dce.workflows.evaluate import FILES, evaluate_model
from real_data import unpacked
from slice_tables import make_rows, write_table

BOX = ("x0", "y0", "x1", "y1")
DETECTORS = ("starter-resnet", "starter-yolo")


def predictions(folder):
    with (folder / "predictions.csv").open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def inside(candidate, row):
    x, y = float(candidate["x"]), float(candidate["y"])
    return row["x0"] != "" and row["x0"] <= x <= row["x1"] and row["y0"] <= y <= row["y1"]


@pytest.mark.parametrize("model", DETECTORS)
def test_the_figures_follow_from_the_predictions(tmp_path, model):
    rows = [row | {"site": "AB"[index >= 10]} for index, row in enumerate(make_rows(tmp_path, patients=7))]
    rows[0] |= dict.fromkeys(BOX, "")
    rows[2] |= dict(zip(BOX, (0, 0, 6, 6), strict=True))
    assert main(["evaluate", model, str(write_table(tmp_path / "t.csv", rows)), "-o", str(tmp_path / "out")]) == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == sorted(FILES)
    candidates = predictions(tmp_path / "out")
    assert list(candidates[0]) == ["patient", "slice", "x", "y", "score"]
    found, false = [], []
    for row in rows:
        own = [one for one in candidates if (one["patient"], one["slice"]) == (row["patient"], str(row["slice"]))]
        found += sorted(float(one["score"]) for one in own if inside(one, row))[-1:]
        false += [float(one["score"]) for one in own if not inside(one, row)]
    expected = average_precision_score([1] * len(found) + [0] * len(false), found + false) * len(found) / 13
    metrics = json.loads((tmp_path / "out" / "metrics.json").read_text())
    assert 0.6 < metrics["average_precision"] == pytest.approx(expected, abs=1e-4)
    low, high = metrics["intervals"]["average_precision"]
    assert low < expected < high
    assert {site: one["boxes"] for site, one in metrics["by_site"].items()} == {"A": 9, "B": 4}
    assert {size: one["boxes"] for size, one in metrics["by_size"].items()} == {"up to 10 mm": 1, "10 to 20 mm": 12}
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    found_part, missed_part, false_part = page.split('class="gallery"')[1:]
    assert "<image" in found_part and "Row 4," in missed_part and "Row 2," in false_part


def test_two_spellings_of_an_id_count_as_one_patient(tmp_path):
    rows = [row | {"patient": name} for row, name in zip(make_rows(tmp_path, 1, 3), ("007", "7", "8"), strict=True)]
    metrics = evaluate_model("starter-resnet", write_table(tmp_path / "t.csv", rows), tmp_path / "out")
    assert (metrics["patients"], metrics["slices"]) == (2, 3)
    assert {one["patient"] for one in predictions(tmp_path / "out")} == {"007", "8"}


def test_candidates_are_in_the_tables_own_pixels(tmp_path):
    (row,) = make_rows(tmp_path, 1, 1)
    for name in ("pre", "post1", "post2"):
        pixels = np.asarray(Image.open(tmp_path / row[name]))[:67]
        Image.fromarray(pixels.repeat(3, axis=0).repeat(3, axis=1)).save(tmp_path / row[name])
    row |= {name: 3 * row[name] for name in BOX} | {"mm_per_px": 1 / 3}
    evaluate_model("starter-yolo", write_table(tmp_path / "t.csv", [row]), tmp_path / "out")
    best = predictions(tmp_path / "out")[0]
    middle = [(row["x0"] + row["x1"]) / 2, (row["y0"] + row["y1"]) / 2]
    assert [float(best["x"]), float(best["y"])] == pytest.approx(middle, abs=6)


@pytest.mark.filterwarnings("error")
def test_a_table_without_boxes_gets_candidates_and_unknown_figures(tmp_path):
    rows = [{name: row[name] for name in row if name not in BOX} for row in make_rows(tmp_path, 2, 1)]
    metrics = evaluate_model("starter-resnet", write_table(tmp_path / "t.csv", rows), tmp_path / "out")
    assert metrics["average_precision"] is metrics["cpm"] is None
    assert "No row has a box" in metrics["warnings"][0]
    assert {one["patient"] for one in predictions(tmp_path / "out")} == {"p0", "p1"}


def test_a_users_text_stays_text_and_no_patient_is_named_in_the_report(tmp_path):
    rows = [make_rows(tmp_path, 1, 1)[0] | {"patient": "=Doe()", "slice": "@1", "site": "<i>x</i>"}]
    evaluate_model("starter-resnet", write_table(tmp_path / "t.csv", rows), tmp_path / "out")
    assert [predictions(tmp_path / "out")[0][name] for name in ("patient", "slice")] == ["'=Doe()", "'@1"]
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "&lt;i&gt;x" in page and "<i>" not in page and "Doe()" not in page


def test_patients_that_a_model_has_seen_are_refused_unless_it_is_told_otherwise(tmp_path, capsys):
    model = shutil.copytree(STARTERS["starter-resnet"], tmp_path / "model")
    card = json.loads((model / CARD).read_text()) | {"seen_patients": [patient_digest("P1")]}
    (model / CARD).write_text(json.dumps(card))
    rows = make_rows(tmp_path, 3, 1)
    table, out = write_table(tmp_path / "t.csv", rows), tmp_path / "out"
    assert main(["evaluate", str(model), str(table), "-o", str(out)]) == 2
    assert "1 of the table's 3 patients (the first is in row 3)" in capsys.readouterr().err
    assert not out.exists()
    assert evaluate_model(model, table, out, seen="skip")["seen_patients_scored"] == 0
    assert {one["patient"] for one in predictions(out)} == {"p0", "p2"}
    assert evaluate_model(model, table, out, seen="score")["seen_patients_scored"] == 1
    assert "not its accuracy" in (out / "report.html").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="table of other patients"):
        evaluate_model(model, write_table(table, rows[1:2]), out, seen="skip")


def test_the_starters_know_exactly_the_patients_that_trained_them_or_set_their_threshold():
    parts = split_patients(read_slice_table(unpacked("cancer-windows") / "slices.csv"))
    expected = sorted(patient_digest(patient) for patient, part in parts.items() if part != "test")
    assert [load_model(name).card.seen_patients for name in DETECTORS] == [expected, expected]


def test_the_report_of_an_exam_is_not_overwritten(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="Choose another folder"):
        evaluate_model("starter-resnet", write_table(tmp_path / "t.csv", make_rows(tmp_path, 1, 1)), tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"
