"""ROC, precision-recall and FROC, which all count right and wrong predictions from the highest score down.

Equal scores pass a threshold together. A figure that the cases cannot give is NaN.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from breast_dce.core.grid import Array

CPM_FALSE_RATES = (1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8)


@dataclass(frozen=True, eq=False)
class Ranking:
    """``true`` and ``false`` count the predictions at or above each threshold. The first threshold is infinite.

    ``positives`` includes those that were never predicted.
    """

    thresholds: Array
    true: Array
    false: Array
    positives: int

    @property
    def sensitivity(self) -> Array:
        return self.true / (self.positives or math.nan)

    @property
    def false_positive_rate(self) -> Array:
        return self.false / (self.false[-1] or math.nan)

    @property
    def precision(self) -> Array:
        return np.append(1, self.true[1:] / (self.true + self.false)[1:])

    def at(self, threshold: float) -> int:
        """The index that counts the predictions at or above a threshold."""
        return int(np.count_nonzero(self.thresholds >= threshold)) - 1

    def roc_auc(self) -> float:
        if not (self.positives and self.false[-1]):
            return math.nan
        return float(np.diff(self.false_positive_rate) @ (self.sensitivity[1:] + self.sensitivity[:-1]) / 2)

    def average_precision(self) -> float:
        """The mean precision at which the positives are found, without interpolation. A missed one counts as 0."""
        return float(np.diff(self.true) @ self.precision[1:]) / (self.positives or math.nan)

    def sensitivity_at(self, false_count: float) -> float:
        """The best that a threshold reaches with no more false predictions than this."""
        return float(self.sensitivity[np.searchsorted(self.false, false_count, side="right") - 1])

    def froc(self, scans: int) -> list[float]:
        """Returns the sensitivity at each of ``CPM_FALSE_RATES``. False predictions were counted in ``scans``."""
        return [self.sensitivity_at(rate * scans) if scans else math.nan for rate in CPM_FALSE_RATES]

    def cpm(self, scans: int) -> float:
        return float(np.mean(self.froc(scans)))

    def full_sensitivity(self) -> tuple[float, float]:
        """The highest threshold that keeps every positive, and the share of negatives below it."""
        if not 0 < self.positives == self.true[-1]:
            return math.nan, math.nan
        index = np.searchsorted(self.true, self.positives)
        return float(self.thresholds[index]), float(1 - self.false_positive_rate[index])

    def full_precision(self) -> tuple[float, float]:
        """The lowest threshold that no negative reaches, and the share of positives that do."""
        if not (self.positives and self.false[-1]):
            return math.nan, math.nan
        index = np.count_nonzero(self.false == 0) - 1
        return float(self.thresholds[index]) if index else math.nan, float(self.sensitivity[index])


def rank(scores: Array, truth: Array, missed: int = 0) -> Ranking:
    """``missed`` is the number of positives that have no prediction, and so no score."""
    negated, steps = np.unique(-np.asarray(scores, float), return_inverse=True)
    truth = np.asarray(truth, bool)
    true, false = (np.bincount(steps[which] + 1, minlength=len(negated) + 1).cumsum() for which in (truth, ~truth))
    return Ranking(np.append(np.inf, -negated), true, false, int(true[-1]) + missed)
