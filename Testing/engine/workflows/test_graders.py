import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from breast_dce.cli.main import main
from breast_dce.core.errors import InputError
from breast_dce.inference.graders import load_grader
from breast_dce.inference.scales import load_scale
from breast_dce.io.cohort import read_cohort
from breast_dce.io.nifti import read_volume, write_volume
from breast_dce.measure.findings import measure_findings
from breast_dce.phantom import make_phantom
from breast_dce.phantom.dicom import write_dicom
from breast_dce.phantom.graded import graded_spec
from breast_dce.phantom.spec import LESIONS
from breast_dce.training.graded import GradedExam, check_enough, deal
from breast_dce.workflows import graded_cohort
from breast_dce.workflows.analyze import analyze
from breast_dce.workflows.compare_grades import compare_grades
from breast_dce.workflows.evaluate import evaluate_model
from breast_dce.workflows.jobs import Job
from breast_dce.workflows.measure import remeasure
from breast_dce.workflows.train import train_model
from graded_cohorts import graded_analysis, graded_rows, skip_the_pipeline, write_table

CPU = torch.device("cpu")
TRAINED, HELD_OUT = range(32), range(32, 48)
TINY = ["size_px=32", "epochs=2"]
_VGG = "start=scratch width=0.0625 size_px=32 batch=16 optimizer=adam learning_rate=0.001 annealed=true"
_RESNET = "start=scratch size_px=32 learning_rate=0.005 annealed=true"
PUBLISHED = {
    "bpe-slab": f"{_VGG} epochs=15",
    "bpe-mip": f"{_VGG} epochs=35",
    "density-2d": f"{_RESNET} size_px=48 optimizer=adam learning_rate=0.0003 epochs=6",
    "density-2d-weighted": f"{_RESNET} size_px=48 optimizer=adam learning_rate=0.0003 epochs=6",
    "density-3d-slices": f"{_RESNET} width=0.125 epochs=25",
    "density-3d": f"{_RESNET} width=0.125 epochs=15",
}


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """The folder of all tables, so that their exams have the same paths and are prepared once."""
    return tmp_path_factory.mktemp("graded")


@pytest.fixture
def table(cohort, monkeypatch, tmp_path):
    skip_the_pipeline(monkeypatch)
    return lambda rows, name="exams": write_table(cohort / f"{tmp_path.name}-{name}.csv", rows)


def with_split(shuffled=False):
    parts = ((TRAINED, "train"), (HELD_OUT, "test"))
    return [row | {"split": part} for numbers, part in parts for row in graded_rows(numbers, shuffled)]


def far_apart():
    """Phantoms in the lowest or highest category of both scales, which even a tiny network tells apart."""
    numbers = [number for number in range(96) if graded_spec(number, 1)[1:] in ((0, 0), (3, 3))]
    numbers += [number + 96 * times for times in (1, 2) for number in numbers]
    return [row | {"split": "train" if index < 24 else "validation"} for index, row in enumerate(graded_rows(numbers))]


def state_kappa(model, kappa):
    card = json.loads((model / "card.json").read_text())
    card["held_out"] |= {name: kappa for name in card["held_out"] if name.endswith("weighted_kappa")}
    (model / "card.json").write_text(json.dumps(card))


def predictions(folder):
    with (folder / "predictions.csv").open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("recipe", PUBLISHED)
def test_a_tiny_published_grader_learns_the_phantoms(recipe, table, tmp_path):
    settings = [*PUBLISHED[recipe].split(), "folds=1"]
    card = train_model(recipe, table(far_apart()), tmp_path / "model", settings=settings, device="cpu")
    assert card.held_out["patients"] == 12
    assert card.held_out["validation_pooled_roc_auc"] > 0.9, card.held_out
    assert min(card.losses[0]) < 0.6 * card.losses[0][0]
    analysis = graded_analysis(HELD_OUT[0])
    grades = load_grader(tmp_path / "model", CPU).grade(analysis, measure_findings(analysis))
    assert [sum(grades[side].values()) for side in ("right", "left")] == pytest.approx([1, 1], abs=1e-4)


@pytest.mark.parametrize("recipe", ["bpe", "density", "bpe-scale", "density-scale"])
def test_defaults_and_scales_learn_true_grades_and_own_up_to_shuffled_ones(recipe, table, tmp_path):
    settings = [] if "scale" in recipe else [*TINY, "folds=2"]
    true, shuffled = (
        train_model(recipe, table(with_split(shuffled)), tmp_path / str(shuffled), settings=settings)
        for shuffled in (False, True)
    )
    assert true.held_out["patients"] == len(true.seen_patients) == len(TRAINED)
    assert true.held_out["cross_validated_weighted_kappa"] > 0.9
    assert not true.warnings
    assert shuffled.held_out["cross_validated_weighted_kappa"] < 0.35
    assert "Do not rely on it" in shuffled.warnings[-1]


def test_the_default_grader_learns_from_its_pictures_what_the_measurements_miss(table, tmp_path, monkeypatch):
    read = GradedExam.samples

    def unmeasured(exam, source):
        return {part: one._replace(measures=0 * one.measures) for part, one in read(exam, source).items()}

    monkeypatch.setattr(GradedExam, "samples", unmeasured)
    card = train_model("bpe", table(far_apart()), tmp_path / "m", settings=["size_px=32", "folds=1"])
    assert card.held_out["validation_pooled_roc_auc"] > 0.9


def test_an_evaluation_can_be_computed_again_from_its_file_and_says_what_analyze_would(table, tmp_path):
    rows = with_split()
    rows[-1] |= {"bpe": ""}
    rows[-2] |= {"bpe_right": rows[-2]["bpe"], "bpe_left": "minimal"}
    rows.append({"patient": "failed", "exam": "3x", "bpe": "mild", "split": "test"})
    exams, model, scored = table(rows), tmp_path / "model", tmp_path / "scored"
    train_model("bpe", exams, model, settings=[*TINY, "folds=2"])
    with pytest.raises(InputError, match="trained or tuned on 32"):
        evaluate_model(model, exams, scored)
    metrics = evaluate_model(model, exams, scored, seen="skip")
    assert "Left out, row 50: Contrast agent was not seen to arrive." in metrics["warnings"]
    *graded, ungraded = predictions(scored)
    assert (metrics["patients"], metrics["cases"], len(graded), ungraded["bpe"]) == (15, 16, 16, "")
    truth, given = (np.array([metrics["categories"].index(row[key]) for row in graded]) for key in ("bpe", "category"))
    assert metrics["weighted_kappa"] == pytest.approx(cohen_kappa_score(truth, given, weights="quadratic"), abs=1e-4)
    scores = [float(row["score"]) for row in graded]
    assert metrics["pooled_roc_auc"] == pytest.approx(roc_auc_score(truth > 1, scores), abs=1e-4)
    assert "Confusion matrix" in (scored / "report.html").read_text(encoding="utf-8")

    grader, analysis = load_grader(model, CPU), graded_analysis(HELD_OUT[-2])
    left = grader.grade(analysis, measure_findings(analysis))["left"]
    assert (grader.info.kind, graded[-1]["side"]) == ("bpe-grader", "left")
    assert left == {name: float(graded[-1][f"p_{name}"]) for name in left}

    card = json.loads((model / "card.json").read_text())
    (model / "card.json").write_text(json.dumps(card | {"size_px": 10**6}))
    with pytest.raises(InputError, match="size_px is 1000000"):
        load_grader(model, CPU)


def test_analyze_shows_the_models_grades_also_after_an_edit_and_measures_as_training_does(table, tmp_path, monkeypatch):
    exams, models = table(graded_rows(TRAINED)), [tmp_path / "scale", tmp_path / "grader"]
    train_model("bpe-scale", exams, models[0])
    train_model("density-3d", exams, models[1], settings=[*TINY, "width=0.0625", "folds=1", "learning_rate=0.001"])
    state_kappa(models[1], 0.8)
    monkeypatch.undo()
    (tmp_path / "exam").mkdir()
    write_dicom(make_phantom(replace(graded_spec(2, 3.0)[0], lesions=LESIONS)).exam, tmp_path / "exam")
    findings = analyze(tmp_path / "exam", tmp_path / "result", models=models, device="cpu")
    assert findings.lesions
    assert (findings.bpe["left"].source, findings.bpe["left"].category) == ("calibrated", "moderate")
    assert (findings.density["left"].source, list(findings.density["left"].probabilities)) == ("model", [*"abcd"])

    marks = read_volume(tmp_path / "result" / "lesions.nii.gz")
    sure = np.isin(marks.array, [one.id for one in findings.lesions if not one.doubtful])
    write_volume(tmp_path / "drawn.nii", replace(marks, array=marks.array * sure))
    row = {"patient": "P", "exam": "exam", "bpe": "mild"}
    exams = write_table(tmp_path / "exams.csv", [row, row | {"id": "drawn", "lesions": "drawn.nii"}])
    job = Job(exams, CPU, lambda _: None, cache=tmp_path / "cache")
    detected, drawn = graded_cohort.prepared(graded_cohort.graded_rows(job, "bpe"), "bpe", job)
    assert detected.percents == {side: one.percent for side, one in findings.bpe.items()}
    assert drawn.percents == pytest.approx(detected.percents, abs=0.1)

    fgt = read_volume(tmp_path / "result" / "fgt.nii.gz")
    write_volume(tmp_path / "result" / "fgt.nii.gz", replace(fgt, array=fgt.array * (np.arange(fgt.grid.shape[2]) % 2)))
    edited = remeasure(tmp_path / "result", device="cpu")
    assert edited.density["left"].percent < 0.6 * findings.density["left"].percent
    assert edited.density["left"].probabilities == pytest.approx(findings.density["left"].probabilities, abs=1e-3)
    assert (edited.bpe["left"].source, edited.density["left"].source) == ("calibrated", "model")

    state_kappa(models[0], None)
    state_kappa(models[1], 0.39)
    remeasure(tmp_path / "result", models=models, device="cpu")
    write_volume(tmp_path / "result" / "fgt.nii.gz", fgt)
    failed = remeasure(tmp_path / "result", device="cpu")
    assert {failed.bpe["left"].source, failed.density["left"].source} == {"estimate"}
    assert failed.density["left"].probabilities is None
    assert sum("failed its validation, and was not used" in warning for warning in failed.warnings) == 2
    assert "weighted kappa 0.39" in (tmp_path / "result" / "report.html").read_text(encoding="utf-8")
    state_kappa(models[0], 0.4)
    passed = remeasure(tmp_path / "result", models=models[:1], device="cpu")
    assert passed.bpe["left"].source == "calibrated" and sum("failed its" in one for one in passed.warnings) == 1


def test_an_id_with_and_without_its_zeros_counts_as_one_graded_patient(tmp_path):
    rows = [{"patient": f"{'00' * visit}{n}", "exam": f"{n}-{visit}"} for n in range(4) for visit in range(2)]
    rows = read_cohort(write_table(tmp_path / "exams.csv", rows))
    assert len({GradedExam(row, {}, tmp_path, {}, {}).patient for row in rows}) == 4
    with pytest.raises(InputError, match=r"^4 patients have"):
        check_enough([(row.patient, {"both": row.number % 4}) for row in rows], "bpe", 5)


def test_folds_keep_a_patient_whole_and_spread_each_category(tmp_path):
    rows = [{"patient": f"{'pP'[visit]}{n}", "exam": f"{n}-{visit}"} for n in range(20) for visit in range(2)]
    rows = read_cohort(write_table(tmp_path / "exams.csv", rows))
    folds = deal([GradedExam(row, {"both": index // 2 % 4}, tmp_path, {}, {}) for index, row in enumerate(rows)], 5)
    assert folds[::2] == folds[1::2]
    assert all(sorted(folds[2 * grade :: 8]) == [0, 1, 2, 3, 4] for grade in range(4))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (graded_rows(range(7)), r"7 patients have a BPE grade.*2 minimal, 2 mild, 2 moderate, 1 marked"),
        (graded_rows(range(0, 40, 4)), "in more than one category"),
        ([*graded_rows(range(9)), {"patient": "Q", "exam": "9", "bpe": "high"}], "row 11, bpe: 'high'"),
    ],
)
def test_faulty_or_too_few_grades_are_refused_before_any_exam_is_read(rows, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train_model("bpe-scale", write_table(tmp_path / "exams.csv", rows), tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_a_scale_says_what_it_could_not_learn_and_a_damaged_one_is_refused(table, tmp_path):
    rows = [row for row in graded_rows(range(16)) if row["bpe"] != "marked"]
    card = train_model("bpe-scale", table(rows), tmp_path / "scale")
    assert [one.split(",")[0] for one in card.warnings] == ["Only 12 patients are graded", "No exam is graded 'marked'"]
    scale = load_scale(tmp_path / "scale")
    assert (scale.subject, scale.info.kind) == ("bpe", "bpe-scale")
    assert 5 < scale.cut_offs[0] < 20 < scale.cut_offs[1] < 50 < scale.cut_offs[2]
    safetensors.torch.save_file({"percents": torch.tensor([3.0, 2, 1])}, tmp_path / "scale" / "weights.safetensors")
    with pytest.raises(InputError, match="not three rising percentages"):
        load_scale(tmp_path / "scale")


def test_a_model_is_compared_with_the_reports_against_the_readers_consensus(table, tmp_path, capsys):
    train_model("bpe-scale", table(graded_rows(TRAINED), "trained"), tmp_path / "model")
    rows = [row | {"bpe_reader1": row["bpe"], "bpe_reader2": row["bpe"], "bpe": "1"} for row in graded_rows(HELD_OUT)]
    rows[0]["bpe"] = ""
    exams, scored, output = table(rows), tmp_path / "scale", tmp_path / "compared"
    evaluate_model(tmp_path / "model", exams, scored)
    again = shutil.copytree(scored, tmp_path / "again")
    assert main(["compare-grades", *map(str, (exams, scored, again)), "--column", "bpe", "-o", str(output)]) == 0
    assert "scale against column bpe" in capsys.readouterr().out
    comparison = json.loads((output / "grade-comparison.json").read_text())
    assert comparison["warnings"] == ["Cases that not all have graded are left out: 1."]
    assert {name: one["accuracy"] for name, one in comparison["graders"].items()} == {
        "scale": 1,
        "again": 1,
        "column bpe": 0.2,
    }
    tests = {(one["first"], one["second"], one["figure"]): one for one in comparison["tests"]}
    assert tests["scale", "again", "pooled_roc_auc"]["p"] == 1
    assert tests["scale", "column bpe", "pooled_accuracy"]["p_bonferroni"] == pytest.approx(3 * 2 / 2**8)

    for message, evaluations, options in (
        ("nothing to compare", [scored], {}),
        ("given twice", [scored, scored], {}),
        ("not the evaluation of a grader", [scored, tmp_path / "model"], {}),
        ("same as the reference", [scored], {"columns": ["bpe"], "reference": ["bpe"]}),
    ):
        with pytest.raises(InputError, match=message):
            compare_grades(exams, evaluations, output, **options)
