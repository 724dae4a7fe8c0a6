"""Which windows and boxes the lesion study counts as right."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from breast_dce.core.grid import Array


def right_windows(windows: Array, lesions: Sequence[Array]) -> Array:
    """Whether more than half of each window is a lesion, or more than half of a lesion lies in it.

    ``windows`` has rows that start with x0, y0, x1, y1, and each lesion is a y-x mask.
    """
    right = np.zeros(len(windows), bool)
    for lesion in lesions:
        lesion_px = int(np.count_nonzero(lesion))
        for index, (x0, y0, x1, y1) in enumerate(windows[:, :4].astype(int)):
            inside = lesion[y0:y1, x0:x1]
            right[index] |= 2 * np.count_nonzero(inside) > min(inside.size, lesion_px)
    return right


def right_boxes(found: Array, true: Array) -> Array:
    """Whether each box, the surest first, overlaps a lesion's by more than half their union. A lesion is found once.

    Both have rows that start with x0, y0, x1, y1.
    """
    shared = (np.minimum(found[:, None, 2:4], true[:, 2:4]) - np.maximum(found[:, None, :2], true[:, :2])).clip(0)
    shared = shared.prod(axis=2)
    found_px, true_px = ((boxes[:, 2:4] - boxes[:, :2]).prod(axis=1) for boxes in (found, true))
    overlaps = shared / (found_px[:, None] + true_px - shared)
    right = np.zeros(len(found), bool)
    for index, overlap in enumerate(overlaps):
        if overlap.max(initial=0) > 0.5:
            right[index] = True
            overlaps[:, overlap.argmax()] = 0
    return right
