"""From a grid of runs to their models, ``runs.csv``, ``tests.csv`` and ``report.html``."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import mannwhitneyu

from breast_dce import __version__
from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress, Progress
from breast_dce.io.cohort import read_cohort
from breast_dce.io.patient_digests import known_patients, patient_digest
from breast_dce.io.slice_table import read_slice_table
from breast_dce.io.staging import is_empty, staged
from breast_dce.io.table import csv_writer, listed
from breast_dce.metrics.groups import grouped
from breast_dce.networks.model_folder import CARD, DETECTOR, STUDY_RESNET, STUDY_YOLO, read_common_card
from breast_dce.reports.evaluation import Table, render_overview
from breast_dce.training.processes import process_index
from breast_dce.training.recipe_files import recipe_values
from breast_dce.workflows.cache_folder import cache_folder
from breast_dce.workflows.cohort_slices import is_exam_table
from breast_dce.workflows.evaluate import METRICS, REPORT, evaluate_model
from breast_dce.workflows.grid import Run
from breast_dce.workflows.jobs import file_stamps, start_stamps
from breast_dce.workflows.train import load_recipe, train_model

RUNS, TESTS, MODELS = "runs.csv", "tests.csv", "models"
_CHIEF = ("average_precision", "kappa", "auc", "cpm")
_BASELINES = ("_of_size_alone", "_of_brightest_spot", "_of_the_estimate")
"""A card has these beside its model's figures, and they say nothing of the model."""
_TEST_HEADINGS = ("first", "second", "first median", "second median", "U", "p")
_TEST_NOTE = (
    "Two-sided, and not corrected for the number of tests. They show whether a difference outlasts the seed, not "
    "whether it holds on other patients. Below four runs each, no p can be under 0.05."
)
Figures = dict[str, float | None]


@dataclass(frozen=True)
class Comparison:
    tables: list[Table]
    failed: int


def compare_recipes(
    runs: Sequence[Run],
    table: Path,
    output: Path,
    *,
    test: Path | None = None,
    figure: str = "",
    device: str = "auto",
    on_progress: OnProgress = lambda _: None,
) -> Comparison | None:
    """Runs that are done are kept, and one that is refused does not stop the others. None but in the main process."""
    if output.exists() and not (output.is_dir() and (is_empty(output) or (output / MODELS).is_dir())):
        raise InputError(f"{output} exists, and holds no comparison. Give a new or empty folder.")
    tasks = {recipe_values(name)[0] for name in {run.recipe for run in runs}}
    cohort, patients = _read(table)
    test_cohort, patients = _read(test) if test else (cohort, patients)
    folders = {run: output / MODELS / _folder_name(run, cohort) for run in runs}
    failures: dict[Run, str] = {}
    # All runs share their prepared exams.
    with cache_folder(output) as cache:
        for index, (run, folder) in enumerate(folders.items()):
            try:
                if not (folder / CARD).exists():
                    report = partial(_report, on_progress, run, index, len(runs))
                    train = partial(train_model, settings=run.settings, device=device, cache=cache, on_progress=report)
                    train(run.recipe, table, folder)
            except InputError as error:
                failures[run] = str(error)
    if process_index():
        return None
    cards = [read_common_card(folder) for run, folder in folders.items() if run not in failures]
    seen = {frozenset(known_patients(patients, card.seen_patients)) for card in cards}
    if tasks <= {DETECTOR, STUDY_RESNET, STUDY_YOLO} and (len(tasks) > 1 or len(seen) > 1):
        # Their cards count in different ways, or on different patients, as when a starting model has seen some.
        test = test or table
    # All are scored on the same patients. A model that has seen everyone is refused by itself.
    left_out = sorted({patient_digest(patient) for some in seen if some != patients for patient in some})
    scoring = _digest([__version__, test_cohort, left_out])
    results: dict[Run, Figures] = {}
    with cache_folder(output) as cache:
        for index, (run, folder) in enumerate(folders.items()):
            if run in failures:
                continue
            try:
                scores = output / "scores" / f"{folder.name}-{scoring}"
                report = partial(_report, on_progress, run, index, len(runs))
                options = {"also_seen": left_out, "device": device, "cache": cache, "on_progress": report}
                results[run] = _tested(folder, test, scores, **options) if test else _held_out(folder)
            except InputError as error:
                failures[run] = str(error)
    if not results:
        raise InputError(listed("No run could be made:", list(dict.fromkeys(failures.values()))))
    figure = _chosen(figure, list(results.values()), by_order=test is not None)
    tests = _tests(results, figure)
    source = f"the patients of {test.name} that no run has seen" if test else "the patients that training held out"
    tables = [_summary(results, figure, source), *([tests] if tests.rows else [])]
    if failures:
        rows = [(run.setup, run.seed, " ".join(reason.split())) for run, reason in failures.items()]
        tables.append(Table("Runs that were refused", ("recipe", "seed", "reason"), rows))
    _write(output, results, folders, tests, render_overview(f"Recipes trained on {table.name}", tables, []))
    return Comparison(tables, len(failures))


def _read(table: Path) -> tuple[str, set[str]]:
    """A digest of a table and its images, and its patients."""
    rows = read_cohort(table) if is_exam_table(table) else read_slice_table(table)
    content = [(row.columns, getattr(row, "boxes_px", ()), file_stamps(row)) for row in rows]
    return _digest(content), {row.patient for row in rows}


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:8]


def _folder_name(run: Run, cohort: str) -> str:
    """It changes with the settings, start and cohort, so that an earlier model never stands in for another."""
    settings = vars(load_recipe(run.recipe, run.settings)[1])
    digest = _digest([settings, start_stamps(settings), cohort])
    return f"{re.sub(r'[^A-Za-z0-9=-]+', '_', run.setup)[:60]}-seed{run.seed}-{digest}"


def _report(on_progress: OnProgress, run: Run, index: int, runs: int, step: Progress) -> None:
    name = f"{run.setup}, seed {run.seed}"
    message, curve = f"Run {index + 1} of {runs} ({name}). {step.message}", step.curve and f"{name}, {step.curve}"
    on_progress(replace(step, message=message, fraction=(index + step.fraction) / runs, curve=curve))


def _held_out(model: Path) -> Figures:
    return {key: value for key, value in read_common_card(model).held_out.items() if isinstance(value, float | None)}


def _tested(model: Path, test: Path, scores: Path, **options: Any) -> Figures:
    if not (scores / METRICS).exists():
        evaluate_model(model, test, scores, seen="skip", **options)
    metrics = json.loads((scores / METRICS).read_bytes())
    return {key: metrics[key] for key in (*metrics["chief_figures"], *metrics["intervals"])}


def _chosen(wish: str, results: Sequence[Figures], by_order: bool) -> str:
    """An evaluation names its chief figure first. A card does not, and its plainest name of a known kind is taken."""
    shared = [key for key in results[0] if all(key in figures for figures in results)]
    shared = [key for key in shared if not key.endswith(_BASELINES)]
    if not shared or (wish and wish not in shared):
        raise InputError(
            f"The runs share no figure {wish}".rstrip()
            + f". They share: {', '.join(shared) or 'none'}. Choose one with "
            "--figure, or give --test to score all alike. The models are kept."
        )
    chief = (key for kind in _CHIEF for key in sorted(shared, key=len) if kind in key and not by_order)
    return wish or next(chief, shared[0])


def _values(results: dict[Run, Figures], figure: str, key: Callable[[Run], str]) -> dict[str, list[float]]:
    """The highest median first."""
    known = [(key(run), value) for run, figures in results.items() if (value := figures[figure]) is not None]
    groups = {name: [value for _, value in own] for name, own in grouped(known, lambda pair: pair[0]).items()}
    return dict(sorted(groups.items(), key=lambda group: -np.median(group[1])))


def _summary(results: dict[Run, Figures], figure: str, source: str) -> Table:
    setups = _values(results, figure, lambda run: run.setup)
    rows: list[Sequence[Any]] = [(name, len(own), _median(own), min(own), max(own)) for name, own in setups.items()]
    rows += [(name, 0, None, None, None) for name in grouped(results, lambda run: run.setup) if name not in setups]
    note = f"On {source}. {RUNS} has every figure. The best of many recipes is flattered by having been chosen here."
    return Table(f"{figure} of each recipe", ("recipe", "runs", "median", "lowest", "highest"), rows, note)


def _tests(results: dict[Run, Figures], figure: str) -> Table:
    """Each pair of groups, and within a group its best recipe against each other one."""
    pairs = list(combinations(_values(results, figure, lambda run: run.group).items(), 2))
    for own in grouped(results, lambda run: run.group).values():
        setups = list(_values({run: results[run] for run in own}, figure, lambda run: run.setup).items())
        pairs += [(setups[0], other) for other in setups[1:]]
    rows = []
    for (first, ones), (second, others) in pairs:
        if len(ones) + len(others) > 2:
            u, p = mannwhitneyu(ones, others, alternative="two-sided")
            rows.append(
                (first, second, _median(ones), _median(others), float(u), float(f"{np.nan_to_num(p, nan=1):.3g}"))
            )
    return Table(f"Mann-Whitney tests of {figure}", _TEST_HEADINGS, rows, _TEST_NOTE)


def _median(values: Sequence[float]) -> float:
    return round(float(np.median(values)), 4)


def _write(output: Path, results: dict[Run, Figures], folders: dict[Run, Path], tests: Table, page: str) -> None:
    keys = list({key: None for figures in results.values() for key in figures})
    with staged(output) as stage:
        with csv_writer(stage / RUNS, ("group", "recipe", "seed", "model", *keys)) as write:
            for run, figures in results.items():
                cells = ("" if figures.get(key) is None else str(figures[key]) for key in keys)
                write((run.group, run.setup, run.seed, f"{MODELS}/{folders[run].name}", *cells))
        with csv_writer(stage / TESTS, [heading.replace(" ", "_") for heading in tests.headings]) as write:
            for row in tests.rows:
                write(map(str, row))
        (stage / REPORT).write_text(page, encoding="utf-8", errors="replace")
