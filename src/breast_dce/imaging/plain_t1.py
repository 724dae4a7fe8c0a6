"""The study's T1 without fat saturation, as a second opinion on what is fat."""

from __future__ import annotations

import numpy as np
from scipy import fft

from breast_dce.core.grid import Array, Grid, Volume, bounding_box
from breast_dce.core.masks import CHEST, SUPERFICIAL
from breast_dce.imaging.levels import blurred, find_levels
from breast_dce.imaging.morphology import dilate, grow, shrink
from breast_dce.imaging.resample import resample

REACH = 5
"""The largest shift that is looked for, in voxels."""
LEAST_LIKENESS = 0.5


def plain_water(t1: Volume, body: Volume, breast: Array, gland: Array, region: Array) -> Array:
    """0 in the region's fat and 1 in its gland, by the T1. NaN where it cannot be laid over the phases.

    The masks are on the grid of ``body``, with voxels of ``FIELD_MM``; ``gland`` is a first guess from the phases. The
    patient may have moved between the scans, so each breast is shifted to where it matches best.
    """
    grid, water = body.grid, np.full(body.grid.shape, np.nan, np.float32)
    expected = (body.array == SUPERFICIAL) * np.where(gland, 0.4, 1) + 0.3 * (body.array == CHEST)
    for label in np.unique(breast[region]):
        own = breast == label
        box = bounding_box(own, 3)
        part = grid.cropped(box)
        shift = _best_shift(t1, Volume(expected[box], part), grow(own[box], 2))
        if shift is None:
            continue
        image = resample(t1, _moved(part, shift, part.shape))
        seen = (region & own)[box] & shrink(image > 0, 1)
        if seen.any():
            levels = find_levels(image, seen, False, np.zeros_like(seen))
            water[box][seen] = ((levels.fat - image) / (levels.fat - levels.gland))[seen]
    # Near the skin or the chest, a slight mismatch lets in air or muscle, which is as dark as gland.
    water[(water > 0.5) & ~shrink(region, 2)] = np.nan
    return water


def _best_shift(t1: Volume, expected: Volume, near: Array) -> Array | None:
    """In voxels, by the correlation of outline and gland. None if no shift within reach gives a likeness."""
    shape = np.add(expected.grid.shape, 2 * REACH)
    image = resample(t1, _moved(expected.grid, np.full(3, -REACH), tuple(shape)))
    image /= blurred(dilate(image, 2), 6) + 0.1 * image.max() + 1e-12
    found, wanted = (array - blurred(array, 9) for array in (image, expected.array))
    wanted *= near
    size = [fft.next_fast_len(int(count), real=True) for count in shape]
    scores = fft.irfftn(fft.rfftn(found, size) * fft.rfftn(wanted, size).conj(), size)[(slice(2 * REACH + 1),) * 3]
    best = np.array(np.unravel_index(scores.argmax(), scores.shape))
    there = found[tuple(slice(start, start + count) for start, count in zip(best, near.shape, strict=True))][near]
    peak = scores[tuple(best)]
    if np.abs(best - REACH).max() == REACH or peak <= LEAST_LIKENESS * np.linalg.norm(there) * np.linalg.norm(wanted):
        return None
    before, after = (scores[tuple((best + step * np.eye(3, dtype=int)).T)] for step in (-1, 1))
    return best - REACH + (after - before) / (2 * (2 * peak - before - after) + 1e-9)


def _moved(grid: Grid, shift: Array, shape: tuple[int, ...]) -> Grid:
    affine = grid.affine.copy()
    affine[:3, 3] = grid.to_lps(shift)
    return Grid(shape, affine)
