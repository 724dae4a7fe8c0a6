import csv
import json

import pytest
from scipy.stats import mannwhitneyu

from breast_dce.cli.main import main
from breast_dce.core.errors import InputError
from breast_dce.networks.model_folder import CARD
from breast_dce.workflows.compare import RUNS, TESTS, compare_recipes
from breast_dce.workflows.curves import CURVES
from breast_dce.workflows.grid import plan_grid
from slice_tables import make_crop_rows, write_table

QUICK = ["start=scratch", "stages=1", "folds=2", "slices_per_batch=4", "epochs=2"]


def read(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_a_grid_of_replicas_is_trained_once_and_compared(tmp_path, capsys):
    table, out = write_table(tmp_path / "t.csv", make_crop_rows(tmp_path, 4)), tmp_path / "out"
    test = write_table(tmp_path / "test.csv", make_crop_rows(tmp_path, 4, "new"))
    command = ["compare", str(table), "malig*", "-o", str(out), "--vary", "learning_rate=1e-9,0.01", "--json-progress"]
    command += [word for setting in QUICK for word in ("--set", setting)]

    def epochs(*options):
        assert main([*command, *options]) == 0
        return [step for step in map(json.loads, capsys.readouterr().err.splitlines()) if step["epoch"]]

    first = epochs()
    curve = read(out / read(out / RUNS)[0]["model"] / CURVES)
    assert [(float(one["loss"]), float(one["validation"])) for one in curve] == [
        (step["loss"], step["validation"]) for step in first[:4]
    ]
    assert [(one["curve"], one["epoch"]) for one in curve] == [(f"fold {n}", epoch) for n in "12" for epoch in "12"]
    assert len(first) == len(epochs("--replicas", "2")) == 8
    assert "cross_validated_roc_auc of each recipe" in (out / "report.html").read_text(encoding="utf-8")
    assert epochs("--replicas", "2", "--test", str(test), "--figure", "brier_score") == []

    runs, (tested,) = read(out / RUNS), read(out / TESTS)
    assert [json.loads((out / run["model"] / CARD).read_text())["recipe"]["seed"] for run in runs] == [0, 0, 1, 1]
    samples = [[float(run["brier_score"]) for run in runs if run["group"] == tested[n]] for n in ("first", "second")]
    assert [float(tested["U"]), float(tested["p"])] == pytest.approx(list(mannwhitneyu(*samples)), abs=1e-3)


def test_a_refused_run_is_listed_and_does_not_stop_the_others(tmp_path):
    table = write_table(tmp_path / "t.csv", make_crop_rows(tmp_path, 4))
    runs = plan_grid(["malignancy"], QUICK, ["folds=3,2"])
    comparison = compare_recipes(runs, table, tmp_path / "out")
    assert comparison.failed == 1 and "3 folds needs one of each" in comparison.tables[-1].rows[0][2]
    assert [run["recipe"] for run in read(tmp_path / "out" / RUNS)] == ["malignancy folds=2"]
    with pytest.raises(InputError, match=r"They share: cross_validated_roc_auc\. "):
        compare_recipes(runs, table, tmp_path / "out", figure="cross_validated_roc_auc_of_size_alone")
    with pytest.raises(InputError, match="holds no comparison"):
        compare_recipes(runs, table, tmp_path)


def test_a_setting_goes_to_the_recipes_that_have_it():
    runs = plan_grid(["resnet-detector", "RD6"], ["Input_px=64", "epochs=2"])
    assert [run.settings for run in runs] == [("epochs=2", "seed=0"), ("Input_px=64", "epochs=2", "seed=0")]
    with pytest.raises(InputError, match="'pixels=64' is not a setting"):
        plan_grid(["resnet-detector", "RD6"], ["pixels=64"])


@pytest.mark.parametrize(
    ("recipes", "vary", "replicas", "cause"),
    [
        ([], [], 1, "No recipe"),
        (["malignancy", "MALIG*"], [], 1, "both name malignancy"),
        (["malignancy"], ["folds=2,1"], 1, "from 2 to 20"),
        (["malignancy"], [], 0, "from 1 to"),
        (["malignancy"], [], 10**9, "from 1 to"),
    ],
)
def test_a_faulty_grid_is_refused_before_any_training(recipes, vary, replicas, cause):
    with pytest.raises(InputError, match=cause):
        plan_grid(recipes, [], vary, replicas)
