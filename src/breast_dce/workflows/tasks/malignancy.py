"""The default malignancy ensemble."""

from __future__ import annotations

from pathlib import Path

from torch import nn

from breast_dce.networks.malignancy import load_malignancy_model
from breast_dce.networks.model_folder import Card
from breast_dce.reports.evaluation import Evaluation
from breast_dce.training.malignancy import train_malignancy
from breast_dce.training.recipe import MalignancyRecipe
from breast_dce.workflows.cohort_slices import crop_rows
from breast_dce.workflows.jobs import ScoringJob, TrainingJob
from breast_dce.workflows.tasks.malignancy_scores import evaluate_malignancy

RECIPE = MalignancyRecipe


def train(recipe: MalignancyRecipe, job: TrainingJob) -> tuple[nn.Module, Card]:
    rows = crop_rows(job, ("malignancy",))
    return train_malignancy(recipe, rows, job.device, job.checkpoints(rows), job.on_progress)


def evaluate(model: Path, job: ScoringJob) -> Evaluation:
    loaded = load_malignancy_model(model)
    return evaluate_malignancy(loaded, crop_rows(job), job.device, job.on_progress)
