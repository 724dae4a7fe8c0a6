"""The lesion study's malignancy ensembles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import nn

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array
from breast_dce.inference.malignancy import ENSEMBLES, join_folds
from breast_dce.inference.study_malignancy import crop_logits, score_logits
from breast_dce.metrics.intervals import known
from breast_dce.metrics.ranking import rank
from breast_dce.networks.model_folder import Card
from breast_dce.networks.study_models import read_ensemble
from breast_dce.reports.evaluation import Evaluation, Table
from breast_dce.training.lesions import LesionRows, read_crop
from breast_dce.training.study.malignancy import may_be_birads_4, train_ensemble
from breast_dce.training.study.recipes import EnsembleRecipe
from breast_dce.training.study.starts import resnet_start
from breast_dce.workflows.cohort_slices import crop_rows
from breast_dce.workflows.jobs import ScoringJob, TrainingJob
from breast_dce.workflows.tasks.malignancy_scores import evaluate_scores

RECIPE = EnsembleRecipe
_TABLE_NOTE = "Each crop counts as one prediction. The figures of a single model are the median of the folds'."


def train(recipe: EnsembleRecipe, job: TrainingJob) -> tuple[nn.Module, Card]:
    start = resnet_start(recipe)
    rows = crop_rows(job, ("malignancy",))
    if recipe.only_birads_4 and (others := {(row.patient, row.exam) for row in rows if not may_be_birads_4(row)}):
        rows = [row for row in rows if (row.patient, row.exam) not in others]
        advice = "To train on them too, add --set only_birads_4=false."
        if not rows:
            raise InputError(f"The study trains on BI-RADS 4 lesions, and all of these have another category. {advice}")
        job.warn(f"Lesions of another category than BI-RADS 4 are left out, as in the study: {len(others)}. {advice}")
    return train_ensemble(recipe, start, rows, job.device, job.checkpoints(rows), job.on_progress)


def evaluate(model: Path, job: ScoringJob) -> Evaluation:
    loaded, rows = read_ensemble(model), crop_rows(job)
    crops: list[tuple[Array, bool]] = []

    def score(lesion: LesionRows) -> dict[str, float]:
        logits = crop_logits(loaded, [read_crop(row, loaded.card.phases) for row in lesion.rows], job.device)
        if lesion.malignant is not None:
            crops.extend((folds, lesion.malignant) for folds in logits.T)
        return score_logits(loaded, logits)

    # Size is only reported beside the scores, in whichever unit the table has.
    card = replace(loaded.card, size_unit="mm" if all(row.mm_per_px for row in rows) else "px")
    evaluation = evaluate_scores(card, rows, score, job.on_progress)
    if len({malignant for _, malignant in crops}) < 2:
        return evaluation
    figures = _per_crop(crops, card.temperatures)
    lines = [(name.replace("_", " "), *own.values()) for name, own in figures.items()]
    table = Table("Per slice, the study's way", ("", "ROC AUC", "Average precision"), lines, _TABLE_NOTE)
    return replace(evaluation, metrics=evaluation.metrics | {"per_slice": figures}, tables=[*evaluation.tables, table])


def _per_crop(crops: Sequence[tuple[Array, bool]], temperatures: list[float]) -> dict[str, dict[str, float | None]]:
    """The figures of the study's five ways to predict."""
    logits, truth = (np.array(column) for column in zip(*crops, strict=True))
    joined = [join_folds(folds, temperatures) for folds in logits]
    rankings = {name: [rank(np.array([one[name] for one in joined]), truth)] for name in ENSEMBLES}
    rankings["single_model"] = [rank(fold, truth) for fold in logits.T]
    return {
        name: {
            "roc_auc": known(float(np.median([one.roc_auc() for one in own]))),
            "average_precision": known(float(np.median([one.average_precision() for one in own]))),
        }
        for name, own in rankings.items()
    }
