"""Lesions cut out of a label map, so that the work on each stays inside its own small box."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from breast_dce.core.findings import Triple
from breast_dce.core.grid import Array, Box, Grid, bounding_box


@dataclass(frozen=True, eq=False)
class Region:
    """``mask`` fills ``box``, the smallest box of ``grid`` that holds it."""

    grid: Grid
    box: Box
    mask: Array

    @property
    def volume_ml(self) -> float:
        return int(np.count_nonzero(self.mask)) * self.grid.voxel_ml

    @cached_property
    def center_lps_mm(self) -> Array:
        return self.grid.cropped(self.box).to_lps([index.mean() for index in np.nonzero(self.mask)])

    def surface_lps_mm(self, reach: float = 0.5) -> Array:
        """A point for each exposed face: ``reach`` voxels outward from its voxel's centre, so 0.5 is on the face."""
        padded = np.pad(self.mask, 1)
        points = []
        for axis in range(3):
            before = label_steps(padded, axis)
            inside = padded[tuple(before.T)]
            points.append(before - 1 + np.where(inside, reach, 1 - reach)[:, None] * np.eye(3)[axis])
        return self.grid.cropped(self.box).to_lps(np.concatenate(points))

    def widened(self, margin_mm: float) -> tuple[Box, Array]:
        """A box with this margin, as far as the grid reaches, and the mask within it."""
        margins = np.floor(margin_mm / self.grid.spacing_mm + 0.51).astype(int).tolist()
        pads = [
            (min(margin, part.start), min(margin, size - part.stop))
            for part, margin, size in zip(self.box, margins, self.grid.shape, strict=True)
        ]
        box = tuple(slice(part.start - low, part.stop + high) for part, (low, high) in zip(self.box, pads, strict=True))
        return box, np.pad(self.mask, pads)

    def largest_piece(self) -> tuple[Region, int]:
        """The largest connected part, and how many parts there are."""
        labels, count = ndimage.label(self.mask, np.ones((3, 3, 3)))
        if count == 1:
            return self, 1
        return cut_region(labels == np.bincount(labels[self.mask]).argmax(), self.box, self.grid), int(count)


def lesion_regions(lesions: Array, grid: Grid) -> dict[int, Region]:
    """Each id that has voxels, in rising order."""
    indices = voxel_indices(lesions)
    ids = lesions[indices]
    regions = {}
    for lesion_id in np.unique(ids).tolist():
        own = ids == lesion_id
        box = tuple(slice(int(index[own].min()), int(index[own].max()) + 1) for index in indices)
        regions[int(lesion_id)] = Region(grid, box, lesions[box] == lesion_id)
    return regions


def voxel_indices(mask: Array) -> tuple[Array, ...]:
    """``np.nonzero``, which is many times faster on a flat boolean array."""
    return np.unravel_index(np.flatnonzero(mask.astype(bool, copy=False)), mask.shape)


def label_steps(labels: Array, axis: int) -> Array:
    """The (n, 3) indices of voxels whose next neighbour along an axis has another label."""
    leading = (slice(None),) * axis
    return np.stack(voxel_indices(labels[(*leading, slice(-1))] != labels[(*leading, slice(1, None))]), axis=1)


def as_triple(values: Array) -> Triple:
    first, second, third = map(float, values)
    return first, second, third


def cut_region(mask: Array, box: Box, grid: Grid) -> Region:
    """The region of a mask that fills ``box`` and is not empty."""
    inner = bounding_box(mask)
    moved = tuple(slice(o.start + i.start, o.start + i.stop) for o, i in zip(box, inner, strict=True))
    return Region(grid, moved, mask[inner])


def label_map(regions: Iterable[Region], grid: Grid) -> Array:
    """Their ids count from 1. Where they overlap, the later one stands."""
    labels = np.zeros(grid.shape, np.uint16)
    for label, region in enumerate(regions, start=1):
        labels[region.box][region.mask] = label
    return labels
