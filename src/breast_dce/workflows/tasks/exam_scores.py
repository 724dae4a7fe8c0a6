"""Scoring a detector on whole exams, within the analysis that a user would run with it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from breast_dce.core.events import Progress
from breast_dce.core.result import Analysis
from breast_dce.detection.search import LesionSearch
from breast_dce.io.cohort import ExamRow
from breast_dce.measure.regions import Region
from breast_dce.metrics.detection import Candidates
from breast_dce.metrics.groups import grouped, site_groups, size_groups
from breast_dce.metrics.intervals import known, merged, with_intervals
from breast_dce.metrics.pixels import pixel_figures, pixel_ranking
from breast_dce.metrics.ranking import CPM_FALSE_RATES
from breast_dce.networks.model_folder import STARTERS, read_common_card
from breast_dce.reports.evaluation import GALLERY_TILES, Evaluation, Tile
from breast_dce.reports.evaluation_plots import froc_lines_plot, precision_lines_plot, roc_lines_plot
from breast_dce.training.labels import incomplete_warnings, is_complete
from breast_dce.workflows.cache import cached
from breast_dce.workflows.cohort_slices import exam_rows
from breast_dce.workflows.jobs import Job, ScoringJob
from breast_dce.workflows.models import named_search
from breast_dce.workflows.prepare import analyse_row
from breast_dce.workflows.tasks.exam_search import Search, read_picture, read_search, write_search

_NAMES = {
    "lesion_cpm": "CPM per 3D lesion",
    "lesion_average_precision": "Average precision per 3D lesion",
    "lesion_sensitivity": "Lesions marked",
    "false_marks_per_exam": "False marks an exam",
    "dice": "Dice, with missed lesions as 0",
    "dice_of_marked_lesions": "Dice of the marked lesions",
    "cpm": "CPM per slice box",
    "average_precision": "Average precision per slice box",
    "roc_auc": "ROC AUC per slice candidate",
}
_NOTE = (
    "They draw whole patients. Figures per 3D lesion are those of the whole analysis, with {others}. A candidate is "
    "right if its centre lies within 2 mm of a lesion's box, and further ones there are ignored. CPM is the mean "
    "sensitivity at 1/8 to 8 false candidates an exam. Figures per slice and per pixel are those of this model alone."
)
_Also = Callable[[Analysis, list[Region], Path], None]


@dataclass(frozen=True, eq=False)
class Searched:
    """``counted`` picks the lesions that the figures are about."""

    row: ExamRow
    folder: Path
    search: Search
    counted: tuple[int, ...]


def evaluate_on_exams(model: Path, kind: str, job: ScoringJob) -> Evaluation:
    """``kind`` names the model's heatmap. An exam without a mask gets candidates, but counts in no figure."""
    search = named_search([model], job.device)
    return score_exams(search_exams(search, kind, job), search, kind, job)


def search_exams(search: LesionSearch, kind: str, job: ScoringJob, also: _Also | None = None) -> list[Searched]:
    """Search the exams of a table that are fit for scoring."""
    others = ["starter-anatomy", *(info.name for info in search.models if info.kind != kind)]
    # The starters that stand beside the model have seen patients too.
    job.seen_digests = job.seen_digests.union(*(read_common_card(n).seen_patients for n in others if n in STARTERS))
    return search_rows(exam_rows(job), search, kind, job, also)


def search_rows(
    rows: Sequence[ExamRow], search: LesionSearch, kind: str, job: Job, also: _Also | None = None
) -> list[Searched]:
    """``also`` adds to an exam's cached folder, from its analysis and its true lesions."""
    threshold = search.detectors.threshold

    def write(row: ExamRow, folder: Path) -> None:
        analysis, lesions = analyse_row(row, folder, job.device, search)
        write_search(analysis, lesions, kind, threshold, folder, row.has_boxes)
        if also:
            also(analysis, lesions, folder)

    made_by = f"candidates {kind} {threshold} {search.classifier.threshold} {[info.sha256 for info in search.models]}"
    everyone = []
    for row, folder in zip(rows, cached(rows, made_by, write, job), strict=True):
        found = read_search(folder)
        everyone.append(Searched(row, folder, found, tuple(range(len(found.hits)))))
    return everyone


def score_exams(everyone: list[Searched], search: LesionSearch, kind: str, job: ScoringJob) -> Evaluation:
    exams = [one for one in everyone if one.row.lesions]
    if unknown := len(everyone) - len(exams):
        job.warn(f"Exams without a mask in 'lesions' get candidates, but count in no figure: {unknown}.")
    if cold := [str(one.row.number) for one in everyone if not one.search.searched]:
        job.warn(f"No contrast arrived, so nothing was looked for and any lesion is missed, in row {', '.join(cold)}.")

    job.on_progress(Progress("report", "Drawing intervals and pictures", 1))
    lesions = [(one, index) for one in exams for index in one.counted]
    complete, candidates = _complete(exams), {"3D lesions": _joined(exams), "slice boxes": _joined_slices(exams)}
    rankings = {name: own.ranking() for name, own in candidates.items()}
    sites = grouped(exams, lambda one: one.row.columns.get("site", ""))
    sizes = size_groups(lesions, lambda pair: pair[0].search.sizes_mm[pair[1]], "mm")
    metrics = {
        "threshold": round(search.detectors.threshold, 4),
        **merged(exam_figures(exams), with_intervals(_study_figures, _by_patient(exams))),
        "froc": {"false_candidates": CPM_FALSE_RATES}
        | {
            key: list(map(known, ranking.froc(len(complete))))
            for key, ranking in zip(("lesion_sensitivity", "sensitivity"), rankings.values(), strict=True)
        },
        "by_site": {site: exam_figures(some) for site, some in site_groups(sites)},
        "by_size": {name: exam_figures(_narrowed(some)) for name, some in sizes},
    }
    plots = []
    if any(one.counted for one in complete):
        pixels = pixel_ranking([one.search.pixels for one in complete])
        precisions = {name: own.complete_part().ranking() for name, own in candidates.items()}
        plots = [
            froc_lines_plot({name: (one, len(complete)) for name, one in rankings.items()}, "False candidates an exam"),
            precision_lines_plot(precisions | {"pixels": pixels}),
            roc_lines_plot({"slice candidates": _joined_slices(exams).scored_ranking(), "pixels": pixels}),
        ]
    return Evaluation(
        metrics,
        _predictions(everyone),
        plots,
        _galleries(exams),
        incomplete_warnings([one.row for one in exams], "Exams"),
        title="Lesion detector",
        counts=("patients", "exams", "lesions"),
        chief=("lesion_cpm", "lesion_sensitivity", "false_marks_per_exam", "dice"),
        names=_NAMES,
        note=_NOTE.format(others=" and ".join(info.name for info in search.models if info.kind != kind)),
        gallery_note="Pictures show the early subtraction, one for a patient, by its row in the table.",
    )


def _by_patient(exams: Sequence[Searched]) -> list[list[Searched]]:
    return [own for _, own in sorted(grouped(exams, lambda one: one.row.patient).items())]


def _complete(exams: Sequence[Searched]) -> list[Searched]:
    return [one for one in exams if is_complete(one.row)]


def _narrowed(lesions: Sequence[tuple[Searched, int]]) -> list[Searched]:
    by_exam = grouped(lesions, lambda pair: pair[0])
    return [replace(exam, counted=tuple(index for _, index in own)) for exam, own in by_exam.items()]


def _joined(exams: Sequence[Searched]) -> Candidates:
    parts = ((one.search.candidates, list(one.counted), is_complete(one.row)) for one in exams)
    return Candidates.joined([replace(own, found=own.found[kept]).with_labels(whole) for own, kept, whole in parts])


def _joined_slices(exams: Sequence[Searched]) -> Candidates:
    parts = ((Candidates(one.search.slice_found, one.search.slice_false, 1), one.row) for one in exams)
    return Candidates.joined([own.with_labels(is_complete(row)) for own, row in parts])


def exam_figures(exams: Sequence[Searched]) -> dict[str, Any]:
    """Give the counts, and the figures per 3D lesion with their intervals."""
    patients = _by_patient(exams)
    counts = {"patients": len(patients), "exams": len(exams), "lesions": sum(len(one.counted) for one in exams)}
    return counts | with_intervals(_lesion_figures, patients)


def _lesion_figures(patients: Sequence[list[Searched]]) -> dict[str, float]:
    exams = [one for own in patients for one in own]
    candidates, complete = _joined(exams), _complete(exams)
    overlaps = [(one.search.dice[index], one.search.lesion_marked[index]) for one in exams for index in one.counted]
    return {
        "lesion_cpm": candidates.ranking().cpm(len(complete)),
        "lesion_average_precision": candidates.average_precision(),
        "lesion_sensitivity": _mean(one.search.lesion_marked[index] for one in exams for index in one.counted),
        "false_marks_per_exam": _mean(len(one.search.false_marks) for one in complete),
        "dice": _mean(dice for dice, _ in overlaps),
        "dice_of_marked_lesions": _mean(dice for dice, marked in overlaps if marked),
    }


def _study_figures(patients: Sequence[list[Searched]]) -> dict[str, float]:
    exams = [one for own in patients for one in own]
    candidates, complete = _joined_slices(exams), _complete(exams)
    return {
        "cpm": candidates.ranking().cpm(len(complete)),
        "average_precision": candidates.average_precision(),
        "roc_auc": candidates.scored_ranking().roc_auc(),
    } | pixel_figures([one.search.pixels for one in complete])


def _mean(values: Iterable[float]) -> float:
    numbers = [value for value in values if not math.isnan(value)]
    return float(np.mean(numbers)) if numbers else math.nan


def _predictions(exams: Sequence[Searched]) -> list[list[str]]:
    rows = [["patient", "exam", "x_lps_mm", "y_lps_mm", "z_lps_mm", "score", "marked", "lesions"]]
    for one in exams:
        search, none = one.search, "0" if one.row.lesions and is_complete(one.row) else ""
        for index in np.argsort(-search.scores, kind="stable"):
            center = (f"{value:.1f}" for value in search.centers_lps_mm[index])
            marked = "yes" if search.marked[index] else "no"
            hit = " ".join(map(str, 1 + np.flatnonzero(search.hits[:, index]))) or none
            rows.append([one.row.patient, one.row.id, *center, f"{search.scores[index]:.6f}", marked, hit])
    return rows


def _galleries(exams: Sequence[Searched]) -> dict[str, list[Tile]]:
    lesions = [(one.search.candidates.found[index], one, index) for one in exams for index in one.counted]
    lesions.sort(key=lambda case: -case[0])
    false = [
        (one.search.scores[index], one, int(index)) for one in _complete(exams) for index in one.search.false_marks
    ]
    marked, missed = ([case for case in lesions if case[1].search.lesion_marked[case[2]] == on] for on in (True, False))
    return {
        "Lesions marked, the surest first": _tiles(marked, "lesion"),
        "Lesions missed, the faintest first": _tiles(missed[::-1], "lesion"),
        "False marks, the surest first": _tiles(sorted(false, key=lambda case: -case[0]), "mark"),
    }


def _tiles(cases: Sequence[tuple[float, Searched, int]], name: str) -> list[Tile]:
    tiles = []
    for (score, exam, index), *_ in list(grouped(cases, lambda case: case[1].row.patient).values())[:GALLERY_TILES]:
        image, box = read_picture(exam.folder, name, index)
        tiles.append(Tile(image, exam.row.number, score, [box]))
    return tiles
