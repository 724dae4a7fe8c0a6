"""What a task is given to train a model, or to score one."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import torch

from breast_dce import __version__
from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress, Progress
from breast_dce.io.cohort import ExamRow
from breast_dce.io.patient_digests import known_patients, unchecked_warning
from breast_dce.io.slice_table import SliceRow
from breast_dce.io.table import column_name
from breast_dce.training.labels import STRATUM, Row, with_published_split

Seen = Literal["refuse", "skip", "score"]


@dataclass
class Job:
    """``cache`` is the folder for prepared exams, as ``cache_folder`` gives it. A slice table needs none."""

    table: Path
    device: torch.device
    on_progress: OnProgress
    cache: Path | None = field(default=None, kw_only=True)
    warnings: list[str] = field(default_factory=list, kw_only=True)

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)
            self.on_progress(Progress("warning", warning, 0))

    def usable(self, rows: list[Row]) -> list[Row]:
        """A table's rows, as this job should have them."""
        return rows


@dataclass
class TrainingJob(Job):
    """``kept`` is a folder that outlasts a kill, and is deleted when training ends."""

    kept: Path
    settings: dict[str, Any]

    def usable(self, rows: list[Row]) -> list[Row]:
        rows = with_published_split(rows)
        if not (wish := self.settings.get("stratify")):
            return rows
        names = [column_name(name) for name in wish.split(",")]
        if unknown := [name for name in names if name not in rows[0].columns]:
            raise InputError(
                f"There is no column '{unknown[0]}' to stratify by. There are: {', '.join(rows[0].columns)}."
            )
        strata = ("\0".join(row.columns[name].casefold() for name in names) for row in rows)
        return [replace(row, columns=row.columns | {STRATUM: one}) for row, one in zip(rows, strata, strict=True)]

    def checkpoints(self, rows: Sequence[Row], other_inputs: str = "") -> Path:
        """A folder that changes with whatever makes this another run, such as a patient who moved to the test."""
        digest = hashlib.sha256(json.dumps([__version__, self.settings, start_stamps(self.settings)]).encode())
        digest.update(other_inputs.encode())
        for row in rows:
            digest.update(json.dumps([row.columns, getattr(row, "boxes_px", ()), file_stamps(row)]).encode())
        return self.kept / digest.hexdigest()[:16]


@dataclass
class ScoringJob(Job):
    """``seen`` says what to do with the patients whom the model was fitted on, who go by ``seen_digests``."""

    seen: Seen
    seen_digests: frozenset[str]
    seen_scored: int = 0

    def usable(self, rows: list[Row]) -> list[Row]:
        """The rows to score."""
        patients = {row.patient for row in rows}
        known = known_patients(patients, self.seen_digests)
        if warning := unchecked_warning(self.seen_digests, "The model"):
            self.warn(warning)
        if not known:
            return rows
        fact = f"The model was trained or tuned on {len(known)} of the table's {len(patients)} patients"
        if self.seen == "score":
            self.seen_scored = len(known)
            self.warn(f"{fact}, going by their ids. If so, these figures are not its accuracy.")
            return rows
        if self.seen == "skip" and known != patients:
            self.warn(f"{fact}. They are left out.")
            return [row for row in rows if row.patient not in known]
        first = next(row.number for row in rows if row.patient in known)
        advice = "Give a table of other patients" if known == patients else "Leave them out with --seen skip"
        raise InputError(
            f"{fact} (the first is in row {first}), so figures on them would flatter it. {advice}, or score them all "
            "the same, as when other people have the same ids, with --seen score."
        )


def start_stamps(settings: dict[str, Any]) -> list[tuple[int, int]]:
    """Those of the starting weights, if they lie in a folder: it may hold another model by the next run."""
    return _stamps(sorted(Path(settings.get("start", "")).glob("*.safetensors")))


def file_stamps(row: SliceRow | ExamRow) -> list[tuple[int, int]]:
    """The size and time of change of each file that a row stands for. A file browser's hidden ones do not count."""
    given = row.images.values() if isinstance(row, SliceRow) else filter(None, (row.exam, row.lesions))
    return _stamps(file for path in given for file in (sorted(path.rglob("*")) if path.is_dir() else [path]))


def _stamps(files: Iterable[Path]) -> list[tuple[int, int]]:
    statuses = (file.stat() for file in files if file.is_file() and not file.name.startswith("."))
    return [(status.st_size, status.st_mtime_ns) for status in statuses]
