"""Putting a segment on the exam's voxels, by position."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import product

import numpy as np
from scipy import ndimage

from breast_dce.core.grid import Array, Grid, Volume
from breast_dce.core.orientation import standardized
from breast_dce.measure.regions import Region, cut_region

_TIE = 1e-3
"""This offset gives a centre that lies on a boundary to exactly one side."""


def place(pieces: Iterable[Volume], grid: Grid, *, keep_thin_parts: bool) -> Region | None:
    """Mark the voxels of ``grid`` whose centres lie in a piece. None if there are none.

    With ``keep_thin_parts``, a part that falls between the centres gets the voxels in which it lies.
    """
    pieces = list(pieces)
    region = union(_sampled(piece, grid) for piece in pieces)
    if not keep_thin_parts:
        return region
    return union([region, *(_missed_parts(piece, region, grid) for piece in pieces if _may_slip(piece.grid, grid))])


def union(regions: Iterable[Region | None]) -> Region | None:
    present = [region for region in regions if region]
    if len(present) < 2:
        return present[0] if present else None
    starts = np.array([[part.start for part in region.box] for region in present])
    start, stop = starts.min(axis=0), (starts + [region.mask.shape for region in present]).max(axis=0)
    mask = np.zeros(stop - start, bool)
    for region, corner in zip(present, starts - start, strict=True):
        mask[_box(corner, corner + region.mask.shape)] |= region.mask
    return Region(present[0].grid, _box(start, stop), mask)


def volume_outside_ml(piece: Volume, grid: Grid) -> float:
    """Measure how much of a piece lies beyond the exam's field of view."""

    def outside(index: Array) -> Array:
        index = grid.to_index(piece.grid.to_lps(index))
        return np.asarray(((index < -0.51) | (index > np.subtract(grid.shape, 0.49))).any(axis=1))

    if not outside(np.array(list(product(*((0, size - 1) for size in piece.grid.shape))))).any():
        return 0.0
    planes = (np.insert(np.argwhere(plane), 0, z, axis=1) for z, plane in enumerate(piece.array))
    return sum(int(outside(index).sum()) for index in planes) * piece.grid.voxel_ml


def _box(start: Array, stop: Array) -> tuple[slice, ...]:
    return tuple(map(slice, start.tolist(), stop.tolist()))


def _sampled(piece: Volume, grid: Grid) -> Region | None:
    corners = list(product(*((-0.5, size - 0.5) for size in piece.grid.shape)))
    reach = grid.to_index(piece.grid.to_lps(corners))
    start, stop = (
        np.clip(edge, 0, grid.shape).astype(int) for edge in (np.ceil(reach.min(0) - 0.01), reach.max(0) + 1.01)
    )
    if (stop <= start).any():
        return None
    box = _box(start, stop)
    target = grid.cropped(box)
    if (turned := standardized(piece)).grid.matches(target):
        return Region(grid, box, turned.array)
    to_piece = np.linalg.inv(piece.grid.affine) @ target.affine
    mask = ndimage.affine_transform(
        piece.array, to_piece[:3, :3], to_piece[:3, 3] + _TIE, target.shape, order=0, mode="grid-constant"
    )
    return cut_region(mask, box, grid) if mask.any() else None


def _may_slip(source: Grid, grid: Grid) -> bool:
    """Tell whether a voxel of ``source`` can lie between the centres of ``grid``: it is smaller, or tilted."""
    steps = np.abs(np.linalg.inv(grid.affine[:3, :3]) @ source.affine[:3, :3])
    return bool(steps.max(axis=0).min() < 0.99 or np.count_nonzero(steps > 0.01) > 3)


def _missed_parts(piece: Volume, placed: Region | None, grid: Grid) -> Region | None:
    """Give the voxels of each connected part of a piece that has no placed voxel in it or next to it."""
    parts, _ = ndimage.label(piece.array, np.ones((3, 3, 3)))
    source = np.argwhere(parts)
    index = np.rint(grid.to_index(piece.grid.to_lps(source))).astype(int)
    inside = ((index >= 0) & (index < grid.shape)).all(axis=1)
    index, numbers = index[inside], parts[*source[inside].T]
    if not len(index):
        return None
    start, stop = np.maximum(index.min(axis=0) - 1, 0), np.minimum(index.max(axis=0) + 2, grid.shape)
    near = np.zeros(stop - start, bool)
    if placed:
        low = np.maximum(start, corner := np.array([part.start for part in placed.box]))
        high = np.maximum(np.minimum(stop, corner + placed.mask.shape), low)
        near[_box(low - start, high - start)] = placed.mask[_box(low - corner, high - corner)]
    missed = ~np.isin(numbers, numbers[ndimage.maximum_filter(near, 3)[*(index - start).T]])
    mask = np.zeros_like(near)
    mask[*(index[missed] - start).T] = True
    return cut_region(mask, _box(start, stop), grid) if missed.any() else None
