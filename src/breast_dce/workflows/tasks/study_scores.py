"""Scoring a published detector: as the default ones are, and by its windows or boxes, as the study does."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logit
from skimage.transform import resize_local_mean

from breast_dce.core.grid import Array, bounding_box
from breast_dce.core.result import Analysis
from breast_dce.inference.slice_heat import CELL_PX
from breast_dce.inference.study_detectors import Found, SliceSearch, StudyDetector, load_study_detector
from breast_dce.inference.study_slices import StudySlice
from breast_dce.io.slice_table import SliceRow
from breast_dce.measure.regions import Region
from breast_dce.metrics.intervals import merged, with_intervals
from breast_dce.metrics.pixels import LEVELS, count_pixels, pixel_ranking
from breast_dce.metrics.ranking import Ranking
from breast_dce.metrics.study import right_boxes, right_windows
from breast_dce.networks.inputs import PIXEL_MM
from breast_dce.reports.evaluation import Evaluation
from breast_dce.reports.evaluation_plots import froc_lines_plot, precision_lines_plot, roc_lines_plot
from breast_dce.training.labels import is_complete
from breast_dce.training.slices import REQUIRED_COLUMNS
from breast_dce.training.study.scans import find_scans, lesion_masks
from breast_dce.workflows.cohort_slices import is_exam_table, slice_rows
from breast_dce.workflows.jobs import ScoringJob
from breast_dce.workflows.models import named_search
from breast_dce.workflows.tasks.detector_scores import SliceHeat, evaluate_heat
from breast_dce.workflows.tasks.exam_scores import score_exams, search_exams

_COUNTS = "study.npz"
_MAX_LOGIT = 20
_UNITS = {"resnet": "window", "yolo": "box"}
_RULES = {
    "resnet": "a window in the breast mask shows a lesion if it holds over half of it, or is over half filled by it",
    "yolo": "a box is right if it overlaps a lesion's by over half their union",
}


@dataclass
class _Tally:
    """A patient's wrong and right windows or boxes, by level of score. ``missed`` lesions have no prediction."""

    counts: Array = field(default_factory=lambda: np.zeros((2, LEVELS + 1), int))
    missed: int = 0
    scans: int = 0

    def add(self, kind: str, predictions: Array, lesions: Sequence[Array], boxes: Array) -> None:
        """Of one slice, with a mask and a box for each of its lesions."""
        right = right_boxes(predictions, boxes) if kind == "yolo" else right_windows(predictions, lesions)
        if kind == "yolo" or not len(predictions):
            self.missed += len(boxes) - int(right.sum())
        # Levels of log odds, as the CPM depends on the order of scores that are all but 1.
        self.counts += count_pixels(logit(predictions[:, 4]) / (2 * _MAX_LOGIT) + 0.5, right)


@dataclass(frozen=True, eq=False)
class _Recorded(SliceSearch):
    """Keeps each slice's windows or boxes, so that the analysis of an exam need not be followed by a second search."""

    made: list[Array] = field(default_factory=list)

    def __call__(self, one: StudySlice) -> Found:
        found = super().__call__(one)
        self.made.append(found.predictions)
        return found


def evaluate(model: Path, job: ScoringJob) -> Evaluation:
    detector = load_study_detector(model, job.device)
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    if is_exam_table(job.table):
        evaluation = _on_exams(model, detector, job, tallies)
    else:
        evaluation = _on_slices(detector, job, tallies)
    return _with_study_figures(evaluation, [tallies[patient] for patient in sorted(tallies)], detector.info.kind)


def _on_exams(model: Path, detector: StudyDetector, job: ScoringJob, tallies: dict[str, _Tally]) -> Evaluation:
    kind, search = detector.info.kind, _Recorded(**vars(detector.search))
    recorded: dict[str, Any] = {kind: replace(detector, search=search)}
    whole = named_search([model], job.device)
    whole = replace(whole, detectors=replace(whole.detectors, **recorded))

    def count(analysis: Analysis, lesions: list[Region], folder: Path) -> None:
        tally, (depth, *shape) = _Tally(), analysis.exam.grid.shape
        # An exam without contrast is not searched.
        made = search.made[-depth:] if analysis.heatmaps else [np.empty((0, 5))] * depth
        search.made.clear()
        for index, predictions in enumerate(made):
            masks = [mask for lesion in lesions if (mask := _on_slice(lesion, index, shape)).any()]
            boxes = [(x.start, y.start, x.stop, y.stop) for _, y, x in (bounding_box(mask[None]) for mask in masks)]
            tally.add(kind, predictions, masks, np.reshape(boxes, (-1, 4)))
        np.savez(folder / _COUNTS, counts=tally.counts, missed=tally.missed)

    exams = search_exams(whole, kind, job, count)
    for exam in (one for one in exams if one.row.lesions and is_complete(one.row)):
        tally = tallies[exam.row.patient]
        with np.load(exam.folder / _COUNTS) as saved:
            tally.counts += saved["counts"]
            tally.missed += int(saved["missed"])
        tally.scans += 1
    return score_exams(exams, whole, kind, job)


def _on_slice(lesion: Region, index: int, shape: Sequence[int]) -> Array:
    mask = np.zeros(shape, bool)
    if lesion.box[0].start <= index < lesion.box[0].stop:
        mask[lesion.box[1:]] = lesion.mask[index - lesion.box[0].start]
    return mask


def _on_slices(detector: StudyDetector, job: ScoringJob, tallies: dict[str, _Tally]) -> Evaluation:
    rows = slice_rows(job, REQUIRED_COLUMNS)
    scans = {scan.patient: scan for scan in find_scans(rows, detector.card.fewest_phases, detector.card.phases)}

    def search(own: list[SliceRow]) -> Iterator[SliceHeat]:
        scan = scans[own[0].patient]
        tally = tallies[own[0].patient] if all(map(is_complete, own)) else _Tally()
        tally.scans += 1
        for row, one in zip(own, scan.slices(own), strict=True):
            found, masks = detector.search(one), lesion_masks(row, one.tissue.shape)
            tally.add(detector.info.kind, found.predictions, masks, np.reshape(row.boxes_px, (-1, 4)))
            yield _with_candidates(found, one.mm_per_px)

    return evaluate_heat(search, detector.threshold, rows, job.on_progress)


def _with_candidates(found: Found, mm_per_px: float) -> SliceHeat:
    """The boxes' centres, or the spline's peaks on cells as large as those of the default detectors' heatmaps."""
    if found.spline is None:
        return SliceHeat(
            found.heat, (found.predictions[:, :2] + found.predictions[:, 2:4]) / 2, found.predictions[:, 4]
        )
    cells = np.ceil(np.multiply(found.heat.shape, mm_per_px / (CELL_PX * PIXEL_MM))).astype(int)
    along_y, along_x = found.heat.shape / cells
    peaks = SliceHeat.with_peaks(resize_local_mean(found.peaked(), tuple(cells)), (along_x, along_y))
    return SliceHeat(found.heat, peaks.points_xy, peaks.scores)


def _rankings(tallies: Sequence[_Tally]) -> tuple[Ranking, Ranking]:
    """A missed lesion is never found in the first. In the second, which is for the ROC curve, it scores 0."""
    counts, missed = sum((one.counts for one in tallies), _Tally().counts), sum(one.missed for one in tallies)
    found = pixel_ranking([counts])
    counts[1, 0] += missed
    return replace(found, positives=found.positives + missed), pixel_ranking([counts])


def _figures(tallies: Sequence[_Tally]) -> dict[str, float]:
    found, scored = _rankings(tallies)
    return {
        "study_average_precision": found.average_precision(),
        "study_roc_auc": scored.roc_auc(),
        "study_cpm": found.cpm(sum(one.scans for one in tallies)),
    }


def _with_study_figures(evaluation: Evaluation, tallies: list[_Tally], kind: str) -> Evaluation:
    unit, (found, scored) = _UNITS[kind], _rankings(tallies)
    line, scans = f"per {unit}", sum(one.scans for one in tallies)
    plots = [
        precision_lines_plot({line: found}),
        roc_lines_plot({line: scored}),
        froc_lines_plot({line: (found, scans)}, "False predictions a scan"),
    ]
    names = {"study_average_precision": "Average precision", "study_roc_auc": "ROC AUC", "study_cpm": "CPM"}
    return replace(
        evaluation,
        metrics=merged(evaluation.metrics, with_intervals(_figures, tallies)),
        plots=evaluation.plots
        + [replace(one, title=f"{one.title}, the study's way") for one in plots if found.positives],
        names=evaluation.names | {key: f"{name} {line}, the study's way" for key, name in names.items()},
        note=f"{evaluation.note} Counted the study's way, {_RULES[kind]}.",
    )
