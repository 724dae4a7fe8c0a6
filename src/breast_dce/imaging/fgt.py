"""Fibroglandular tissue alone, for callers that keep the anatomy's breast mask."""

from __future__ import annotations

from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Array
from breast_dce.imaging.anatomy import Anatomy
from breast_dce.imaging.tissue import find_tissue


def find_fgt(exam: DceExam, anatomy: Anatomy) -> Array:
    """A mask of 0 and 1, from a registered exam in standard order."""
    return find_tissue(exam, anatomy).fgt
