"""The places that the classifier looks at: peaks of the heat, and spots that outshine their surroundings."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from breast_dce.core.grid import Array, bounding_box
from breast_dce.detection.scene import Scene
from breast_dce.imaging.morphology import dilate
from breast_dce.imaging.resample import smoothed

MOST_HOT, MOST_BRIGHT, MOST_ISOLATED, MOST_AXILLARY, MOST_MAMMARY = 30, 25, 100, 30, 7
"""How many places of each kind an exam gets."""
_SMALL, _LARGE = (0.6, 2.0), (1.8, 5.0)
"""Pairs of smoothings, in voxels of 2 mm, whose difference answers to spots of about 5 mm and of about 15 mm."""
_LEAST_CONTRAST = 0.025
"""In units of the tissue level."""
_APART_VOXELS = 2.3
_DIRECTIONS = np.array([step for step in np.ndindex(3, 3, 3) if step > (1, 1, 1)]) - 1
_AROUND = 2.2 * _DIRECTIONS / np.linalg.norm(_DIRECTIONS, axis=1, keepdims=True)
"""Steps, in voxels, to half of a sphere around a small spot."""


def propose(scene: Scene) -> Array:
    """Return (n, 3) fractional indices on the scene's grid."""
    zones = scene.zones
    box = bounding_box(zones.lesions | zones.axillae | zones.mammary, 4)
    rise, heat = scene.rise[box] / scene.level, dilate(scene.heat[box])
    fine = smoothed(rise, _SMALL[0])
    small, large = fine - smoothed(rise, _SMALL[1]), smoothed(rise, _LARGE[0]) - smoothed(rise, _LARGE[1])
    contrast = np.maximum(small, large)
    small_peaks = (small == dilate(small)) & (small > _LEAST_CONTRAST)
    peaks = small_peaks | (large == dilate(large)) & (large > small) & (large > _LEAST_CONTRAST)
    isolation = _isolation(fine, small, small_peaks & zones.lesions[box])
    hot = smoothed(scene.heat[box] * rise.clip(0), 1)

    chosen = np.empty((0, 3))
    for mask, weight, count in (
        (zones.lesions[box] & (hot == dilate(hot, 2)) & (heat > 1), hot, MOST_HOT),
        (zones.lesions[box] & peaks, contrast * (0.2 + np.sqrt(heat.clip(0, 1))) * (heat < 1.5), MOST_BRIGHT),
        (isolation > 0, isolation, MOST_ISOLATED),
        (zones.axillae[box] & peaks, small + 2 * large.clip(0), MOST_AXILLARY),
        (zones.mammary[box] & peaks, small + large, MOST_MAMMARY),
    ):
        spots = np.argwhere(mask)
        spots = spots[np.argsort(-weight[mask], kind="stable")[: 2 * count]]
        chosen = _added_apart(chosen, _centred(spots, contrast), count)
    return chosen + np.array([part.start for part in box])


def _isolation(rise: Array, contrast: Array, peaks: Array) -> Array:
    """Measure, at each peak, how much it outshines the brightest line through it. Along a vessel that is little.

    It counts for less where everything around enhances, as inside a tumour.
    """
    centers = _centred(np.argwhere(peaks), contrast)[:, None]
    ends = [ndimage.map_coordinates(rise, (centers + step).T, order=1, mode="nearest") for step in (_AROUND, -_AROUND)]
    lines, isolation = np.mean(ends, axis=0), np.zeros_like(rise)
    isolation[peaks] = (rise[peaks] - lines.max(axis=0)) / (0.5 + lines.mean(axis=0).clip(0))
    return isolation


def _centred(spots: Array, image: Array) -> Array:
    """Move each spot by up to half a voxel, to the top of a parabola through its neighbours."""
    offsets, middle = np.zeros(spots.shape), image[*spots.T]
    for axis, step in enumerate(np.eye(3, dtype=int)):
        before, after = (image[*(spots + sign * step).clip(0, np.subtract(image.shape, 1)).T] for sign in (-1, 1))
        offsets[:, axis] = (after - before) / np.maximum(2 * (2 * middle - before - after), 1e-6)
    return spots + offsets.clip(-0.5, 0.5)


def _added_apart(chosen: Array, spots: Array, count: int) -> Array:
    limit = len(chosen) + count
    for spot in spots:
        if len(chosen) < limit and not (np.linalg.norm(chosen - spot, axis=1) < _APART_VOXELS).any():
            chosen = np.vstack([chosen, spot])
    return chosen
