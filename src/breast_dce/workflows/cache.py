"""What was made from an exam for training or evaluation, stored in the job's cache so that it is made once."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import FileLock

from breast_dce import __version__
from breast_dce.core.errors import InputError
from breast_dce.core.events import Progress
from breast_dce.io.cohort import ExamRow
from breast_dce.io.digests import content_sha256
from breast_dce.io.staging import staged
from breast_dce.io.table import listed
from breast_dce.training.processes import process_count, process_index
from breast_dce.workflows.jobs import Job, file_stamps

_WARNINGS = "warnings.json"


def cached(rows: Sequence[ExamRow], kind: str, make: Callable[[ExamRow, Path], None], job: Job) -> list[Path]:
    """A folder for each row, which ``make`` fills unless it has before.

    ``kind`` must name all that its content depends on, besides the row's images, masks and choice of phases.
    """
    cache = job.cache
    assert cache is not None
    cache.mkdir(0o700, parents=True, exist_ok=True)
    folders: dict[int, Path] = {}
    problems: dict[int, str] = {}
    # Several processes each begin at another row, and the locks let them make each folder once.
    first = len(rows) * process_index() // process_count()
    for index, row in enumerate([*rows[first:], *rows[:first]]):
        try:
            masks = {name: content_sha256(path) for name, path in row.masks.present().items()}
            images = [str(row.exam.resolve()), file_stamps(row), repr(row.selection)]
            basis = [__version__, kind, images, masks, row.segments, row.has_boxes]
            folder = folders[row.number] = cache / hashlib.sha256(json.dumps(basis).encode()).hexdigest()[:24]
            if not folder.exists():
                job.on_progress(Progress("load", f"Preparing exam {index + 1} of {len(rows)}", index / len(rows)))
                _make_once(folder, row, make)
        except InputError as error:
            problems[row.number] = f"row {row.number}: {str(error).removeprefix(f'Row {row.number}: ')}"
    if problems:
        title = f"Correct these rows of {job.table}:"
        raise InputError(listed(title, [problems[number] for number in sorted(problems)]))
    if warnings := [(row.number, text) for row in rows for text in _kept_warnings(folders[row.number])]:
        for number, text in warnings:
            job.on_progress(Progress("warning", f"Row {number}: {text}", 0))
        # A job's warnings can end up on a model's card, where the names of segments do not belong.
        job.warn(f"Masks had parts that were left out, cut off or in doubt, in {len(dict(warnings))} exam(s).")
    return [folders[row.number] for row in rows]


def keep_warnings(folder: Path, warnings: list[str]) -> None:
    """Have these told each time that a cache folder is used, and not only when it is made."""
    (folder / _WARNINGS).write_text(json.dumps(warnings), encoding="utf-8")


def _kept_warnings(folder: Path) -> list[str]:
    return list(json.loads((folder / _WARNINGS).read_bytes())) if (folder / _WARNINGS).is_file() else []


def _make_once(folder: Path, row: ExamRow, make: Callable[[ExamRow, Path], None]) -> None:
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with staged(folder) as stage:
                make(row, stage)
