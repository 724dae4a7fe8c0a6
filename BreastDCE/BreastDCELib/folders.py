"""Where an exam's temporary files and its result go."""

from __future__ import annotations

import os
import shutil
import tempfile
from itertools import count
from pathlib import Path

from BreastDCELib import application
from BreastDCELib.source import Source


class Folders:
    def __init__(self) -> None:
        self.scratch = Path(tempfile.mkdtemp(prefix="BreastDCE-", dir=application.temporary_folder()))
        self._opened: dict[tuple[Path, int], Path] = {}

    def of_exam(self, name: str) -> Path:
        """A temporary folder that lasts until ``forget_exam``."""
        folder = self.scratch / "exam" / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def forget_exam(self) -> None:
        shutil.rmtree(self.scratch / "exam", ignore_errors=True)

    def remove(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)

    def result_of(self, source: Source, results: Path) -> Path:
        """Its name ends in a checksum of the images, so an exam finds its review from wherever it is opened.

        A result of the same pre-contrast image with phases that this exam lacks is another exam's.
        """
        from breast_dce.io.result_folder.choice import recorded_choice
        from breast_dce.io.result_folder.layout import RECORD, read_record

        fingerprint, stem = source.found["fingerprint"], source.stem or "exam"
        opened = self._opened.get((results, fingerprint))
        for folder in filter(None, [opened, *sorted(results.glob(f"[!.]*-{fingerprint:08x}"))]):
            if (folder / RECORD).is_file() and recorded_choice(read_record(folder), source.found):
                return folder
        names = (f"{stem}{f'-{number}' if number > 1 else ''}-{fingerprint:08x}" for number in count(1))
        return next(results / name for name in names if not (results / name / RECORD).is_file())

    def for_review(self, folder: Path, results: Path) -> Path:
        """A result folder, or its copy. From now on it is the ``result_of`` its exam.

        A reading is changed only by its own reader, through the worklist.
        """
        from breast_dce.io.result_folder.layout import read_record
        from breast_dce.io.result_folder.portable import working_copy
        from breast_dce.io.result_folder.sheet import SHEET

        fingerprint = read_record(folder)["fingerprint"]
        if not os.access(folder, os.W_OK) or (folder / SHEET).exists():
            folder = working_copy(folder, results)
        self._opened[results, fingerprint] = folder
        return folder
