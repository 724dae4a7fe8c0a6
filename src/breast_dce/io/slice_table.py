"""Slice tables: a row is one 2D slice, with a grey image a channel."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array
from breast_dce.io.patients import first_spellings
from breast_dce.io.table import Faults, cell_path, read_table

CHANNEL = re.compile(r"pre|(post|sub)[1-9]\d*")
_BOX = ("x0", "y0", "x1", "y1")


@dataclass(frozen=True)
class SliceRow:
    """``number`` is the row as a spreadsheet counts it. ``columns`` holds every cell, by its lower-case heading.

    ``boxes_px`` has x0, y0, x1, y1 for each lesion on the slice, counted from the image's top left corner. ``exam``
    and ``phase_step_s`` are known only of a slice that was cut from an exam table's row.
    """

    number: int
    patient: str
    slice: str
    images: dict[str, Path]
    mm_per_px: float | None
    boxes_px: tuple[tuple[float, ...], ...]
    columns: dict[str, str]
    exam: str = ""
    phase_step_s: float | None = None

    @property
    def box_px(self) -> tuple[float, ...] | None:
        """The largest box."""
        return max(self.boxes_px, key=lambda box: (box[2] - box[0]) * (box[3] - box[1]), default=None)

    def read(self, channel: str) -> Array:
        """One channel as a float32 y-x array."""
        try:
            if self.exam:
                pixels = np.load(self.images[channel]).astype(np.float32)
            else:
                with Image.open(self.images[channel]) as image:
                    pixels = np.asarray(image.convert("F"))
            if not np.isfinite(pixels).all():
                raise ValueError("some pixels are not finite")
        except (OSError, ValueError, EOFError) as error:
            raise InputError(f"Row {self.number}: {self.images[channel]} is damaged ({error}). Replace it.") from error
        return pixels


def read_slice_table(
    path: Path, required: Sequence[str] = (), find_faults: Callable[[list[SliceRow]], Faults] = lambda _: []
) -> list[SliceRow]:
    """Read a CSV or xlsx table, in which the ``required`` columns must be filled. All faulty rows are named at once.

    Rows that differ only in their box are one slice with several lesions. A patient's id is spelt as in its first row.
    """
    slices: dict[tuple[str, str], SliceRow] = {}
    spelt = first_spellings()

    def parse(number: int, columns: dict[str, str]) -> None:
        row = _parse_row(number, columns | {"patient": spelt(columns["patient"])}, path.parent)
        if (first := slices.setdefault((row.patient, row.slice), row)) is row:
            return
        alike = all(first.columns[name] == cell for name, cell in row.columns.items() if name not in _BOX)
        if not (alike and first.boxes_px and row.boxes_px) or row.box_px in first.boxes_px:
            raise ValueError(f"it repeats the patient and slice of row {first.number}; only the box may differ")
        slices[row.patient, row.slice] = replace(first, boxes_px=first.boxes_px + row.boxes_px)

    read_table(path, ("patient", "slice", *required), parse, lambda _: find_faults(list(slices.values())))
    return list(slices.values())


def _parse_row(number: int, columns: dict[str, str], folder: Path) -> SliceRow:
    images = {name: cell_path(cell, folder) for name, cell in columns.items() if cell and CHANNEL.fullmatch(name)}
    sizes = {_image_size(image) for image in images.values()}
    if len(sizes) != 1:
        raise ValueError(f"its images differ in size: {sorted(sizes)}" if sizes else "it names no image")
    mm_per_px = _number(columns, "mm_per_px") if columns.get("mm_per_px") else None
    if mm_per_px is not None and not 0.05 <= mm_per_px <= 5:
        raise ValueError(f"mm_per_px is {mm_per_px:g}, and must be from 0.05 to 5")
    box = None
    if any(columns.get(name) for name in _BOX):
        box = x0, y0, x1, y1 = tuple(_number(columns, name) for name in _BOX)
        width, height = sizes.pop()
        if not (max(x0, 0) < min(x1, width) and max(y0, 0) < min(y1, height)):
            raise ValueError(f"the box {box} is empty or outside the {width}x{height} image; x0 < x1 and y0 < y1")
    return SliceRow(number, columns["patient"], columns["slice"], images, mm_per_px, (box,) if box else (), columns)


def _image_size(path: Path) -> tuple[int, int]:
    try:
        with Image.open(path) as image:
            return image.size
    except (OSError, Image.DecompressionBombError) as error:
        fault = "is not a PNG, TIFF or JPEG slice" if path.is_file() else "is missing (paths start at the table)"
        raise ValueError(f"{path} {fault}") from error


def _number(columns: dict[str, str], name: str) -> float:
    cell = columns.get(name, "")
    if name in _BOX and re.fullmatch(r"[1-9],\d{3}", cell):
        raise ValueError(f"{name} is '{cell}', whose comma may mark decimals or thousands; write a point, or neither")
    with contextlib.suppress(ValueError):
        if math.isfinite(value := float(cell.replace(",", "."))):
            return value
    raise ValueError(f"{name} is '{cell}', and must be a plain number such as 12.5")
