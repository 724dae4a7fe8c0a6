"""What was made from an exam for training, kept on disk so that it is made once."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import FileLock

from breast_dce import __version__
from breast_dce.core.errors import InputError
from breast_dce.core.events import Progress
from breast_dce.io.cohort import ExamRow
from breast_dce.io.staging import staged
from breast_dce.io.table import listed
from breast_dce.training.processes import process_count, process_index
from breast_dce.workflows.jobs import Job, file_stamps

CACHE = ".breast-dce-cache"


def cache_folder(table: Path) -> Path:
    """Beside the table, where its patients' images belong, unless it is read-only there or the user chose."""
    if named := os.environ.get("BREAST_DCE_CACHE"):
        return Path(named)
    return (table.parent if os.access(table.parent, os.W_OK) else Path.home()) / CACHE


def cached(rows: Sequence[ExamRow], kind: str, make: Callable[[ExamRow, Path], None], job: Job) -> list[Path]:
    """A folder for each row, which ``make`` fills unless it has before.

    ``kind`` must name all that its content depends on, besides the row's images, mask and choice of phases.
    """
    cache = cache_folder(job.table)
    cache.mkdir(parents=True, exist_ok=True)
    folders: dict[int, Path] = {}
    problems: dict[int, str] = {}
    # Several processes each begin at another row, and the locks let them make each folder once.
    first = len(rows) * process_index() // process_count()
    for index, row in enumerate([*rows[first:], *rows[:first]]):
        try:
            paths = [str(path and path.resolve()) for path in (row.exam, row.lesions)]
            basis = [__version__, kind, paths, repr(row.selection), file_stamps(row)]
            folder = folders[row.number] = cache / hashlib.sha256(json.dumps(basis).encode()).hexdigest()[:24]
            if not folder.exists():
                job.on_progress(Progress("load", f"Preparing exam {index + 1} of {len(rows)}", index / len(rows)))
                _make_once(folder, row, make)
        except InputError as error:
            problems[row.number] = f"row {row.number}: {str(error).removeprefix(f'Row {row.number}: ')}"
    if problems:
        title = f"Correct these rows of {job.table}. The others are prepared, and kept:"
        raise InputError(listed(title, [problems[number] for number in sorted(problems)]))
    return [folders[row.number] for row in rows]


def _make_once(folder: Path, row: ExamRow, make: Callable[[ExamRow, Path], None]) -> None:
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with staged(folder) as stage:
                make(row, stage)
