"""Checking that a mask was drawn on this exam, and has kept its geometry."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array, Grid
from breast_dce.core.orientation import Reorientation

_MIN_SHARED_VIEW = 0.75
_RESAVE = "Save it with the origin, spacing and direction of the images that it was drawn on."


def check_identifiers(identifiers: Mapping[str, str], origin: Mapping[str, Any], name: str) -> list[str]:
    """Refuse a DICOM SEG of another patient or frame of reference. Returns any doubt, as the end of a sentence."""

    def same(keyword: str) -> bool | None:
        own, exams = (str(source.get(keyword) or "").strip().casefold() for source in (identifiers, origin))
        return own == exams if own and exams else None

    if same("PatientID") is False:
        raise InputError(f"{name} belongs to another patient: its PatientID is not the exam's. Give this exam's mask.")
    if same("FrameOfReferenceUID") is False:
        raise InputError(
            f"{name} was drawn in another frame of reference, such as another visit's, so its positions do not hold "
            "for this exam. Give a mask that was drawn on this exam."
        )
    if same("StudyInstanceUID") is not False:
        return []
    if same("FrameOfReferenceUID") is None:
        raise InputError(f"{name} belongs to another DICOM study. Give a mask that was drawn on this exam.")
    return ["is filed in another DICOM study with the same frame of reference. Check that it belongs to this exam."]


def check_geometry(mask: Grid, exam: Grid, name: str) -> list[str]:
    """Refuse a grid that shows the signs of lost geometry. Returns any doubt, as the end of a sentence.

    A mask may be cropped or resampled in any way. One that still has the exam's matrix should also have its position.
    """
    voxel_mm = float(exam.spacing_mm.max())
    same_matrix = sorted(mask.shape) == sorted(exam.shape)
    if same_matrix and _apart_mm(mask, exam) < voxel_mm:
        return []
    exam_starts_at_zero = np.linalg.norm(_corners(exam), axis=1).min() < voxel_mm
    if np.abs(mask.affine[:3, 3]).max() < 1e-3 and (same_matrix or not exam_starts_at_zero):
        raise InputError(f"{name} has lost its geometry: its first voxel lies at (0, 0, 0). {_RESAVE}")
    if not same_matrix:
        return []
    if _apart_mm(Grid(mask.shape, np.diag([-1, -1, 1, 1]) @ mask.affine), exam) < voxel_mm:
        raise InputError(f"{name} has the wrong geometry: LPS and RAS coordinates were mixed up. {_RESAVE}")
    if not np.allclose(np.sort(mask.spacing_mm), np.sort(exam.spacing_mm), rtol=0.02):
        fault = "another voxel size"
    elif _is_upright(mask) and not _is_upright(exam):
        fault = "not its tilt"
    elif _shared_view(mask, exam) < _MIN_SHARED_VIEW:
        fault = "another position or direction"
    else:
        apart_mm = _apart_mm(mask, exam)
        return [f"has the exam's matrix, but lies up to {apart_mm:.0f} mm from it. Check that it belongs to this exam."]
    raise InputError(
        f"{name} has the exam's matrix but {fault}, so it has lost its geometry or belongs to another exam. {_RESAVE}"
    )


def _corners(grid: Grid) -> Array:
    return grid.to_lps(list(product(*((0, size - 1) for size in grid.shape))))


def _apart_mm(first: Grid, second: Grid) -> float:
    """Measure the largest distance between matching corners, whatever the order of the axes."""
    corners = [_corners(Reorientation.to_standard(grid).grid(grid)) for grid in (first, second)]
    return float(np.linalg.norm(corners[0] - corners[1], axis=1).max())


def _is_upright(grid: Grid) -> bool:
    return np.count_nonzero(np.abs(grid.affine[:3, :3] / grid.spacing_mm) > 1e-3) == 3


def _shared_view(mask: Grid, exam: Grid) -> float:
    """Estimate the share of the mask's field of view that lies in the exam's."""
    sample = mask.resized((16, 16, 16))
    index = exam.to_index(sample.to_lps(np.indices(sample.shape).reshape(3, -1).T))
    return float(((index > -0.5) & (index < np.subtract(exam.shape, 0.5))).all(axis=1).mean())
