"""Scoring a malignancy model on the patients of a table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from breast_dce.core.events import OnProgress, Progress
from breast_dce.inference.malignancy import ENSEMBLES, score_crops, steps_differ
from breast_dce.io.slice_table import SliceRow
from breast_dce.metrics.calibration import reliability
from breast_dce.metrics.classification import EVEN_ODDS, Case, classification_figures
from breast_dce.metrics.groups import grouped, site_groups, size_groups
from breast_dce.metrics.intervals import known, with_intervals
from breast_dce.metrics.ranking import rank
from breast_dce.networks.malignancy import MalignancyCard, MalignancyModel
from breast_dce.reports.evaluation import GALLERY_TILES, Evaluation, Table, Tile
from breast_dce.reports.evaluation_plots import calibration_plot, precision_lines_plot, roc_lines_plot
from breast_dce.training.lesions import LesionRows, count_phases, find_lesion_rows, load_crops, read_crop

_FURTHER_COLUMNS = ("spread", *ENSEMBLES[1:])
_NOTE = (
    "They draw whole patients. The threshold is {threshold}. The thresholds for 100% sensitivity "
    "({threshold_for_full_sensitivity}) and 100% precision ({threshold_for_full_precision}) are chosen on these very "
    "patients, and will not hold on others."
)
_IN_PIXELS = "The model learnt sizes in pixels. Its scores hold only at the pixel size that it learnt from."
_GALLERIES = {
    "Malignant, and scored so": (True, True),
    "Malignant, but scored benign": (True, False),
    "Benign, but scored malignant": (False, True),
    "Benign, and scored so": (False, False),
}


@dataclass(frozen=True)
class _Scored:
    lesion: LesionRows
    size: float
    probabilities: dict[str, float]

    @property
    def score(self) -> float:
        return self.probabilities[ENSEMBLES[0]]


def evaluate_malignancy(
    model: MalignancyModel, rows: Sequence[SliceRow], device: torch.device, on_progress: OnProgress
) -> Evaluation:
    card = model.card

    def score(lesion: LesionRows) -> dict[str, float]:
        loaded = load_crops(lesion, card.phases, card.size_unit)
        return score_crops(model, loaded.crops, loaded.size, device)

    evaluation = evaluate_scores(card, rows, score, on_progress)
    if card.size_unit == "px" and any(row.mm_per_px for row in rows):
        evaluation.warnings.append(_IN_PIXELS)
    return evaluation


def evaluate_scores(
    card: MalignancyCard,
    rows: Sequence[SliceRow],
    score: Callable[[LesionRows], dict[str, float]],
    on_progress: OnProgress,
) -> Evaluation:
    """``score`` gives what ``join_folds`` does. A lesion without a label gets a score, but counts in no figure."""
    lesions = find_lesion_rows(rows, card.phases, card.size_unit)
    scored = []
    for index, lesion in enumerate(lesions):
        if index % 10 == 0:
            on_progress(Progress("score", f"Scoring lesion {index + 1} of {len(lesions)}", index / len(lesions)))
        joined, size = score(lesion), load_crops(lesion, 1, card.size_unit).size
        # Rounded as they are written, so that every figure can be computed again from the file.
        scored.append(_Scored(lesion, size, {name: round(value, 6) for name, value in joined.items()}))

    on_progress(Progress("report", "Drawing intervals and pictures", 1))
    labelled = sorted((one for one in scored if one.lesion.malignant is not None), key=lambda one: one.lesion.patient)
    scores, truth = (
        np.array([one.score for one in labelled]),
        np.array([one.lesion.malignant for one in labelled], bool),
    )
    ranking = rank(scores, truth)
    sites = grouped(labelled, lambda one: one.lesion.site)
    metrics: dict[str, Any] = {
        "threshold": EVEN_ODDS,
        **_figures(labelled),
        "threshold_for_full_sensitivity": known(ranking.full_sensitivity()[0], 6),
        "threshold_for_full_precision": known(ranking.full_precision()[0], 6),
        "roc_auc_by_ensemble": {
            name: known(rank(np.array([one.probabilities[name] for one in labelled]), truth).roc_auc())
            for name in ENSEMBLES
        },
        "by_site": {site: _figures(some) for site, some in site_groups(sites)},
        "by_size": {name: _figures(some) for name, some in size_groups(labelled, lambda one: one.size, card.size_unit)},
    }
    plots, warnings = [], _warnings(card, rows, lesions)
    if truth.any() and not truth.all():
        by_size = rank(np.array([one.size for one in labelled]), truth)
        plots = [
            roc_lines_plot({"model": ranking, "size alone": by_size}),
            precision_lines_plot({"model": ranking}),
            calibration_plot(reliability(scores, truth)),
        ]
    else:
        warnings.append("The table does not label both benign and malignant patients, so most figures are unknown.")
    headings = ["patient", "score", "malignancy", *_FURTHER_COLUMNS, *(["exam"] if rows[0].exam else [])]
    aucs = [(name.replace("_", " "), auc) for name, auc in metrics["roc_auc_by_ensemble"].items()]
    return Evaluation(
        metrics,
        [headings, *map(_prediction, scored)],
        plots,
        {title: _tiles(labelled, *kind) for title, kind in _GALLERIES.items() if labelled},
        warnings,
        title="Malignancy model",
        counts=("patients", "benign", "malignant"),
        chief=("roc_auc", "sensitivity", "specificity"),
        note=_NOTE.format_map({key: "none" if value is None else value for key, value in metrics.items()}),
        tables=[Table("Ways to join the folds", ("", "ROC AUC"), aucs, "The first is the score.")] if plots else [],
        gallery_note="Pictures show the first subtraction, one for a lesion, by its row in the table.",
    )


def _figures(scored: Sequence[_Scored]) -> dict[str, Any]:
    by_patient = grouped(scored, lambda one: one.lesion.patient).values()
    patients = [[Case(one.score, bool(one.lesion.malignant), one.size) for one in own] for own in by_patient]
    cancers = sum(bool(one.lesion.malignant) for one in scored)
    counts = {"patients": len(patients), "benign": len(scored) - cancers, "malignant": cancers}
    return counts | with_intervals(
        lambda drawn: classification_figures([one for own in drawn for one in own]), patients
    )


def _prediction(one: _Scored) -> list[str]:
    label = {None: "", False: "benign", True: "malignant"}[one.lesion.malignant]
    further = [f"{one.probabilities[name]:.6f}" for name in _FURTHER_COLUMNS]
    return [one.lesion.patient, f"{one.score:.6f}", label, *further, *filter(None, [one.lesion.rows[0].exam])]


def _warnings(card: MalignancyCard, rows: Sequence[SliceRow], lesions: Sequence[LesionRows]) -> list[str]:
    warnings = []
    if boxless := len({row.patient for row in rows} - {lesion.patient for lesion in lesions}):
        warnings.append(f"Patients without a box, and so without a lesion, are left out: {boxless}.")
    if unlabelled := sum(lesion.malignant is None for lesion in lesions):
        warnings.append(f"Patients without a label are scored, but count in no figure: {unlabelled}.")
    if (phases := max(map(count_phases, rows))) > card.phases:
        warnings.append(
            f"The table has {phases} phases. The model takes the first {card.phases}, whatever their times."
        )
    if odd := sum(steps_differ(lesion.rows[0].phase_step_s, card.phase_step_s) for lesion in lesions):
        warnings.append(f"Exams that 'analyze' would not score, as their phases come at another pace: {odd}.")
    return warnings


def _tiles(labelled: Sequence[_Scored], malignant: bool, scored_malignant: bool) -> list[Tile]:
    """The surest cases of one kind, each by its largest crop."""
    kind = [one for one in labelled if (one.lesion.malignant, one.score >= EVEN_ODDS) == (malignant, scored_malignant)]
    tiles = []
    for one in sorted(kind, key=lambda one: -abs(one.score - EVEN_ODDS))[:GALLERY_TILES]:
        crop, number = max(((read_crop(row, 1)[0], row.number) for row in one.lesion.rows), key=lambda two: two[0].size)
        tiles.append(Tile(crop, number, one.score))
    return tiles
