"""Where prepared exams lie while a command runs. They hold patients' images, so they stay only if the user asks."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from breast_dce.training.processes import process_index

CACHE_VARIABLE = "BREAST_DCE_CACHE"


@contextmanager
def cache_folder(output: Path, given: Path | None = None) -> Iterator[Path]:
    """Yields the path of a folder for the prepared exams of a command that writes ``output``.

    A folder that the caller or the user names is kept. Any other is deleted when the block ends, for whatever reason.
    It lies by the output, so that the same command finds it after a kill, and then deletes it.
    """
    if named := given or os.environ.get(CACHE_VARIABLE):
        yield Path(named)
        return
    output = output.resolve()
    # An output that exists may be the only place that the user can write to.
    beside, inside = (folder / f".{output.name}.exams" for folder in (output.parent, output))
    try:
        yield inside if output.is_dir() else beside
    finally:
        if process_index() == 0:
            for folder in (beside, inside):
                shutil.rmtree(folder, ignore_errors=True)
