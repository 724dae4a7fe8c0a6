"""Scoring a malignancy model on the patients of a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from breast_dce.core.events import OnProgress, Progress
from breast_dce.inference.malignancy import ENSEMBLES, join_folds, lesion_logit
from breast_dce.io.slice_table import SliceRow
from breast_dce.metrics.calibration import reliability
from breast_dce.metrics.classification import EVEN_ODDS, Case, classification_figures
from breast_dce.metrics.groups import grouped, size_groups
from breast_dce.metrics.intervals import known, with_intervals
from breast_dce.metrics.ranking import rank
from breast_dce.networks.malignancy import MalignancyCard, MalignancyModel
from breast_dce.reports.evaluation import GALLERY_TILES, Evaluation, Tile
from breast_dce.reports.evaluation_plots import calibration_plot, precision_plot, roc_plot
from breast_dce.training.lesions import LesionRows, count_phases, find_lesion_rows, load_crops, read_crop

_FURTHER_COLUMNS = ("spread", *ENSEMBLES[1:])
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
    """A patient without a label gets a score, but counts in no figure."""
    card = model.card
    lesions = find_lesion_rows(rows, card.phases, card.size_unit)
    members = model.members.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    scored = []
    for index, lesion in enumerate(lesions):
        if index % 10 == 0:
            on_progress(Progress("score", f"Scoring patient {index + 1} of {len(lesions)}", index / len(lesions)))
        loaded = load_crops(lesion, card.phases, card.size_unit)
        joined = join_folds(
            [lesion_logit(one, loaded.crops, loaded.size, device) for one in members], card.temperatures
        )
        # Rounded as they are written, so that every figure can be computed again from the file.
        scored.append(_Scored(lesion, loaded.size, {name: round(value, 6) for name, value in joined.items()}))

    on_progress(Progress("report", "Drawing intervals and pictures", 1))
    labelled = sorted((one for one in scored if one.lesion.malignant is not None), key=lambda one: one.lesion.patient)
    scores, truth = (
        np.array([one.score for one in labelled]),
        np.array([one.lesion.malignant for one in labelled], bool),
    )
    ranking = rank(scores, truth)
    sites = grouped(labelled, lambda one: one.lesion.site)
    metrics = {
        "threshold": EVEN_ODDS,
        **_figures(labelled),
        "threshold_for_full_sensitivity": known(ranking.full_sensitivity()[0], 6),
        "threshold_for_full_precision": known(ranking.full_precision()[0], 6),
        "roc_auc_by_ensemble": {
            name: known(rank(np.array([one.probabilities[name] for one in labelled]), truth).roc_auc())
            for name in ENSEMBLES
        },
        "by_site": {site or "no site": _figures(some) for site, some in sorted(sites.items()) if any(sites)},
        "by_size": {name: _figures(some) for name, some in size_groups(labelled, lambda one: one.size, card.size_unit)},
    }
    plots, warnings = [], _warnings(card, rows, lesions)
    if truth.any() and not truth.all():
        by_size = rank(np.array([one.size for one in labelled]), truth)
        plots = [roc_plot(ranking, by_size), precision_plot(ranking), calibration_plot(reliability(scores, truth))]
    else:
        warnings.append("The table does not label both benign and malignant patients, so most figures are unknown.")
    predictions = [["patient", "score", "malignancy", *_FURTHER_COLUMNS], *map(_prediction, scored)]
    galleries = {title: _tiles(labelled, *kind) for title, kind in _GALLERIES.items() if labelled}
    return Evaluation(metrics, predictions, plots, galleries, warnings)


def _figures(scored: Sequence[_Scored]) -> dict[str, Any]:
    cases = [Case(one.score, bool(one.lesion.malignant), one.size) for one in scored]
    cancers = sum(case.malignant for case in cases)
    counts = {"patients": len(cases), "benign": len(cases) - cancers, "malignant": cancers}
    return counts | with_intervals(classification_figures, cases)


def _prediction(one: _Scored) -> list[str]:
    label = {None: "", False: "benign", True: "malignant"}[one.lesion.malignant]
    return [one.lesion.patient, f"{one.score:.6f}", label, *(f"{one.probabilities[n]:.6f}" for n in _FURTHER_COLUMNS)]


def _warnings(card: MalignancyCard, rows: Sequence[SliceRow], lesions: Sequence[LesionRows]) -> list[str]:
    warnings = []
    if boxless := len({row.patient for row in rows}) - len(lesions):
        warnings.append(f"Patients without a box, and so without a lesion, are left out: {boxless}.")
    if unlabelled := sum(lesion.malignant is None for lesion in lesions):
        warnings.append(f"Patients without a label are scored, but count in no figure: {unlabelled}.")
    if (phases := max(map(count_phases, rows))) > card.phases:
        warnings.append(
            f"The table has {phases} phases. The model takes the first {card.phases}, whatever their times."
        )
    if card.size_unit == "px" and any(row.mm_per_px for row in rows):
        warnings.append("The model learnt sizes in pixels. Its scores hold only at the pixel size that it learnt from.")
    return warnings


def _tiles(labelled: Sequence[_Scored], malignant: bool, scored_malignant: bool) -> list[Tile]:
    """The surest cases of one kind, each by its largest crop."""
    kind = [one for one in labelled if (one.lesion.malignant, one.score >= EVEN_ODDS) == (malignant, scored_malignant)]
    tiles = []
    for one in sorted(kind, key=lambda one: -abs(one.score - EVEN_ODDS))[:GALLERY_TILES]:
        crops = {row.number: read_crop(row, 1)[0] for row in one.lesion.rows}
        number = max(crops, key=lambda number: crops[number].size)
        tiles.append(Tile(crops[number], number, one.score))
    return tiles
