"""Exam tables: a row is one exam."""

from __future__ import annotations

import os
import re
import unicodedata
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from breast_dce.core.errors import InputError
from breast_dce.io.masks import MASK_SUFFIXES
from breast_dce.io.masks.paths import MaskPaths
from breast_dce.io.masks.roles import Role, parse_roles
from breast_dce.io.selection import Selection
from breast_dce.io.table import cell_path, read_table

SUMMARY, LESION_TABLE, OVERVIEW = "summary.csv", "lesions.csv", "overview.html"
"""A batch's own files, which lie beside the exams' folders."""
MAX_ID_BYTES = 200
_UNSAFE_IN_ID = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]|^\.|[. ]$')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class ExamRow:
    """``number`` is the row as a spreadsheet counts it. ``columns`` holds every cell, by its lower-case heading.

    ``id`` is fit to be a folder's name on any system. The paths are absolute, and need not exist.
    """

    number: int
    id: str
    patient: str
    exam: Path
    lesions: Path | None
    selection: Selection
    columns: dict[str, str]
    breast: Path | None = None
    fgt: Path | None = None
    segments: dict[str, Role] = field(default_factory=dict)

    @property
    def masks(self) -> MaskPaths:
        return MaskPaths(self.lesions, self.breast, self.fgt, self.segments)

    @property
    def has_boxes(self) -> bool:
        """Whether the table says that the lesion mask holds boxes, and not outlines."""
        return self.columns.get("outline", "").lower() == "box"

    def selection_over(self, general: Selection) -> Selection:
        """The row's own choice of images, and ``general`` for whatever it leaves open."""
        own = {name: value for name, value in vars(self.selection).items() if value not in (None, ())}
        return replace(general, **own)


def read_cohort(path: Path) -> list[ExamRow]:
    """Read a CSV or xlsx exam table. All faulty rows are named at once."""
    folder = path.absolute().parent
    taken: dict[str, int] = {}

    def parse(number: int, columns: dict[str, str]) -> ExamRow:
        exam = cell_path(columns["exam"], folder)
        lesions = cell_path(columns["lesions"], folder) if columns.get("lesions") else None
        exam_id = columns.get("id") or Path(os.path.normpath(exam)).name
        advice = "give another id" if columns.get("id") else "give ids in a column 'id'"
        if fault := _id_fault(exam_id):
            raise ValueError(f"the id '{exam_id}' cannot name a folder, as {fault}; {advice}")
        if (first := taken.setdefault(_folder_key(exam_id), number)) != number:
            raise ValueError(f"the id '{exam_id}' names the same folder as that of row {first}; {advice}")
        breast, fgt = (cell_path(columns[name], folder) if columns.get(name) else None for name in ("breast", "fgt"))
        selection, segments = _selection(columns), _segments(columns)
        return ExamRow(number, exam_id, columns["patient"], exam, lesions, selection, columns, breast, fgt, segments)

    rows = read_table(path, ("patient", "exam"), parse)
    # Many tables have columns of these names for the side of a lesion, and for a grade.
    if not any(_is_mask(row.breast, folder) for row in rows):
        rows = [replace(row, breast=None) for row in rows]
    if not any(_is_mask(row.fgt, folder) for row in rows):
        rows = [replace(row, fgt=None) for row in rows]
    return rows


def free_id(wish: str, taken: set[str]) -> str:
    """A valid id that is as near to the wish as can be. ``taken`` remembers those given out before."""
    stem = _UNSAFE_IN_ID.sub("_", wish[: MAX_ID_BYTES // 5])
    exam_id = stem = f"_{stem}" if _id_fault(stem) else stem
    numbers = count(2)
    while _folder_key(exam_id) in taken:
        exam_id = f"{stem}-{next(numbers)}"
    taken.add(_folder_key(exam_id))
    return exam_id


def _folder_key(exam_id: str) -> str:
    """Windows and macOS tell folders apart neither by letter case nor by how an accent is encoded."""
    return unicodedata.normalize("NFC", exam_id).casefold()


def _id_fault(exam_id: str) -> str | None:
    if not exam_id or _UNSAFE_IN_ID.search(exam_id):
        return 'it starts or ends with a dot, or holds a line break or one of / \\ : * ? " < > |'
    if _WINDOWS_DEVICE.fullmatch(exam_id) or _folder_key(exam_id) in (SUMMARY, LESION_TABLE, OVERVIEW):
        return "that name is reserved"
    return f"it is longer than {MAX_ID_BYTES} bytes" if len(os.fsencode(exam_id)) > MAX_ID_BYTES else None


def _is_mask(path: Path | None, folder: Path) -> bool:
    if path is None:
        return False
    named_so = path.name.lower().endswith((*MASK_SUFFIXES, ".nhdr", ".mhd"))
    # Unlike those of Path, these functions take a text that is too long for a path as missing.
    return named_so or os.path.isfile(path) or (path.parent != folder and os.path.exists(path))  # noqa: PTH110, PTH113


def _segments(columns: dict[str, str]) -> dict[str, Role]:
    try:
        return parse_roles(columns.get("use_segments", "").split(";"))
    except InputError as error:
        raise ValueError(f"in use_segments, {error}") from error


def _selection(columns: dict[str, str]) -> Selection:
    study, phases, times = (columns.get(f"use_{name}", "") for name in ("study", "phases", "times"))
    try:
        number, times_s = int(study) if study else None, tuple(map(float, _entries(times)))
    except ValueError:
        raise ValueError(f"use_study is '{study}' and use_times '{times}'; write them like 2 and 0,90,180") from None
    try:
        return Selection(number, _entries(phases), times_s, _injection_s(columns))
    except InputError as error:
        raise ValueError(str(error)) from error


def _injection_s(columns: dict[str, str]) -> float | None:
    """A column "injection" may also hold words, such as the arm, and those are no time."""
    plain = columns.get("injection", "")
    if not (cell := columns.get("use_injection") or (plain if re.match(r"-?\d", plain) else "")):
        return None
    try:
        return float(cell.removesuffix("s").replace(",", "."))
    except ValueError:
        raise ValueError(f"the injection is '{cell}'; write the seconds to the first phase after it, like 30") from None


def _entries(cell: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, cell.split(","))))
