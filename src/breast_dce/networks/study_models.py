"""The models of the published recipes: their inputs, their cards, and loading them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array
from breast_dce.core.result import ModelInfo
from breast_dce.networks import model_folder as folders
from breast_dce.networks.malignancy import MalignancyCard, MalignancyModel
from breast_dce.networks.patch_resnet import PatchResNet
from breast_dce.networks.resnet import STAGE_BLOCKS
from breast_dce.networks.yolo import SCALES, build_yolo

SLICE_INPUTS = "the first three subtractions at 8 bits, white being three times bright pre-contrast tissue"
CROP_INPUTS = "tight crops of the first three subtractions at 8 bits, white being 1.5 of the lesion's 99th percentile"
INPUT_PX = (32, 2048)
_WHITE_TISSUE_LEVELS = 3
_WHITE_LESION_LEVELS = 1.5


def slice_image(pre: Array, posts: Sequence[Array], tissue_level: float) -> Array:
    """A detector's 8-bit (3, y, x) image, from one to three post-contrast phases."""
    return _three_channels(np.stack(posts) - pre, _WHITE_TISSUE_LEVELS * tissue_level)


def crop_images(subtractions: Sequence[Array]) -> list[Array]:
    """A lesion's 8-bit (3, y, x) images from its (phase, y, x) crops. One scale for all keeps the curve's shape."""
    level = float(np.percentile(np.concatenate([crop.ravel() for crop in subtractions]), 99))
    return [_three_channels(crop, _WHITE_LESION_LEVELS * (level if level > 0 else 1)) for crop in subtractions]


def _three_channels(subtractions: Array, white: float) -> Array:
    """The last subtraction stands in for those that are missing, so that 1TP is a grey image."""
    channels = subtractions[np.minimum(range(3), len(subtractions) - 1)]
    return (channels * (255 / white)).clip(0, 255).round().astype(np.uint8)


@dataclass(frozen=True, kw_only=True)
class StudyDetectorCard(folders.Card):
    """The study's sizes are shares of a slice's width. ``field_mm`` stands for that width, except where a model that
    learnt from ``whole_slices`` meets one.

    Training saw from ``fewest_phases`` to ``phases`` post-contrast phases. ``moments`` are the means and the
    deviations of a ResNet's training patches, by channel.
    """

    threshold: float
    input_px: int
    fewest_phases: int
    phases: int
    whole_slices: bool
    field_mm: float
    classes: int = 1
    moments: list[list[float]] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_input_px(self.input_px)
        if not all(isinstance(one, int) and 1 <= one <= 3 for one in (self.fewest_phases, self.phases, self.classes)):
            raise ValueError("the phases or the classes are out of range")
        if not (0 <= self.threshold <= 1 and 16 <= self.field_mm <= 10_000):
            raise ValueError("threshold or field_mm is out of range")
        if self.task == folders.STUDY_RESNET and np.array(self.moments, float).shape != (2, 3):
            raise ValueError("moments must be three means and three deviations")


@dataclass(frozen=True, kw_only=True)
class StudyMalignancyCard(MalignancyCard):
    """Its networks take no size, so ``size_unit`` is always "mm", which suits any exam."""

    input_px: int

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_input_px(self.input_px)


@dataclass(frozen=True, eq=False)
class StudyEnsemble(MalignancyModel):
    card: StudyMalignancyCard


def _check_input_px(input_px: int) -> None:
    if not (isinstance(input_px, int) and INPUT_PX[0] <= input_px <= INPUT_PX[1]):
        raise ValueError("input_px is out of range")


def read_detector(model: str | Path) -> tuple[Any, StudyDetectorCard, ModelInfo]:
    """A ResNet or a YOLO, in float32 on the CPU."""
    folder = folders.model_folder(model)
    kind = {folders.STUDY_RESNET: "resnet", folders.STUDY_YOLO: "yolo"}.get(task := folders.model_task(folder))
    if kind is None:
        raise InputError(f"'{model}' is a {task} model. Give one trained with a published recipe: RD, RA, YD or YA.")
    card = folders.read_card(folder, StudyDetectorCard, SCALES if kind == "yolo" else STAGE_BLOCKS, SLICE_INPUTS)
    with torch.random.fork_rng(devices=[]):
        network = build_yolo(card.architecture) if kind == "yolo" else PatchResNet(card.architecture, card.classes)
    return network, card, folders.load_weights(network, folder, card, kind)


def read_ensemble(model: str | Path) -> StudyEnsemble:
    folder = folders.model_folder(model)
    card = folders.read_card(folder, StudyMalignancyCard, STAGE_BLOCKS, CROP_INPUTS)
    with torch.random.fork_rng(devices=[]):
        members = nn.ModuleList(PatchResNet(card.architecture, classes=2) for _ in card.temperatures)
    return StudyEnsemble(members, card, folders.load_weights(members, folder, card, folders.MALIGNANCY))
