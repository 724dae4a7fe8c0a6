"""Scoring a published detector: as the default ones are, and by its windows or boxes, as the study does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy.special import logit
from skimage.transform import resize_local_mean

from breast_dce.core.grid import Array
from breast_dce.inference.slice_heat import CELL_PX
from breast_dce.inference.study_detectors import SliceSearch, load_study_detector
from breast_dce.inference.study_slices import StudySlice, Windows
from breast_dce.io.slice_table import SliceRow
from breast_dce.metrics.intervals import merged, with_intervals
from breast_dce.metrics.pixels import LEVELS, count_pixels, pixel_ranking
from breast_dce.metrics.ranking import Ranking
from breast_dce.metrics.study import right_boxes, shows_lesion
from breast_dce.networks.inputs import PIXEL_MM
from breast_dce.reports.evaluation import Evaluation
from breast_dce.reports.evaluation_plots import froc_lines_plot, precision_lines_plot, roc_lines_plot
from breast_dce.training.study.scans import REQUIRED_COLUMNS, find_scans, lesion_masks
from breast_dce.workflows.cohort_slices import slice_rows
from breast_dce.workflows.jobs import ScoringJob
from breast_dce.workflows.tasks.detector_scores import SliceHeat, evaluate_heat

_MAX_LOGIT = 20
_UNITS = {"resnet": "window", "yolo": "box"}
_RULES = {
    "resnet": "a window in the breast mask shows a lesion if it holds over half of it, or is over half filled by it",
    "yolo": "a box is right if it overlaps a lesion's by over half their union, and a candidate is a box's centre",
}


@dataclass
class _Tally:
    """A patient's wrong and right windows or boxes, by level of score. ``missed`` lesions have no right box."""

    counts: Array = field(default_factory=lambda: np.zeros((2, LEVELS + 1), int))
    missed: int = 0
    scans: int = 0

    def add(self, scores: Array, right: Array) -> None:
        # Levels of log odds, as the CPM depends on the order of scores that are all but 1.
        self.counts += count_pixels(logit(scores) / (2 * _MAX_LOGIT) + 0.5, right)


def evaluate(model: Path, job: ScoringJob) -> Evaluation:
    """Every slice of an exam is searched."""
    detector = load_study_detector(model, job.device)
    rows = slice_rows(job, REQUIRED_COLUMNS, background_share=1.0)
    found = find_scans(rows, detector.card.fewest_phases, detector.card.phases)
    scans = {(scan.patient, scan.rows[0].exam): scan for scan in found}
    tallies = {patient: _Tally() for patient, _ in sorted(scans)}

    def search(own: list[SliceRow]) -> Iterator[SliceHeat]:
        scan, tally = scans[own[0].patient, own[0].exam], tallies[own[0].patient]
        tally.scans += 1
        for row, one in zip(own, scan.slices(own), strict=True):
            yield (_boxes if detector.info.kind == "yolo" else _windows)(detector.search, row, one, tally)

    evaluation = evaluate_heat(search, detector.threshold, rows, job.on_progress)
    return _with_study_figures(evaluation, list(tallies.values()), detector.info.kind)


def _boxes(search: SliceSearch, row: SliceRow, one: StudySlice, tally: _Tally) -> SliceHeat:
    found = search(one)
    boxes, scores = found.predictions[:, :4], found.predictions[:, 4]
    right = right_boxes(boxes, np.reshape(row.boxes_px, (-1, 4)))
    tally.add(scores, right)
    tally.missed += len(row.boxes_px) - int(right.sum())
    return SliceHeat(found.heat, (boxes[:, :2] + boxes[:, 2:]) / 2, scores)


def _windows(search: SliceSearch, row: SliceRow, one: StudySlice, tally: _Tally) -> SliceHeat:
    found, windows = search(one), Windows.sliding(one, search.field)
    counted = windows.in_breast(one.tissue)
    right = np.zeros(counted.shape, bool)
    for lesion in lesion_masks(row, one.tissue.shape):
        right |= shows_lesion(windows.counts(lesion), windows.side**2, lesion.sum())
    tally.add(found.predictions[:, 4], right[counted])
    # Candidates are looked for on cells as large as those of the default detectors' heatmaps.
    cells = np.ceil(np.multiply(found.heat.shape, one.mm_per_px / (CELL_PX * PIXEL_MM))).astype(int)
    along_y, along_x = found.heat.shape / cells
    peaks = SliceHeat.with_peaks(resize_local_mean(found.peaked(), tuple(cells)), (along_x, along_y))
    return SliceHeat(found.heat, peaks.points_xy, peaks.scores)


def _rankings(tallies: Sequence[_Tally]) -> tuple[Ranking, Ranking]:
    """A missed lesion is never found in the first. In the second, which is for the ROC curve, it scores 0."""
    counts, missed = np.sum([one.counts for one in tallies], axis=0), sum(one.missed for one in tallies)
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
