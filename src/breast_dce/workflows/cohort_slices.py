"""Either kind of cohort table as rows of slices, which is what the lesion models learn from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from breast_dce.core.errors import InputError
from breast_dce.io.cohort import ExamRow, read_cohort
from breast_dce.io.slice_table import CHANNEL, SliceRow, read_slice_table
from breast_dce.io.table import listed, table_lines
from breast_dce.training.labels import label_faults, split_faults
from breast_dce.workflows.cache import cached
from breast_dce.workflows.exam_slices import read_slices, write_crops, write_slices
from breast_dce.workflows.jobs import Job, Row, TrainingJob


def is_exam_table(table: Path) -> bool:
    headings = [heading.lower() for heading in table_lines(table, ("patient",))[0][1]]
    return "exam" in headings and not any(map(CHANNEL.fullmatch, headings))


def slice_rows(
    job: Job, required: Sequence[str] = (), *, background_share: float = 0.1, as_scanned: bool = False
) -> list[SliceRow]:
    """A slice table's rows, or whole registered slices of each exam whose lesions are known.

    These are an exam's slices with a lesion, and a share of all its slices without one. They are axial, unless
    ``as_scanned``. ``required`` names columns and channels.
    """
    if not is_exam_table(job.table):
        return _table_rows(job, required)
    write = partial(write_slices, device=job.device, background_share=background_share, as_scanned=as_scanned)
    return _made_rows(job, required, f"slices {background_share} {as_scanned}", write)


def crop_rows(job: Job, required: Sequence[str] = ()) -> list[SliceRow]:
    """A slice table's rows, or the tight crops ``sub1``, ``sub2``... of each exam's largest lesion."""
    if not is_exam_table(job.table):
        return _table_rows(job, required)
    return _made_rows(job, required, "crops", partial(write_crops, device=job.device))


def exam_rows(job: Job, required: Sequence[str] = (), *, masked: bool = False) -> list[ExamRow]:
    """The exams that a job may use, with all faults of labels and paths named at once.

    ``masked`` keeps only those with a mask of their lesions.
    """
    rows = read_cohort(job.table)
    if missing := [name for name in (*required, *(["lesions"] if masked else [])) if name not in rows[0].columns]:
        raise InputError(f"{job.table} lacks the columns: {', '.join(missing)}. Add them.")
    used = [row for row in rows if row.lesions or not masked]
    if not used:
        raise InputError(f"No row of {job.table} has a mask in the column 'lesions'. Give an empty mask for no lesion.")
    faults = [(row.number, f"no value for {name}") for row in used for name in required if not row.columns[name]]
    for row in used:
        absent = (path for path in (row.exam, row.lesions) if path and not path.exists())
        faults += [(row.number, f"{path} is missing (paths start at the table)") for path in absent]
    if len(used) < len(rows):
        job.warn(
            f"Exams without a mask in 'lesions' are left out, as their lesions are unknown: {len(rows) - len(used)}."
        )
    return _checked(job, used, required, faults)


def _table_rows(job: Job, required: Sequence[str]) -> list[SliceRow]:
    return _checked(job, read_slice_table(job.table, required), required, [])


def _checked(job: Job, rows: list[Row], required: Sequence[str], faults: list[tuple[int, str]]) -> list[Row]:
    faults += label_faults(rows) if "malignancy" in required else []
    _refuse(job, faults + (split_faults(rows) if isinstance(job, TrainingJob) else []))
    return job.usable(rows)


def _made_rows(job: Job, required: Sequence[str], kind: str, write: Callable[[ExamRow, Path], None]) -> list[SliceRow]:
    channels = {name for name in required if CHANNEL.fullmatch(name)}
    exams = exam_rows(job, [name for name in required if name not in {*channels, "mm_per_px"}], masked=True)
    made = [read_slices(*pair) for pair in zip(exams, cached(exams, kind, write, job), strict=True)]
    lacking = ((own[0].number, sorted(channels - own[0].images.keys())) for own in made if own)
    _refuse(
        job, [(number, f"the exam has too few phases for {', '.join(names)}") for number, names in lacking if names]
    )
    if not any(made):
        raise InputError(f"Every mask of {job.table} is empty. Add exams with a lesion.")
    if empty := sum(not own for own in made):
        job.warn(f"Exams without a lesion are left out: {empty}.")
    return [row for own in made for row in own]


def _refuse(job: Job, faults: list[tuple[int, str]]) -> None:
    if faults:
        problems = [f"row {number}: {fault}" for number, fault in sorted(faults)]
        raise InputError(listed(f"Correct these rows of {job.table}:", problems))
