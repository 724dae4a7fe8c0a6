"""A site's own scale: the percentages at which its readers change from one category to the next."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from breast_dce.core.errors import InputError
from breast_dce.core.result import ModelInfo
from breast_dce.io.grades import SUBJECTS, Part
from breast_dce.metrics.grading import Verdict
from breast_dce.networks.model_folder import WEIGHTS, Card, load_weights, model_folder, read_card

ARCHITECTURE = "cut-offs"
SCALE_INPUTS = "the measured percentage of each breast"


class CutOffs(nn.Module):
    """A scale's weights."""

    percents: Tensor

    def __init__(self, percents: Sequence[float] = (0, 0, 0)) -> None:
        super().__init__()
        self.register_buffer("percents", torch.tensor(percents, dtype=torch.float64))


@dataclass(frozen=True, kw_only=True)
class ScaleCard(Card):
    """``warnings`` are those of its fitting."""

    subject: str
    warnings: list[str]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.subject not in SUBJECTS:
            raise ValueError(f"subject is not one of: {', '.join(SUBJECTS)}")


@dataclass(frozen=True)
class SiteScale:
    subject: str
    cut_offs: list[float]
    info: ModelInfo


def load_scale(model: str | Path) -> SiteScale:
    folder = model_folder(model)
    card = read_card(folder, ScaleCard, (ARCHITECTURE,), SCALE_INPUTS)
    weights = CutOffs()
    info = load_weights(weights, folder, card, f"{card.subject}-scale")
    first, second, third = cut_offs = weights.percents.tolist()
    if not 0 < first < second < third <= 100:
        raise InputError(f"{folder / WEIGHTS} holds {cut_offs}, not three rising percentages. Fit the scale again.")
    return SiteScale(card.subject, cut_offs, info)


def on_scale(percents: Mapping[Part, float], cut_offs: Sequence[float]) -> dict[Part, Verdict]:
    """The score is the measurement, as a share."""
    return {part: Verdict(bisect_right(cut_offs, one), round(one / 100, 6)) for part, one in percents.items()}
