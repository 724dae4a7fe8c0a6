"""The default detectors, which see whole slices."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from torch import nn

from breast_dce.networks.model_folder import Card, load_model
from breast_dce.networks.start import find_start
from breast_dce.reports.evaluation import Evaluation
from breast_dce.training.detector import train_detector
from breast_dce.training.recipe import DetectorRecipe
from breast_dce.training.slices import REQUIRED_COLUMNS
from breast_dce.workflows.cohort_slices import is_exam_table, slice_rows
from breast_dce.workflows.jobs import ScoringJob, TrainingJob
from breast_dce.workflows.tasks.detector_scores import evaluate_detector
from breast_dce.workflows.tasks.exam_scores import evaluate_on_exams
from breast_dce.workflows.tasks.held_out import train_and_test

RECIPE = DetectorRecipe


def train(recipe: DetectorRecipe, job: TrainingJob) -> tuple[nn.Module, Card]:
    # Before the exams are prepared, which can take hours.
    seen = find_start(recipe.start, recipe.architecture).seen_patients
    rows = slice_rows(job, REQUIRED_COLUMNS, as_scanned=True)
    return train_and_test(partial(train_detector, recipe), rows, job, seen)


def evaluate(model: Path, job: ScoringJob) -> Evaluation:
    loaded = load_model(model)
    if is_exam_table(job.table):
        return evaluate_on_exams(model, loaded.info.kind, job)
    return evaluate_detector(loaded, slice_rows(job, REQUIRED_COLUMNS), job.device, job.on_progress)
