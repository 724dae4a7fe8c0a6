"""Training the malignancy ensemble: a network and a temperature for each fold of the patients."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from breast_dce.core.events import OnProgress, Progress
from breast_dce.inference.malignancy import lesion_logit
from breast_dce.io.slice_table import SliceRow
from breast_dce.metrics.calibration import fit_temperature
from breast_dce.metrics.ranking import rank
from breast_dce.networks.device import mixed_precision
from breast_dce.networks.malignancy import CROP_INPUTS, CropClassifier, MalignancyCard
from breast_dce.networks.model_folder import MALIGNANCY, seen_patients
from breast_dce.networks.start import Start, find_start
from breast_dce.training.lesions import (
    LesionCrops,
    find_lesion_rows,
    lesion_folds,
    load_all_crops,
    usable_phases,
)
from breast_dce.training.loop import Regimen, fit, fold_progress
from breast_dce.training.recipe import MalignancyRecipe
from breast_dce.training.splits import without_test_patients


def train_malignancy(
    recipe: MalignancyRecipe, rows: Sequence[SliceRow], device: torch.device, checkpoints: Path, on_progress: OnProgress
) -> tuple[nn.Module, MalignancyCard]:
    """Fit on every patient whom the table does not mark for the test.

    A fold's own patients set its temperature and nothing else, so their uncalibrated logits are a fair test.
    """
    rows = without_test_patients(rows)
    phases = usable_phases(rows, on_progress)
    size_unit = "mm" if any(row.mm_per_px for row in rows) else "px"
    lesions = find_lesion_rows(rows, phases, size_unit)
    malignant = np.array([lesion.malignant for lesion in lesions], bool)
    folds = lesion_folds(lesions, recipe.folds)
    patients = {lesion.patient for lesion in lesions}
    cancers = len({lesion.patient for lesion in lesions if lesion.malignant})
    benign = len(patients) - cancers
    start = find_start(recipe.start, recipe.architecture)
    on_progress(Progress("load", f"Reading {phases} phases of {len(lesions)} lesions", 0))
    loaded = load_all_crops(lesions, phases, size_unit)

    members, losses, temperatures, logits = nn.ModuleList(), [], [], np.zeros(len(lesions))
    for fold in range(recipe.folds):
        report = fold_progress(on_progress, fold, recipe.folds)
        held = folds == fold
        cases, watched = ([(loaded[i], bool(malignant[i])) for i in np.flatnonzero(part)] for part in (~held, held))
        member, curve = _fitted(recipe, start, cases, watched, fold, device, checkpoints, report)
        members.append(member)
        losses.append(curve)
        logits[held] = [lesion_logit(member, loaded[i].crops, loaded[i].size, device) for i in np.flatnonzero(held)]
        temperatures.append(round(fit_temperature(logits[held], malignant[held]), 4))

    scores = {"roc_auc": logits, "roc_auc_of_size_alone": np.array([one.size for one in loaded])}
    steps_s = [step_s for one in lesions if (step_s := one.rows[0].phase_step_s)]
    return members, MalignancyCard(
        task=MALIGNANCY,
        inputs=CROP_INPUTS,
        **recipe.card_fields(f"{len(patients)} patients ({benign} benign, {cancers} malignant)"),
        held_out={"patients": len(patients)}
        | {f"cross_validated_{name}": round(rank(values, malignant).roc_auc(), 3) for name, values in scores.items()},
        losses=losses,
        seen_patients=seen_patients(patients, start.seen_patients),
        stages=recipe.stages,
        phases=phases,
        size_unit=size_unit,
        temperatures=temperatures,
        phase_step_s=round(median(steps_s), 1) if steps_s else None,
    )


def _fitted(
    recipe: MalignancyRecipe,
    start: Start,
    cases: Sequence[tuple[LesionCrops, bool]],
    watched: Sequence[tuple[LesionCrops, bool]],
    fold: int,
    device: torch.device,
    checkpoints: Path,
    on_progress: OnProgress,
) -> tuple[nn.Module, list[float]]:
    rng = np.random.default_rng([recipe.seed, fold])
    torch.manual_seed(int(rng.integers(2**32)))
    network: nn.Module = CropClassifier(recipe.architecture, recipe.stages, phases=cases[0][0].crops.shape[1])
    start.apply(network)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def next_loss(_: int) -> Tensor:
        # Drawn by patient, so that a large cancer's many slices count no more than a small lesion's few.
        drawn = [cases[index] for index in rng.integers(len(cases), size=recipe.slices_per_batch)]
        crops = torch.stack([one.crops[rng.integers(len(one.crops))] for one, _ in drawn]).to(device, torch.float32)
        sizes = torch.tensor([one.size for one, _ in drawn], device=device)
        truth = torch.tensor([[float(malignant)] * 2 for _, malignant in drawn], device=device)
        crops = _augmented(crops, rng)
        with mixed_precision(device):
            logits = network(crops, sizes)
        return functional.binary_cross_entropy_with_logits(logits, 0.05 + 0.9 * truth)

    def validate() -> float:
        """ROC AUC on the middle slices of the fold's own patients, for the curve. It chooses nothing."""
        logits = [lesion_logit(network, one.crops[len(one.crops) // 2][None], one.size, device) for one, _ in watched]
        return rank(np.array(logits), np.array([malignant for _, malignant in watched])).roc_auc()

    regimen = Regimen(validate=validate, keep_best=False)
    steps_per_epoch = math.ceil(sum(len(one.crops) for one, _ in cases) / recipe.slices_per_batch)
    checkpoint = checkpoints / f"fold-{fold}.safetensors"
    return network, fit(network, next_loss, rng, recipe, steps_per_epoch, checkpoint, on_progress, regimen)


def _augmented(crops: Tensor, rng: np.random.Generator) -> Tensor:
    """Turned, mirrored, zoomed and shifted. Brightness varies for the whole crop, and a little for each phase."""
    count, phases = crops.shape[:2]
    angle = rng.uniform(0, 2 * np.pi, count)
    turn = np.moveaxis(np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]), 2, 0)
    zoom = rng.uniform(0.8, 1.1, (count, 1, 2)) * rng.choice([-1, 1], (count, 1, 2))
    affine = np.concatenate([turn * zoom, rng.uniform(-0.1, 0.1, (count, 2, 1))], axis=2)
    grid = functional.affine_grid(torch.from_numpy(affine).to(crops), list(crops.shape), align_corners=False)
    gain = rng.uniform(0.85, 1.15, (count, 1, 1, 1)) * rng.uniform(0.95, 1.05, (count, phases, 1, 1))
    moved = functional.grid_sample(crops, grid, padding_mode="border", align_corners=False)
    return moved * torch.from_numpy(gain).to(crops)
