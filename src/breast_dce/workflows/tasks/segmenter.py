"""Training and scoring the tissue segmenter on an exam table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from breast_dce.anatomy.network import INPUTS
from breast_dce.anatomy.scores import NAMES, score_scan
from breast_dce.anatomy.segmenter import KIND, Segmenter, load_segmenter
from breast_dce.anatomy.training.cohort import read_labelled, tissue_paths
from breast_dce.anatomy.training.scans import labelled_scans
from breast_dce.anatomy.training.train import SegmenterRecipe, starting_network, train_segmenter
from breast_dce.core.events import Progress
from breast_dce.core.grid import Array, Volume
from breast_dce.core.result import ModelInfo
from breast_dce.io.cohort import ExamRow
from breast_dce.io.digests import content_sha256
from breast_dce.metrics.groups import grouped
from breast_dce.metrics.intervals import known, with_intervals
from breast_dce.networks.model_folder import SEGMENTER, Card, seen_patients
from breast_dce.reports.evaluation import Evaluation
from breast_dce.workflows.cohort_slices import exam_rows
from breast_dce.workflows.jobs import Job, ScoringJob, TrainingJob
from breast_dce.workflows.tasks.held_out import start_patients, without_held_out

RECIPE = SegmenterRecipe


def train(recipe: SegmenterRecipe, job: TrainingJob) -> tuple[nn.Module, Card]:
    network, inherited = starting_network(recipe), start_patients(recipe)
    everyone = exam_rows(job)
    tissue_paths(everyone, job.table)
    rows, held_out = without_held_out(everyone, inherited, job)
    maps = "".join(content_sha256(path)[:8] for path in tissue_paths(rows, job.table))
    checkpoints = job.checkpoints(rows, maps)
    scans = labelled_scans(_read(rows, job, "Preparing"))
    losses = train_segmenter(network, recipe, scans, job.device, checkpoints, job.on_progress)

    trained = starting_network(recipe)
    trained.load_state_dict(network.state_dict())
    scores = _scores(Segmenter(trained.eval(), ModelInfo(KIND, "", "", ""), job.device), held_out, job)
    patients = {row.patient for row in rows}
    return network, Card(
        task=SEGMENTER,
        inputs=INPUTS,
        **recipe.card_fields(f"{len(rows)} scans of {len(patients)} patients"),
        held_out={"patients": len({row.patient for row in held_out})}
        | {name: known(value) for name, value in _means([scores]).items()},
        losses=[losses],
        seen_patients=seen_patients(patients, inherited),
    )


def evaluate(model: Path, job: ScoringJob) -> Evaluation:
    rows = exam_rows(job)
    scores = _scores(load_segmenter(model, job.device), rows, job)
    by_row = list(zip(rows, scores, strict=True))
    patients = [[score for _, score in own] for own in grouped(by_row, lambda pair: pair[0].patient).values()]
    metrics: dict[str, Any] = {"patients": len(patients), "exams": len(rows)} | with_intervals(_means, patients)
    cells = [[row.patient, row.id, *(_cell(score[name]) for name in NAMES)] for row, score in by_row]
    predictions = [["patient", "id", *NAMES], *cells]
    note = "Each figure is the mean over the exams whose map has that tissue."
    counts = ("patients", "exams")
    return Evaluation(metrics, predictions, [], {}, [], "Tissue segmenter", counts, list(NAMES), NAMES, note)


def _read(rows: Sequence[ExamRow], job: Job, verb: str) -> Iterator[tuple[Volume, Array]]:
    for index, (row, path) in enumerate(zip(rows, tissue_paths(rows, job.table) if rows else (), strict=True)):
        job.on_progress(Progress("load", f"{verb} exam {index + 1} of {len(rows)}", index / len(rows)))
        yield read_labelled(row, path)


def _scores(segmenter: Segmenter, rows: Sequence[ExamRow], job: Job) -> list[dict[str, float]]:
    return [score_scan(segmenter, image, labels) for image, labels in _read(rows, job, "Scoring")]


def _means(patients: Sequence[Sequence[dict[str, float]]]) -> dict[str, float]:
    figures = {name: [one[name] for own in patients for one in own if not np.isnan(one[name])] for name in NAMES}
    return {name: float(np.mean(values)) if values else np.nan for name, values in figures.items()}


def _cell(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.4f}"
