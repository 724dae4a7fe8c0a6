"""What was made from an exam for training, kept on disk so that it is made once."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path

from breast_dce import __version__
from breast_dce.core.events import Progress
from breast_dce.io.cohort import ExamRow
from breast_dce.io.staging import staged
from breast_dce.workflows.jobs import Job, file_stamps

CACHE = ".breast-dce-cache"


def cached(rows: Sequence[ExamRow], kind: str, make: Callable[[ExamRow, Path], None], job: Job) -> list[Path]:
    """A folder for each row, which ``make`` fills unless it has before.

    ``kind`` must name all that its content depends on, besides the row's images, mask and choice of phases.
    """
    folders = []
    for index, row in enumerate(rows):
        basis = [__version__, kind, str(row.exam), str(row.lesions), repr(row.selection), file_stamps(row)]
        folder = job.table.parent / CACHE / hashlib.sha256(json.dumps(basis).encode()).hexdigest()[:24]
        if not folder.exists():
            job.on_progress(Progress("load", f"Preparing exam {index + 1} of {len(rows)}", index / len(rows)))
            with staged(folder) as stage:
                make(row, stage)
        folders.append(folder)
    return folders
