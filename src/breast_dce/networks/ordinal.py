"""The default graders' network, which knows that the categories are ordered."""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

_CHANNELS = (3, 16, 32, 48, 64)
_RIDGE = 0.1
"""Keeps the odds finite where a few dozen grades happen to agree perfectly with a measurement."""
_OUTLIER = 4.0


class OrdinalNet(nn.Module):
    """Places a breast on one axis, on which three rising thresholds part the categories (proportional odds).

    The place is a weighted sum of the measurements, which a small convolutional network corrects from the pictures.
    """

    mean: Tensor
    spread: Tensor

    def __init__(self, measures: int) -> None:
        super().__init__()
        self.features = nn.Sequential()
        for before, after in pairwise(_CHANNELS):
            self.features.extend([nn.Conv2d(before, after, 3, 2, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU(True)])
        correction = nn.Linear(_CHANNELS[-1], 1, bias=False)
        nn.init.zeros_(correction.weight)
        self.head = nn.Sequential(nn.Dropout(0.3), correction)
        self.weights = nn.Parameter(torch.zeros(measures))
        self.middle, self.gaps = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.ones(2))
        self.register_buffer("mean", torch.zeros(measures))
        self.register_buffer("spread", torch.ones(measures))

    def forward(self, pictures: Tensor, measures: Tensor) -> Tensor:
        """(n, 4) log-probabilities from (n, 3, y, x) pictures and (n, measures) measurements."""
        features = self.features(pictures).float().mean(dim=(2, 3))
        with torch.autocast(pictures.device.type, enabled=False):
            return self._log_probabilities(self._measured(measures) + self.head(features))

    def fit_measures(self, measures: Tensor, grades: Tensor) -> None:
        """Solve the ordinal regression on the measurements alone, so that training begins at a sound grader."""
        self.mean, self.spread = measures.mean(dim=0), measures.std(dim=0).clamp_min(0.05)
        solver = torch.optim.LBFGS([self.weights, self.middle, self.gaps], max_iter=60, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            solver.zero_grad()
            misfit = functional.nll_loss(self._log_probabilities(self._measured(measures)), grades, reduction="sum")
            size = self.weights.square().sum() + 0.1 * (self.middle.square().sum() + self.gaps.square().sum())
            total = (misfit + _RIDGE * size) / len(grades)
            total.backward()
            return total.detach()

        solver.step(loss)

    def _measured(self, measures: Tensor) -> Tensor:
        return ((measures - self.mean) / self.spread).clamp(-_OUTLIER, _OUTLIER) @ self.weights[:, None]

    def _log_probabilities(self, places: Tensor) -> Tensor:
        gaps = functional.softplus(self.gaps)
        above = places - torch.cat([self.middle - gaps[0], self.middle, self.middle + gaps[1]])
        # The difference of two sigmoids, as a product, so that it keeps its precision far from the thresholds.
        past, short = functional.logsigmoid(above), functional.logsigmoid(-above)
        between = functional.pad(torch.log(-torch.expm1(-gaps)), (1, 1))
        return functional.pad(past, (1, 0)) + functional.pad(short, (0, 1)) + between
