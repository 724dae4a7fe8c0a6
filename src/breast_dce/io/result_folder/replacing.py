"""Whether a new analysis may take the place of what a folder holds."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from breast_dce.core.errors import InputError
from breast_dce.core.exam import DceExam
from breast_dce.io.masks.given import GivenMasks, labels_sha256
from breast_dce.io.result_folder import layout
from breast_dce.io.result_folder.edits import kept_files
from breast_dce.io.result_folder.identity import AnotherExam, has_same_images, is_same_study
from breast_dce.io.staging import is_empty


def check_output(folder: Path, inputs: Sequence[Path]) -> None:
    """Refuse a folder that holds files but no result, or in which the result would replace one of the inputs."""
    if not folder.exists():
        return
    if not folder.is_dir() or not (is_empty(folder) or (folder / layout.RECORD).exists()):
        raise InputError(f"{folder} exists, and is not a result folder. Give a new or empty folder.")
    if not is_empty(folder):
        layout.read_record(folder)
    own = {(folder / name).resolve() for name in (".", *layout.own_files(folder))}
    if inside := [path for path in inputs if path.resolve() in own]:
        raise InputError(f"{inside[0]} would be replaced by the result. Give another output folder.")


def check_may_replace(folder: Path, exam: DceExam, given: GivenMasks, overwrite: bool) -> None:
    """Refuse to lose a reader's edits, and without ``overwrite`` to lose another exam's result."""
    if not (folder / layout.RECORD).exists():
        return
    layout.check_fixed_masks(folder)
    record, edits = layout.read_record(folder), kept_files(folder)
    if not has_same_images(record, exam):
        if edits:
            names = ", ".join(path.name for path in edits.values())
            raise InputError(
                f"{folder} holds edited masks ({names}) of another exam, or of another pre-contrast image. "
                "Give another output folder, or delete those files, as 'analyze --discard-edits' does."
            )
        if not (overwrite or is_same_study(record, exam)):
            raise AnotherExam(
                f"{folder} holds the result of another exam, or of another pre-contrast image. "
                "Give another output folder, or add --overwrite to replace it."
            )
    for name in sorted(given.keys() & edits.keys()):
        if record.get("given", {}).get(name, {}).get("sha256") != labels_sha256(given[name]):
            raise InputError(
                f"A reader has edited or judged {edits[name]}, and the given mask would replace that work. "
                "Give another output folder, or run 'breast-dce analyze' with --discard-edits."
            )
