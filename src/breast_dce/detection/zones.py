"""Where lesions and lymph nodes are looked for. All masks are on the grid of the tissue labels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from breast_dce.core.grid import Array, Volume, bounding_box
from breast_dce.core.tissues import AROUND_BREAST, BREAST, Tissue, is_any
from breast_dce.imaging.morphology import grow

BESIDE_BREAST_STEPS = 3
"""In voxels of the tissue labels. A cancer can lie just beyond the mask, or be taken for muscle."""
AXILLA_REACH_MM, AXILLARY_TAIL_STEPS = 70.0, 5
MAMMARY_MM = (7.0, 32.0)
"""How far from the midline the internal mammary chain runs."""


@dataclass(frozen=True, eq=False)
class Zones:
    """``breasts`` includes implants and the bed of a mastectomy, and ``lesions`` a margin around all that."""

    breasts: Array
    lesions: Array
    axillae: Array
    mammary: Array


def find_zones(tissues: Volume, midline: float) -> Zones:
    """``midline`` is as in ``Anatomy``."""
    labels, spacing_mm = tissues.array, tissues.grid.spacing_mm
    breasts = is_any(labels, (*BREAST, Tissue.IMPLANT))
    from_midline_mm = (np.arange(labels.shape[2]) + 0.5 - midline * labels.shape[2]) * spacing_mm[2]
    mammary = np.zeros(labels.shape, bool)
    if np.isfinite(midline):
        rows = bounding_box(breasts)[:2]
        for half in (from_midline_mm < 0, from_midline_mm >= 0):
            if not breasts[..., half].any():
                breasts[rows] |= is_any(labels[rows], AROUND_BREAST) & half & (np.abs(from_midline_mm) < 140)
        beside_sternum = (np.abs(from_midline_mm) > MAMMARY_MM[0]) & (np.abs(from_midline_mm) < MAMMARY_MM[1])
        part = labels[rows[0]][..., beside_sternum]
        cavity = part == Tissue.CHEST_CAVITY
        mammary[rows[0]][..., beside_sternum] = (part == Tissue.MUSCLE) & grow(cavity, 3) & (cavity.cumsum(axis=1) == 0)

    near = np.zeros(labels.shape, bool)
    near[bounding_box(breasts, AXILLA_REACH_MM / spacing_mm)] = True
    axilla = near & is_any(labels, (Tissue.AXILLA, Tissue.NODE))
    soft = is_any(labels, (Tissue.FAT, Tissue.VESSEL, Tissue.GLAND, *AROUND_BREAST)) & (labels != Tissue.OTHER_SKIN)
    lesions = grow(breasts, BESIDE_BREAST_STEPS) & ~is_any(labels, (Tissue.AIR, Tissue.CHEST_CAVITY))
    return Zones(breasts, lesions, grow(axilla, AXILLARY_TAIL_STEPS) & soft, mammary)
