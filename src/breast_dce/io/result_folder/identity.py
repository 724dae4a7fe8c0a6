"""Which exam a result belongs to, and whether it has changed. Both go by content, never by a file's name or time."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from breast_dce.core.errors import InputError
from breast_dce.core.exam import DceExam
from breast_dce.io.result_folder import layout
from breast_dce.io.result_folder.edits import edited_files, missing_files, unused_masks


class AnotherExam(InputError):
    """The folder holds the result of another exam."""


def has_same_images(record: Mapping[str, Any], exam: DceExam) -> bool:
    """Tell whether a result has this pre-contrast image, and so whether its masks fit the exam."""
    return bool(record["fingerprint"] == layout.fingerprint(exam.phases[0].array))


def is_same_study(record: Mapping[str, Any], exam: DceExam) -> bool:
    """Tell whether a result is of this DICOM study, perhaps with another choice of series."""
    keywords = ("PatientID", "StudyInstanceUID")
    return all(exam.origin.get(key) and exam.origin[key] == record["origin"].get(key) for key in keywords)


def record_sha256(folder: Path) -> str:
    """Give a digest that changes when another exam, or the same with other options, is analysed into the folder."""
    return hashlib.sha256(json.dumps(layout.read_record(folder), sort_keys=True).encode()).hexdigest()


def file_digests(files: Mapping[str, Path]) -> dict[str, str]:
    return {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files.items() if path.is_file()}


def edits_sha256(edits: dict[str, str], automatic: Path, complaints: list[str]) -> str:
    """Give one digest of the editable files that count: the ``file_digests`` of the edits, and for the rest those of
    the folder ``automatic``. ``complaints`` are the names of the files that a measurement warns of.
    """
    unedited = {name: automatic / layout.edit_names(name)[0] for name in layout.EDITS if name not in edits}
    return hashlib.sha256(json.dumps([file_digests(unedited) | edits, complaints], sort_keys=True).encode()).hexdigest()


def present_edits_sha256(folder: Path) -> str:
    complaints = missing_files(folder) + unused_masks(folder)
    return edits_sha256(file_digests(edited_files(folder)), folder / layout.AUTOMATIC, complaints)


def check_record_unchanged(folder: Path, sha256: str) -> None:
    if record_sha256(folder) != sha256:
        raise InputError(f"{folder} was analysed again meanwhile, and the new result was left as it is. Try again.")


def check_same_exam(folder: Path, fingerprint: int) -> None:
    if layout.read_record(folder)["fingerprint"] != fingerprint:
        raise AnotherExam(f"{folder} now holds the result of another exam. Analyse the first exam into it again.")


def batch_columns(folder: Path) -> dict[str, str]:
    """Give the cells of the table's row that a batch made this result from. Empty if no batch did."""
    stamp = layout.read_json(folder / layout.BATCH_STAMP) if (folder / layout.BATCH_STAMP).is_file() else {}
    if "fingerprint" in stamp and stamp["fingerprint"] != layout.read_record(folder)["fingerprint"]:
        raise AnotherExam(
            f"{folder} holds another exam than the batch put there, so its patient is not known. Run the batch again."
        )
    return dict(stamp.get("columns", {}))
