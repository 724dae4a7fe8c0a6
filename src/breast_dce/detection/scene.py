"""A registered exam as the search for candidates and their classifier need it."""

from __future__ import annotations

import numpy as np

from breast_dce.anatomy.masks import sides_of_columns
from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Array, Volume
from breast_dce.core.masks import SIDE_LABELS
from breast_dce.core.tissues import Tissue, is_any
from breast_dce.detection.zones import Zones
from breast_dce.imaging.resample import resample
from breast_dce.measure.timing import early_and_late_of
from breast_dce.networks.inputs import tissue_level

BACKGROUND_PERCENTILES = (50, 90, 98, 99.8)


class Scene:
    """``phases`` are pre, early and late on the exam's grid. All else is on the grid of the ``tissues``.

    ``coarse`` holds the same phases, and ``heat`` the fused heat as a multiple of the detectors' threshold. ``level``
    is the signal of bright tissue before contrast. ``background`` has, for each label of ``SIDE_LABELS`` with a breast,
    the percentiles of its early subtraction in units of that level.
    """

    def __init__(self, exam: DceExam, tissues: Volume, midline: float, zones: Zones, heat: Volume) -> None:
        early, late = early_and_late_of(exam.phases)
        self.exam_grid, self.grid, self.tissues, self.zones = exam.grid, tissues.grid, tissues.array, zones
        self.has_late = late is not None
        self.phases = [exam.phases[index].array for index in (0, early, late or early)]
        self.coarse = [resample(Volume(phase, exam.grid), self.grid) for phase in self.phases[: 2 + self.has_late]]
        self.coarse += self.coarse[-1:] * (not self.has_late)
        self.rise = self.coarse[1] - self.coarse[0]
        self.heat = resample(heat, self.grid)
        self.level = tissue_level(self.coarse[0][zones.breasts])
        self.sides = sides_of_columns(self.grid.shape[2], midline)
        self.background = background_levels(self.rise / self.level, self.tissues, self.sides)

    def other_background(self, label: int) -> Array | None:
        """Give the ``background`` of the other breast, if it was scanned."""
        return self.background.get(3 - label)


def background_levels(rise: Array, tissues: Array, sides: Array) -> dict[int, Array]:
    inner = is_any(tissues, (Tissue.FAT, Tissue.GLAND, Tissue.VESSEL))
    values = {label: rise[inner & (sides == label)] for label in SIDE_LABELS.values()}
    return {label: np.percentile(own, BACKGROUND_PERCENTILES) for label, own in values.items() if own.size > 500}
