"""Enlarging a coarse image only to compare it with something."""

from __future__ import annotations

from collections.abc import Iterator

from breast_dce.core.grid import Array, Grid, Volume
from breast_dce.imaging.resample import as_tensor, resample_tensor

_SLICES = 8


def enlarged_slabs(volume: Volume, grid: Grid) -> Iterator[tuple[slice, Array]]:
    """``resample``, a few slices at a time. A whole volume of fresh memory costs more than the interpolation."""
    image = as_tensor(volume.array)
    for first in range(0, grid.shape[0], _SLICES):
        slab = slice(first, first + _SLICES)
        yield slab, resample_tensor(image, volume.grid, grid.cropped((slab, slice(None), slice(None)))).numpy()
