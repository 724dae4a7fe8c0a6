"""How well two outlines of the same thing agree."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from breast_dce.core.grid import Array
from breast_dce.measure.regions import Region


def shared_voxels(first: Region, second: Region) -> int:
    lows = [max(one.start, other.start) for one, other in zip(first.box, second.box, strict=True)]
    highs = [min(one.stop, other.stop) for one, other in zip(first.box, second.box, strict=True)]
    if any(high <= low for low, high in zip(lows, highs, strict=True)):
        return 0
    one, other = (
        region.mask[
            *(slice(a - part.start, b - part.start) for a, b, part in zip(lows, highs, region.box, strict=True))
        ]
        for region in (first, second)
    )
    return int(np.count_nonzero(one & other))


def dice(first: list[Region], second: list[Region]) -> float | None:
    """Of all the voxels of each list, whose regions must not overlap. None if both are empty."""
    total = sum(int(np.count_nonzero(region.mask)) for region in (*first, *second))
    return 2 * sum(shared_voxels(one, other) for one in first for other in second) / total if total else None


def surface_distances_mm(first: Region, second: Region) -> Array:
    """From each exposed voxel face of either outline to the nearest one of the other."""
    one, other = first.surface_lps_mm(), second.surface_lps_mm()
    return np.concatenate([KDTree(other).query(one)[0], KDTree(one).query(other)[0]])
