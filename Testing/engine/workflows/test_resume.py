import pytest

from breast_dce.core.errors import InputError
from breast_dce.networks.model_folder import CARD, WEIGHTS
from breast_dce.workflows.curves import CURVES, CURVES_PAGE
from breast_dce.workflows.train import train_model
from devices import DEVICES
from slice_tables import make_crop_rows, make_rows, write_table

SETTINGS = {
    "resnet-detector": ["start=scratch", "epochs=3", "mosaics_per_batch=2"],
    "yolo-detector": ["epochs=3", "mosaics_per_batch=2"],
    "malignancy": ["start=scratch", "epochs=2", "stages=1", "folds=2", "slices_per_batch=2"],
}


def run(recipe, table, output, *settings, stop_after=None, device="cpu"):
    """The epochs that were trained."""
    epochs = []

    def on_progress(step):
        epochs.extend([step.message] if "loss" in step.message else [])
        if len(epochs) == stop_after:
            raise KeyboardInterrupt

    try:
        train_model(
            recipe, table, output, settings=[*SETTINGS[recipe], *settings], device=device, on_progress=on_progress
        )
    except KeyboardInterrupt:
        assert not (output / CARD).exists()
    return epochs


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("recipe", "stop_after"), [("resnet-detector", 1), ("yolo-detector", 1), ("malignancy", 3)])
def test_a_stopped_run_resumes_and_ends_as_if_it_had_not_stopped(tmp_path, recipe, stop_after, device):
    rows = make_crop_rows(tmp_path, 4) if recipe == "malignancy" else make_rows(tmp_path, 3, 1)
    table, out = write_table(tmp_path / "t.csv", rows), tmp_path / "out"
    whole = run(recipe, table, out / "a", device=device)
    assert run(recipe, table, out / "b", stop_after=stop_after, device=device) == whole[:stop_after]
    (out / ".b.partial-of-a-killed-run").mkdir()
    assert run(recipe, table, out / "b", device=device) == whole[stop_after:]
    for name in (WEIGHTS, CARD, CURVES):
        assert (out / "a" / name).read_bytes() == (out / "b" / name).read_bytes()
    assert sorted(path.name for path in out.iterdir()) == ["a", "b"]


def test_another_setting_or_table_starts_afresh_and_a_damaged_checkpoint_is_named(tmp_path):
    rows, out = make_crop_rows(tmp_path, 6), tmp_path / "out"
    out.mkdir()
    table = write_table(tmp_path / "t.csv", rows)
    run("malignancy", table, out, stop_after=1)
    next(out.rglob("*.safetensors")).write_bytes(b"cut")
    with pytest.raises(InputError, match=r"damaged\. Delete it"):
        run("malignancy", table, out)
    assert "Fold 1 of 2. Epoch 1 " in run("malignancy", table, out, "seed=1", stop_after=1)[0]
    assert len(run("malignancy", write_table(table, rows[2:]), out, "seed=1")) == 4
    assert sorted(path.name for path in out.iterdir()) == [CARD, CURVES, CURVES_PAGE, WEIGHTS]
