"""Reading the labelled scans of an exam table."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array, Volume
from breast_dce.core.orientation import standardized
from breast_dce.core.tissues import BREAST, Partial, Tissue, is_any
from breast_dce.imaging.resample import resample
from breast_dce.io.cohort import ExamRow
from breast_dce.io.load import load_standard
from breast_dce.io.masks.belonging import check_geometry
from breast_dce.io.nifti import read_volume
from breast_dce.io.table import cell_path, refuse_faults

COLUMN = "tissues"


def tissue_paths(rows: Sequence[ExamRow], table: Path) -> list[Path]:
    """Give each row's tissue map. All rows that lack one are named at once."""
    if COLUMN not in rows[0].columns:
        raise InputError(f"{table} has no column '{COLUMN}'. Add it, with the path of each exam's tissue map.")
    paths = [cell_path(row.columns[COLUMN], table.absolute().parent) for row in rows]
    missing = [row for row, path in zip(rows, paths, strict=True) if not path.is_file()]
    refuse_faults([(row.number, f"there is no tissue map '{row.columns[COLUMN]}'") for row in missing])
    return paths


def read_labelled(row: ExamRow, tissues: Path) -> tuple[Volume, Array]:
    """Read an exam's first phase in standard order, and its tissue map on the same grid."""
    try:
        labels = standardized(read_volume(tissues))
        if not np.isin(labels.array, np.arange(max(Partial) + 1)).all():
            raise InputError(f"{tissues.name} is no tissue map: its labels must be whole numbers up to {max(Partial)}.")
        if labels.grid.shape[2] == 1:
            image = standardized(read_volume(row.exam))
            image = Volume(image.array.astype(np.float32), image.grid)
        else:
            image = load_standard([row.exam], row.selection)[0].pre
        check_geometry(labels.grid, image.grid, tissues.name)
        # Beyond its own field of view the map says nothing.
        shifted = resample(Volume(labels.array.astype(np.uint8) + 1, labels.grid), image.grid, labels=True)
        placed = np.where(shifted == 0, np.uint8(Partial.UNLABELLED), shifted - 1)
        if not ((placed == Tissue.AIR).any() and is_any(placed, (*BREAST[1:], Partial.ANY_BREAST)).any()):
            raise InputError(f"{tissues.name} shows no breast against air in this exam. The manual lists the labels.")
    except InputError as error:
        raise InputError(f"Row {row.number}: {error}") from error
    return image, placed
