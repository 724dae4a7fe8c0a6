"""Training a lesion detector on a slice table."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress, Progress
from breast_dce.core.grid import Array
from breast_dce.inference.slice_heat import SliceDetector
from breast_dce.io.patient_digests import known_patients
from breast_dce.io.slice_table import SliceRow
from breast_dce.networks.device import mixed_precision
from breast_dce.networks.inputs import INPUTS
from breast_dce.networks.model_folder import (
    DETECTOR,
    KINDS,
    ModelCard,
    build_network,
    load_model,
    seen_patients,
)
from breast_dce.networks.resnet import STRIDE
from breast_dce.networks.start import Start, find_start
from breast_dce.networks.yolo import yolo_loss
from breast_dce.training.batches import TILES_PER_SIDE, Batch, MosaicSampler
from breast_dce.training.labels import COMPLETE
from breast_dce.training.loop import Regimen, fit
from breast_dce.training.prefetch import prefetched
from breast_dce.training.recipe import DetectorRecipe
from breast_dce.training.scoring import find_candidates, held_out_figures
from breast_dce.training.slices import LabelledSlice, load_slices
from breast_dce.training.splits import PARTS, split_patients
from breast_dce.training.targets import LESION, training_images

_WATCHED_SLICES = 16
"""Validation slices for the training curve. They are too few to choose an epoch by."""
THRESHOLD_PATIENTS = 20
"""Fewer cannot set a threshold alone: one with a large cancer would put it near 1, and no small lesion be marked."""


def train_detector(
    recipe: DetectorRecipe, rows: Sequence[SliceRow], device: torch.device, checkpoints: Path, on_progress: OnProgress
) -> tuple[nn.Module, ModelCard]:
    """Fit on the training patients, set the threshold on the validation patients, and score on the test patients."""
    parts = split_patients(rows)
    start = find_start(recipe.start, recipe.architecture)
    on_progress(Progress("load", f"Reading {len(rows)} slices of {len(parts)} patients", 0))
    slices = load_slices(rows)
    train, validation, test = ([one for one in slices if parts[one.patient] == part] for part in PARTS)
    images = training_images(train)
    if not any(one.complete for one in train):
        warning = (
            f"Every training exam has {COMPLETE} = no, so none shows what harmless enhancement looks like, and the "
            "model will mark too much. Add exams in which all lesions are marked."
        )
        on_progress(Progress("warning", warning, 0))
    if not any(image[LESION].any() for image in images):
        raise InputError("Nothing enhances in any training box. Check the boxes, and that 'pre' is before contrast.")
    incomplete, checkpoint = not all(one.complete for one in train), checkpoints / "detector.safetensors"
    network, losses = _fitted(recipe, start, images, incomplete, validation, device, checkpoint, on_progress)

    on_progress(Progress("score", "Scoring on held-out patients", 1))
    detector = SliceDetector(network, KINDS[recipe.architecture], device)

    def heat(inputs: Tensor) -> Array:
        return detector(inputs)[0]

    threshold = _threshold(find_candidates(heat, validation).threshold(), validation, start, recipe, on_progress)
    return network, ModelCard(
        task=DETECTOR,
        inputs=INPUTS,
        threshold=threshold,
        **recipe.card_fields(f"{len({one.patient for one in train})} patients"),
        held_out=held_out_figures(heat, threshold, test),
        losses=[losses],
        seen_patients=seen_patients((one.patient for one in train + validation), start.seen_patients),
    )


def _threshold(
    own: float, validation: Sequence[LabelledSlice], start: Start, recipe: DetectorRecipe, on_progress: OnProgress
) -> float:
    """The validation patients' own, drawn toward one that many patients have set as far as they are too few."""
    patients = {one.patient for one in validation if one.box is not None}
    patients -= known_patients(patients, start.seen_patients)
    if len(patients) >= THRESHOLD_PATIENTS:
        return round(own, 3)
    # A network that did not start as a detector may give every lesion less heat than the starter does.
    usual = start.threshold or min(own, load_model(f"starter-{KINDS[recipe.architecture]}").card.threshold)
    threshold = round(usual + (own - usual) * len(patients) / THRESHOLD_PATIENTS, 3)
    warning = (
        f"The threshold {threshold} is rough, as only {len(patients)} new patient(s) with a lesion could set it. "
        f"It takes {THRESHOLD_PATIENTS} in the validation part."
    )
    on_progress(Progress("warning", warning, 0))
    return threshold


def _fitted(
    recipe: DetectorRecipe,
    start: Start,
    images: Sequence[Array],
    incomplete: bool,
    validation: Sequence[LabelledSlice],
    device: torch.device,
    checkpoint: Path,
    on_progress: OnProgress,
) -> tuple[nn.Module, list[float]]:
    torch.manual_seed(recipe.seed)
    network: Any = build_network(recipe.architecture)
    start.apply(network)
    network.to(device, memory_format=torch.channels_last)

    def next_loss(step: int) -> Tensor:
        batch = batch_of(step).to(device)
        with mixed_precision(device):
            outputs = network(batch.inputs.contiguous(memory_format=torch.channels_last))
        if KINDS[recipe.architecture] == "yolo":
            ignored = (batch.weight < 0.5) & (batch.lesion < 0.5) if incomplete else None
            return yolo_loss(network, outputs, batch.boxes, batch.inputs.shape[-1], ignored)
        return _heat_loss(outputs.float(), batch)

    with_lesion = [one for one in validation if one.box is not None]
    watched = with_lesion[:: math.ceil(len(with_lesion) / _WATCHED_SLICES)]

    def validate() -> float:
        detector = SliceDetector(network, KINDS[recipe.architecture], device)
        return find_candidates(lambda inputs: detector(inputs)[0], watched).average_precision()

    regimen = Regimen(validate=validate, keep_best=False)
    steps_per_epoch = math.ceil(len(images) / (recipe.mosaics_per_batch * TILES_PER_SIDE**2))
    rng = np.random.default_rng(recipe.seed)
    with prefetched(MosaicSampler(images, recipe.mosaics_per_batch), recipe.seed, device) as batch_of:
        return network, fit(network, next_loss, rng, recipe, steps_per_epoch, checkpoint, on_progress, regimen)


def _heat_loss(logits: Tensor, batch: Batch) -> Tensor:
    """Weighted cross-entropy of each pixel against the cell that covers it."""
    lesion = functional.avg_pool2d(batch.weight * batch.lesion, STRIDE)
    background = functional.avg_pool2d(batch.weight * (1 - batch.lesion), STRIDE)
    return (lesion * functional.softplus(-logits) + background * functional.softplus(logits)).mean()
