"""How well two sets of ordered grades agree. A figure that the cases cannot give is NaN."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from breast_dce.core.grid import Array

Category = TypeVar("Category")


def confusion(first: Sequence[Category], second: Sequence[Category], categories: Sequence[Category]) -> Array:
    """Counts, with a row for each category of ``first`` and a column for each of ``second``."""
    counts = np.zeros((len(categories), len(categories)), int)
    for one, other in zip(first, second, strict=True):
        counts[categories.index(one), categories.index(other)] += 1
    return counts


def weighted_kappa(first: Sequence[Category], second: Sequence[Category], categories: Sequence[Category]) -> float:
    """Cohen's kappa with quadratic weights. ``categories`` are in rising order, and include those that nobody gave."""
    return kappa_of(confusion(first, second, categories))


def kappa_of(counts: Array) -> float:
    """The quadratically weighted kappa of a confusion matrix."""
    steps = np.arange(len(counts))
    cost = np.subtract.outer(steps, steps) ** 2
    by_chance = (np.outer(counts.sum(axis=1), counts.sum(axis=0)) * cost).sum()
    return float(1 - (counts * cost).sum() * counts.sum() / by_chance) if by_chance else math.nan
