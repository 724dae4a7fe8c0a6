"""What training the lesion study's two detectors has in common."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from breast_dce.inference.study_detectors import SliceSearch, box_pixels
from breast_dce.io.slice_table import SliceRow
from breast_dce.metrics.detection import Candidates
from breast_dce.networks.model_folder import seen_patients
from breast_dce.networks.study_models import SLICE_INPUTS, StudyDetectorCard
from breast_dce.training.labels import PARTS
from breast_dce.training.splits import split_patients
from breast_dce.training.study.recipes import StudyRecipe
from breast_dce.training.study.scans import Scan, find_scans


@dataclass(frozen=True, eq=False)
class Split:
    train: list[Scan]
    validation: list[Scan]
    test: list[Scan]

    @property
    def scans(self) -> list[Scan]:
        return self.train + self.validation + self.test


def split_scans(rows: Sequence[SliceRow], time_points: int) -> Split:
    """The same patients are held out as for the default detectors. Of three time points, one may be missing."""
    parts = split_patients(rows)
    scans = find_scans(rows, min(time_points, 2), time_points)
    return Split(*([scan for scan in scans if parts[scan.patient] == part] for part in PARTS))


def detector_card(
    recipe: StudyRecipe, split: Split, search: SliceSearch, inherited: list[str], figures: dict[str, float], **own: Any
) -> StudyDetectorCard:
    """``inherited`` are the patients whom the starting model saw, and ``figures`` are of the test patients."""
    return StudyDetectorCard(
        inputs=SLICE_INPUTS,
        **recipe.card_fields(f"{len({scan.patient for scan in split.train})} patients"),
        seen_patients=seen_patients((scan.patient for scan in split.train + split.validation), inherited),
        held_out={"patients": len({scan.patient for scan in split.test})}
        | {name: round(value, 3) for name, value in figures.items()},
        threshold=_threshold(search, split.validation),
        input_px=recipe.input_px,
        fewest_phases=min(scan.phases for scan in split.train),
        phases=max(scan.phases for scan in split.train),
        whole_slices=search.field.own,
        field_mm=search.field.width_mm,
        **own,
    )


def _threshold(search: SliceSearch, scans: Sequence[Scan]) -> float:
    """The study sets none. This is the default detectors' rule, on one slice of each scan as the search is slow."""
    found = []
    for scan in scans:
        if (row := scan.largest_lesion_row()).box_px:
            heat = search(next(scan.slices([row]))).heat
            found.append(heat[box_pixels(row.box_px)].max(initial=0))
    # Nothing would pass a threshold of 1.
    return min(round(Candidates(np.array(found), np.empty(0), len(found)).threshold(), 3), 0.99)
