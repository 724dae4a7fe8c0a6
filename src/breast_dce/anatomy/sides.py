"""Where the right half of the patient ends and the left begins, or which one a scan of one breast shows."""

from __future__ import annotations

from itertools import product

import numpy as np

from breast_dce.anatomy.segmenter import Prediction
from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Array, Grid
from breast_dce.core.masks import Side

NARROWEST_BOTH_MM, NARROWEST_HALF_MM = 170.0, 60.0
"""A scan of both breasts is at least this wide, and shows this much of each half of the patient."""
OFF_CENTER_MM = 25.0
_CLEAR = 0.8
"""The segmenter's mean vote, from -1 to 1, beyond which it counts beside the position and the header."""
_LATERALITY: dict[str, Side] = {"R": "right", "L": "left"}


def has_no_position(grid: Grid) -> bool:
    """Programs that lose an image's geometry put its first voxel at zero. Scanners centre theirs near zero."""
    corners = grid.to_lps(list(product(*((0, size - 1) for size in grid.shape))))
    return bool(np.abs(corners).max(axis=1).min() < 1e-3)


def find_midline(prediction: Prediction, breast: Array, exam: DceExam) -> tuple[float, tuple[str, ...]]:
    """Return how far across the image the left half begins, from 0 to 1, and any warning.

    A scan of one breast gives -inf or inf. ``breast`` is on the prediction's grid.
    """
    grid, cells = prediction.grid, (slice(1, None, 4),) * 3
    shares = prediction.shares
    weight = breast[cells] + 0.3 * (shares["body"][cells] - shares["behind_wall"][cells])
    votes = (np.tanh(prediction.left / 2) * weight).sum(axis=(0, 1))
    width_mm = grid.shape[2] * grid.spacing_mm[2]
    across = 4 * _best_split(votes) / grid.shape[2]
    if width_mm >= NARROWEST_BOTH_MM and min(across, 1 - across) * width_mm >= NARROWEST_HALF_MM:
        return across, ()
    stated = _LATERALITY.get(exam.origin.get("laterality", ""))
    side, warnings = _name_side(exam.grid, float(votes.sum() / weight.sum()), stated)
    return np.inf if side == "right" else -np.inf, warnings


def _best_split(votes: Array) -> float:
    """Find the place, in cells from the first one's edge, with most votes for right before it and for left after it."""
    first_left = int(np.concatenate([[0], np.cumsum(votes)]).argmin())
    if not 0 < first_left < len(votes):
        return first_left
    before, after = votes[first_left - 1 : first_left + 1]
    return first_left - 0.5 + float(before / (before - after - 1e-9))


def _name_side(grid: Grid, leftness: float, stated: Side | None) -> tuple[Side, tuple[str, ...]]:
    """Hold a vote of the position in the scanner, the header and the anatomy. A tie goes to the first of them."""
    votes: dict[str, Side] = {}
    x_mm = grid.to_lps((np.array(grid.shape) - 1) / 2)[0]
    if abs(x_mm) >= OFF_CENTER_MM and not has_no_position(grid):
        votes["its position in the scanner"] = "right" if x_mm < 0 else "left"
    if stated:
        votes["the header's Laterality"] = stated
    only_anatomy = not votes
    if only_anatomy or abs(leftness) > _CLEAR:
        votes["the shape of the chest"] = "left" if leftness > 0 else "right"
    cast = list(votes.values())
    side = max(cast, key=cast.count)
    if only_anatomy or len(set(cast)) > 1:
        grounds = ", ".join(f"{vote} by {source}" for source, vote in votes.items())
        return side, (f"One breast was scanned, and is called {side}: check the side. It is {grounds}.",)
    return side, ()
