"""Scoring a detector on the whole slices of a table."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from breast_dce.core.events import OnProgress, Progress
from breast_dce.core.grid import Array
from breast_dce.inference.slice_heat import CELL_PX, SliceDetector
from breast_dce.io.slice_table import SliceRow
from breast_dce.metrics.detection import MIN_SCORE, Candidates, detection_figures, in_box
from breast_dce.metrics.groups import grouped, site_groups, size_groups
from breast_dce.metrics.intervals import known, merged, with_intervals
from breast_dce.metrics.pixels import count_pixels, pixel_figures, pixel_ranking
from breast_dce.metrics.ranking import CPM_FALSE_RATES
from breast_dce.networks.inputs import detector_input
from breast_dce.networks.model_folder import Model
from breast_dce.reports.evaluation import GALLERY_TILES, Evaluation, Tile
from breast_dce.reports.evaluation_plots import froc_lines_plot, precision_lines_plot, roc_lines_plot
from breast_dce.training.labels import incomplete_warnings, is_complete
from breast_dce.training.scoring import heat_peaks
from breast_dce.training.slices import LabelledSlice, each_slice

_NOTE = (
    "They draw whole patients. The threshold is {threshold}. A candidate is a local maximum of the heat. It is right "
    "if it lies in a box of its slice, and further ones in that box are ignored. CPM is the mean share of boxes found "
    "at 1/8 to 8 false candidates. Only the table's slices were searched, and each counts by itself."
)
_NO_BOXES = "No row has a box (x0, y0, x1, y1), so every candidate counts as false and most figures are unknown."


@dataclass(frozen=True, eq=False)
class SliceHeat:
    """What a detector makes of a row: a y-x heatmap, and candidates in the row's pixels.

    ``cell_px`` is the size of the heatmap's cells in those pixels, along x and y.
    """

    heat: Array
    points_xy: Array
    scores: Array
    cell_px: tuple[float, float] = (1, 1)

    @staticmethod
    def with_peaks(heat: Array, cell_px: tuple[float, float] = (1, 1)) -> SliceHeat:
        points_xy, scores = heat_peaks(heat)
        return SliceHeat(heat, points_xy / CELL_PX * cell_px, scores, cell_px)


@dataclass(frozen=True, eq=False)
class _Searched:
    """A slice's candidates, the best first, in the table's pixels. ``counted`` picks the boxes that count."""

    row: SliceRow
    points_xy: Array
    scores: Array
    counted: tuple[int, ...]

    @property
    def boxes(self) -> Array:
        return np.reshape(self.row.boxes_px, (-1, 4))

    @cached_property
    def candidates(self) -> Candidates:
        own = Candidates.of_slice(self.points_xy, self.scores, self.boxes)
        return replace(own, found=own.found[list(self.counted)]).with_labels(is_complete(self.row))

    def size_mm(self, index: int) -> float:
        assert self.row.mm_per_px is not None
        return float(max(self.boxes[index, 2:] - self.boxes[index, :2])) * self.row.mm_per_px


def evaluate_detector(
    model: Model, rows: Sequence[SliceRow], device: torch.device, on_progress: OnProgress
) -> Evaluation:
    detector = SliceDetector(model.network, model.info.kind, device)

    def search(own: list[SliceRow]) -> Iterable[SliceHeat]:
        return (_slice_heat(detector, labelled) for labelled in each_slice(own))

    return evaluate_heat(search, model.card.threshold, rows, on_progress)


def evaluate_heat(
    search: Callable[[list[SliceRow]], Iterable[SliceHeat]],
    threshold: float,
    rows: Sequence[SliceRow],
    on_progress: OnProgress,
) -> Evaluation:
    """``search`` gets the rows of one scan, whose images alone are in memory, and answers for each."""
    scans = grouped(rows, lambda row: (row.patient, row.exam))
    slices = []
    pixels: dict[str, Array] = {}
    for index, ((patient, _), own) in enumerate(scans.items()):
        if index % 10 == 0:
            on_progress(Progress("score", f"Searching scan {index + 1} of {len(scans)}", index / len(scans)))
        for row, found in zip(own, search(own), strict=True):
            slices.append(_searched(row, found))
            if is_complete(row):
                pixels[patient] = pixels.get(patient, 0) + _pixel_counts(row, found)

    on_progress(Progress("report", "Drawing intervals and pictures", 1))
    boxed = [(one, index) for one in slices for index in one.counted]
    sizes = size_groups(boxed, lambda pair: pair[0].size_mm(pair[1]), "mm")
    pixel_counts = [counts for _, counts in sorted(pixels.items())]
    sites = grouped(slices, lambda one: one.row.columns.get("site", ""))
    candidates = Candidates.joined([one.candidates for one in slices])
    ranking, scan_count = candidates.ranking(), _complete_scans(slices)
    metrics = {
        "threshold": threshold,
        **merged(_figures(slices, threshold), with_intervals(pixel_figures, pixel_counts)),
        "froc": {
            "false_candidates": CPM_FALSE_RATES,
            "sensitivity": list(map(known, ranking.froc(scan_count))),
            "sensitivity_per_slice": list(map(known, ranking.froc(candidates.slices))),
        },
        "by_site": {site: _figures(some, threshold) for site, some in site_groups(sites)},
        "by_size": {name: _figures(_narrowed(some), threshold) for name, some in sizes},
    }
    predictions = [["patient", "slice", "x", "y", "score"]] + [
        [one.row.patient, one.row.slice, f"{x:.2f}", f"{y:.2f}", f"{score:.6f}"]
        for one in slices
        for (x, y), score in zip(one.points_xy, one.scores, strict=True)
    ]
    plots = (
        []
        if not len(candidates.complete_part().found)
        else [
            precision_lines_plot(
                {"candidates": candidates.complete_part().ranking(), "pixels": pixel_ranking(pixel_counts)}
            ),
            roc_lines_plot({"candidates": candidates.scored_ranking(), "pixels": pixel_ranking(pixel_counts)}),
            froc_lines_plot(
                {"a scan": (ranking, scan_count), "a slice": (ranking, candidates.slices)}, "False candidates"
            ),
        ]
    )
    return Evaluation(
        metrics,
        predictions,
        plots,
        _galleries(slices, threshold),
        incomplete_warnings(rows, "Rows") if boxed else [_NO_BOXES],
        title="Lesion detector",
        counts=("patients", "slices", "boxes"),
        chief=("average_precision", "cpm", "sensitivity", "false_candidates_per_slice"),
        names={"roc_auc": "ROC AUC per candidate"},
        note=_NOTE.format(threshold=threshold),
        gallery_note="Pictures show the first subtraction, one for a patient, by its row in the table. Yellow is the "
        "box, and blue the candidate.",
    )


def _slice_heat(detector: SliceDetector, labelled: LabelledSlice) -> SliceHeat:
    inputs = detector_input(torch.from_numpy(labelled.phases))[None]
    height, width = inputs.shape[-2:]
    heat = detector(functional.pad(inputs, (0, -width % CELL_PX, 0, -height % CELL_PX)))[0][0]
    points_xy, scores = heat_peaks(heat)
    along_x, along_y = labelled.table_px_per_px
    points_xy = points_xy.clip(0, (width - 0.5, height - 0.5)) * (along_x, along_y)
    return SliceHeat(heat, points_xy, scores, (CELL_PX * along_x, CELL_PX * along_y))


def _searched(row: SliceRow, found: SliceHeat) -> _Searched:
    best = np.argsort(-found.scores, kind="stable")[: np.count_nonzero(found.scores >= MIN_SCORE)]
    # Rounded as they are written, so that every figure can be computed again from the file.
    points_xy, scores = found.points_xy[best].round(2), found.scores[best].astype(float).round(6)
    return _Searched(row, points_xy, scores, tuple(range(len(row.boxes_px))))


def _pixel_counts(row: SliceRow, found: SliceHeat) -> Array:
    """A cell is lesion if its middle lies in an outline, or without one in a box."""
    y, x = ((np.arange(cells) + 0.5) * px for cells, px in zip(found.heat.shape, found.cell_px[::-1], strict=True))
    if "lesion" in row.images:
        outlines = row.read("lesion").take(y.astype(int), 0, mode="clip").take(x.astype(int), 1, mode="clip")
        return count_pixels(found.heat, outlines > 0)
    lesion = np.zeros(found.heat.shape, bool)
    for x0, y0, x1, y1 in row.boxes_px:
        lesion |= np.outer((y0 <= y) & (y <= y1), (x0 <= x) & (x <= x1))
    return count_pixels(found.heat, lesion)


def _complete_scans(slices: Iterable[_Searched]) -> int:
    return len({(one.row.patient, one.row.exam) for one in slices if is_complete(one.row)})


def _narrowed(boxes: Sequence[tuple[_Searched, int]]) -> list[_Searched]:
    by_slice = grouped(boxes, lambda pair: pair[0])
    return [replace(one, counted=tuple(index for _, index in own)) for one, own in by_slice.items()]


def _figures(slices: Sequence[_Searched], threshold: float) -> dict[str, Any]:
    by_patient = grouped(slices, lambda one: one.row.patient)
    patients = [
        replace(Candidates.joined([one.candidates for one in own]), scans=_complete_scans(own))
        for _, own in sorted(by_patient.items())
    ]
    counts = {"patients": len(patients), "slices": len(slices), "boxes": sum(len(one.found) for one in patients)}
    return counts | with_intervals(partial(detection_figures, threshold=threshold), patients)


def _galleries(slices: Sequence[_Searched], threshold: float) -> dict[str, list[Tile]]:
    boxed = [replace(one, counted=(index,)) for one in slices for index in one.counted]
    boxed.sort(key=lambda one: -one.candidates.found[0])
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
        boxes = one.boxes[list(one.counted)]
        marks = np.flatnonzero(in_box(one.points_xy, boxes) == inside)
        score, point_xy = (one.scores[marks[0]], one.points_xy[marks[0]]) if len(marks) else (0, None)
        tiles.append(Tile(one.row.read("post1") - one.row.read("pre"), one.row.number, score, boxes.tolist(), point_xy))
    return tiles
