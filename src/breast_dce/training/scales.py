"""Fitting a site's cut-offs to its readers' grades."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array

_DIGITS, _STEP = 3, 0.001


def fit_cut_offs(percents: Array, grades: Array, estimate: Sequence[float]) -> list[float]:
    """Three rising percentages at which the measurements fall into each category as often as the readers' grades do.

    Matching the counts has nothing to tune, and one stray grade moves a cut-off by only one exam. Where nobody gave the
    categories on one side of a cut-off, the ``estimate``'s stands, unless it would claim a measured exam.
    """
    values, counts = np.unique(percents, return_counts=True)
    if len(values) < 2:
        raise InputError("All exams have the same measurement, so no cut-off can part them. Add other exams.")
    below = np.array([np.count_nonzero(grades <= grade) for grade in range(len(estimate))])
    gaps = np.abs(np.cumsum(counts)[:-1] - below[:, None]).argmin(axis=1)
    gaps[below == 0], gaps[below == len(grades)] = -1, len(values) - 1
    edges = np.concatenate([[0], values, [100]])
    cut_offs = np.array(estimate, float)
    for gap in np.unique(gaps):
        sharing = gaps == gap
        low, high = edges[gap + 1 : gap + 3]
        outer = gap in (-1, len(values) - 1)
        if not (outer and low < cut_offs[sharing].min() and cut_offs[sharing].max() < high):
            cut_offs[sharing] = np.linspace(low, high, sharing.sum() + 2)[1:-1]
    # Measurements of 0% or 100% leave no room, and the cut-offs must still rise.
    steps = _STEP * np.arange(len(cut_offs))
    rising = np.maximum.accumulate(cut_offs.round(_DIGITS) - steps).clip(_STEP, 100 - steps[-1]) + steps
    return rising.round(_DIGITS).tolist()
