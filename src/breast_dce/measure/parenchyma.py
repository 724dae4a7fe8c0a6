"""The amount of fibroglandular tissue (FGT) and its background enhancement (BPE), for each breast."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from breast_dce.core.findings import Bpe, Density
from breast_dce.core.grid import Array
from breast_dce.core.masks import SIDE_LABELS, Masks, Side
from breast_dce.measure.curves import enhances, percent_change
from breast_dce.measure.regions import Region, voxel_indices

BPE_THRESHOLD_PERCENT = 30.0
LESION_MARGIN_MM = 3.0
"""A lesion's blurred edge reaches past its outline, and is no background."""
MIN_FGT_ML = 0.5
ASYMMETRY_POINTS, ASYMMETRY_RATIO = 10.0, 1.5
NEAR_CUT_OFF = 0.1


@dataclass(frozen=True)
class Scale:
    """Categories in rising order, and the percentages at which the second, third and fourth begin."""

    categories: tuple[str, ...]
    cut_offs: tuple[float, ...]

    def category(self, percent: float) -> str:
        return self.categories[bisect_right(self.cut_offs, percent)]

    def between(self, percent: float) -> tuple[str, str] | None:
        for index, cut_off in enumerate(self.cut_offs):
            if abs(percent - cut_off) <= NEAR_CUT_OFF * cut_off:
                return self.categories[index], self.categories[index + 1]
        return None


BPE_SCALE = Scale(("minimal", "mild", "moderate", "marked"), (25.0, 50.0, 75.0))
FGT_SCALE = Scale(("a", "b", "c", "d"), (5.0, 9.0, 21.0))
"""``docs/measurements.md`` says where both sets of cut-offs come from, and how far to trust them."""


class Parenchyma:
    """The breasts and their FGT, with the given lesions left out of both."""

    def __init__(self, masks: Masks, lesions: Iterable[Region]) -> None:
        self._masks = masks
        self._lesions = list(lesions)
        self._fgt = voxel_indices(masks.fgt)
        self._sides = masks.breast[self._fgt]

    def density(self) -> dict[Side, Density]:
        masks, result = self._masks, {}
        for side, label in SIDE_LABELS.items():
            breast = sum(int(np.count_nonzero(plane == label)) for plane in masks.breast)
            fgt = int(np.count_nonzero(self._sides == label))
            for lesion in self._lesions:
                taken = lesion.mask & (masks.breast[lesion.box] == label)
                breast -= int(taken.sum())
                fgt -= int(np.count_nonzero(masks.fgt[lesion.box][taken]))
            if breast:
                percent, voxel_ml = 100 * fgt / breast, masks.grid.voxel_ml
                grade = FGT_SCALE.category(percent), FGT_SCALE.between(percent)
                result[side] = Density(percent, grade[0], "estimate", grade[1], breast * voxel_ml, fgt * voxel_ml)
        return result

    def background(self) -> tuple[Array, ...]:
        """The indices of the FGT in which BPE is measured."""
        kept = (self._sides != 0) & ~self._near_lesions()
        return tuple(index[kept] for index in self._fgt)

    def bpe(self, pre: Array, post: Array, sides: Iterable[Side]) -> dict[Side, Bpe]:
        """A breast with next to no FGT has no percentage."""
        voxels = self.background()
        before, after, labels = pre[voxels], post[voxels], self._masks.breast[voxels]
        voxel_ml, result = self._masks.grid.voxel_ml, {}
        for side in sides:
            own = (before > 0) & (labels == SIDE_LABELS[side])
            if own.sum() * voxel_ml < MIN_FGT_ML:
                result[side] = Bpe(None, None, "estimate", None, None, None)
                continue
            enhancing = enhances(before[own], after[own], BPE_THRESHOLD_PERCENT)
            percent = float(100 * enhancing.mean())
            result[side] = Bpe(
                percent=percent,
                category=BPE_SCALE.category(percent),
                source="estimate",
                between=BPE_SCALE.between(percent),
                median_enhancement_percent=float(np.median(percent_change(before[own], after[own]))),
                enhancing_ml=int(enhancing.sum()) * voxel_ml,
            )
        return result

    def _near_lesions(self) -> Array:
        near = np.zeros(self._masks.grid.shape, bool)
        reach = np.floor(LESION_MARGIN_MM / self._masks.grid.spacing_mm + 0.51).astype(int)
        for lesion in self._lesions:
            box, mask = lesion.widened(LESION_MARGIN_MM)
            near[box] |= ndimage.maximum_filter(mask, 2 * reach + 1)
        return near[self._fgt]


def is_symmetric(bpe: dict[Side, Bpe]) -> bool | None:
    """None unless both breasts were measured."""
    percents = sorted(grade.percent for grade in bpe.values() if grade.percent is not None)
    if len(percents) < 2:
        return None
    low, high = percents
    return high - low < ASYMMETRY_POINTS or high < ASYMMETRY_RATIO * low
