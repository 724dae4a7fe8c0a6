"""Scoring a detector on the whole slices of a table."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from breast_dce.core.events import OnProgress, Progress
from breast_dce.core.grid import Array
from breast_dce.inference.slice_heat import CELL_PX, SliceDetector
from breast_dce.io.slice_table import SliceRow
from breast_dce.metrics.detection import Candidates, detection_figures, in_box
from breast_dce.metrics.groups import grouped, size_groups
from breast_dce.metrics.intervals import known, with_intervals
from breast_dce.metrics.ranking import CPM_FALSE_RATES
from breast_dce.networks.inputs import detector_input
from breast_dce.networks.model_folder import Model
from breast_dce.reports.evaluation import GALLERY_TILES, Evaluation, Tile
from breast_dce.reports.evaluation_plots import froc_plot, precision_plot
from breast_dce.training.scoring import heat_peaks
from breast_dce.training.slices import LabelledSlice, load_slices, rows_by_patient

_MIN_SCORE = 0.001
_NO_BOXES = "No row has a box (x0, y0, x1, y1), so every candidate counts as false and most figures are unknown."


@dataclass(frozen=True, eq=False)
class _Searched:
    """A slice's candidates, the best first, in the table's pixels."""

    row: SliceRow
    points_xy: Array
    scores: Array

    @property
    def box(self) -> Array | None:
        return None if self.row.box_px is None else np.array(self.row.box_px)

    @cached_property
    def candidates(self) -> Candidates:
        return Candidates.of_slice(self.points_xy, self.scores, self.box)

    def size_mm(self) -> float:
        assert self.box is not None and self.row.mm_per_px is not None
        return float(max(self.box[2:] - self.box[:2])) * self.row.mm_per_px


def evaluate_detector(
    model: Model, rows: Sequence[SliceRow], device: torch.device, on_progress: OnProgress
) -> Evaluation:
    """Only one patient's images are in memory at a time."""
    detector = SliceDetector(model.network, model.info.kind, device)
    patients = rows_by_patient(rows)
    slices = []
    for index, own in enumerate(patients.values()):
        if index % 10 == 0:
            on_progress(Progress("score", f"Searching patient {index + 1} of {len(patients)}", index / len(patients)))
        slices += [_search(detector, row, labelled) for row, labelled in zip(own, load_slices(own), strict=True)]

    on_progress(Progress("report", "Drawing intervals and pictures", 1))
    threshold = model.card.threshold
    boxed = [one for one in slices if one.row.box_px]
    sites = grouped(slices, lambda one: one.row.columns.get("site", ""))
    ranking = Candidates.joined([one.candidates for one in slices]).ranking()
    metrics = {
        "threshold": threshold,
        **_figures(slices, threshold),
        "froc": {
            "false_candidates": CPM_FALSE_RATES,
            "sensitivity": [known(ranking.sensitivity_at(rate * len(patients))) for rate in CPM_FALSE_RATES],
            "sensitivity_per_slice": [known(ranking.sensitivity_at(rate * len(slices))) for rate in CPM_FALSE_RATES],
        },
        "by_site": {site or "no site": _figures(some, threshold) for site, some in sorted(sites.items()) if any(sites)},
        "by_size": {name: _figures(some, threshold) for name, some in size_groups(boxed, _Searched.size_mm, "mm")},
    }
    predictions = [["patient", "slice", "x", "y", "score"]] + [
        [one.row.patient, one.row.slice, f"{x:.2f}", f"{y:.2f}", f"{score:.6f}"]
        for one in slices
        for (x, y), score in zip(one.points_xy, one.scores, strict=True)
    ]
    plots = [precision_plot(ranking), froc_plot(ranking, len(patients), len(slices))] if boxed else []
    return Evaluation(metrics, predictions, plots, _galleries(slices, threshold), [] if boxed else [_NO_BOXES])


def _search(detector: SliceDetector, row: SliceRow, labelled: LabelledSlice) -> _Searched:
    inputs = detector_input(torch.from_numpy(labelled.phases))[None]
    height, width = inputs.shape[-2:]
    points_xy, scores = heat_peaks(detector(functional.pad(inputs, (0, -width % CELL_PX, 0, -height % CELL_PX)))[0][0])
    best = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= _MIN_SCORE)]
    points_xy = points_xy[best].clip(0, (width - 0.5, height - 0.5)) * labelled.table_px_per_px
    # Rounded as they are written, so that every figure can be computed again from the file.
    return _Searched(row, points_xy.round(2), scores[best].astype(float).round(6))


def _figures(slices: Sequence[_Searched], threshold: float) -> dict[str, Any]:
    by_patient = grouped(slices, lambda one: one.row.patient)
    patients = [Candidates.joined([one.candidates for one in own]) for _, own in sorted(by_patient.items())]
    counts = {"patients": len(patients), "slices": len(slices), "boxes": sum(len(one.found) for one in patients)}
    return counts | with_intervals(partial(detection_figures, threshold=threshold), patients)


def _galleries(slices: Sequence[_Searched], threshold: float) -> dict[str, list[Tile]]:
    boxed = sorted((one for one in slices if one.row.box_px), key=lambda one: -one.candidates.found[0])
    false = [one for one in slices if (one.candidates.false >= threshold).any()]
    return {
        "Boxes found, the surest first": _tiles((one for one in boxed if one.candidates.found[0] >= threshold), True),
        "Boxes missed, the faintest first": _tiles(
            (one for one in boxed[::-1] if one.candidates.found[0] < threshold), True
        ),
        "False candidates, the surest first": _tiles(sorted(false, key=lambda one: -one.candidates.false[0]), False),
    }


def _tiles(slices: Iterable[_Searched], inside: bool) -> list[Tile]:
    """Each patient's first slice, marked with its best candidate inside or outside the box."""
    tiles = []
    for one, *_ in list(grouped(slices, lambda one: one.row.patient).values())[:GALLERY_TILES]:
        marks = np.flatnonzero(in_box(one.points_xy, one.box) == inside)
        score, point_xy = (one.scores[marks[0]], one.points_xy[marks[0]]) if len(marks) else (0, None)
        tiles.append(Tile(one.row.read("post1") - one.row.read("pre"), one.row.number, score, one.row.box_px, point_xy))
    return tiles
