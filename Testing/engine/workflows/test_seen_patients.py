"""No figure is shown as held out that comes from patients whom a model, or its start, has seen."""

import csv
import json
import shutil

import pytest
import torch

from breast_dce.cli.main import main
from breast_dce.core.errors import InputError
from breast_dce.io.patient_digests import KEY_VARIABLE, known_patients, patient_digest
from breast_dce.io.slice_table import SliceRow, read_slice_table
from breast_dce.networks.model_folder import CARD, STARTERS, WEIGHTS, read_common_card
from breast_dce.reports.evaluation import figure_text
from breast_dce.training.splits import split_patients
from breast_dce.workflows.cohort_slices import slice_rows
from breast_dce.workflows.compare import RUNS, compare_recipes
from breast_dce.workflows.evaluate import METRICS, evaluate_model
from breast_dce.workflows.grid import plan_grid
from breast_dce.workflows.importing.table import published_rows
from breast_dce.workflows.jobs import TrainingJob
from breast_dce.workflows.train import train_model
from real_data import unpacked
from slice_tables import make_rows, write_table

QUICK = ["epochs=1", "mosaics_per_batch=1"]
PARTS = ("train", "validation", "test", "test")


@pytest.fixture
def table(tmp_path):
    rows = [row | {"split": part} for row, part in zip(make_rows(tmp_path, 4, 1), PARTS, strict=True)]
    return write_table(tmp_path / "t.csv", rows)


def start_that_saw(folder, *patients):
    shutil.copytree(STARTERS["starter-resnet"], folder)
    card = json.loads((folder / CARD).read_bytes()) | {"seen_patients": list(map(patient_digest, patients))}
    (folder / CARD).write_text(json.dumps(card))
    return folder


@pytest.mark.parametrize(("seen", "left"), [(["p0"], 2), (["P2"], 1), (["p2", "p3"], 0)])
def test_held_out_figures_leave_out_whom_the_start_has_seen(table, tmp_path, seen, left):
    settings = [*QUICK, f"start={start_that_saw(tmp_path / 'start', *seen)}"]
    card = train_model("resnet-detector", table, tmp_path / "model", settings=settings, device="cpu")
    assert card.held_out["patients"] == left and (card.held_out["average_precision"] is None) == (left == 0)
    assert card.licence == "starting weights: CC BY-NC 4.0"


def test_an_interval_without_width_is_not_shown_as_certainty():
    figures = {"a": 1, "b": 0.5, "intervals": {"a": [1, 1], "b": [0.25, 1]}}
    assert [figure_text(figures, name) for name in "ab"] == ["1.000", "0.500 (0.25–1.00)"]


def test_runs_are_compared_on_the_same_patients_and_made_again_from_a_new_start(table, tmp_path):
    start, out = start_that_saw(tmp_path / "start", "p2"), tmp_path / "out"

    def models():
        compare_recipes(plan_grid(["resnet-detector"], QUICK, [f"start=scratch,{start}"]), table, out, device="cpu")
        return [run["model"] for run in csv.DictReader((out / RUNS).read_text("utf-8-sig").splitlines())]

    before = models()
    assert [json.loads(path.read_bytes())["patients"] for path in out.glob(f"scores/*/{METRICS}")] == [1, 1]
    (start / WEIGHTS).touch()
    assert [model in before for model in models()] == [True, False]


def test_a_stopped_run_does_not_resume_once_its_start_has_changed(tmp_path):
    start = start_that_saw(tmp_path / "start")
    job = TrainingJob(tmp_path, None, print, tmp_path, {"start": str(start)})
    before = job.checkpoints([])
    (start / WEIGHTS).touch()
    assert job.checkpoints([]) != before


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("007", "7"),
        ("00", "0"),
        ("Zoe\u0308", "ZO\u00cb"),
        ("Breast_MRI_028", "duke_028"),
        ("ISPY2_100899", "ISPY2-100899"),
        ("ACRIN-6698-711476", "ISPY2_711476"),
        ("UCSF-BR-06", "NACT_06"),
    ],
)
def test_spellings_of_an_id_are_one_patient(first, second):
    for trained, scored in ((first, second), (second, first)):
        assert known_patients([scored, "70", "Zoe", "DUKE_280", "ISPY1_0028"], [patient_digest(trained)]) == {scored}
    rows = [
        SliceRow(2, one, "1", {}, 1, ((0, 0, 5, 5),), {"split": part})
        for one, part in ((first, "train"), (second, "test"))
    ]
    with pytest.raises(InputError, match="keep each patient in one part"):
        split_patients(rows)


def test_the_same_images_under_two_ids_are_named(tmp_path):
    (row,) = make_rows(tmp_path, 1, 1)
    table = write_table(tmp_path / "t.csv", [row, row | {"patient": "other"}])
    slice_rows(job := TrainingJob(table, torch.device("cpu"), lambda _: None, tmp_path, {}))
    assert job.warnings[0].startswith("Rows 2 and 3 give the same images to two patients")


def test_weights_too_large_to_save_make_no_model(table, tmp_path):
    settings = [*QUICK, "start=scratch", "learning_rate=1e6"]
    with pytest.raises(InputError, match="diverged"):
        train_model("resnet-detector", table, tmp_path / "model", settings=settings, device="cpu")
    assert not (tmp_path / "model").exists()


def test_the_starters_recognise_their_patients_in_mama_mia_without_any_key():
    table = published_rows([unpacked("tables")], "clinical_and_imaging_info", ("patient_id",))
    ids = [row["patient_id"] for row in table.values()]
    assert len(known_patients(ids, read_common_card("starter-resnet").seen_patients)) == 238
    assert not [name for name in STARTERS if any(":" in one for one in read_common_card(name).seen_patients)]


def test_a_shared_model_does_not_give_its_patients_away(table, tmp_path, monkeypatch):
    """Not even those of a starting model that an earlier release wrote."""
    monkeypatch.setenv(KEY_VARIABLE, str(key := tmp_path / "keys" / "mine"))
    settings = [*QUICK, f"start={start_that_saw(tmp_path / 'start', '4711')}"]
    train_model("resnet-detector", table, model := tmp_path / "model", settings=settings, device="cpu")
    listed, guesses = read_common_card(model).seen_patients, ["P0", "p1", "p2", "004711"]
    assert known_patients(guesses, listed) == {"P0", "p1", "004711"}
    assert key.stat().st_mode & 0o077 == 0
    secret = [key.read_text(), *map(patient_digest, ("p0", "p1", "4711"))]
    assert not [path for path in model.iterdir() for text in secret if text.encode() in path.read_bytes()]

    monkeypatch.setenv(KEY_VARIABLE, str(tmp_path / "keys" / "theirs"))
    assert known_patients(guesses, listed) == set()
    assert "could not be checked" in evaluate_model(model, table, tmp_path / "scores", device="cpu")["warnings"][0]
    (tmp_path / "keys" / "theirs").write_text("secret")
    with pytest.raises(InputError, match="Cannot use the patient key"):
        known_patients(guesses, listed)


def test_public_ids_are_recognised_without_the_key(table, tmp_path):
    settings = [f"--set={setting}" for setting in (*QUICK, "start=scratch")]
    assert main(["train", "resnet-detector", str(table), "-o", str(tmp_path / "m"), "--public-ids", *settings]) == 0
    assert read_common_card(tmp_path / "m").seen_patients == sorted(map(patient_digest, ("p0", "p1")))


def test_official_test_patients_stay_out_of_training_and_validation(tmp_path):
    rows = make_rows(tmp_path, 20, 1)
    rows = [row | {"published_split": "test" if index % 4 else "train"} for index, row in enumerate(rows)]
    job = TrainingJob(tmp_path, None, print, tmp_path, {})
    parts = split_patients(job.usable(read_slice_table(write_table(tmp_path / "t.csv", rows))))
    assert [parts[row["patient"]] == "test" for row in rows] == [row["published_split"] == "test" for row in rows]
    assert [*parts.values()].count("validation") == 1
