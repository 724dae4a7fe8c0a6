"""Carrying the segmenter's coarse shares to the scan's own voxels, with the edges that the scan shows there."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from breast_dce.core.grid import Array, Box, Grid, Volume
from breast_dce.imaging.morphology import dilate
from breast_dce.imaging.resample import as_tensor, resample_tensor, smooth, smoothed

_SLICES = 8
_WINDOW_VOXELS = 1.3
_NOISE_MM = 0.45
_PEAK_REACH, _LEAST_PEAK = 4, 0.5
_LEAST_CONTRAST = 0.04
"""Where the signal varies by less than this share of itself, it says nothing about an edge."""


def above_half(share: Volume, grid: Grid, box: Box) -> Array:
    """Tell where an interpolated share exceeds one half, in a box of a finer grid."""
    part = grid.cropped(box)
    mask = np.empty(part.shape, bool)
    for slab, values in _enlarged(share, part):
        np.greater(values, 0.5, out=mask[slab])
    return mask


def over_nearby_peak(share: Volume) -> Volume:
    """Divide a share by its nearby peak, so that an edge lies at half of that. Thin strands never fill a voxel."""
    peak = smoothed(dilate(share.array, _PEAK_REACH), 1)
    return Volume(share.array / peak.clip(_LEAST_PEAK), share.grid)


def sharpened(share: Volume, coarse: Array, weight: Array | None, image: Volume, box: Box) -> Array:
    """Tell where a share exceeds one half in a box of the image, following the image's finer detail.

    Near each place, the share is taken to be a linear function of the signal, as in a guided filter (He et al., 2013).
    That holds whether the tissue is brighter or darker than its surroundings. ``coarse`` is the image on the share's
    grid, and ``weight`` says which of its voxels count for the fit.
    """
    part = image.grid.cropped(box)
    weight = np.ones_like(coarse) if weight is None else weight
    weighted = [weight, weight * coarse, weight * share.array]
    total, *sums = smoothed(np.stack([*weighted, weighted[1] * coarse, weighted[2] * coarse]), _WINDOW_VOXELS)
    signal, mean, square, product = (one / (total + 1e-6) for one in sums)
    slope = (product - signal * mean) / (square - signal**2 + (_LEAST_CONTRAST * signal) ** 2 + 1e-20).clip(1e-20)
    fine = smooth(as_tensor(image.array[box]), _NOISE_MM / part.spacing_mm).numpy()
    mask = np.empty(part.shape, bool)
    slopes, offsets = (_enlarged(Volume(one, share.grid), part) for one in (slope, share.array - slope * coarse))
    for (slab, factor), (_, offset) in zip(slopes, offsets, strict=True):
        factor *= fine[slab]
        np.greater(np.add(factor, offset, out=factor), 0.5, out=mask[slab])
    return mask


def _enlarged(volume: Volume, grid: Grid) -> Iterator[tuple[slice, Array]]:
    """Resample a few slices at a time, since a whole volume of fresh memory costs more than the interpolation."""
    image = as_tensor(volume.array)
    for first in range(0, grid.shape[0], _SLICES):
        slab = slice(first, first + _SLICES)
        yield slab, resample_tensor(image, volume.grid, grid.cropped((slab, slice(None), slice(None)))).numpy()
