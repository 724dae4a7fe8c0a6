"""The labels of a tissue map."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum

import numpy as np

from breast_dce.core.grid import Array


class Tissue(IntEnum):
    """``MUSCLE`` is the whole chest wall, with its ribs. ``GLAND`` includes tumours. ``OTHER`` is outside a breast."""

    AIR = 0
    SKIN = 1
    FAT = 2
    GLAND = 3
    VESSEL = 4
    NIPPLE = 5
    MUSCLE = 6
    CHEST_CAVITY = 7
    AXILLA = 8
    NODE = 9
    IMPLANT = 10
    OTHER_FAT = 11
    OTHER_SKIN = 12
    OTHER_VESSEL = 13


BREAST = (Tissue.SKIN, Tissue.FAT, Tissue.GLAND, Tissue.VESSEL, Tissue.NIPPLE)
BEHIND_WALL = (Tissue.MUSCLE, Tissue.CHEST_CAVITY)
AROUND_BREAST = (Tissue.AXILLA, Tissue.NODE, Tissue.OTHER_FAT, Tissue.OTHER_SKIN, Tissue.OTHER_VESSEL)
"""What lies between the air and the chest wall, and is neither breast nor implant."""


class Partial(IntEnum):
    """Labels for training only, for voxels of which no more is known than that they are one of several tissues."""

    ANY_BREAST = 14
    ANY_SUPERFICIAL = 15
    NOT_BREAST = 16
    UNLABELLED = 17


PARTIAL_MEANINGS: dict[Partial, tuple[Tissue, ...]] = {
    Partial.ANY_BREAST: BREAST,
    Partial.ANY_SUPERFICIAL: tuple(tissue for tissue in BREAST + AROUND_BREAST if tissue != Tissue.NIPPLE),
    Partial.NOT_BREAST: (Tissue.AIR, *BEHIND_WALL, *AROUND_BREAST),
    Partial.UNLABELLED: tuple(Tissue),
}


def is_any(labels: Array, wanted: Iterable[int]) -> Array:
    """Tell which voxels of an 8-bit label map have one of the wanted labels. It is several times faster than isin."""
    table = np.zeros(256, bool)
    table[list(wanted)] = True
    return table[labels]
