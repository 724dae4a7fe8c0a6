"""Telling right from left in a breast mask that does not say. Grids are in standard order."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from breast_dce.core.grid import Array, Grid
from breast_dce.core.masks import SIDE_LABELS
from breast_dce.measure.regions import Region
from breast_dce.measure.review import side_of_each_column

NO_SIDE = 3
"""The label of a breast whose side is not known yet."""
_RIGHT, _LEFT = SIDE_LABELS["right"], SIDE_LABELS["left"]
_BOTH_BREASTS_MM = 240.0
"""One breast is narrower than this, and so is a scan of one breast."""
_MIN_PEAKS_APART_MM = 80.0
_OFF_CENTER_MM = 25.0


def are_side_by_side(first: Region, second: Region) -> bool:
    """Tell whether two regions share hardly any sagittal plane, as two breasts do and two tissues do not."""
    shares = np.zeros((2, first.grid.shape[2]))
    for share, region in zip(shares, (first, second), strict=True):
        share[region.box[2]] = region.mask.sum(axis=(0, 1)) / np.count_nonzero(region.mask)
    return bool(shares.min(axis=0).sum() < 0.05)


def sides_by_position(labels: Array, grid: Grid, known: Array | None, laterality: str) -> None:
    """Replace ``NO_SIDE`` in ``labels`` where the side can be told.

    ``known`` is another mask of the same exam, with sides. ``laterality`` is the DICOM header's, "R", "L" or empty.
    """
    open_voxels = labels == NO_SIDE
    stated = np.where(open_voxels, 0, labels)
    profile = np.count_nonzero(labels, axis=(0, 1)).astype(float)
    midline = _midline(profile, float(grid.spacing_mm[2]))
    for guide in (stated, known):
        columns = None if guide is None else side_of_each_column(guide)
        # A guide with one breast cannot divide a mask of two.
        if guide is not None and columns is not None and columns.all() and (midline is None or np.ptp(columns)):
            np.copyto(labels, np.where(guide != 0, guide, columns), where=open_voxels)
            return
    if midline is None:
        labels[open_voxels] = _side_of_one_breast(profile, grid, laterality)
    else:
        np.copyto(
            labels, np.where(np.arange(len(profile)) < midline, _RIGHT, _LEFT).astype(np.uint8), where=open_voxels
        )


def _midline(profile: Array, column_mm: float) -> float | None:
    """Find the column between two breasts from the mask's area in each sagittal plane. None for one breast."""
    smooth = ndimage.gaussian_filter1d(profile, 4 / column_mm, mode="nearest")
    lower_peak = np.minimum(np.maximum.accumulate(smooth), np.maximum.accumulate(smooth[::-1])[::-1])
    dip = lower_peak - smooth
    floor = np.flatnonzero(dip >= 0.97 * dip.max())
    middle = int(floor[len(floor) // 2])
    peaks_mm = (middle + smooth[middle:].argmax() - smooth[: middle + 1].argmax()) * column_mm
    if dip.max() > max(0.3 * lower_peak[middle], 0.05 * smooth.max()) and peaks_mm > _MIN_PEAKS_APART_MM:
        return middle
    first, last = np.flatnonzero(profile)[[0, -1]]
    return float(first + last) / 2 if (last - first) * column_mm > _BOTH_BREASTS_MM else None


def _side_of_one_breast(profile: Array, grid: Grid, laterality: str) -> int:
    middle = (np.array(grid.shape) - 1) / 2
    if grid.shape[2] * grid.spacing_mm[2] >= _BOTH_BREASTS_MM:
        offset_mm = (np.average(np.arange(len(profile)), weights=profile) - middle[2]) * grid.spacing_mm[2]
    else:
        # A scan of one breast is centred on it, so only its position in the scanner can tell, if that was kept.
        starts_at_zero = np.allclose(np.abs(grid.to_index((0, 0, 0)) - middle), middle, atol=0.01)
        offset_mm = 0.0 if starts_at_zero else grid.to_lps(middle)[0]
    votes = {_RIGHT if offset_mm < 0 else _LEFT} if abs(offset_mm) >= _OFF_CENTER_MM else set()
    votes |= {label for letter, label in (("R", _RIGHT), ("L", _LEFT)) if laterality == letter}
    return votes.pop() if len(votes) == 1 else NO_SIDE
