"""The malignancy ensemble: its input, its networks and its card."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from breast_dce.core.grid import Array
from breast_dce.core.result import ModelInfo
from breast_dce.networks.model_folder import MALIGNANCY, Card, load_weights, model_folder, read_card
from breast_dce.networks.resnet import STAGE_BLOCKS, ResNetStages

CROP_PX = 64
CROP_INPUTS = "each subtraction's tight crop at 64 pixels, in units of the lesion's 99th percentile, and its size"
"""Written on model cards, so that a model made for another input is refused."""
_MEASURE_GAIN = 5
"""Adam moves a weight by about the learning rate in each step, which alone is too little for so short a training."""


def crop_input(subtractions: Sequence[Array]) -> Tensor:
    """(slice, phase, y, x) crops from a lesion's (phase, y, x) ones. One scale for all keeps the curve's shape."""
    level = float(np.percentile(np.concatenate([crop.ravel() for crop in subtractions]), 99))
    scaled = (torch.from_numpy(crop / (level if level > 0 else 1)).clamp(0, 2)[None] for crop in subtractions)
    return torch.cat([functional.interpolate(crop, CROP_PX, mode="bilinear", antialias=True) for crop in scaled]).half()


def lesion_size(subtractions: Sequence[Array], pixel_sizes: Sequence[float]) -> float:
    """The side of a square as large as the largest crop."""
    return max(math.sqrt(crop[0].size) * pixel for crop, pixel in zip(subtractions, pixel_sizes, strict=True))


class CropClassifier(ResNetStages):
    """Two logits for each crop: one from a ResNet, and one from the lesion's size and its phases' means and spreads.

    Each has its own loss. A ResNet soon knows a few hundred patients by heart, and would leave the other nothing to do.
    """

    def __init__(self, architecture: str, stages: int, phases: int) -> None:
        super().__init__(architecture, stages, phases)
        self.head = nn.Sequential(nn.Dropout(0.3), nn.Linear(self.width, 1))
        linear = nn.Linear(1 + 2 * phases, 1)
        for parameter in linear.parameters():
            nn.init.zeros_(parameter)
        self.head_of_measures = nn.Sequential(nn.BatchNorm1d(linear.in_features, eps=1e-3, affine=False), linear)

    def forward(self, crops: Tensor, sizes: Tensor) -> Tensor:
        """(n, 2) logits from (n, phase, y, x) crops and the (n,) sizes of their lesions."""
        middle = crops[..., CROP_PX // 4 : -CROP_PX // 4, CROP_PX // 4 : -CROP_PX // 4]
        measures = torch.cat([sizes.log()[:, None], middle.mean(dim=(2, 3)), crops.std(dim=(2, 3))], dim=1)
        # About the mean and spread of ImageNet's pictures.
        features = self.features(((crops - 0.45) / 0.25).contiguous(memory_format=torch.channels_last))
        with torch.autocast(crops.device.type, enabled=False):
            seen = self.head(features.float().mean(dim=(2, 3)))
            return torch.cat([seen, _MEASURE_GAIN * self.head_of_measures(measures)], dim=1)


@dataclass(frozen=True, kw_only=True)
class MalignancyCard(Card):
    """``temperatures`` has one for each fold. ``size_unit`` is "mm", or "px" where the table gave no pixel size.

    ``phase_step_s`` is the usual time between the phases of the training exams, where they told it.
    """

    stages: int
    phases: int
    size_unit: str
    temperatures: list[float]
    phase_step_s: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        whole = isinstance(self.stages, int) and isinstance(self.phases, int)
        if not (whole and 1 <= self.stages <= 4 and 1 <= self.phases <= 1000 and self.size_unit in ("mm", "px")):
            raise ValueError("stages, phases or size_unit is out of range")
        if not (2 <= len(self.temperatures) <= 20 and all(0 < one < math.inf for one in self.temperatures)):
            raise ValueError("there must be a temperature above 0 for each fold")
        if self.phase_step_s is not None and not 0 < self.phase_step_s < math.inf:
            raise ValueError("phase_step_s must be above 0")


@dataclass(frozen=True, eq=False)
class MalignancyModel:
    """A float32 network on the CPU for each fold."""

    members: nn.ModuleList
    card: MalignancyCard
    info: ModelInfo


def load_malignancy_model(model: str | Path) -> MalignancyModel:
    folder = model_folder(model)
    card = read_card(folder, MalignancyCard, STAGE_BLOCKS, CROP_INPUTS)
    with torch.random.fork_rng(devices=[]):
        members = nn.ModuleList(CropClassifier(card.architecture, card.stages, card.phases) for _ in card.temperatures)
    return MalignancyModel(members, card, load_weights(members, folder, card, MALIGNANCY))
