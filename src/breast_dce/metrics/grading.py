"""The figures of a grader with four ordered categories, of which the upper two pool into "high"."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from breast_dce.core.grid import Array
from breast_dce.metrics.agreement import kappa_of
from breast_dce.metrics.groups import grouped
from breast_dce.metrics.intervals import known, with_intervals
from breast_dce.metrics.ranking import Ranking, rank
from breast_dce.metrics.significance import exact_interval

CATEGORIES, FIRST_HIGH = 4, 2
POOR_KAPPA = 0.4


class Verdict(NamedTuple):
    """Categories count from 0. ``score`` rises with the odds of "high". Only a network has ``probabilities``."""

    category: int
    score: float
    probabilities: tuple[float, ...] = ()

    @classmethod
    def of(cls, probabilities: Sequence[float]) -> Verdict:
        """Rounded as it is written, so that every figure can be computed again from a file."""
        rounded = tuple(round(float(one), 6) for one in probabilities)
        return cls(int(np.argmax(rounded)), round(sum(rounded[FIRST_HIGH:]), 6), rounded)


class GradedCase(NamedTuple):
    """An exam or a breast."""

    patient: str
    truth: int
    verdict: Verdict


def grade_figures(cases: Sequence[GradedCase]) -> dict[str, float | None]:
    return {name: known(value) for name, value in _figures(_columns(cases)).items()}


def grade_figures_with_intervals(cases: Sequence[GradedCase]) -> dict[str, Any]:
    """A share's interval is exact. Where a patient has several cases, it is widened to hold the bootstrap's too."""
    patients = [_columns(own) for _, own in sorted(grouped(cases, lambda case: case.patient).items())]
    figures = with_intervals(lambda drawn: _figures(np.concatenate([_columns([]), *drawn])), patients)
    for name, (hits, total) in _shares(confusion_of(cases)).items():
        if total:
            bounds = list(exact_interval(hits, total))
            if len(patients) < len(cases):
                bounds += figures["intervals"][name] or []
            figures["intervals"][name] = [round(min(bounds), 4), round(max(bounds), 4)]
    return {"patients": len(patients), "cases": len(cases)} | figures


def confusion_of(cases: Sequence[GradedCase]) -> Array:
    """A row for each true category, and a column for each given one."""
    return _confusion(_columns(cases))


def pooled(counts: Array) -> Array:
    """A confusion matrix of low and high."""
    return counts.reshape(2, FIRST_HIGH, 2, FIRST_HIGH).sum(axis=(1, 3))


def rankings(cases: Sequence[GradedCase]) -> tuple[Ranking, list[Ranking]]:
    """Of high against low, and of each category against the rest, which needs probabilities."""
    return _rankings(_columns(cases))


def by_category(counts: Array) -> dict[str, Array]:
    """Each category against the rest."""
    hits, true, given, total = np.diag(counts), counts.sum(axis=1), counts.sum(axis=0), counts.sum()
    rightly_not = total - true - given + hits
    with np.errstate(invalid="ignore"):
        return {
            "precision": hits / given,
            "recall": hits / true,
            "specificity": rightly_not / (total - true),
            "f1": 2 * hits / (true + given),
            "accuracy": (hits + rightly_not) / total,
        }


def _figures(columns: Array) -> dict[str, float]:
    counts = _confusion(columns)
    each, (high, against_rest) = by_category(counts), _rankings(columns)
    shares = {name: hits / total if total else math.nan for name, (hits, total) in _shares(counts).items()}
    # As in scikit-learn: a category that nobody gave does not count, and one that only one party gave counts as 0.
    used = counts.any(axis=0) | counts.any(axis=1)
    return {
        "accuracy": shares.pop("accuracy"),
        "weighted_kappa": kappa_of(counts),
        "one_vs_rest_accuracy": _mean(each["accuracy"]),
        "macro_precision": _mean(np.nan_to_num(each["precision"][used])),
        "macro_recall": _mean(np.nan_to_num(each["recall"][used])),
        "macro_specificity": _mean(each["specificity"][used]),
        "macro_f1": _mean(each["f1"][used]),
        "one_vs_rest_roc_auc": _mean(np.array([one.roc_auc() for one in against_rest])),
        "pooled_roc_auc": high.roc_auc(),
        **shares,
    }


def _shares(counts: Array) -> dict[str, tuple[int, int]]:
    (low, false_high), (false_low, high) = pooled(counts).tolist()
    return {
        "accuracy": (int(counts.trace()), int(counts.sum())),
        "pooled_accuracy": (low + high, int(counts.sum())),
        "pooled_sensitivity": (high, high + false_low),
        "pooled_specificity": (low, low + false_high),
    }


def _columns(cases: Sequence[GradedCase]) -> Array:
    """A row a case: truth, category, score, and the probabilities or NaN."""
    rows = [
        (truth, one.category, one.score, *(one.probabilities or [math.nan] * CATEGORIES)) for _, truth, one in cases
    ]
    return np.array(rows, float).reshape(-1, 3 + CATEGORIES)


def _confusion(columns: Array) -> Array:
    cells = (CATEGORIES * columns[:, 0] + columns[:, 1]).astype(int)
    return np.bincount(cells, minlength=CATEGORIES**2).reshape(CATEGORIES, CATEGORIES)


def _rankings(columns: Array) -> tuple[Ranking, list[Ranking]]:
    truth, probabilities = columns[:, 0], columns[:, 3:]
    categories = range(0 if np.isnan(probabilities).any() else CATEGORIES)
    return rank(columns[:, 2], truth >= FIRST_HIGH), [rank(probabilities[:, one], truth == one) for one in categories]


def _mean(values: Array) -> float:
    values = values[~np.isnan(values)]
    return float(values.mean()) if values.size else math.nan


def failed_validation(held_out: Mapping[str, Any]) -> str | None:
    """Returns a sentence if the held-out figures of a grader or a scale are too poor for it to be used."""
    for name, kappa in held_out.items():
        if name.endswith("weighted_kappa") and (kappa is None or kappa < POOR_KAPPA):
            shown = "unknown" if kappa is None else kappa
            return f"Agreement with the grades of held-out patients is poor (weighted kappa {shown})."
    return None
