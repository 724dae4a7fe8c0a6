"""A patient before scanning: labels, and the signal of water and of fat. Also the random fields that vary them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from breast_dce.anatomy.network import VOXEL_MM
from breast_dce.core.grid import Array
from breast_dce.core.tissues import Partial


@dataclass(eq=False)
class Layers:
    """z-y-x tensors of ``VOXEL_MM``. Unenhanced gland has a ``water`` of about 1, and pure fat a ``fat`` of about 1.

    A voxel that holds two tissues has the label of either, by chance in proportion, so a network learns their shares.
    ``border`` is how much of both water and fat a voxel's parts hold: there the two cancel in opposed-phase images.
    ``left`` is 1 in the patient's left half, -1 in the right, and 0 where that is unknown. ``scanned`` is the real
    image, if there is one, and ``separable`` tells whether water and fat could be told apart in it.
    """

    labels: Tensor
    water: Tensor
    fat: Tensor
    border: Tensor
    left: Tensor
    scanned: Tensor | None = None
    separable: bool = True

    def has(self, tissues: Iterable[int]) -> Tensor:
        """Tell which voxels have one of these labels."""
        table = torch.zeros(len(range(max(Partial) + 1)), dtype=torch.bool)
        table[list(tissues)] = True
        return table[self.labels]


class Subject(Protocol):
    """Positions are z-y-x millimetres, with y = 0 near the chest wall's front and z = 0 near the breasts' middle."""

    def extent_mm(self) -> Array:
        """The lowest and highest corner of what there is to see."""

    def layers_at(self, points_mm: Tensor, rng: Generator) -> Layers:
        """Look up (3, z, y, x) positions."""


def random_field(shape: Sequence[int], grain_mm: float | Sequence[float], rng: Generator) -> Tensor:
    """Draw smooth noise with a standard deviation of about 1, whose bumps are about ``grain_mm`` apart."""
    counts = np.ceil(np.multiply(shape, VOXEL_MM) / grain_mm).astype(int) + 1
    knots = torch.from_numpy(1.6 * rng.standard_normal(counts, np.float32))[None, None]
    if np.min(grain_mm) >= 12:
        # Interpolating twice rounds off the corners at the knots.
        knots = functional.avg_pool3d(functional.interpolate(knots, scale_factor=4, mode="trilinear"), 3, 1)
    return functional.interpolate(knots, tuple(shape), mode="trilinear")[0, 0]


def random_voxel(mask: Tensor, rng: Generator) -> Array | None:
    """Draw the z-y-x index of one of a mask's voxels, or None if it has next to none."""
    found = mask[::2, ::2, ::2].nonzero()
    return 2 * found[rng.integers(len(found))].numpy() if len(found) else None


def share_inside(distance_mm: Tensor) -> Tensor:
    """Estimate how much of each voxel lies inside a surface, from its signed distance (positive inside)."""
    return (distance_mm / (1.3 * VOXEL_MM) + 0.5).clamp(0, 1)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
