"""What a malignancy model sees of a lesion in an exam. Training and ``analyze`` both cut it out here."""

from __future__ import annotations

import math
from statistics import median

import numpy as np

from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Array, Grid, bounding_box
from breast_dce.core.orientation import slice_axis
from breast_dce.measure.regions import Region
from breast_dce.measure.timing import seconds_since_injection

_SLIVER_SHARE = 0.1
"""Slices that only graze a lesion show a few blurred pixels, and would count as much as its middle."""


def lesion_crops(exam: DceExam, region: Region, phases: int) -> list[Array]:
    """For each scanned slice through the lesion, the first subtractions in its tight box, as (phase, y, x).

    The exam is registered and in standard order. Only the lesion's box is read.
    """
    pre, *posts = (np.asarray(phase.array[region.box], np.float32) for phase in exam.phases[: phases + 1])
    axis = slice_axis(exam.grid)
    subtractions = np.moveaxis((np.stack(posts) - pre).clip(0), axis + 1, 0)
    planes = zip(subtractions, np.moveaxis(region.mask, axis, 0), strict=True)
    crops = [plane[:, *bounding_box(mask[None])[1:]] for plane, mask in planes]
    largest = max(crop.size for crop in crops)
    return [np.ascontiguousarray(crop) for crop in crops if crop.size >= _SLIVER_SHARE * largest]


def crop_pixel_mm(grid: Grid) -> float:
    """The side of a square as large as a crop's pixel."""
    return math.sqrt(np.delete(grid.spacing_mm, slice_axis(grid)).prod())


def phase_step_s(exam: DceExam) -> float | None:
    """The usual time from one post-contrast phase to the next, where the exam tells it."""
    middles = seconds_since_injection([phase.time_s for phase in exam.phases])
    return None if middles is None else float(median(np.diff(middles)))
