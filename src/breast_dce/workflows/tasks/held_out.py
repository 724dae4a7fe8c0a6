"""Keeps patients whom a starting model has seen out of the figures on its card."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import nn

from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress
from breast_dce.io.cohort import ExamRow
from breast_dce.io.patient_digests import known_patients, unchecked_warning
from breast_dce.io.slice_table import SliceRow
from breast_dce.networks.model_folder import Card, is_model, read_common_card
from breast_dce.training.labels import stratum
from breast_dce.training.recipe import Recipe
from breast_dce.training.splits import deal_folds, given_parts, split_patients
from breast_dce.workflows.jobs import TrainingJob

_FOLDS = 5
Train = Callable[[list[SliceRow], torch.device, Path, OnProgress], tuple[nn.Module, Card]]


def train_and_test(
    train: Train, rows: list[SliceRow], job: TrainingJob, start_seen: Collection[str]
) -> tuple[nn.Module, Card]:
    """``start_seen`` is the starting model's ``seen_patients``. Nobody changes parts, so all recipes train alike."""
    parts, checkpoints = split_patients(rows), job.checkpoints(rows)
    test = {patient for patient, part in parts.items() if part == "test"}
    if warning := unchecked_warning(start_seen, "The starting model"):
        job.warn(warning)
    if not (seen := known_patients(test, start_seen)):
        return train(rows, job.device, checkpoints, job.on_progress)
    fact = f"The starting model was trained or tuned on {len(seen)} of the {len(test)} test patients"
    fair = [
        replace(row, columns=row.columns | {"split": parts[row.patient]}) for row in rows if row.patient not in seen
    ]
    if any(row.box_px and row.patient in test for row in fair):
        job.warn(f"{fact}. They are left out of the held-out figures.")
        return train(fair, job.device, checkpoints, job.on_progress)
    job.warn(f"{fact}, and no other has a lesion, so the held-out figures are unknown. Evaluate on other patients.")
    network, card = train(rows, job.device, checkpoints, job.on_progress)
    return network, replace(card, held_out=dict.fromkeys(card.held_out) | {"patients": 0})


def start_patients(recipe: Recipe) -> list[str]:
    """Return the ``seen_patients`` of the model that a recipe starts from, if it does."""
    return read_common_card(recipe.start).seen_patients if is_model(recipe.start) else []


def without_held_out(
    rows: Sequence[ExamRow], start_seen: Collection[str], job: TrainingJob
) -> tuple[list[ExamRow], list[ExamRow]]:
    """Split exams into those to train on and those to score, for a model that needs no validation patients.

    The column ``split`` decides. Without it a fifth of the patients are held out, if there are at least five.
    """
    if parts := given_parts(rows):
        test = {patient for patient, part in parts.items() if part != "train"}
    else:
        folds = deal_folds({row.patient: (False, stratum(row)) for row in rows}, _FOLDS)
        test = {patient for patient, fold in folds.items() if fold == _FOLDS - 1}
    if not (trained := [row for row in rows if row.patient not in test]):
        raise InputError("No patient is left to train on. Give some the split 'train'.")
    if seen := known_patients(test, start_seen):
        job.warn(f"The starting model has seen {len(seen)} of the held-out patients. They are left out of the figures.")
    if test <= seen:
        job.warn("No patient is held out, so the model's accuracy is unknown. Evaluate it on other patients.")
    return trained, [row for row in rows if row.patient in test - seen]
