"""A thin sample of a scan's voxels: enough to compare scans, at a small share of the cost of reading them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from breast_dce.core.grid import Array, Grid
from breast_dce.io.choice.compare import Pair
from breast_dce.io.scan import Scan, is_inside

_SLICES = 12
_CELL_MM = 4.0
_MAX_CELLS = 64
_SHIFT_STEP_MM = 2.5
_KEPT_PAIRS = 2


def usual_grid(scans: Sequence[Scan]) -> Grid:
    """The grid of the first scan that has the commonest shape."""
    shapes = Counter(scan.grid.shape for scan in scans)
    return max(scans, key=lambda scan: shapes[scan.grid.shape]).grid


def sample(scan: Scan, grid: Grid) -> Array:
    """The scan's means in small cells on some slices of a grid, as a flat array. NaN where it does not reach."""
    for known, values in scan.samples.items():
        if known is grid or known.matches(grid):
            return values
    cells = np.clip(np.rint(grid.spacing_mm[1:] * grid.shape[1:] / _CELL_MM), 4, _MAX_CELLS).astype(int).tolist()
    counts = (min(_SLICES, grid.shape[0]), 2 * cells[0], 2 * cells[1])
    axes = [((np.arange(n) + 0.5) * size / n).astype(int) for n, size in zip(counts, grid.shape, strict=True)]
    if scan.grid.matches(grid):
        planes = scan.read(axes[0].tolist())
        values = planes.take(axes[1], 1).take(axes[2], 2)
        rows, columns = (
            np.minimum(axis[::2] + np.arange(2)[:, None], size - 1)
            for axis, size in zip(axes[1:], grid.shape[1:], strict=True)
        )
        corners = np.stack([planes.take(y, 1).take(x, 2).ravel() for y in rows for x in columns], axis=1)
        scan.blocks[grid] = np.where(np.isfinite(corners), corners, np.nan)
    else:
        values = _nearest(scan, np.linalg.inv(scan.grid.affine) @ grid.affine, axes)
    values = np.where(np.isfinite(values), values, np.nan).astype(float)
    sums = values[:, ::2, ::2] + values[:, 1::2, ::2] + values[:, ::2, 1::2] + values[:, 1::2, 1::2]
    scan.samples[grid] = sums.ravel() / 4
    return scan.samples[grid]


def blocks(scan: Scan, grid: Grid) -> Array:
    """Return 2 x 2 neighbouring pixels from each cell of the sample, as (cell, 4). The scan must lie on the grid."""
    sample(scan, grid)
    return next(values for known, values in scan.blocks.items() if known is grid or known.matches(grid))


def pair_of(first: Scan, second: Scan, grid: Grid) -> Pair | None:
    """Compare the samples of two scans on a grid. Returns None if they have too little in common."""
    samples = sample(first, grid), sample(second, grid)
    if (key := (id(samples[0]), id(samples[1]))) not in second.pairs:
        if len(second.pairs) >= _KEPT_PAIRS:
            del second.pairs[next(iter(second.pairs))]
        # Holding the samples keeps their ids from being used again.
        second.pairs[key] = Pair.of(*samples), samples
    pair: Pair | None = second.pairs[key][0]
    return pair


def is_blank(scan: Scan, among: Sequence[Scan]) -> bool:
    def constant(values: Array) -> bool:
        values = values[np.isfinite(values)]
        return not values.size or bool(values.min() == values.max())

    return not scan.fault and constant(sample(scan, usual_grid(among))) and constant(scan.volume().array)


def moved_onto(scan: Scan, reference: Scan) -> Scan:
    """The scan, with the shift taken out that best lays it over a reference of the same shape. Reads both."""
    steps = np.maximum(np.rint(_SHIFT_STEP_MM / reference.grid.spacing_mm), 1).astype(int)
    spectra = []
    for one in (reference, scan):
        coarse = one.read(range(0, one.grid.shape[0], steps[0]))[:, :: steps[1], :: steps[2]]
        roots = np.sqrt(np.nan_to_num(coarse, posinf=0).clip(0))
        spectra.append(np.fft.rfftn(roots - roots.mean()))
    overlap = np.fft.irfftn(spectra[0] * spectra[1].conj(), coarse.shape, (0, 1, 2))
    size = np.array(coarse.shape)
    shift = (np.unravel_index(overlap.argmax(), coarse.shape) + size // 2) % size - size // 2
    affine = reference.grid.affine.copy()
    affine[:3, 3] = reference.grid.to_lps(shift * steps)
    return replace(scan, grid=Grid(scan.grid.shape, affine))


def _nearest(scan: Scan, mapping: Array, axes: list[Array]) -> Array:
    z, y, x = np.ix_(*axes)
    index = np.stack([np.rint(row[0] * z + row[1] * y + row[3] + row[2] * x) for row in mapping[:3]], axis=-1)
    inside = is_inside(scan.grid, index)
    values = np.full(inside.shape, np.nan, np.float32)
    if inside.any():
        slices, rows, columns = index[inside].astype(int).T
        needed = np.flatnonzero(np.bincount(slices))
        values[inside] = scan.read(needed.tolist())[np.searchsorted(needed, slices), rows, columns]
    return values
