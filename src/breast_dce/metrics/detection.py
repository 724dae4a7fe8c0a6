"""The figures of a detector on slices.

A candidate is right if it lies in one of its slice's boxes. Further ones in the same box are ignored.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from breast_dce.core.grid import Array
from breast_dce.metrics.ranking import Ranking, rank

MIN_SCORE = 0.001
"""A fainter peak of the heat is no candidate."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """Of some slices: the best score in each box (0 where there is none), and the scores of all false candidates.

    Where labels are incomplete, a candidate outside the boxes may be right. Such slices add only their boxes, which
    ``incomplete`` marks. These count in sensitivities, but would inflate any figure that sets them against ``false``.
    """

    found: Array
    false: Array
    slices: int
    scans: int = 1
    incomplete: Array | bool = False

    @staticmethod
    def of_slice(points_xy: Array, scores: Array, boxes: Array | None) -> Candidates:
        """``boxes`` is one box, or (n, 4)."""
        found = [scores.max(initial=0, where=inside) for inside in in_each_box(points_xy, boxes)]
        return Candidates(np.array(found), scores[~in_box(points_xy, boxes)], 1)

    @staticmethod
    def joined(parts: Sequence[Candidates]) -> Candidates:
        found = np.concatenate([[], *(one.found for one in parts)])
        false = np.concatenate([[], *(one.false for one in parts)])
        incomplete = np.concatenate([[], *(np.broadcast_to(one.incomplete, len(one.found)) for one in parts)]) > 0
        return Candidates(found, false, sum(one.slices for one in parts), incomplete=incomplete)

    def with_labels(self, complete: bool) -> Candidates:
        """Returns what counts of these candidates, given whether all lesions are marked."""
        return self if complete else Candidates(self.found, np.empty(0), 0, 0, incomplete=True)

    def complete_part(self) -> Candidates:
        """Returns those of the completely labelled slices, which precision and ROC need."""
        return replace(self, found=self.found[~np.broadcast_to(self.incomplete, len(self.found))], incomplete=False)

    def ranking(self) -> Ranking:
        hits = self.found[self.found > 0]
        scores = np.concatenate([hits, self.false])
        return rank(scores, np.arange(len(scores)) < len(hits), missed=len(self.found) - len(hits))

    def scored_ranking(self) -> Ranking:
        """For ROC, which needs a score for every case: a box without a candidate has the lowest."""
        found = self.complete_part().found
        return rank(np.concatenate([found, self.false]), np.arange(len(found) + len(self.false)) < len(found))

    def average_precision(self) -> float:
        return self.complete_part().ranking().average_precision()

    def threshold(self) -> float:
        """The score that the lesion reaches on three slices in four.

        A lesion spans several slices and one of them is enough, whereas false candidates add up over the hundred
        slices of an exam. A threshold that is best for single slices would flood an exam with marks.
        """
        return float(np.quantile(self.found[self.found > 0], 0.25)) if self.found.any() else 1.0


def in_box(points_xy: Array, boxes: Array | None) -> Array:
    """Whether each point lies in any box."""
    return np.asarray(in_each_box(points_xy, boxes).any(axis=0))


def in_each_box(points: Array, boxes: Array | None) -> Array:
    """(box, point), for (n, axes) points and boxes that each give their low corner and then their high one."""
    corners = np.reshape([] if boxes is None else boxes, (-1, 2, 1, points.shape[1]))
    return np.asarray(((points >= corners[:, 0]) & (points <= corners[:, 1])).all(axis=2))


def detection_figures(patients: Sequence[Candidates], threshold: float) -> dict[str, float]:
    """``cpm`` is the study's: boxes found against false candidates a scan, of which a patient may have several."""
    everyone = Candidates.joined(patients)
    ranking = everyone.ranking()
    index = ranking.at(threshold)
    return {
        "average_precision": everyone.average_precision(),
        "roc_auc": everyone.scored_ranking().roc_auc(),
        "cpm": ranking.cpm(sum(one.scans for one in patients)),
        "cpm_per_slice": ranking.cpm(everyone.slices),
        "sensitivity": ranking.sensitivity[index],
        "false_candidates_per_slice": ranking.false[index] / (everyone.slices or math.nan),
    }
