"""What a BPE or density grader is made of, and its card."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from torch import nn

from breast_dce.networks.model_folder import Card
from breast_dce.networks.ordinal import OrdinalNet
from breast_dce.networks.study_graders import VGG_STRIDE, ResNet2d, ResNet3d, Vgg19

ARCHITECTURES = ("ordinal", "vgg19", "resnet18", "resnet18-3d")
MAX_FOLDS, MAX_SIZE_PX, MIN_WIDTH = 20, 512, 1 / 16


class View(NamedTuple):
    """What a network is shown. It is drawn from the first of ``sources`` that a cohort can supply."""

    subject: str
    sources: tuple[str, ...]
    architectures: tuple[str, ...]
    measures: int = 0


VIEWS = {
    "bpe-maps": View("bpe", ("bpe-maps",), ("ordinal",), measures=5),
    "slabs": View("bpe", ("slabs",), ("vgg19", "resnet18")),
    "mip": View("bpe", ("slabs",), ("vgg19", "resnet18")),
    "density-maps": View("density", ("density-maps",), ("ordinal",), measures=4),
    "t1-slices": View("density", ("plain-slices", "saturated-slices"), ("resnet18", "resnet18-3d")),
    "t1-volume": View("density", ("plain-volume", "saturated-volume"), ("resnet18-3d",)),
}


@dataclass(frozen=True, kw_only=True)
class GraderCard(Card):
    """The model has a network for each of its ``folds``. ``warnings`` are those of its training."""

    subject: str
    view: str
    source: str
    size_px: int
    width: float
    folds: int
    warnings: list[str]

    def __post_init__(self) -> None:
        super().__post_init__()
        check_design(self.architecture, self.view, self.size_px, self.width, self.folds)
        if self.subject != VIEWS[self.view].subject or self.source not in VIEWS[self.view].sources:
            raise ValueError(f"subject or source does not go with the view {self.view}")


def check_design(architecture: str, view: str, size_px: int, width: float, folds: int) -> None:
    if view not in VIEWS:
        raise ValueError(f"There is no view '{view}'. Choose one of: {', '.join(VIEWS)}.")
    if architecture not in VIEWS[view].architectures:
        raise ValueError(f"The view {view} needs the architecture {' or '.join(VIEWS[view].architectures)}.")
    for name, value, low, high in (("size_px", size_px, VGG_STRIDE, MAX_SIZE_PX), ("folds", folds, 1, MAX_FOLDS)):
        if not (isinstance(value, int) and low <= value <= high):
            raise ValueError(f"{name} is {value}. Set it from {low} to {high}.")
    if architecture in ("ordinal", "resnet18") and width != 1:
        raise ValueError(f"width is {width}, but only vgg19 and resnet18-3d can be narrowed. Set it to 1.")
    if not MIN_WIDTH <= width <= 1:
        raise ValueError(f"width is {width}. Set it from {MIN_WIDTH} to 1.")


def build_grader(architecture: str, view: str, size_px: int, width: float) -> nn.Module:
    if architecture == "ordinal":
        return OrdinalNet(VIEWS[view].measures)
    if architecture == "vgg19":
        return Vgg19(size_px, width)
    return ResNet2d() if architecture == "resnet18" else ResNet3d(width)
