import csv
import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.metrics import roc_auc_score

from breast_dce.cli.main import main
from breast_dce.core.errors import InputError
from breast_dce.inference.heatmaps import load_detectors
from breast_dce.inference.malignancy import join_folds, lesion_logit
from breast_dce.io.patient_digests import known_patients
from breast_dce.io.slice_table import read_slice_table
from breast_dce.networks.malignancy import load_malignancy_model
from breast_dce.networks.model_folder import CARD, WEIGHTS, load_model
from breast_dce.training.lesions import find_lesion_rows, load_crops
from breast_dce.workflows.evaluate import evaluate_model
from breast_dce.workflows.train import train_model
from slice_tables import make_crop_rows, make_rows, write_table

QUICK = ["start=scratch", "stages=1", "slices_per_batch=8"]
SHORTEST = [*QUICK, "epochs=1", "folds=2"]
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crops")
    rows = [row | {"split": "train"} for row in make_crop_rows(folder, 20)]
    rows += [row | {"split": "test"} for row in make_crop_rows(folder, 12, "new")]
    return write_table(folder / "slices.csv", rows)


@pytest.fixture(scope="module")
def model(cohort):
    settings = [word for setting in (*QUICK, "epochs=8") for word in ("--set", setting)]
    assert main(["train", "malignancy", str(cohort), "-o", str(cohort.parent / "model"), *settings]) == 0
    return cohort.parent / "model"


def predictions(folder):
    return list(csv.DictReader((folder / "predictions.csv").read_text("utf-8-sig").splitlines()))


def lesions_of(table, phases=2, size_unit="px"):
    return [load_crops(one, phases, size_unit) for one in find_lesion_rows(read_slice_table(table), phases, size_unit)]


def test_the_ensemble_learns_what_size_does_not_tell(tmp_path, cohort, model):
    card = load_malignancy_model(model).card
    assert card.held_out == {"patients": 20, "cross_validated_roc_auc": 1, "cross_validated_roc_auc_of_size_alone": 0.5}
    assert (len(card.temperatures), card.phases, len(card.seen_patients)) == (5, 2, 20)
    assert main(["evaluate", str(model), str(cohort), "-o", str(tmp_path)]) == 2
    metrics = evaluate_model(model, cohort, tmp_path, seen="skip")
    rows = predictions(tmp_path)
    assert [row["patient"] for row in rows] == [f"new{index}" for index in range(12)]
    assert roc_auc_score([0, 1] * 6, [float(row["score"]) for row in rows]) == metrics["roc_auc"] == 1
    assert metrics["brier_score"] < 0.05
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert (page.count("<image"), page.count("<polyline")) == (12, 4)


def test_each_head_of_each_fold_learns(tmp_path, model):
    crops = [
        one.crops[0].float() for one in lesions_of(write_table(tmp_path / "t.csv", make_crop_rows(tmp_path, 6, "x")))
    ]
    for member in load_malignancy_model(model).members:
        logits = member(torch.stack(crops), torch.full((6,), 20.0))
        assert (logits[1::2].amin(dim=0) > logits[::2].amax(dim=0) + 0.1).all()


def test_every_slice_and_phase_counts_for_a_lesion(tmp_path, model):
    member = load_malignancy_model(model).members[0]
    benign, malignant = lesions_of(write_table(tmp_path / "t.csv", make_crop_rows(tmp_path, 2)))
    low, high = (lesion_logit(member, one.crops, 16, CPU) for one in (benign, malignant))
    many = torch.cat([benign.crops] * 9 + [malignant.crops])
    assert lesion_logit(member, many, 16, CPU) == pytest.approx(0.9 * low + 0.1 * high, abs=0.01)
    assert low + 0.1 < lesion_logit(member, torch.stack([benign.crops[:, 0], malignant.crops[:, 1]], 1), 16, CPU)


def test_folds_are_joined_by_mean_and_max_with_their_own_temperatures():
    assert join_folds([np.log(9), np.log(1 / 4)], [2, 1]) == pytest.approx(
        {"calibrated_mean": 0.475, "calibrated_max": 0.75, "uncalibrated_mean": 0.55, "uncalibrated_max": 0.9}
        | {"spread": 0.275}
    )


def test_a_folds_network_does_not_depend_on_its_own_patients_images(tmp_path):
    rows = make_crop_rows(tmp_path, 4)
    table = write_table(tmp_path / "t.csv", rows)
    train_model("malignancy", table, tmp_path / "a", settings=SHORTEST)
    Image.new("L", (16, 16), 9).save(tmp_path / rows[0]["sub1"])
    Image.new("L", (16, 16), 9).save(tmp_path / rows[1]["sub1"])
    train_model("malignancy", table, tmp_path / "b", settings=SHORTEST)
    pairs = zip(*(load_malignancy_model(tmp_path / name).members for name in "ab"), strict=True)
    assert sorted(all(map(torch.equal, a.state_dict().values(), b.state_dict().values())) for a, b in pairs) == [0, 1]


def test_phases_and_a_box_give_the_crop_that_subtractions_would(tmp_path):
    row, healthy = make_rows(tmp_path, 2, 1)
    x0, y0, x1, y1 = (int(row[name]) for name in ("x0", "y0", "x1", "y1"))
    pre, *posts = (np.asarray(Image.open(tmp_path / row[name]), float) for name in ("pre", "post1", "post2"))
    for name, post in zip("ab", posts, strict=True):
        Image.fromarray((3 * (post - pre)[y0:y1, x0:x1].clip(0)).astype(np.uint16)).save(tmp_path / f"{name}.png")
    rows = [row | {"mm_per_px": 0.5}, healthy | dict.fromkeys(("x0", "y0", "x1", "y1"), "")]
    (boxed,) = lesions_of(write_table(tmp_path / "t.csv", rows), size_unit="mm")
    (cut,) = lesions_of(write_table(tmp_path / "t.csv", [{"patient": 1, "slice": 1, "sub1": "a.png", "sub2": "b.png"}]))
    torch.testing.assert_close(boxed.crops, cut.crops)
    assert (boxed.size, cut.size) == ((x1 - x0) / 2, x1 - x0)


@pytest.mark.filterwarnings("error")
def test_patients_without_a_label_are_scored_but_not_counted(tmp_path, model):
    rows = [row | {"malignancy": ""} for row in make_crop_rows(tmp_path, 2, "x")]
    metrics = evaluate_model(model, write_table(tmp_path / "t.csv", rows), tmp_path / "out")
    assert (metrics["patients"], metrics["roc_auc"]) == (0, None)
    assert [float(row["score"]) > 0.5 for row in predictions(tmp_path / "out")] == [False, True]


def test_faulty_rows_are_named_together_before_training(tmp_path):
    rows = make_crop_rows(tmp_path, 10)
    rows[0]["malignancy"], rows[3]["malignancy"], rows[6]["sub2"] = "unsure", "0", ""
    with pytest.raises(InputError, match=r"(?s)row 2: malignancy is 'unsure'.*row 5: .*differs.*row 8: .*sub1 to sub2"):
        train_model("malignancy", write_table(tmp_path / "t.csv", rows), tmp_path / "out", settings=QUICK)
    with pytest.raises(InputError, match="3 benign and 3 malignant"):
        train_model("malignancy", write_table(tmp_path / "t.csv", rows[8:]), tmp_path / "out", settings=QUICK)
    assert not (tmp_path / "out").exists()


def test_a_missing_image_is_named_with_the_faulty_labels_also_those_of_an_id_that_is_spelt_twice(tmp_path):
    rows = make_crop_rows(tmp_path, 10)
    rows[0]["malignancy"], rows[6]["sub2"] = "unsure", "gone.png"
    rows[3] |= {"patient": "P1", "malignancy": "benign"}
    with pytest.raises(InputError, match=r"(?s)row 2: malignancy is 'unsure'.*row 5: .*differs.*row 8: .*is missing"):
        train_model("malignancy", write_table(tmp_path / "t.csv", rows), tmp_path / "out", settings=QUICK)


def test_a_table_that_lacks_a_models_phases_is_refused(tmp_path, model):
    rows = [row | {"sub2": ""} for row in make_crop_rows(tmp_path, 1, "x")]
    with pytest.raises(InputError, match="needs sub1 to sub2"):
        evaluate_model(model, write_table(tmp_path / "t.csv", rows), tmp_path / "out")


def test_a_model_remembers_the_patients_of_the_detector_that_it_started_from(tmp_path, cohort):
    card = train_model("malignancy", cohort, tmp_path / "m", settings=[*SHORTEST, "start=starter-resnet"])
    assert {*load_model("starter-resnet").card.seen_patients} < {*card.seen_patients}
    assert known_patients(["p0", "q0"], card.seen_patients) == {"p0"}


def test_an_analysis_refuses_a_malignancy_model(model):
    with pytest.raises(InputError, match="is a malignancy model"):
        load_detectors([model], CPU)


@pytest.mark.parametrize(
    "change", [{"temperatures": [1, 1, 1, 1, 0]}, {"temperatures": 1}, {"phases": 3}, {"stages": 9}, {"task": "other"}]
)
def test_a_spoilt_card_is_refused(tmp_path, cohort, model, change):
    shutil.copy(model / WEIGHTS, tmp_path)
    (tmp_path / CARD).write_text(json.dumps(json.loads((model / CARD).read_text()) | change))
    with pytest.raises(InputError, match="card"):
        evaluate_model(tmp_path, cohort, tmp_path / "out")
