"""Where labels may omit a lesion, what is not marked is neither taught as background nor counted as false."""

import numpy as np
import pytest
import torch
from PIL import Image

from breast_dce.core.errors import InputError
from breast_dce.io.slice_table import read_slice_table
from breast_dce.networks.yolo import build_yolo, yolo_loss
from breast_dce.training import detector
from breast_dce.training.scoring import brightest_spot, held_out_figures
from breast_dce.training.slices import load_slices
from breast_dce.training.targets import LESION, UNSURE, training_images
from breast_dce.workflows.cohort_slices import slice_rows
from breast_dce.workflows.evaluate import evaluate_model
from breast_dce.workflows.jobs import Job
from breast_dce.workflows.train import train_model
from slice_tables import make_rows, write_table

UNMARKED = np.s_[2:14, 2:14]
NEED_COMPLETE_LABELS = ("average_precision", "roc_auc", "false_candidates_per_slice", "pixel_average_precision")


@pytest.fixture
def rows(tmp_path):
    """Every other patient has a second mass, without a box."""
    rows = make_rows(tmp_path, 4, 1)
    for path in (tmp_path / row[name] for row in rows[::2] for name in ("post1", "post2")):
        pixels = np.array(Image.open(path))
        pixels[UNMARKED] = 1400
        Image.fromarray(pixels).save(path)
    return [row | {"lesions_complete": cell} for row, cell in zip(rows, ("no", "", "FALSE", "Yes"), strict=True)]


def test_an_unmarked_mass_is_not_taught_as_background(rows, tmp_path):
    incomplete, complete, *_ = training_images(load_slices(read_slice_table(write_table(tmp_path / "t.csv", rows))))
    assert incomplete[UNSURE][UNMARKED].all() and incomplete[LESION].any() and incomplete[UNSURE].mean() < 0.4
    assert not complete[UNSURE][UNMARKED].any()


def test_yolo_learns_nothing_from_ignored_cells():
    network, ignored = build_yolo("yolov5n"), torch.zeros(1, 1, 64, 64, dtype=torch.bool)
    ignored[..., :16, :16] = True
    outputs, gradients = network(torch.rand(1, 3, 64, 64)), []
    for mask in (None, ignored):
        loss = yolo_loss(network, outputs, torch.tensor([[0.0, 34, 34, 60, 60]]), 64, mask)
        gradients.append(torch.autograd.grad(loss, outputs["scores"], retain_graph=True)[0].flatten())
    # The corner is four cells at stride 8, and lies in the first cell at strides 16 and 32.
    assert (gradients[0] != gradients[1]).nonzero().flatten().tolist() == [0, 1, 8, 9, 64, 80]
    assert not gradients[1][[0, 1, 8, 9, 64, 80]].any()


def test_the_yolo_recipe_ignores_cells_and_warns_if_no_exam_is_complete(rows, tmp_path, monkeypatch):
    masks = []
    monkeypatch.setattr(detector, "yolo_loss", lambda *given: masks.append(given[-1]) or yolo_loss(*given))
    rows = [row | {"lesions_complete": "no", "split": "train"} for row in rows[:3]] + [rows[3] | {"split": "test"}]
    steps, settings = [], ["epochs=1", "mosaics_per_batch=1", "start=starter-yolo"]
    table = write_table(tmp_path / "t.csv", rows)
    card = train_model("yolo-detector", table, tmp_path / "m", settings=settings, on_progress=steps.append)
    assert masks[0].any() and card.held_out["patients"] == 1
    assert any("Every training exam has lesions_complete = no" in step.message for step in steps)


def test_false_positives_and_precision_come_from_complete_rows_alone(rows, tmp_path):
    mixed, complete, incomplete = (
        evaluate_model("starter-resnet", write_table(tmp_path / "t.csv", some), tmp_path / "out")
        for some in (rows, rows[1::2], rows[::2])
    )
    assert [mixed[name] for name in NEED_COMPLETE_LABELS] == [complete[name] for name in NEED_COMPLETE_LABELS]
    assert {incomplete[name] for name in (*NEED_COMPLETE_LABELS, "cpm")} == {None}
    assert mixed["boxes"] == 4
    assert mixed["sensitivity"] == (complete["sensitivity"] + incomplete["sensitivity"]) / 2
    assert "may hold unmarked lesions: 2 of 4" in mixed["warnings"][0]


def test_a_cards_figures_count_no_false_candidate_in_incomplete_rows(rows, tmp_path):
    slices = load_slices(read_slice_table(write_table(tmp_path / "t.csv", rows[::2])))
    figures = held_out_figures(brightest_spot, 0.01, slices)
    assert figures["sensitivity"] > 0 and figures["false_candidates_per_slice"] is figures["average_precision"] is None


def test_the_published_recipes_leave_incomplete_rows_out(rows, tmp_path):
    job = Job(write_table(tmp_path / "t.csv", rows), torch.device("cpu"), lambda _: None)
    assert [row.patient for row in slice_rows(job, complete_only=True)] == ["p1", "p3"]
    assert job.warnings[0].endswith("Left out: 2.")
    with pytest.raises(InputError, match="cannot use rows with lesions_complete = no"):
        train_model("RD6", write_table(job.table, rows[::2]), tmp_path / "m", settings=["start=scratch"])


def test_an_unclear_cell_is_refused(rows, tmp_path):
    table = write_table(tmp_path / "t.csv", [rows[0] | {"lesions_complete": "partly"}])
    with pytest.raises(InputError, match="row 2: lesions_complete is 'partly'"):
        evaluate_model("starter-resnet", table, tmp_path / "out")
