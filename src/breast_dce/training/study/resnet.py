"""Training the lesion study's sliding-window ResNet: the recipes RD1-24 and RA1-12."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn

from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress, Progress
from breast_dce.inference.study_detectors import SliceSearch
from breast_dce.inference.study_slices import PATCHES_ACROSS, WHOLE_SLICE_MM, Field
from breast_dce.io.slice_table import SliceRow
from breast_dce.networks.model_folder import STUDY_RESNET, Card
from breast_dce.training.spool import on_disk
from breast_dce.training.study.classifier import Labelled, fit_classifier
from breast_dce.training.study.detectors import detector_card, split_scans
from breast_dce.training.study.patches import CLASSES, draw_patches
from breast_dce.training.study.recipes import PatchRecipe
from breast_dce.training.study.scans import Scan, field_of
from breast_dce.training.study.starts import ResNetStart

CUT_OUT_PATCH_MM = 20.0
"""The study's 40 mm or so would seldom fit beside the lesion in a cut-out."""


def train_patch_detector(
    recipe: PatchRecipe,
    start: ResNetStart,
    rows: Sequence[SliceRow],
    device: torch.device,
    checkpoints: Path,
    on_progress: OnProgress,
) -> tuple[nn.Module, Card]:
    split = split_scans(rows, recipe.time_points)
    field = field_of(split.scans, PATCHES_ACROSS * CUT_OUT_PATCH_MM)
    if recipe.classes == len(CLASSES) and not all(scan.whole for scan in split.train):
        raise InputError(
            f"This recipe learns the thorax as a third class, and slices under {WHOLE_SLICE_MM} mm wide are pieces "
            "of a breast that show none. Choose a recipe with 2 classes, such as RD6 or RD18, or add --set classes=2."
        )
    if recipe.patch_mm:
        field = Field(PATCHES_ACROSS * recipe.patch_mm, own=False)
    size = "an eighth of a slice" if field.own else f"{field.width_mm / PATCHES_ACROSS:g} mm"
    on_progress(Progress("load", f"Drawing patches of {size} from {len(split.scans)} scans", 0))
    rng = np.random.default_rng(recipe.seed)
    train, validation, test = (_patches(part, field, recipe, rng) for part in vars(split).values())
    network, losses = fit_classifier(
        recipe, start, train, validation, rng, device, checkpoints / "patches.safetensors", on_progress
    )
    on_progress(Progress("score", "Scoring on held-out patients", 1))
    return network, detector_card(
        recipe,
        split,
        SliceSearch(network, field, recipe.input_px, device),
        start.stages.seen_patients,
        {"patch_accuracy": test.accuracy(network, recipe.input_px)},
        task=STUDY_RESNET,
        losses=[losses],
        classes=recipe.classes,
        moments=train.moments(),
    )


def _patches(scans: Sequence[Scan], field: Field, recipe: PatchRecipe, rng: np.random.Generator) -> Labelled:
    groups = on_disk(
        group for scan in scans for group in draw_patches(scan, field, recipe.classes, recipe.patches_per_class, rng)
    )
    filled = [index for index, group in enumerate(groups) if len(group)]
    classes = [index % recipe.classes for index in filled]
    if missing := [name for label, name in enumerate(CLASSES[: recipe.classes]) if label not in classes]:
        raise InputError(
            f"No {missing[0]} patch fits into the slices of the training, validation or test patients. A patch that "
            "is not of a lesion must hold none of it. Set patch_mm lower, or add slices without a lesion."
        )
    return Labelled([groups[index] for index in filled], classes)
