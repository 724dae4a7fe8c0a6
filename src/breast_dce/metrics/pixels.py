"""ROC and precision-recall per pixel. Pixels are counted by level of heat, so that a cohort's need not be kept."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from breast_dce.core.grid import Array
from breast_dce.metrics.ranking import Ranking

LEVELS = 1000


def count_pixels(heat: Array, lesion: Array) -> Array:
    """(2, LEVELS + 1) counts, outside and inside the boolean mask, of heat from 0 to 1. Counts can be added up."""
    levels = np.rint(heat.clip(0, 1) * LEVELS).astype(np.uint16)
    return np.stack([np.bincount(levels[which], minlength=LEVELS + 1) for which in (~lesion, lesion)])


def pixel_ranking(counts: Sequence[Array]) -> Ranking:
    total = np.sum([np.zeros((2, LEVELS + 1), int), *counts], axis=0)
    used = np.flatnonzero(total.any(axis=0))[::-1]
    false, true = np.pad(total[:, used].cumsum(axis=1), ((0, 0), (1, 0)))
    return Ranking(np.append(np.inf, used / LEVELS), true, false, int(true[-1]))


def pixel_figures(counts: Sequence[Array]) -> dict[str, float]:
    ranking = pixel_ranking(counts)
    return {"pixel_average_precision": ranking.average_precision(), "pixel_roc_auc": ranking.roc_auc()}
