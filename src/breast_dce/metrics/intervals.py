"""Confidence intervals that draw whole patients, since the slices of one patient are not independent."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

DRAWS = 1000
MIN_PATIENTS = 5
"""Fewer patients cannot show how much patients differ, and would give a falsely narrow interval."""

Patient = TypeVar("Patient")


def with_intervals(
    figures: Callable[[Sequence[Patient]], dict[str, float]], patients: Sequence[Patient]
) -> dict[str, Any]:
    """The figures of these patients, and under ``intervals`` their 95% percentile bootstrap intervals.

    NaN becomes None. Draws that cannot give a figure, such as those with one class only, do not count for it.
    """
    values = figures(patients)
    rng = np.random.default_rng(0)
    count = len(patients)
    picks = (rng.integers(count, size=count) for _ in range(DRAWS if count >= MIN_PATIENTS else 0))
    draws = [figures([patients[index] for index in pick]) for pick in picks]
    intervals = {}
    for name in values:
        drawn = [draw[name] for draw in draws if not math.isnan(draw[name])]
        intervals[name] = np.percentile(drawn, [2.5, 97.5]).round(4).tolist() if drawn else None
    return {name: known(value) for name, value in values.items()} | {"intervals": intervals}


def merged(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    """Two results of ``with_intervals`` as one."""
    return first | second | {"intervals": first["intervals"] | second["intervals"]}


def known(value: float, digits: int = 4) -> float | None:
    return None if math.isnan(value) else round(float(value), digits)
