"""Either kind of cohort table as rows of slices, which is what the lesion models learn from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from breast_dce.core.errors import InputError
from breast_dce.io.cohort import ExamRow, read_cohort
from breast_dce.io.patients import first_spellings
from breast_dce.io.slice_table import CHANNEL, SliceRow, read_slice_table
from breast_dce.io.table import Faults, refuse_faults, table_lines
from breast_dce.training.labels import COMPLETE, Row, completeness_faults, is_complete, label_faults, split_faults
from breast_dce.training.lesions import rows_with_lesion
from breast_dce.workflows.cache import cached
from breast_dce.workflows.exam_slices import read_slices, write_crops, write_slices
from breast_dce.workflows.jobs import Job, TrainingJob


def is_exam_table(table: Path) -> bool:
    headings = [heading.lower() for heading in table_lines(table, ("patient",))[0][1]]
    return "exam" in headings and not any(map(CHANNEL.fullmatch, headings))


def slice_rows(
    job: Job,
    required: Sequence[str] = (),
    *,
    background_share: float = 0.1,
    as_scanned: bool = False,
    complete_only: bool = False,
) -> list[SliceRow]:
    """A slice table's rows, or whole registered slices of each exam whose lesions are known.

    These are an exam's slices with a lesion, and a share of all its slices without one. They are axial, unless
    ``as_scanned``. ``required`` names columns and channels. ``complete_only`` leaves out rows whose labels may omit
    a lesion.
    """

    def chosen(rows: list[Row]) -> list[Row]:
        return _completely_labelled(job, rows) if complete_only else rows

    if not is_exam_table(job.table):
        return chosen(_table_rows(job, required, lambda _: []))
    write = partial(write_slices, device=job.device, background_share=background_share, as_scanned=as_scanned)
    exams = chosen(exam_rows(job, _exam_columns(required)))
    return _made_rows(job, exams, required, f"slices {background_share} {as_scanned}", write)


def crop_rows(job: Job, required: Sequence[str] = ()) -> list[SliceRow]:
    """A slice table's rows, or the tight crops ``sub1``, ``sub2``... of each exam's largest lesion."""
    if not is_exam_table(job.table):
        return _table_rows(job, required, lambda rows: label_faults(rows_with_lesion(rows)))
    exams = exam_rows(job, _exam_columns(required), label_faults)
    return _made_rows(job, exams, required, "crops", partial(write_crops, device=job.device))


def exam_rows(
    job: Job, required: Sequence[str] = (), find_faults: Callable[[list[ExamRow]], Faults] = lambda _: []
) -> list[ExamRow]:
    """The exams that a job may use, with all faults of labels and paths named at once.

    An empty cell means unknown, so an exam with one in a ``required`` column is left out.
    """
    spelt = first_spellings()
    rows = [replace(row, patient=spelt(row.patient)) for row in read_cohort(job.table)]
    for name in required:
        if not (known := [row for row in rows if row.columns.get(name)]):
            raise InputError(f"No usable row of {job.table} has a value in the column '{name}'. Fill it in.")
        if unknown := len(rows) - len(known):
            job.warn(f"Exams are left out where the column '{name}' is empty, which means unknown: {unknown}.")
        rows = known
    absent = [(row.number, path) for row in rows for path in (row.exam, row.lesions) if path and not path.exists()]
    faults = [(number, f"{path} is missing (paths start at the table)") for number, path in absent]
    _refuse(job, faults + find_faults(rows) + _column_faults(job, rows))
    return _usable(job, rows)


def _table_rows(job: Job, required: Sequence[str], find_faults: Callable[[list[SliceRow]], Faults]) -> list[SliceRow]:
    """``find_faults`` are only added to a refusal. Alone they wait, to be named with the model's own."""

    def faults(rows: list[SliceRow]) -> Faults:
        return find_faults(rows) + _column_faults(job, rows)

    rows = read_slice_table(job.table, required, faults)
    if _column_faults(job, rows):
        _refuse(job, faults(rows))
    return _usable(job, rows)


def _completely_labelled(job: Job, rows: list[Row]) -> list[Row]:
    reason = f"This recipe takes all that is not marked as background, so it cannot use rows with {COMPLETE} = no"
    if not (complete := list(filter(is_complete, rows))):
        raise InputError(f"{reason}. Add exams in which all lesions are marked.")
    if len(complete) < len(rows):
        job.warn(f"{reason}. Left out: {len(rows) - len(complete)}.")
    return complete


def _exam_columns(required: Sequence[str]) -> list[str]:
    return ["lesions", *(name for name in required if name != "mm_per_px" and not CHANNEL.fullmatch(name))]


def _column_faults(job: Job, rows: list[Row]) -> Faults:
    return completeness_faults(rows) + (split_faults(rows) if isinstance(job, TrainingJob) else [])


def _usable(job: Job, rows: list[Row]) -> list[Row]:
    if isinstance(job, TrainingJob):
        _warn_of_shared_images(job, rows)
    return job.usable(rows)


def _warn_of_shared_images(job: Job, rows: list[Row]) -> None:
    """Splits go by the patient's id, so images under two ids may both train and test a model."""
    firsts: dict[object, Row] = {}
    for row in rows:
        source = (row.exam.resolve(), row.selection) if isinstance(row, ExamRow) else tuple(row.images.values())
        if (first := firsts.setdefault(source, row)).patient != row.patient:
            job.warn(
                f"Rows {first.number} and {row.number} give the same images to two patients, so the held-out figures "
                "may be too good. Correct the path or the patient of each such row."
            )
            return


def _made_rows(
    job: Job, exams: list[ExamRow], required: Sequence[str], kind: str, write: Callable[[ExamRow, Path], None]
) -> list[SliceRow]:
    made = [read_slices(*pair) for pair in zip(exams, cached(exams, kind, write, job), strict=True)]
    channels = set(filter(CHANNEL.fullmatch, required))
    lacking = ((own[0].number, ", ".join(sorted(channels - own[0].images.keys()))) for own in made if own)
    _refuse(job, [(number, f"the exam has too few phases for {names}") for number, names in lacking if names])
    if not any(made):
        raise InputError(f"Every mask of {job.table} is empty. Add exams with a lesion.")
    if empty := sum(not own for own in made):
        job.warn(f"Exams without a lesion are left out: {empty}.")
    return [row for own in made for row in own]


def _refuse(job: Job, faults: Faults) -> None:
    refuse_faults(faults, f"Correct these rows of {job.table}:")
