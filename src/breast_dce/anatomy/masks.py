"""From a T1 image to the masks: body, chest, the two breasts, their fibroglandular tissue (FGT) and nipples."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from breast_dce.anatomy.checks import LEAST_BREAST_ML, NoBreast, check_pose, check_values, doubt_about, is_cut_off
from breast_dce.anatomy.edges import above_half, over_nearby_peak, sharpened
from breast_dce.anatomy.nipples import find_nipple
from breast_dce.anatomy.segmenter import Prediction, Segmenter
from breast_dce.anatomy.sides import find_midline, has_no_position
from breast_dce.core.exam import DceExam
from breast_dce.core.findings import Triple
from breast_dce.core.grid import Array, Grid, Volume, bounding_box
from breast_dce.core.masks import CHEST, SIDE_LABELS, SUPERFICIAL, Side
from breast_dce.core.tissues import BREAST, Tissue, is_any
from breast_dce.imaging.morphology import grow, large_parts, shrink
from breast_dce.imaging.resample import resample, smoothed

LEAST_SHARE_OF_OTHER = 0.15
"""A side with less breast than this share of the other's, and no nipple, has none."""
LEAST_IMPLANT_ML, LEAST_WALL_ML = 30.0, 5.0
_IMPLANT_SPREAD = 0.15
_THICK_WALL_VOXELS = 10
"""What has this much chest in front of it is no breast."""
IMPLANT = "An implant was left out of the breast mask. Check its outline, as density and BPE depend on it."
LOST_GEOMETRY = (
    "The image's first voxel lies at zero, as when an array is saved without its geometry. Sides, clock hours and "
    "sizes are right only if its axes and voxel size are."
)


@dataclass(frozen=True, eq=False)
class Anatomy:
    """``body``, ``breast`` and ``fgt`` are labelled as in ``Masks``, on the exam's grid.

    ``tissues`` holds ``Tissue`` labels on a coarser grid. ``midline`` is how far across the image the patient's left
    half begins, from 0 to 1, and infinite in a scan of one breast. ``doubt`` says why the masks cannot be trusted.
    """

    body: Array
    breast: Array
    fgt: Array
    tissues: Volume
    nipples_lps_mm: dict[Side, Triple]
    midline: float
    doubt: str | None = None
    warnings: tuple[str, ...] = ()


def find_anatomy(exam: DceExam, segmenter: Segmenter) -> Anatomy:
    """Find the masks of an exam in standard order, which need not be registered."""
    prediction = segmenter.predict(exam.pre)
    check_values(prediction.image.array)
    check_pose(prediction, segmenter)
    return anatomy_of(prediction, exam)


def anatomy_of(prediction: Prediction, exam: DceExam) -> Anatomy:
    """Turn the prediction for an exam's first phase into masks. ``prediction.shares`` are cleaned in place."""
    grid, shares = prediction.grid, prediction.shares
    labels, breast = _cleaned(prediction)
    if not breast.any():
        raise NoBreast("No breast was found in the pre-contrast image. Is it a T1-weighted breast exam?")
    midline, warnings = find_midline(prediction, breast, exam)
    columns = sides_of_columns(grid.shape[2], midline)
    halves = {side: breast & (columns == label) for side, label in SIDE_LABELS.items() if label in columns}
    nipples = {side: at for side, half in halves.items() if (at := find_nipple(prediction, half))}
    for side in _flat_sides(halves, nipples, grid):
        nipples.pop(side, None)
        breast &= ~halves[side]
        warnings += (f"No {side} breast was found, as after a mastectomy, so that side has no density and no BPE.",)
    for side in (side for side, half in halves.items() if is_cut_off(half & breast)):
        warnings += (f"The {side} breast is only partly in view. Its volume, density and BPE are those of that part.",)
    labels[is_any(labels, BREAST) & ~grow(breast, 1)] = Tissue.OTHER_FAT
    for name in ("breast", "gland"):
        shares[name] *= grow(breast, 1)
    if (labels == Tissue.IMPLANT).any():
        warnings += (IMPLANT,)
    if has_no_position(exam.grid):
        warnings += (LOST_GEOMETRY,)
    body, sides, fgt = _on_exam_grid(prediction, exam.pre, labels, midline)
    return Anatomy(body, sides, fgt, Volume(labels, grid), nipples, midline, doubt_about(prediction, breast), warnings)


def sides_of_columns(count: int, midline: float) -> Array:
    """Give the ``SIDE_LABELS`` of an image's columns."""
    return np.where((np.arange(count) + 0.5) / count < midline, SIDE_LABELS["right"], SIDE_LABELS["left"]).astype("u1")


def _cleaned(prediction: Prediction) -> tuple[Array, Array]:
    """Drop specks of body, chest wall, implant and fat in the chest. Return the tissue labels and the breasts."""
    shares, labels, voxel_ml = prediction.shares, prediction.labels.copy(), prediction.grid.voxel_ml
    near_body = grow(large_parts(shares["body"] > 0.5, 0.05), 1)
    labels *= near_body
    for share in shares.values():
        share *= near_body
    if np.count_nonzero(shares["behind_wall"] > 0.5) * voxel_ml < LEAST_WALL_ML:
        shares["behind_wall"][:] = 0
    else:
        outer = (shares["body"] > 0.5) & (shares["behind_wall"] < 0.5)
        islands = outer & ~large_parts(outer, 0.05) & shrink(shares["body"] > 0.5, 2)
        labels[islands], shares["behind_wall"][islands] = Tissue.CHEST_CAVITY, 1
    if (implant := labels == Tissue.IMPLANT).any():
        parts, _ = ndimage.label(implant)
        small = implant & (np.bincount(parts[implant]) * voxel_ml < LEAST_IMPLANT_ML)[parts]
        labels[small], shares["breast"][small] = Tissue.FAT, 1
        if (implant := implant & ~small).any():
            implant = _with_rim(implant, labels == Tissue.GLAND, prediction.image.array)
            labels[implant], shares["breast"][implant], shares["gland"][grow(implant, 1)] = Tissue.IMPLANT, 0, 0
    in_front = np.cumsum(shares["behind_wall"] > 0.5, axis=1, dtype=np.int16) < _THICK_WALL_VOXELS
    return labels, large_parts((shares["breast"] > 0.5) & in_front, 0.03)


def _with_rim(implant: Array, gland: Array, image: Array) -> Array:
    """Add the gland beside an implant that has the implant's signal. The network takes that rim for gland."""
    total, weight = smoothed(np.stack([image * implant, implant]), 3)
    return implant | grow(implant, 3) & gland & (np.abs(image * weight - total) < _IMPLANT_SPREAD * total)


def _flat_sides(halves: dict[Side, Array], nipples: dict[Side, Triple], grid: Grid) -> list[Side]:
    volumes_ml = {side: np.count_nonzero(half) * grid.voxel_ml for side, half in halves.items()}
    most = max(volumes_ml.values())
    return [
        side
        for side, own in volumes_ml.items()
        if own < most and own < (LEAST_BREAST_ML if side in nipples else LEAST_SHARE_OF_OTHER * most)
    ]


def _on_exam_grid(prediction: Prediction, pre: Volume, labels: Array, midline: float) -> tuple[Array, Array, Array]:
    """Make the body, breast and FGT masks. Around the breasts, the skin and the gland follow the image's own edges."""
    coarse, fine, image = prediction.grid, pre.grid, prediction.image.array
    shares = {name: Volume(share, coarse) for name, share in prediction.shares.items()}
    box = fine.box_over(coarse, bounding_box(shares["breast"].array > 0.1, 2))
    whole = tuple(slice(0, size) for size in fine.shape)
    inside = resample(Volume(shares["body"].array > 0.5, coarse), fine, labels=True)
    inside[box] = sharpened(shares["body"], image, None, pre, box)
    behind = above_half(shares["behind_wall"], fine, whole)
    body = np.maximum(inside * np.uint8(SUPERFICIAL), behind * np.uint8(CHEST))

    # As a share of the superficial tissue alone, the breast's extent leaves the skin and the wall where they are.
    superficial = (shares["body"].array - shares["behind_wall"].array).clip(0.05)
    breast, fgt = np.zeros(fine.shape, np.uint8), np.zeros(fine.shape, np.uint8)
    own = above_half(Volume(shares["breast"].array / superficial, coarse), fine, box) & (body[box] == SUPERFICIAL)
    breast[box] = own * sides_of_columns(fine.shape[2], midline)[box[2]]
    gland_box = fine.box_over(coarse, bounding_box(shares["gland"].array > 0.15, 1))
    if breast[gland_box].size:
        weight = is_any(labels, (Tissue.FAT, Tissue.GLAND)) & shrink(labels != Tissue.AIR, 1)
        fgt[gland_box] = sharpened(over_nearby_peak(shares["gland"]), image, weight.astype(np.float32), pre, gland_box)
        fgt[gland_box] *= breast[gland_box] != 0
    return body, breast, fgt
