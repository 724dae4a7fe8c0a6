"""Where the body meets the air. Arrays are in standard order, with nearly cubic voxels."""

from __future__ import annotations

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu

from breast_dce.core.grid import Array
from breast_dce.imaging.morphology import dilate, grow, large_parts, shrink
from breast_dce.imaging.resample import smoothed

SKIN_GAP_MM = 4.5
"""Air does not pass an opening of this radius."""


def find_body(image: Array, voxel_mm: float) -> Array:
    """Everything that the air in front of the patient does not reach.

    Saturated fat can be as dark as air, so it is told apart by lying behind the skin.
    """
    soft = smoothed(image, 0.7)
    floor = _air_ceiling(soft)
    # Beside a bright edge, ghosts and blur rise above the noise: the surface is where the edge is partly climbed.
    near = smoothed(dilate(soft, 2), 0.7)
    tissue = (soft > floor) & (soft > 0.4 * near)
    # Ghosts also lie farther out, as a haze. Unlike dim skin, it is no brighter than its surroundings.
    far = smoothed(dilate(soft[::3, ::3, ::3], 4), 1.0).repeat(3, 0).repeat(3, 1).repeat(3, 2)
    hazy = (soft < 0.5 * far[tuple(slice(size) for size in soft.shape)]) & (soft < 1.05 * smoothed(image, 2.5))
    tissue = large_parts(tissue & ~hazy, 0.02)

    gap = round(SKIN_GAP_MM / voxel_mm)
    air = _reached_from_front(~grow(tissue, gap))
    for _ in range(gap + 3):
        air = grow(air, 1) & ~tissue
    return large_parts(smoothed(air, 1.0) < 0.5, 0.2)


def with_dark_skin(body: Array, image: Array) -> Array:
    """Without fat saturation the edge that ``find_body`` finds is the fat's. Skin and nipple lie outside it."""
    return body | (grow(body, 3) & (image > 0.25 * dilate(image, 3)) & (image > _air_ceiling(image)))


def skin_depth(body: Array) -> Array:
    """For each z-x column, the y index of its first body voxel, or the column's length if there is none."""
    # A maximum runs along rows in memory, which makes it several times faster than argmax.
    return body.shape[1] - (body * np.arange(body.shape[1], 0, -1, dtype=np.int16)[:, None]).max(axis=1).astype(int)


def is_fat_saturated(image: Array, body: Array, voxel_mm: float) -> bool:
    """Without saturation the fat beneath the skin is far brighter than the chest's organs, and fine detail is dark."""
    middle = skin_depth(body[:, :, body.shape[2] * 3 // 10 : body.shape[2] * 7 // 10 + 1])
    present = middle[middle < body.shape[1]]
    sternum = int(np.percentile(present, 80)) if present.size else 0
    front = slice(sternum + round(9 / voxel_mm))
    deep = slice(sternum + round(18 / voxel_mm), sternum + round(75 / voxel_mm))
    inner = shrink(body[:, front], 2)
    if not inner.any():
        return True
    fat, upper, top = np.maximum(np.percentile(image[:, front][inner & ~shrink(inner, 3)], [50, 75, 90]), 1e-6)
    organs = image[:, deep][shrink(body[:, deep], round(20 / voxel_mm))]
    ratio = fat / max(float(np.percentile(organs, 85)), 1e-6) if organs.size else 2.0
    # In a very dense breast half of that layer is gland. The rest is evenly bright, unlike skin or escaped fat.
    if organs.size and ratio * upper / fat > 2.5 and top < 1.2 * upper:
        return False
    if not 1.8 < ratio < 2.4:
        return bool(ratio < 2)
    shade = np.log(np.maximum(image[:, front] / fat, 0) + 0.1)
    detail = shade[inner] - smoothed(shade * inner, 2.5)[inner] / smoothed(inner, 2.5)[inner]
    return bool(((detail - detail.mean()) ** 3).mean() > -0.2 * detail.std() ** 3)


def _air_ceiling(soft: Array) -> Array:
    """The brightness that air stays below. Noise often rises toward the back and toward the ends of the slab."""
    sample = soft[:, :, ::3]
    bright = float(np.percentile(sample[::2], 99))
    rough = sample > threshold_otsu(np.sqrt(np.clip(sample[::2], 0, bright))) ** 2
    in_front = ~np.maximum.accumulate(dilate(rough, 1), axis=1) & (sample > 0)
    by_y = _levels(sample.swapaxes(0, 1), in_front.swapaxes(0, 1), 50)
    if by_y is None:
        return np.full((1, 1, 1), 0.05 * bright)
    by_z = _levels(sample / by_y[:, None], in_front, 80)
    by_z = np.ones(1) if by_z is None else np.maximum(by_z / np.median(by_z), 1)
    return np.maximum(1.6 * by_z[:, None] * by_y, 0.04 * bright)[..., None].astype(np.float32)


def _levels(image: Array, air: Array, percentile: float) -> Array | None:
    """A percentile of the air in each plane along axis 0, carried over to planes with little air."""
    known = np.flatnonzero(air.mean(axis=(1, 2)) > 0.1)
    if not known.size:
        return None
    return np.interp(range(len(image)), known, [np.percentile(image[i][air[i]], percentile) for i in known])


def _reached_from_front(free: Array) -> Array:
    """Flood front to back, spreading a little sideways in each plane, so that a leak cannot fill a breast."""
    reached = np.zeros_like(free)
    # Where the field of view cuts a breast off, its fat lies open to the front, but within a ring of skin.
    front = ~ndimage.binary_fill_holes(~free[:, 0])
    for y in range(free.shape[1]):
        front = front & free[:, y]
        for _ in range(3):
            front = grow(front, 1) & free[:, y]
        reached[:, y] = front
    return reached
