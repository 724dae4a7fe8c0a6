"""Recipes: the settings of a training run."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from typing import Any

from breast_dce.core.errors import InputError

CARD_TEXTS = ("trained_on", "credit", "licence")
"""Settings that describe the data, and so have no place in a shipped recipe."""


@dataclass(frozen=True)
class Recipe:
    """What the training loop needs. ``start`` is "scratch", a detector, a timm name or a folder.

    ``stratify`` names the table's columns that splits spread evenly, in place of site and malignancy.
    """

    architecture: str
    start: str
    epochs: int
    learning_rate: float
    weight_decay: float
    seed: int
    trained_on: str
    credit: str
    licence: str
    stratify: str = field(default="", kw_only=True)

    def __post_init__(self) -> None:
        self._check_positive("epochs", "learning_rate")
        for name in ("weight_decay", "seed"):
            self._check_range(name, 0, 2**32 - 1)

    def settings(self) -> dict[str, Any]:
        left_out = (*CARD_TEXTS, *(() if self.stratify else ("stratify",)))
        return {key: value for key, value in asdict(self).items() if key not in left_out}

    def card_fields(self, cohort: str) -> dict[str, Any]:
        """What any model's card takes from its recipe. ``cohort`` counts the training data, as in "40 patients"."""
        return {
            "architecture": self.architecture,
            "trained_on": f"{cohort} of {self.trained_on}",
            "credit": self.credit or None,
            "licence": self.licence or None,
            "recipe": self.settings(),
        }

    def _check_positive(self, *names: str) -> None:
        for name in names:
            if not 0 < getattr(self, name) < math.inf:
                raise InputError(f"{name} is {getattr(self, name)}. Set it above 0.")

    def _check_range(self, name: str, low: int, high: int) -> None:
        if not low <= getattr(self, name) <= high:
            raise InputError(f"{name} is {getattr(self, name)}. Set it from {low} to {high}.")

    def _check_architecture(self, known: Collection[str]) -> None:
        if self.architecture not in known:
            raise InputError(f"There is no architecture '{self.architecture}' here. Choose one of: {', '.join(known)}.")


@dataclass(frozen=True)
class DetectorRecipe(Recipe):
    mosaics_per_batch: int

    def __post_init__(self) -> None:
        # Networks are imported late, so that recipes can be listed without torch.
        from breast_dce.networks.model_folder import KINDS

        super().__post_init__()
        self._check_architecture(KINDS)
        self._check_positive("mosaics_per_batch")


@dataclass(frozen=True)
class MalignancyRecipe(Recipe):
    stages: int
    folds: int
    slices_per_batch: int

    def __post_init__(self) -> None:
        from breast_dce.networks.resnet import STAGE_BLOCKS

        super().__post_init__()
        self._check_architecture(STAGE_BLOCKS)
        self._check_range("stages", 1, len(STAGE_BLOCKS[self.architecture]))
        self._check_range("folds", 2, 20)
        self._check_range("slices_per_batch", 2, 4096)
