"""An exam table's grades, and its exams as graders and scales see them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import torch

from breast_dce.core.errors import InputError
from breast_dce.core.result import Analysis
from breast_dce.detection.search import LesionSearch
from breast_dce.inference.grader_inputs import GRADER_INPUTS
from breast_dce.io.cohort import ExamRow
from breast_dce.io.grades import Grades, of_part, read_grades
from breast_dce.io.table import listed
from breast_dce.measure.findings import measure_findings
from breast_dce.measure.regions import label_map
from breast_dce.metrics.groups import grouped
from breast_dce.training.graded import GradedExam, check_enough, write_exam
from breast_dce.training.labels import given_part
from breast_dce.workflows.cache import cached
from breast_dce.workflows.cohort_slices import exam_rows
from breast_dce.workflows.jobs import Job
from breast_dce.workflows.models import named_search
from breast_dce.workflows.prepare import analyse_row

_MAX_ROWS_NAMED = 10

GradedRow = tuple[ExamRow, Grades]


def graded_rows(job: Job, subject: str) -> list[GradedRow]:
    rows = exam_rows(job)
    return list(zip(rows, read_grades(job.table, rows, subject), strict=True))


def training_rows(job: Job, subject: str, folds: int) -> list[GradedRow]:
    """Those with a grade that the table does not mark for the test. Too few are refused before any exam is read."""
    rows = [(row, grades) for row, grades in graded_rows(job, subject) if given_part(row) != "test"]
    check_enough(((row.patient, grades) for row, grades in rows), subject, folds)
    if ungraded := [row for row, grades in rows if not grades]:
        job.warn(f"Exams without a grade are left out ({_numbers(ungraded)}).")
    return [(row, grades) for row, grades in rows if grades]


def prepared(rows: Sequence[GradedRow], subject: str, job: Job) -> list[GradedExam]:
    """Each exam is analysed once for all graders and scales."""
    search = cache(lambda: named_search((), job.device))

    def make(row: ExamRow, folder: Path) -> None:
        analysis = _analysed(row, folder, job.device, search)
        write_exam(analysis, measure_findings(analysis), folder)

    folders = cached([row for row, _ in rows], GRADER_INPUTS, make, job)
    return [GradedExam.read(*row, folder, subject) for row, folder in zip(rows, folders, strict=True)]


def supplying(exams: Sequence[GradedExam], need: str, job: Job) -> list[GradedExam]:
    """The exams that have a source, or a subject's measurement. The others are named with their reason."""
    lacking = grouped((exam for exam in exams if need in exam.lacks), lambda exam: exam.lacks[need])
    reasons = [f"{_numbers([exam.row for exam in own])}: {reason}" for reason, own in lacking.items()]
    if not (usable := [exam for exam in exams if need not in exam.lacks]):
        raise InputError(listed(f"No exam of {job.table} can be graded this way. Give other exams:", reasons))
    for reason in reasons:
        job.warn(f"Left out, {reason}")
    return usable


def learnable(exams: Sequence[GradedExam], subject: str, folds: int, job: Job) -> list[GradedExam]:
    """Without the grades of breasts that were not scanned or measured, and checked to be still enough."""
    kept = []
    for exam in exams:
        grades = {part: grade for part, grade in exam.grades.items() if of_part(exam.percents, part) is not None}
        kept.append(replace(exam, grades=grades))
    if lost := [exam.row for exam, own in zip(exams, kept, strict=True) if own.grades != exam.grades]:
        job.warn(f"Grades of breasts that could not be measured are left out ({_numbers(lost)}).")
    for warning in check_enough(((exam.patient, exam.grades) for exam in kept), subject, folds):
        job.warn(warning)
    return [exam for exam in kept if exam.grades]


def _analysed(row: ExamRow, folder: Path, device: torch.device, search: Callable[[], LesionSearch]) -> Analysis:
    """As in ``analyze``, the detectors find the lesions to leave out, and a reader's mask takes the place of theirs."""
    if row.lesions is None:
        return analyse_row(row, folder, device, search())[0]
    analysis, lesions = analyse_row(row, folder, device)
    return replace(analysis, masks=replace(analysis.masks, lesions=label_map(lesions, analysis.masks.grid)))


def _numbers(rows: Sequence[ExamRow]) -> str:
    named = ", ".join(str(row.number) for row in rows[:_MAX_ROWS_NAMED])
    more = f" and {len(rows) - _MAX_ROWS_NAMED} more" if len(rows) > _MAX_ROWS_NAMED else ""
    return f"{'rows' if len(rows) > 1 else 'row'} {named}{more}"
