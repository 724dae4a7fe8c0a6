"""The lesion study's YOLOv5 detectors."""

from __future__ import annotations

from functools import partial

from torch import nn

from breast_dce.core.errors import InputError
from breast_dce.networks.model_folder import Card
from breast_dce.training.processes import process_count
from breast_dce.training.slices import REQUIRED_COLUMNS
from breast_dce.training.study.recipes import YoloRecipe
from breast_dce.training.study.starts import yolo_start
from breast_dce.workflows.cohort_slices import slice_rows
from breast_dce.workflows.jobs import TrainingJob
from breast_dce.workflows.tasks.held_out import train_and_test
from breast_dce.workflows.tasks.study_scores import evaluate

__all__ = ["RECIPE", "evaluate", "train"]

RECIPE = YoloRecipe


def train(recipe: YoloRecipe, job: TrainingJob) -> tuple[nn.Module, Card]:
    if process_count() > 1:
        raise InputError("The published YOLO recipes train in one process. Start the command without a launcher.")
    start = yolo_start(recipe)
    rows = slice_rows(job, REQUIRED_COLUMNS, background_share=recipe.background_share, complete_only=True)
    # Late, as ultralytics' trainer takes seconds to import.
    from breast_dce.training.study.yolo import train_box_detector

    return train_and_test(partial(train_box_detector, recipe, start), rows, job, start.seen_patients)
