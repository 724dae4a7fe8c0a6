"""The settings of the lesion study's three families of recipes."""

from __future__ import annotations

from dataclasses import dataclass

from breast_dce.core.errors import InputError
from breast_dce.networks.resnet import STAGE_BLOCKS
from breast_dce.networks.start import SCRATCH
from breast_dce.networks.study_models import INPUT_PX
from breast_dce.networks.yolo import SCALES, SIDE_MULTIPLE
from breast_dce.training.recipe import Recipe

NORMALISATIONS = ("none", "dataset", "source", "imagenet")
_YOLO_LAYERS = 24


@dataclass(frozen=True)
class StudyRecipe(Recipe):
    input_px: int
    batch_size: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_range("input_px", *INPUT_PX)
        self._check_range("batch_size", 4, 4096)

    def _check_unfrozen_from_scratch(self, setting: str, unfrozen: str) -> None:
        if self.start == SCRATCH and getattr(self, setting):
            raise InputError(f"From {SCRATCH}, frozen layers would stay random. Add --set {setting}={unfrozen}.")


@dataclass(frozen=True)
class ClassifierRecipe(StudyRecipe):
    """``last_layers_only`` is the study's "7,8,9"."""

    last_layers_only: bool
    normalisation: str

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_architecture(STAGE_BLOCKS)
        self._check_unfrozen_from_scratch("last_layers_only", "false")
        if self.normalisation not in NORMALISATIONS:
            raise InputError(f"normalisation is '{self.normalisation}'. Choose one of: {', '.join(NORMALISATIONS)}.")


@dataclass(frozen=True)
class PatchRecipe(ClassifierRecipe):
    classes: int
    time_points: int
    patch_mm: float
    patches_per_class: int
    background_share: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_range("classes", 2, 3)
        self._check_range("time_points", 1, 3)
        self._check_range("patches_per_class", 1, 10_000)
        self._check_range("background_share", 0, 1)
        if self.patch_mm:
            self._check_range("patch_mm", 5, 100)


@dataclass(frozen=True)
class EnsembleRecipe(ClassifierRecipe):
    folds: int
    only_birads_4: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_range("folds", 2, 20)


@dataclass(frozen=True)
class YoloRecipe(StudyRecipe):
    time_points: int
    frozen_layers: int
    background_share: float
    slices_per_step: int
    patience: int
    translate: float
    scale: float
    flip: float
    mosaic: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_architecture(SCALES)
        self._check_unfrozen_from_scratch("frozen_layers", "0")
        self._check_range("input_px", 2 * SIDE_MULTIPLE, INPUT_PX[1])
        self._check_range("time_points", 1, 3)
        self._check_range("frozen_layers", 0, _YOLO_LAYERS)
        self._check_range("seed", 0, 2**32 - 2)
        self._check_positive("patience", "slices_per_step")
        for name in ("background_share", "translate", "scale", "flip", "mosaic", "learning_rate", "weight_decay"):
            self._check_range(name, 0, 1)
