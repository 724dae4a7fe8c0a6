"""The lesion study's sliding-window ResNets."""

from __future__ import annotations

from functools import partial

from torch import nn

from breast_dce.networks.model_folder import Card
from breast_dce.training.slices import REQUIRED_COLUMNS
from breast_dce.training.study.recipes import PatchRecipe
from breast_dce.training.study.resnet import train_patch_detector
from breast_dce.training.study.starts import resnet_start
from breast_dce.workflows.cohort_slices import slice_rows
from breast_dce.workflows.jobs import TrainingJob
from breast_dce.workflows.tasks.held_out import train_and_test
from breast_dce.workflows.tasks.study_scores import evaluate

__all__ = ["RECIPE", "evaluate", "train"]

RECIPE = PatchRecipe


def train(recipe: PatchRecipe, job: TrainingJob) -> tuple[nn.Module, Card]:
    # Before the exams are prepared, which can take hours.
    start = resnet_start(recipe)
    rows = slice_rows(job, REQUIRED_COLUMNS, background_share=recipe.background_share, complete_only=True)
    return train_and_test(partial(train_patch_detector, recipe, start), rows, job, start.stages.seen_patients)
