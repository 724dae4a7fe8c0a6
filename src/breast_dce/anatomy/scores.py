"""How well a segmenter's masks match a tissue map."""

from __future__ import annotations

import math

import numpy as np

from breast_dce.anatomy.checks import NoBreast
from breast_dce.anatomy.masks import anatomy_of
from breast_dce.anatomy.segmenter import Segmenter
from breast_dce.core.exam import DceExam, Phase
from breast_dce.core.grid import Array, Volume
from breast_dce.core.masks import CHEST
from breast_dce.core.tissues import BEHIND_WALL, BREAST, PARTIAL_MEANINGS, Tissue, is_any

NAMES = {"breast_dice": "Breast Dice", "fgt_dice": "FGT Dice", "chest_dice": "Dice of all behind the chest wall"}
_TISSUES = {"breast_dice": BREAST, "fgt_dice": (Tissue.GLAND,), "chest_dice": BEHIND_WALL}


def score_scan(segmenter: Segmenter, image: Volume, labels: Array) -> dict[str, float]:
    """Compute the figures of ``NAMES``. One is NaN where the map lacks that tissue, and 0 where no breast is found."""
    exam = DceExam(image.grid, (Phase(image.array),))
    try:
        anatomy = anatomy_of(segmenter.predict(image), exam)
        masks = [anatomy.breast != 0, anatomy.fgt != 0, anatomy.body == CHEST]
    except NoBreast:
        masks = [np.zeros(labels.shape, bool)] * 3
    return {name: _dice(mask, labels, _TISSUES[name]) for name, mask in zip(NAMES, masks, strict=True)}


def _dice(mask: Array, labels: Array, tissues: tuple[Tissue, ...]) -> float:
    """Leave out the voxels whose partial label does not say whether they are one of the tissues."""
    meanings = {label: set(meaning) for label, meaning in PARTIAL_MEANINGS.items()}
    true = is_any(labels, (*tissues, *(label for label, meaning in meanings.items() if meaning <= set(tissues))))
    unknown = is_any(labels, (label for label, meaning in meanings.items() if meaning & set(tissues))) & ~true
    if not true.any():
        return math.nan
    return 2 * np.count_nonzero(mask & true) / (np.count_nonzero(mask & ~unknown) + np.count_nonzero(true))
