"""The curves of an evaluation. Both axes of a plot run from 0 to 1."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from breast_dce.core.grid import Array
from breast_dce.metrics.calibration import Reliability
from breast_dce.metrics.ranking import CPM_FALSE_RATES, Ranking

Points = list[tuple[float, float]]
_SHARES = ("0", "0.2", "0.4", "0.6", "0.8", "1")


@dataclass(frozen=True)
class Plot:
    """``lines`` go by their names in the legend. ``x_ticks`` are evenly spaced."""

    title: str
    x_title: str
    y_title: str
    lines: dict[str, Points]
    dots: Points = field(default_factory=list)
    x_ticks: tuple[str, ...] = _SHARES
    y_ticks: tuple[str, ...] = _SHARES
    diagonal: bool = False


def roc_lines_plot(rankings: dict[str, Ranking]) -> Plot:
    """A ranking of one class only has no line."""
    drawn = {name: one for name, one in rankings.items() if one.positives and one.false[-1]}
    lines = {name: _points(one.false_positive_rate, one.sensitivity) for name, one in drawn.items()}
    return Plot("ROC", "1 − specificity", "Sensitivity", lines, diagonal=True)


def precision_lines_plot(rankings: dict[str, Ranking]) -> Plot:
    """In steps, whose area is the average precision."""
    drawn = {name: one for name, one in rankings.items() if one.positives}
    lines = {name: _points(one.sensitivity.repeat(2)[:-1], one.precision.repeat(2)[1:]) for name, one in drawn.items()}
    return Plot("Precision and recall", "Recall", "Precision", lines)


def froc_lines_plot(rankings: dict[str, tuple[Ranking, int]], x_title: str) -> Plot:
    """Each ranking comes with the number of scans that its false candidates are shared among."""
    along = np.linspace(0, 1, 301)
    rates = np.geomspace(CPM_FALSE_RATES[0], CPM_FALSE_RATES[-1], len(along))
    lines = {
        name: _points(along, np.array([ranking.sensitivity_at(rate * scans) for rate in rates]))
        for name, (ranking, scans) in rankings.items()
    }
    ticks = tuple(f"{rate:g}" if rate >= 1 else f"1/{1 / rate:g}" for rate in CPM_FALSE_RATES)
    return Plot("FROC", x_title, "Share found", lines, x_ticks=ticks)


def epoch_plot(title: str, curves: dict[str, list[float]]) -> Plot:
    """Each curve has a value for each epoch."""
    values = np.concatenate(list(curves.values()))
    low, high = min(values.min(), 0), max(values.max(), 0)
    step = float(f"{(high - low) / 4 or 1:.1g}")
    levels = step * np.arange(math.floor(low / step), max(math.ceil(high / step), 1) + 1)
    epochs = max(map(len, curves.values()))
    x_ticks = range(0, epochs + math.ceil(epochs / 5), math.ceil(epochs / 5))
    lines = {
        name: _points(np.arange(1, len(own) + 1) / x_ticks[-1], (np.array(own) - levels[0]) / np.ptp(levels))
        for name, own in curves.items()
    }
    ends = [points[-1] for points in lines.values() if len(points) == 1]
    return Plot(title, "Epoch", "", lines, ends, tuple(map(str, x_ticks)), tuple(f"{level:g}" for level in levels))


def calibration_plot(bins: Reliability) -> Plot:
    points = _points(bins.predicted, bins.observed)
    return Plot("Calibration", "Mean probability", "Share that is malignant", {"model": points}, points, diagonal=True)


def _points(x: Array, y: Array) -> Points:
    """Without points too close to tell apart, so that a large cohort does not make a large page."""
    return list(dict.fromkeys(zip(x.round(3).tolist(), y.round(3).tolist(), strict=True)))
