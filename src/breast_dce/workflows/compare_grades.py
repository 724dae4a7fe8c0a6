"""Comparing graders, scales and a table's own labels with one another, against one reference."""

from __future__ import annotations

import json
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.core.review import BREAST_TERMS
from breast_dce.io.cohort import ExamRow, read_cohort
from breast_dce.io.grades import PARTS, SUBJECTS, Part, of_part, read_grades
from breast_dce.io.patients import patient_key
from breast_dce.io.result_folder.layout import write_json
from breast_dce.io.staging import staged
from breast_dce.io.table import read_table
from breast_dce.metrics.grading import FIRST_HIGH, GradedCase, Verdict, confusion_of, grade_figures_with_intervals
from breast_dce.metrics.significance import bonferroni, delong, mcnemar
from breast_dce.reports.grading import render_comparison

FIGURES, REPORT = "grade-comparison.json", "grade-comparison.html"

_Answers = dict[tuple[str, str], dict[Part, Verdict]]
"""By patient and exam id."""


def compare_grades(
    table: Path,
    evaluations: Sequence[Path],
    output: Path,
    *,
    columns: Sequence[str] = (),
    reference: Sequence[str] = (),
) -> dict[str, Any]:
    """Compare the folders that ``evaluate`` wrote, and ``columns`` of the table, on the cases that all have graded.

    ``reference`` names the columns whose consensus is the truth. Without it, that is the table's grade as training
    reads it. A column that is compared is no part of the truth. Returns what the JSON file holds.
    """
    if not evaluations or len(evaluations) + len(columns) < 2:
        raise InputError("There is nothing to compare. Give two evaluations, or one and a --column of the table.")
    if output.is_file():
        raise InputError(f"{output} is a file. Give a folder for the comparison.")
    subject, rivals, warnings = _read_evaluations(evaluations)
    rows = read_cohort(table)
    truths = read_grades(table, rows, subject, reference, without=columns)
    for column in columns:
        if (grades := read_grades(table, rows, subject, [column])) == truths or not any(truths):
            raise InputError(f"The column '{column}' is the same as the reference. Name another with --reference.")
        rivals[f"column {column}"] = {
            _key(row): {part: Verdict(grade, grade) for part, grade in own.items()}
            for row, own in zip(rows, grades, strict=True)
        }

    cases: dict[str, list[GradedCase]] = {name: [] for name in rivals}
    for row, grades_of_row in zip(rows, truths, strict=True):
        for part, truth in grades_of_row.items():
            verdicts = [of_part(answers.get(_key(row), {}), part) for answers in rivals.values()]
            for own, verdict in zip(cases.values(), filter(None, verdicts) if all(verdicts) else (), strict=False):
                own.append(GradedCase(patient_key(row.patient), truth, verdict))
    if not (shared := len(next(iter(cases.values())))):
        raise InputError(f"No exam of {table} has a reference grade and an answer from each. Evaluate on this table.")
    if left_out := sum(map(len, truths)) - shared:
        warnings.append(f"Cases that not all have graded are left out: {left_out}.")

    comparison = {
        "format_version": 1,
        "subject": subject,
        "table": table.name,
        "reference": list(reference) or None,
        "categories": BREAST_TERMS[subject],
        "warnings": warnings,
        "graders": {
            name: grade_figures_with_intervals(own) | {"confusion_matrix": confusion_of(own).tolist()}
            for name, own in cases.items()
        },
        "tests": paired_tests(cases),
    }
    with staged(output) as stage:
        write_json(stage / FIGURES, comparison)
        (stage / REPORT).write_text(render_comparison(comparison, cases), encoding="utf-8", errors="replace")
    return comparison


def paired_tests(cases: dict[str, list[GradedCase]]) -> list[dict[str, Any]]:
    """For each pair of graders of the same cases. Bonferroni's correction counts the pairs, for each kind of test."""
    first_cases = next(iter(cases.values()))
    patients, truth = np.array([case.patient for case in first_cases]), np.array([case.truth for case in first_cases])
    high = truth >= FIRST_HIGH
    scores = {name: np.array([case.verdict.score for case in own]) for name, own in cases.items()}
    given = {name: np.array([case.verdict.category for case in own]) for name, own in cases.items()}
    pooled_right = {name: (own >= FIRST_HIGH) == high for name, own in given.items()}
    pairs = list(combinations(cases, 2))
    p_values = {
        "pooled_roc_auc": [delong(scores[one], scores[other], high, patients) for one, other in pairs],
        "pooled_accuracy": [mcnemar(pooled_right[one], pooled_right[other], patients) for one, other in pairs],
        "accuracy": [mcnemar(given[one] == truth, given[other] == truth, patients) for one, other in pairs],
    }
    return [
        {
            "first": one,
            "second": other,
            "figure": figure,
            "test": "DeLong" if figure == "pooled_roc_auc" else "McNemar",
            "p": None if np.isnan(p) else p,
            "p_bonferroni": None if np.isnan(p) else corrected,
        }
        for figure, own in p_values.items()
        for (one, other), p, corrected in zip(pairs, own, bonferroni(np.array(own)).tolist(), strict=True)
    ]


def _read_evaluations(folders: Sequence[Path]) -> tuple[str, dict[str, _Answers], list[str]]:
    """Their subject, their answers by their folders' names, and any warnings."""
    if len({folder.resolve() for folder in folders}) < len(folders):
        raise InputError("An evaluation is given twice. Give each once.")
    names = [folder.resolve().name for folder in folders]
    names = names if len(set(names)) == len(names) else list(map(str, folders))
    subjects, rivals, warnings = set(), {}, []
    for name, folder in zip(names, folders, strict=True):
        try:
            metrics = json.loads((folder / "metrics.json").read_bytes())
            subject, seen = SUBJECTS[SUBJECTS.index(metrics["subject"])], metrics["seen_patients_scored"]
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(
                f"{folder} is not the evaluation of a grader or scale. Give a folder that 'breast-dce evaluate' wrote."
            ) from error
        subjects.add(subject)
        rivals[name] = _read_answers(folder / "predictions.csv", BREAST_TERMS[subject])
        if seen:
            warnings.append(f"{name} scored {seen} patients whom its model was trained on, which flatters it.")
    if len(subjects) > 1:
        raise InputError("Some of these evaluations are of BPE and some of density. Compare one at a time.")
    return subjects.pop(), rivals, warnings


def _read_answers(path: Path, categories: Sequence[str]) -> _Answers:
    answers: _Answers = {}

    def parse(_: int, cells: dict[str, str]) -> None:
        probabilities = tuple(float(cell) for name in categories if (cell := cells.get(f"p_{name}")))
        known = cells["category"] in categories and cells["side"] in PARTS and len(probabilities) in (0, 4)
        if not (known and all(0 <= one <= 1 for one in (float(cells["score"]), *probabilities))):
            raise ValueError("it is not as 'breast-dce evaluate' wrote it; evaluate again")
        verdict = Verdict(categories.index(cells["category"]), float(cells["score"]), probabilities)
        answers.setdefault((patient_key(cells["patient"]), cells["id"]), {})[PARTS[PARTS.index(cells["side"])]] = (
            verdict
        )

    read_table(path, ("patient", "id", "side", "score", "category"), parse)
    return answers


def _key(row: ExamRow) -> tuple[str, str]:
    return patient_key(row.patient), row.id
