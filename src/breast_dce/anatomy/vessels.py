"""Taking vessels out of the FGT mask. Before contrast they look like strands of gland, and afterwards they do not."""

from __future__ import annotations

import numpy as np

from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Array, bounding_box
from breast_dce.imaging.morphology import grow, shrink
from breast_dce.measure.regions import voxel_indices
from breast_dce.measure.timing import early_and_late_of

VESSEL_RISE = 1.1
"""Blood gains more than this many times its own signal in the early phase, which gland seldom does."""


def without_vessels(fgt: Array, exam: DceExam) -> Array:
    """Return the FGT mask of a registered exam without the thin strands that enhance like blood."""
    box = bounding_box(fgt)
    if not exam.posts or not fgt[box].size:
        return fgt
    gland, steps = fgt[box] != 0, max(round(1 / float(np.median(exam.grid.spacing_mm))), 1)
    thin = voxel_indices(gland & ~grow(shrink(gland, steps), steps + 1))
    pre, post = (exam.phases[index].array[box][thin] for index in (0, early_and_late_of(exam.phases)[0]))
    kept = fgt.copy()
    kept[box][thin] = post - pre < VESSEL_RISE * pre
    return kept
