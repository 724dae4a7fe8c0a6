"""Darkening the fat of a T1 without fat saturation.

The network finds the skin and the chest wall in any T1, but tells gland from fat well only where gland is the brighter.
"""

from __future__ import annotations

import numpy as np

from breast_dce.core.grid import Array
from breast_dce.core.tissues import BEHIND_WALL, Tissue, is_any
from breast_dce.imaging.morphology import dilate, grow, shrink
from breast_dce.imaging.resample import smoothed

LEAST_FAT_TO_MUSCLE = 1.4
"""Unsaturated fat is about two to three times as bright as muscle, and gland about as bright."""
_FAT_BEFORE, _FAT_AFTER = (0.9, 1.3), (0.33, 0.2)
"""The range of pure fat's signal: as a share of the nearby fat's, and as the share of muscle's that it is given."""
_LEAST_VOXELS = 50


def with_dark_fat(image: Array, labels: Array) -> Array | None:
    """Return the 2 mm image as it would be with fat saturation and no shading, or None if its fat is not bright.

    Only the skin and the chest wall of ``labels`` are used.
    """
    outer = (labels != Tissue.AIR) & ~is_any(labels, BEHIND_WALL)
    ratio = fat_to_muscle(image, outer, labels == Tissue.MUSCLE)
    if not ratio >= LEAST_FAT_TO_MUSCLE:
        return None
    relative = image / _fat_level(image, outer, (1 + 1 / ratio) / 2)
    return np.interp(relative, (0, 1 / ratio, *_FAT_BEFORE), (0, 1, *_FAT_AFTER)).astype(np.float32)


def fat_to_muscle(image: Array, outer: Array, muscle: Array) -> float:
    """Compare the signal just in front of the chest wall with that just behind it. Without a wall, give NaN.

    Side by side, the two are shaded alike. It is the median along the wall.
    """
    image, front, back = (
        one[::2, ::2, ::2] for one in (image, shrink(outer, 1) & grow(muscle, 3), shrink(muscle, 1) & grow(outer, 4))
    )
    total, weight = smoothed(np.stack([image * back, back]), 3)
    beside = front & (weight > 0.02) & (total > 0)
    if np.count_nonzero(beside) < _LEAST_VOXELS:
        return np.nan
    return float(np.median(image[beside] * weight[beside] / total[beside]))


def _fat_level(image: Array, outer: Array, least_share: float) -> Array:
    """Estimate fat's signal everywhere, starting from the fat that lines the skin and the chest wall."""
    lining = shrink(outer, 1) & ~shrink(outer, 2)
    brightest = dilate(image)
    level = _local_mean(brightest, lining, 8, _local_mean(brightest, lining, 25, float(brightest[lining].mean())))
    for sigma_voxels in (8, 6, 5, 4):
        # Each round corrects what the last one left, so that the level follows the coil's shading inward.
        relative = image / level
        level *= _local_mean(relative, shrink(outer & (relative > least_share), 1), sigma_voxels, 1.0)
    return level


def _local_mean(image: Array, mask: Array, sigma_voxels: float, elsewhere: Array | float) -> Array:
    total, weight = smoothed(np.stack([image * mask, mask]), sigma_voxels)
    return (total + 0.003 * elsewhere) / (weight + 0.003)
