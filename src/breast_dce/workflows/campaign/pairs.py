"""How well two readers agree, exam by exam and in all."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from breast_dce.core.review import BREAST_TERMS
from breast_dce.metrics.agreement import weighted_kappa
from breast_dce.metrics.outlines import dice, surface_distances_mm
from breast_dce.workflows.campaign.opinions import Opinion, Site, sites_of

COUNTS = ("lesions_of_both", "only_first", "only_second")
MEASURES = ("dice", "mean_surface_mm", "hausdorff_95_mm")
SCALES: dict[str, Sequence[str]] = {
    "any_lesion": ("no", "yes"),
    "birads": ("1", "2", "3", "4", "5", "6"),
    "bpe": BREAST_TERMS["bpe"],
    "density": BREAST_TERMS["density"],
}


class Pair:
    def __init__(self, first: str, second: str) -> None:
        self.readers = first, second
        self.exams: list[dict[str, Any]] = []
        self._grades: dict[str, list[tuple[str, str]]] = defaultdict(list)

    def add(self, exam_id: str, opinions: dict[str, Opinion]) -> None:
        """Only these two count. A third reader's outline could join lesions that they hold apart."""
        first, second = (opinions[reader] for reader in self.readers)
        for name in first.terms.keys() & second.terms.keys():
            self._grade(name.partition("_")[0], first.terms[name], second.terms[name])
        row: dict[str, Any] = {"id": exam_id} | dict.fromkeys((*COUNTS, *MEASURES))
        if first.lesions is not None and second.lesions is not None:
            self._grade("any_lesion", *("yes" if opinion.lesions else "no" for opinion in (first, second)))
            row |= self._outlines(sites_of(dict(zip(self.readers, (first.lesions, second.lesions), strict=True))))
        self.exams.append(row)

    def summary(self) -> dict[str, Any]:
        """The measures are means over the exams that have them. What cannot be had is None."""
        figures: dict[str, Any] = {"readers": list(self.readers), "exams": len(self.exams)}
        figures |= {name: sum(row[name] or 0 for row in self.exams) for name in COUNTS}
        for name in MEASURES:
            values = [row[name] for row in self.exams if row[name] is not None]
            figures[name] = {"value": round(float(np.mean(values)), 3) if values else None, "n": len(values)}
        for name, scale in SCALES.items():
            grades = self._grades[name]
            kappa = weighted_kappa([one for one, _ in grades], [other for _, other in grades], scale)
            figures[f"kappa_{name}"] = {
                "value": None if len(grades) < 2 or math.isnan(kappa) else round(kappa, 3),
                "n": len(grades),
            }
        return figures

    def _grade(self, name: str, one: str, other: str) -> None:
        if name == "birads":
            # 4A to 4C count as 4. Category 0 is on no scale.
            one, other = one[0], other[0]
        if {one, other} <= set(SCALES.get(name, ())):
            self._grades[name].append((one, other))

    def _outlines(self, sites: list[Site]) -> dict[str, Any]:
        first, second = ([site.outlines[name] for site in sites if name in site.outlines] for name in self.readers)
        shared = [site for site in sites if site.outlines.keys() >= set(self.readers)]
        row: dict[str, Any] = {"dice": dice(first, second)}
        row |= zip(COUNTS, (len(shared), len(first) - len(shared), len(second) - len(shared)), strict=True)
        if shared:
            mm = np.concatenate(
                [surface_distances_mm(*(site.outlines[name] for name in self.readers)) for site in shared]
            )
            row |= {"mean_surface_mm": float(mm.mean()), "hausdorff_95_mm": float(np.percentile(mm, 95))}
        return row
