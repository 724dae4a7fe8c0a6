"""Keeps patients whom a detector's starting model has seen out of the figures on its card."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

import torch
from torch import nn

from breast_dce.core.events import OnProgress
from breast_dce.io.patient_digests import known_patients, unchecked_warning
from breast_dce.io.slice_table import SliceRow
from breast_dce.networks.model_folder import Card
from breast_dce.training.splits import split_patients
from breast_dce.workflows.jobs import TrainingJob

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
