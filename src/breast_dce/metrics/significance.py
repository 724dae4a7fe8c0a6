"""Exact intervals, and tests between two graders of the same cases.

A patient's breasts and exams are alike, so the tests take each case's patient. With one case a patient they are
DeLong's test and the exact McNemar test. Both are two-sided. What the cases cannot give is NaN.
"""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from breast_dce.core.grid import Array


def exact_interval(hits: int, cases: int) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval of a share."""
    low = special.betaincinv(hits, cases - hits + 1, 0.025) if hits else 0.0
    high = special.betaincinv(hits + 1, cases - hits, 0.975) if hits < cases else 1.0
    return float(low), float(high)


def delong(first: Array, second: Array, truth: Array, patients: Array) -> float:
    """The p-value of the difference between two scores' ROC AUCs, with Obuchowski's variance for clusters (1997)."""
    _, patient = np.unique(patients, return_inverse=True)
    count, truth = patient.max() + 1, np.asarray(truth, bool)
    sizes = [len(np.unique(patient[kind])) for kind in (truth, ~truth)]
    if min(sizes) < 2:
        return math.nan
    gains = (
        _share_below(first[truth], first[~truth]) - _share_below(second[truth], second[~truth]),
        _share_below(second[~truth], second[truth]) - _share_below(first[~truth], first[truth]),
    )
    difference = gains[0].mean()
    positive, negative = (
        np.bincount(patient[kind], gain - difference, count) / len(gain)
        for kind, gain in zip((truth, ~truth), gains, strict=True)
    )
    variance = sum(
        size / (size - 1) * product
        for size, product in zip(
            (*sizes, count), (positive @ positive, negative @ negative, 2 * positive @ negative), strict=True
        )
    )
    if variance < 1e-15:
        return 1.0 if abs(difference) < 1e-12 else math.nan
    return math.erfc(abs(difference) / math.sqrt(2 * variance))


def mcnemar(first_right: Array, second_right: Array, patients: Array) -> float:
    """The chance of so large a lead in right answers, if each patient were as likely to favour either grader."""
    _, patient = np.unique(patients, return_inverse=True)
    leads = np.bincount(patient, np.asarray(first_right, int) - np.asarray(second_right, int)).astype(int)
    chances = np.ones(1)
    for lead in np.abs(leads[leads != 0]):
        chances = (np.pad(chances, (0, lead)) + np.pad(chances, (lead, 0))) / 2
    smaller = min(leads[leads > 0].sum(), -leads[leads < 0].sum())
    return min(1.0, 2 * float(chances[: smaller + 1].sum()))


def bonferroni(p_values: Array) -> Array:
    """Tests that could not be made do not count."""
    return np.minimum(p_values * np.count_nonzero(~np.isnan(p_values)), 1)


def _share_below(scores: Array, others: Array) -> Array:
    """For each score, the share of the others that are lower. Equal ones count half."""
    ordered = np.sort(others)
    return (np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")) / (2 * len(others))
