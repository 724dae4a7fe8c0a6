"""The default detectors, which see whole slices."""

from __future__ import annotations

from pathlib import Path

from torch import nn

from breast_dce.io.slice_table import read_slice_table
from breast_dce.networks.model_folder import Card, load_model
from breast_dce.reports.evaluation import Evaluation
from breast_dce.training.detector import train_detector
from breast_dce.training.recipe import DetectorRecipe
from breast_dce.training.slices import REQUIRED_COLUMNS
from breast_dce.workflows.jobs import ScoringJob, TrainingJob
from breast_dce.workflows.tasks.detector_scores import evaluate_detector

RECIPE = DetectorRecipe


def train(recipe: DetectorRecipe, job: TrainingJob) -> tuple[nn.Module, Card]:
    rows = read_slice_table(job.table, REQUIRED_COLUMNS)
    return train_detector(recipe, rows, job.device, job.checkpoints(rows), job.on_progress)


def evaluate(model: Path, job: ScoringJob) -> Evaluation:
    loaded = load_model(model)
    rows = job.unseen(read_slice_table(job.table, REQUIRED_COLUMNS))
    return evaluate_detector(loaded, rows, job.device, job.on_progress)
