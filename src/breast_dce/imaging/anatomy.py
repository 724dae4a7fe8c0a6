"""The anatomical masks: body, chest, the two breasts and their nipples."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from breast_dce.core.errors import InputError
from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Array, Grid, Volume, bounding_box
from breast_dce.core.masks import CHEST, SIDE_LABELS, SUPERFICIAL, Side
from breast_dce.imaging.chest import MIDLINE_TO_NIPPLE_MM, ChestImages, backward_rise, find_midline, find_wall
from breast_dce.imaging.enlarge import enlarged_slabs
from breast_dce.imaging.morphology import grow, large_parts, shrink
from breast_dce.imaging.nipple import find_nipple
from breast_dce.imaging.resample import resample, smoothed
from breast_dce.imaging.side import has_no_position, name_side
from breast_dce.imaging.skin import find_body, is_fat_saturated, skin_depth, with_dark_skin

VOXEL_MM = 1.5
BEHIND_STERNUM_MM = 36.0
"""How far back the breast reaches beside the chest, from the foremost part of the wall."""
BELOW_MOUND_MM, ABOVE_MOUND_MM = 20.0, 35.0
"""Breast tissue goes on past the visible mound: a little below, and into the axillary tail above."""
NARROWEST_CHEST_MM = 170.0
_LATERALITY: dict[str, Side] = {"R": "right", "L": "left"}


@dataclass(frozen=True, eq=False)
class Anatomy:
    """``body`` and ``breast`` are labelled as in ``Masks``, on the exam's grid."""

    body: Array
    breast: Array
    nipples_lps_mm: dict[Side, tuple[float, float, float]]
    fat_saturated: bool
    warnings: tuple[str, ...]


def find_anatomy(exam: DceExam) -> Anatomy:
    """From an exam in standard order, which need not be registered."""
    grid = exam.grid.respaced(VOXEL_MM)
    image = resample(exam.pre, grid)
    if np.mean(image < -0.02 * image.max()) > 0.1:
        raise InputError(
            "Much of the pre-contrast image is negative, as after normalising or subtracting, so enhancement cannot "
            "be measured. Give the images as the scanner wrote them."
        )
    body = find_body(image, VOXEL_MM)
    if not 0.005 < body.mean() < 0.98:
        raise InputError("The pre-contrast image shows no skin against air. Is it a T1 image of the breasts?")
    if _stands_alone(body):
        raise InputError(
            "The pre-contrast image shows a small object with air all around, and no chest. Is it a breast exam?"
        )
    saturated = is_fat_saturated(image, body, VOXEL_MM)
    if not saturated:
        body = with_dark_skin(body, image)
    skin = skin_depth(body)
    level = float(np.percentile(image[::2, ::2, ::2][body[::2, ::2, ::2]], 90))
    rise = backward_rise(image, level, VOXEL_MM)
    images = ChestImages(rise, body, skin, _masses(exam, grid, image, level), saturated, VOXEL_MM)

    warnings: tuple[str, ...] = ()
    if _shows_both_breasts(skin):
        midline = find_midline(skin, grid.shape[1], VOXEL_MM)
        wall = find_wall(images, midline).depth
    else:
        wall, side, warnings = _one_breast(images, exam)
        midline = np.inf if side == "right" else -np.inf

    y = np.arange(grid.shape[1])[:, None]
    body = _joined_to_wall(body, wall)
    outside = body & (y < wall[:, None])
    extent = _extent(outside, wall)
    breast = large_parts(outside & (y < extent[:, None]), 0.1)
    if not breast.any():
        raise InputError("The pre-contrast image shows no tissue in front of a chest wall. Is it a breast exam?")
    is_right = np.arange(grid.shape[2]) < midline
    sides: dict[Side, Array] = {"right": breast & is_right, "left": breast & ~is_right}
    nipples = {side: at for side, mask in sides.items() if mask.any() and (at := find_nipple(mask, wall, grid))}
    if has_no_position(exam.grid):
        warnings += (_check_lost_geometry(len(nipples) == sum(mask.any() for mask in sides.values())),)
    fine_body, fine_breast = _on_exam_grid(exam.grid, grid, body, breast, wall, midline)
    return Anatomy(fine_body, fine_breast, nipples, saturated, warnings)


def _stands_alone(body: Array) -> bool:
    """A chest is wide, or leaves a narrow field of view at a side or the back. A head or a test object does not."""
    _, rows, columns = bounding_box(body)
    enclosed = columns.start > 0 and columns.stop < body.shape[2] and rows.stop < body.shape[1]
    return bool(enclosed and (columns.stop - columns.start) * VOXEL_MM < NARROWEST_CHEST_MM)


def _masses(exam: DceExam, grid: Grid, pre: Array, level: float) -> Array:
    """Strongly enhancing tissue that is thicker than a vessel."""
    if not exam.posts:
        return np.zeros(grid.shape, bool)
    post = resample(Volume(exam.posts[len(exam.posts) // 2].array, exam.grid), grid)
    thick = shrink(post - 1.6 * pre > 0.1 * level, 2)
    return grow(thick, 2)


def _shows_both_breasts(skin: Array) -> bool:
    width_mm = skin.shape[1] * VOXEL_MM
    if not 170 < width_mm < 240:
        return width_mm >= 240
    right, middle, left = np.array_split(ndimage.gaussian_filter1d(skin.min(axis=0) * VOXEL_MM, 2), 3)
    return bool(middle.max() > max(right.min(), left.min()) + 15)


def _one_breast(images: ChestImages, exam: DceExam) -> tuple[Array, Side, tuple[str, ...]]:
    middle, away = (images.skin.shape[1] - 1) / 2, MIDLINE_TO_NIPPLE_MM / VOXEL_MM
    walls = {side: find_wall(images, x) for side, x in zip(SIDE_LABELS, (middle + away, middle - away), strict=True)}
    stated = _LATERALITY.get(exam.origin.get("laterality", ""))
    side, warnings = name_side(exam.grid, {side: wall.cost for side, wall in walls.items()}, stated)
    return min(walls.values(), key=lambda wall: wall.cost).depth, side, warnings


def _check_lost_geometry(has_all_nipples: bool) -> str:
    cause = "The image's first voxel lies at zero, as when an array is saved without its geometry"
    if not has_all_nipples:
        raise InputError(
            f"{cause}, and its breasts do not point to the front. Save it with the affine of the original images."
        )
    return f"{cause}. Sides, clock hours and sizes are right only if its axes and voxel size are."


def _joined_to_wall(body: Array, wall: Array) -> Array:
    """Air never touches the wall: a dark gap between it and the skin is saturated fat."""
    y = np.arange(body.shape[1], dtype=np.int16)[:, None]
    in_front = body & (y < wall[:, None] - 3)
    last = np.where(in_front.any(axis=1), body.shape[1] - in_front[:, ::-1].argmax(axis=1), body.shape[1])
    solid = np.take_along_axis(body, np.clip(wall + 3, 0, body.shape[1] - 1).astype(int)[:, None], 1)
    return body | (smoothed(body | (solid & (y >= last[:, None]) & (y < wall[:, None] + 3)), 2) > 0.6)


def _extent(outside: Array, wall: Array) -> Array:
    """For each z-x column, the y index at which the breast ends, wall or no wall."""
    height = ndimage.gaussian_filter(outside.sum(axis=1).astype(float), 3, mode="nearest")
    back = ndimage.gaussian_filter1d(wall.min(axis=1), 10, mode="nearest") + BEHIND_STERNUM_MM / VOXEL_MM
    front = np.where(outside.any(axis=1), np.minimum(wall, back[:, None]) - skin_depth(outside), 0)
    profile = np.minimum(height, ndimage.gaussian_filter(front, 3, mode="nearest")).max(axis=1)
    flat = min(profile.min(), 15 / VOXEL_MM)
    runs, _ = ndimage.label(profile >= flat + 0.25 * (profile.max() - flat))
    mound = np.flatnonzero(runs == 1 + np.bincount(runs, profile)[1:].argmax())
    z = np.arange(len(wall))
    within = (z >= mound[0] - BELOW_MOUND_MM / VOXEL_MM) & (z <= mound[-1] + ABOVE_MOUND_MM / VOXEL_MM)
    return np.broadcast_to(np.where(within, back, 0)[:, None], wall.shape)


def _on_exam_grid(
    fine: Grid, grid: Grid, body: Array, breast: Array, wall: Array, midline: float
) -> tuple[Array, Array]:
    scale = np.divide(grid.shape, fine.shape)
    z, y, x = ((np.arange(size) + 0.5) * step - 0.5 for size, step in zip(fine.shape, scale, strict=True))
    fine_wall = ndimage.map_coordinates(wall, np.meshgrid(z, x, indexing="ij"), order=1, mode="nearest")
    wall_rows, rows = np.searchsorted(y, fine_wall), np.arange(fine.shape[1], dtype=np.int16)[:, None]
    side_of_column = np.where(x < midline, SIDE_LABELS["right"], SIDE_LABELS["left"]).astype(np.uint8)
    labels = np.empty(fine.shape, np.uint8)
    sides = resample(Volume(grow(breast, 1), grid), fine, labels=True).view(np.uint8)
    for slab, share in enlarged_slabs(Volume(body, grid), fine):
        inside = share > 0.5
        # Lung is as dark as air, so the chest is whatever lies behind both the skin and the wall.
        behind = rows >= np.maximum(wall_rows[slab], skin_depth(inside)).astype(np.int16)[:, None]
        labels[slab] = np.maximum(inside * np.uint8(SUPERFICIAL), behind * np.uint8(CHEST))
        sides[slab] *= (inside & ~behind) * side_of_column
    return labels, sides
