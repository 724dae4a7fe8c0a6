import pytest
import torch

from breast_dce.cli.main import main
from breast_dce.core.errors import InputError
from breast_dce.inference.heatmaps import load_detectors
from breast_dce.networks.model_folder import CARD, WEIGHTS, load_model
from breast_dce.workflows.curves import CURVES, CURVES_PAGE
from breast_dce.workflows.train import train_model
from slice_tables import make_rows, write_table

QUICK = ["start=scratch", "mosaics_per_batch=2"]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    return write_table(folder / "slices.csv", make_rows(folder, patients=10, slices=8))


@pytest.mark.parametrize(("kind", "epochs"), [("resnet", 10), ("yolo", 20)])
def test_a_detector_learns_and_then_replaces_its_starter(tmp_path, table, kind, epochs):
    settings = [word for setting in (*QUICK, f"epochs={epochs}") for word in ("--set", setting)]
    assert main(["train", f"{kind}-detector", str(table), "-o", str(tmp_path / "mine"), *settings]) == 0
    assert sorted(path.name for path in tmp_path.rglob("*")) == [CARD, CURVES, CURVES_PAGE, "mine", WEIGHTS]
    card = load_model(tmp_path / "mine").card
    assert (card.trained_on, card.held_out["patients"], card.licence) == ("7 patients of slices.csv", 2, None)
    assert card.held_out["average_precision"] > 0.9
    names = {model.kind: model.name for model in load_detectors([tmp_path / "mine"], torch.device("cpu")).models}
    assert names == {"resnet": "starter-resnet", "yolo": "starter-yolo", kind: "mine"}


def test_fine_tuning_on_a_few_large_cancers_keeps_the_threshold_near_that_of_the_start_and_names_it(tmp_path, table):
    steps, start = [], load_model("starter-resnet").card
    settings = ["start=starter-resnet", "epochs=1", "mosaics_per_batch=2"]
    card = train_model("resnet-detector", table, tmp_path / "mine", settings=settings, on_progress=steps.append)
    assert start.threshold < card.threshold < start.threshold + 0.03
    assert any(step.stage == "warning" and "only 1 new patient" in step.message for step in steps)
    assert card.trained_on.startswith("7 patients of slices.csv") and card.trained_on.endswith(start.trained_on)


def test_the_same_seed_gives_the_same_weights(tmp_path, table):
    for name in "ab":
        train_model("resnet-detector", table, tmp_path / name, settings=[*QUICK, "epochs=1"], device="cpu")
    assert (tmp_path / "a" / WEIGHTS).read_bytes() == (tmp_path / "b" / WEIGHTS).read_bytes()


def test_a_folder_with_files_is_never_overwritten(tmp_path, table):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match="exists already"):
        train_model("resnet-detector", table, tmp_path, settings=QUICK)


def test_swapped_phases_are_refused_and_leave_no_folder(tmp_path):
    rows = [row | {"pre": row["post1"], "post1": row["pre"]} for row in make_rows(tmp_path, 3, 1)]
    with pytest.raises(InputError, match="'pre' is before contrast"):
        train_model("resnet-detector", write_table(tmp_path / "t.csv", rows), tmp_path / "out" / "m", settings=QUICK)
    assert not any((tmp_path / "out").iterdir())
