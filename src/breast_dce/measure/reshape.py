"""A reader's ways to make and change a lesion: grow it from a click, move its threshold, or split it."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array, Box, Grid
from breast_dce.core.masks import AIR, CHEST
from breast_dce.core.result import Analysis
from breast_dce.measure.outline import outline_lesion
from breast_dce.measure.regions import Region, cut_region
from breast_dce.measure.timing import early_and_late_of

SEED_MM = 3.0
REACHES_MM = (18.0, 35.0, 60.0)
"""Most lesions fit into the smallest box, which is many times quicker than the largest."""
THRESHOLD_MARGIN_MM = 10.0
_ALL_NEIGHBOURS = np.ones((3, 3, 3), bool)


def voxel_at(grid: Grid, lps_mm: ArrayLike) -> tuple[int, ...] | None:
    """None outside the grid."""
    index = np.rint(grid.to_index(lps_mm)).astype(int)
    return tuple(index.tolist()) if ((index >= 0) & (index < grid.shape)).all() else None


def grow_lesion(analysis: Analysis, lesions: Array, index: tuple[int, ...]) -> Region:
    """The enhancing tissue around a voxel, up to the air and to the ``lesions`` that there are."""
    grid = analysis.exam.grid
    for reach_mm in REACHES_MM:
        box, point = Region(grid, tuple(slice(i, i + 1) for i in index), np.ones((1, 1, 1), bool)).widened(reach_mm)
        offsets = np.ogrid[tuple(slice(part.start - i, part.stop - i) for part, i in zip(box, index, strict=True))]
        seed = sum((offset * size) ** 2 for offset, size in zip(offsets, grid.spacing_mm, strict=True)) <= SEED_MM**2
        allowed = _open_tissue(analysis, box, point) & (lesions[box] == 0)
        mask = outline_lesion(*_pre_and_early(analysis, box), grid.spacing_mm, np.asarray(seed), allowed)
        if not mask.any():
            raise InputError("Nothing enhances at that point. Click inside the enhancement, or draw the lesion.")
        region = cut_region(mask, box, grid)
        if not _reaches_side(region, box):
            break
    return region


class Thresholder:
    """Outlines of one lesion at any share of its peak enhancement, each quick enough for a slider."""

    def __init__(self, analysis: Analysis, lesions: Array, region: Region) -> None:
        self.box, self.original = region.widened(THRESHOLD_MARGIN_MM)
        pre, early = _pre_and_early(analysis, self.box)
        self._rise = ndimage.gaussian_filter(early - pre, 0.5 / region.grid.spacing_mm)
        self._peak = float(np.percentile(self._rise[self.original], 90))
        self._allowed = self.original | (_open_tissue(analysis, self.box, self.original) & (lesions[self.box] == 0))

    def present_share(self) -> float | None:
        """The share at which the original outline lies, or None where the lesion does not enhance."""
        edge = ndimage.binary_dilation(self.original) ^ ndimage.binary_erosion(self.original)
        return float(np.median(self._rise[edge])) / self._peak if self._peak > 0 else None

    def outline(self, share: float) -> Array:
        """A mask that fills ``box``: what enhances by more than the share and is joined to the original."""
        labels, count = ndimage.label(self._allowed & (self._rise >= share * self._peak))
        joined = np.bincount(labels[self.original], minlength=count + 1) > 0
        joined[0] = False
        return ndimage.binary_fill_holes(joined[labels]) & self._allowed


def split_off(region: Region, index: tuple[int, ...]) -> Array:
    """The part of ``region.mask`` around one of its voxels: a separate piece, a lobe, or else that end of it."""
    at = tuple(i - part.start for i, part in zip(index, region.box, strict=True))
    pieces, count = ndimage.label(region.mask, _ALL_NEIGHBOURS)
    if count > 1:
        return pieces == pieces[at]

    spacing_mm = region.grid.spacing_mm
    depth_mm = ndimage.distance_transform_edt(np.pad(region.mask, 1), spacing_mm)[1:-1, 1:-1, 1:-1]
    # Peeling the lesion parts it at its thinnest neck first.
    for peeled_mm in np.linspace(0.1, 0.9, 9) * depth_mm.max():
        cores, count = ndimage.label(depth_mm > peeled_mm, _ALL_NEIGHBOURS)
        if count > 1:
            nearest = ndimage.distance_transform_edt(cores == 0, spacing_mm, False, True)
            owners = cores[tuple(nearest)]
            part = region.mask & (owners == owners[at])
            if 0.05 < part.sum() / region.mask.sum() < 0.95:
                return part

    voxels = np.argwhere(region.mask)
    from_click = (((voxels - at) * spacing_mm) ** 2).sum(axis=1)
    from_center = (((voxels - voxels.mean(axis=0)) * spacing_mm) ** 2).sum(axis=1)
    part = np.zeros_like(region.mask)
    part[region.mask] = from_click < from_center
    if not part.any():
        raise InputError("That is the lesion's centre. Click inside the part that should become a lesion of its own.")
    return part


def _pre_and_early(analysis: Analysis, box: Box) -> tuple[Array, Array]:
    phases = analysis.exam.phases
    early, _ = early_and_late_of(phases)
    return phases[0].array[box], phases[early].array[box]


def _open_tissue(analysis: Analysis, box: Box, start: Array) -> Array:
    """The chest is closed, unless the reader starts in it: disease does not stop where its wall was drawn."""
    body = analysis.masks.body[box]
    return np.isin(body, [label for label in (AIR, CHEST) if label not in body[start]], invert=True)


def _reaches_side(region: Region, box: Box) -> bool:
    return any(
        0 < outer.start == inner.start or inner.stop == outer.stop < size
        for inner, outer, size in zip(region.box, box, region.grid.shape, strict=True)
    )
