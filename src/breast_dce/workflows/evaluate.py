"""From a model and a table to ``metrics.json``, ``predictions.csv`` and ``report.html``."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress
from breast_dce.io.result_folder.layout import write_json
from breast_dce.io.staging import staged
from breast_dce.io.table import csv_writer
from breast_dce.networks.device import choose_device
from breast_dce.networks.model_folder import model_folder, model_info, read_common_card
from breast_dce.reports.evaluation import render_evaluation
from breast_dce.workflows.cache_folder import cache_folder
from breast_dce.workflows.jobs import ScoringJob, Seen
from breast_dce.workflows.tasks import task_named

METRICS, PREDICTIONS, REPORT = FILES = ("metrics.json", "predictions.csv", "report.html")


def evaluate_model(
    model: str | Path,
    table: Path,
    output: Path,
    *,
    seen: Seen = "refuse",
    also_seen: Iterable[str] = (),
    device: str = "auto",
    cache: Path | None = None,
    on_progress: OnProgress = lambda _: None,
) -> dict[str, Any]:
    """Returns what ``metrics.json`` holds. ``seen`` says what to do with patients whom the model was fitted on.

    ``also_seen`` has the digests of further patients to treat so. ``cache`` is as in ``train_model``.
    """
    chosen_device = choose_device(device)
    _check_output(output, table)
    folder = model_folder(model)
    card = read_common_card(folder)
    digests = frozenset([*card.seen_patients, *also_seen])
    with cache_folder(output, cache) as cache, staged(output) as stage:
        job = ScoringJob(table, chosen_device, on_progress, seen, digests, cache=cache)
        evaluation = task_named(card.task).evaluate(folder, job)
        warnings = list(dict.fromkeys(job.warnings + evaluation.warnings))
        info = model_info(folder, card, card.task)
        metrics = {
            "format_version": 1,
            "model": {
                "name": info.name,
                "task": card.task,
                "sha256": info.sha256,
                "trained_on": info.trained_on,
            },
            "table": table.name,
            "seen_patients_scored": job.seen_scored,
            "warnings": warnings,
            **evaluation.metrics,
            "figure_names": evaluation.figure_names(),
            "chief_figures": list(evaluation.chief or evaluation.metrics["intervals"]),
        }
        write_json(stage / METRICS, metrics)
        with csv_writer(stage / PREDICTIONS, evaluation.predictions[0]) as write:
            for prediction in evaluation.predictions[1:]:
                write(prediction)
        page = render_evaluation(replace(evaluation, metrics=metrics, warnings=warnings))
        (stage / REPORT).write_text(page, encoding="utf-8", errors="replace")
    return metrics


def _check_output(output: Path, table: Path) -> None:
    """An earlier evaluation, known by its three files, is replaced. No other file is."""
    if output.exists() and not output.is_dir():
        raise InputError(f"{output} is a file. Give a folder for the evaluation.")
    present = [output / name for name in FILES if (output / name).exists()]
    if 0 < len(present) < len(FILES) or table.resolve() in [path.resolve() for path in present]:
        raise InputError(f"{output} holds other files named {' or '.join(FILES)}. Choose another folder.")
