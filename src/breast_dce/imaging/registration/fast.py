"""Smooth deformable registration by Gauss-Newton steps on sampled edge points, from coarse to fine.

Images are compared by their local pattern (high-passed log intensity, normalised), which enhancement and coil
shading change little. Positions are z-y-x fractions, from -1 to 1, of the field of view that is being registered.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from breast_dce.core.grid import Grid
from breast_dce.imaging.registration.elastic import Elastic
from breast_dce.imaging.resample import as_tensor, resample_tensor, smooth

NODE_MM = 13.0
SQUEEZE = 2.0
"""Resistance to a change of volume. Where tissue enhances it is up to ``ENHANCING_SQUEEZE`` more."""
ENHANCING_SQUEEZE = 300.0


@dataclass(frozen=True)
class _Scale:
    """``block`` is the side, in voxels, of the cubes that each give one point."""

    voxel_mm: float
    block: int
    steps: int
    bend: float


_SCALES = (_Scale(6.0, 1, 6, 3000.0), _Scale(3.0, 2, 5, 600.0), _Scale(1.75, 3, 6, 600.0))


@dataclass(frozen=True, eq=False)
class _Points:
    """The pre-contrast image at one scale: N points, with the 8 nodes around each and their shares."""

    positions: Tensor
    pattern: Tensor
    slope: Tensor
    shade: Tensor
    nodes: Tensor
    shares: Tensor

    @cached_property
    def by_node(self) -> tuple[Tensor, Tensor, Tensor]:
        """The nodes in rising order, each with a point around it and that point's share."""
        nodes, order = self.nodes.flatten().sort(stable=True)
        return nodes, order // self.nodes.shape[1], self.shares.flatten()[order]


class FastRegistration:
    """Prepared once from the pre-contrast image, and the region of it that matters, both on ``grid``."""

    def __init__(self, pre: Tensor, region: Tensor, grid: Grid) -> None:
        self._grid = grid
        self._grids = [grid.respaced(np.maximum(scale.voxel_mm, grid.spacing_mm)) for scale in _SCALES]
        extent_mm = np.multiply(grid.shape, grid.spacing_mm)
        self._half_mm = as_tensor(extent_mm / 2, pre.device)
        self._shape = [int(np.ceil(size / NODE_MM)) + 1 for size in extent_mm]
        self._node_mm = extent_mm / (np.array(self._shape) - 1)
        self._elastic = Elastic(self._shape, self._node_mm.tolist(), pre.device)

        images, regions = self._pyramid(pre), self._pyramid(region)
        self._level = float(images[1][regions[1] > 0].mean())
        self._points = [self._sample(*each) for each in zip(images, regions, self._grids, _SCALES, strict=True)]

    def fit(self, post: Tensor) -> Tensor:
        """Displacements in mm, (3, z, y, x) on nodes that span the grid edge to edge: pre(p) matches post(p + u)."""
        field = post.new_zeros((3, *self._shape))
        for image, points, grid, scale in zip(self._pyramid(post), self._points, self._grids, _SCALES, strict=True):
            shade = self._shade(image)
            pattern = _pattern(shade)
            # Each point stands for its block, so that stiffness means the same at any voxel size.
            share = scale.block**3 * grid.voxel_ml * 1000 / float(self._node_mm.prod())
            for step in range(scale.steps):
                positions = points.positions + self._at_points(field, points) / self._half_mm
                if step % 3 == 0:
                    calm, squeeze = self._enhancement(sample(shade, positions) - points.shade, points)
                error = sample(pattern, positions) - points.pattern
                weight = share * calm * (positions.abs().amax(1) < 1) / (1 + (error / 0.6) ** 2)
                pull = points.slope * weight[:, None]
                terms = torch.cat([pull * error[:, None], (pull[:, None] * points.slope[..., None]).flatten(1)], 1)
                sums = self._at_nodes(terms, points)
                field += self._elastic.step(field, sums[3:].unflatten(0, (3, 3)), sums[:3], scale.bend, squeeze)
        return field

    def _pyramid(self, image: Tensor) -> list[Tensor]:
        images, source = [], self._grid
        for grid in reversed(self._grids):
            image, source = resample_tensor(image, source, grid), grid
            images.append(image)
        return images[::-1]

    def _shade(self, image: Tensor) -> Tensor:
        return (image.clamp(min=0) / self._level + 0.25).log()

    def _sample(self, image: Tensor, region: Tensor, grid: Grid, scale: _Scale) -> _Points:
        shade = self._shade(image)
        pattern = _pattern(shade)
        slopes = [
            torch.gradient(pattern, spacing=float(step), dim=axis)[0] if grid.shape[axis] > 1 else 0 * pattern
            for axis, step in enumerate(grid.spacing_mm)
        ]
        strength = (slopes[0] ** 2 + slopes[1] ** 2 + slopes[2] ** 2) * (region > 0.02)
        best, where = functional.max_pool3d(strength[None], scale.block, ceil_mode=True, return_indices=True)
        chosen = where[best > 0]
        sizes = torch.tensor(grid.shape, device=image.device)
        # torch.unravel_index would do, but its first call spends a second on imports.
        indices = chosen[:, None] // sizes.new_tensor([grid.shape[1] * grid.shape[2], grid.shape[2], 1]) % sizes
        positions = (2 * indices + 1) / sizes - 1
        slope = torch.stack([part.flatten()[chosen] for part in slopes], 1)
        return _Points(positions, pattern.flatten()[chosen], slope, shade.flatten()[chosen], *self._around(positions))

    def _around(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        index = (positions + 1) / 2 * (positions.new_tensor(self._shape) - 1)
        corners = index.floor()[:, None] + positions.new_tensor(list(product((0, 1), repeat=3)))
        shares = (1 - (corners - index[:, None]).abs()).prod(2)
        z, y, x = corners.long().unbind(2)
        return (z * self._shape[1] + y) * self._shape[2] + x, shares

    def _at_points(self, field: Tensor, points: _Points) -> Tensor:
        table = field.flatten(1).T.contiguous()
        return functional.embedding_bag(points.nodes, table, mode="sum", per_sample_weights=points.shares)

    def _at_nodes(self, values: Tensor, points: _Points) -> Tensor:
        """Spread (N, C) values over the nodes, as (C, z, y, x).

        Each node gathers its own sum. A GPU would scatter in no fixed order, and so never give the same result twice.
        """
        nodes, around, shares = points.by_node
        starts = torch.searchsorted(nodes, torch.arange(math.prod(self._shape), device=nodes.device))
        sums = functional.embedding_bag(around, values, starts, mode="sum", per_sample_weights=shares)
        return sums.T.contiguous().unflatten(1, self._shape)

    def _enhancement(self, rise: Tensor, points: _Points) -> tuple[Tensor, Tensor]:
        """How far each point can be trusted, and each cell's resistance, from the points' rise in log signal."""
        enhancing = ((rise - rise.median() - 0.15) / 0.3).clamp(0, 1)
        sums = self._at_nodes(torch.stack([enhancing, torch.ones_like(rise)], 1), points)
        share = functional.max_pool3d((sums[0] / (sums[1] + 1))[None], 2, stride=1)[0]
        return 1 - 0.9 * enhancing, SQUEEZE + ENHANCING_SQUEEZE * share**2


def sample(image: Tensor, positions: Tensor) -> Tensor:
    """A z-y-x image at (N, 3) positions."""
    points = positions.flip(1)[None, None, None]
    return functional.grid_sample(image[None, None], points, padding_mode="border", align_corners=False).flatten()


def _pattern(shade: Tensor) -> Tensor:
    detail = smooth(shade, 0.6) - smooth(shade, 2.0)
    return detail * (smooth(detail**2, 2.0) + 0.03**2).rsqrt()
