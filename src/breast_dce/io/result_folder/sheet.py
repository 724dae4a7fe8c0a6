"""``reading.json``: whose reading a folder holds and how far it is, and the guard against two writers."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, get_args

from breast_dce.core.errors import InputError
from breast_dce.io.result_folder.layout import read_json, write_json
from breast_dce.io.staging import settle, staged

SHEET = "reading.json"
Stage = Literal["not reviewed", "started", "reviewed", "skipped"]
_VERSION = re.compile(r"version-(\d+)")


class Overtaken(InputError):
    """The reading was saved elsewhere since it was opened here."""


@dataclass(frozen=True)
class Sheet:
    """``lesion_count`` is None unless the reader has vouched for the lesions, and 0 for "reviewed, no lesion".

    ``models`` are those of the batch's result when the reading began. ``columns`` are cells for the exam table.
    """

    reader: str
    status: Stage = "not reviewed"
    lesion_count: int | None = None
    skip_reason: str = ""
    seconds: float = 0.0
    ended_utc: str | None = None
    models: list[dict[str, str]] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)

    @property
    def is_ended(self) -> bool:
        return self.status in ("reviewed", "skipped")

    def __str__(self) -> str:
        if self.status == "skipped":
            return f"skipped: {self.skip_reason}"
        if (count := self.lesion_count) is None:
            return self.status
        return f"reviewed, {count or 'no'} lesion{'s' * (count > 1)}"


def read_sheet(folder: Path) -> Sheet | None:
    """None for a folder that is no reading. Nothing is written, so it may be another reader's."""
    if not (folder / SHEET).is_file():
        return None
    try:
        sheet = Sheet(**read_json(folder / SHEET))
        if sheet.status not in get_args(Stage):
            raise ValueError(f"the status {sheet.status!r} is not one of: {', '.join(get_args(Stage))}")
    except (TypeError, ValueError) as error:
        raise InputError(f"Cannot use {folder / SHEET}: {error}. Mend or restore the file.") from error
    return sheet


def write_sheet(folder: Path, sheet: Sheet) -> None:
    write_json(folder / SHEET, asdict(sheet))


class Ledger:
    """The right to change a reading, which holds until somebody else changes it. Make it before reading the folder.

    The folder has an empty file ``version-N``, and a writer must rename the one that it last saw. That is atomic on
    network disks too, and unlike a lock it needs no clock and cannot be left behind by a crash.
    """

    def __init__(self, folder: Path, blank: Sheet) -> None:
        self.folder = folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot write to {folder} ({error.strerror}). Ask for the right to write there."
            ) from error
        if (version := self._latest()) is None:
            (folder / "version-0").touch()
        self._version = version or 0
        settle(folder)
        self.sheet = read_sheet(folder) or blank

    @property
    def holds(self) -> bool:
        return self._latest() in (self._version, None)

    @contextmanager
    def changing(self, sheet: Sheet) -> Iterator[Path]:
        """A stage whose files go in together with ``sheet``, unless that raises ``Overtaken``."""
        self._check()
        try:
            with staged(self.folder) as stage:
                yield stage
                write_sheet(stage, sheet)
                self._advance()
                settle(self.folder)
            self.sheet = sheet
            # Whoever opened the reading between the first step and now may have seen the old files.
            self._advance()
        except OSError:
            self._check()
            raise

    def record(self, sheet: Sheet) -> None:
        with self.changing(sheet):
            pass

    def _advance(self) -> None:
        (self.folder / f"version-{self._version}").rename(self.folder / f"version-{self._version + 1}")
        self._version += 1
        self._check()

    def _check(self) -> None:
        if not self.holds:
            raise Overtaken(f"{self.folder.name} was changed on another computer, or in another window, meanwhile.")

    def _latest(self) -> int | None:
        names = (_VERSION.fullmatch(path.name) for path in self.folder.iterdir())
        return max((int(name[1]) for name in names if name), default=None)
