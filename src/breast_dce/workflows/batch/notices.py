"""What a user should know about a batch as a whole."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from breast_dce.core.errors import InputError
from breast_dce.io.cohort import ExamRow
from breast_dce.io.masks.paths import MaskPaths
from breast_dce.io.result_folder import layout
from breast_dce.io.result_folder.edits import edited_files


def measured_masks(row: ExamRow) -> MaskPaths:
    """Give the masks of a row that replace the automatic ones. Boxes say where lesions are, but cannot be measured."""
    return replace(row.masks, lesions=None) if row.has_boxes else row.masks


def box_notices(rows: Sequence[ExamRow]) -> list[str]:
    count = sum(row.has_boxes and row.lesions is not None for row in rows)
    notice = (
        f"The lesion masks of {count} exam(s) are boxes, and not outlines. The detected lesions are measured there."
    )
    return [notice] if count else []


def stranded_edits(rows: Sequence[ExamRow], analysed: Sequence[str], output: Path) -> Iterator[str]:
    """Name each edited result that the table does not list, although its exam was just analysed under another id."""
    listed = {row.id for row in rows}
    if not analysed or not (others := [path for path in output.glob("[!.]*/") if path.name not in listed]):
        return
    ids = {layout.read_record(output / exam_id)["fingerprint"]: exam_id for exam_id in analysed}
    for folder in sorted(others):
        with suppress(InputError, OSError):
            if (exam_id := ids.get(layout.read_record(folder)["fingerprint"])) and edited_files(folder):
                yield (
                    f"{folder} holds a reader's edits of the same exam as '{exam_id}', which has none of them. "
                    f"To use them, give that row the id '{folder.name}'."
                )
