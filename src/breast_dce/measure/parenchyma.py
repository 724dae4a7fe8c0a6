"""The amount of fibroglandular tissue (FGT) and its background enhancement (BPE), for each breast."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy import ndimage

from breast_dce.core.findings import Bpe, Density, Grade
from breast_dce.core.grid import Array
from breast_dce.core.masks import SIDE_LABELS, Masks, Side
from breast_dce.core.result import Analysis
from breast_dce.measure.candidates import is_doubtful
from breast_dce.measure.curves import enhances, percent_change
from breast_dce.measure.regions import Region, voxel_indices

BPE_THRESHOLD_PERCENT = 30.0
LESION_MARGIN_MM = 3.0
"""A lesion's blurred edge reaches past its outline, and is no background."""
MIN_FGT_ML = 0.5
MOST_TUMOUR_SHARE = 0.5
"""Where lesions are more than this share of the gland and lesions together, the rest is only their edge."""
BRIGHT_FAT = 1.4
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


def gland_mask(analysis: Analysis) -> Array:
    """The FGT mask, which has a hole for each sure mark. One that the reader rejected is FGT again."""
    fgt, rejected = analysis.masks.fgt, analysis.rejected_voxels
    return fgt if rejected is None else fgt | rejected


class Parenchyma:
    """The breasts and their FGT, with the given lesions left out of both."""

    def __init__(self, masks: Masks, lesions: Iterable[Region]) -> None:
        self._masks = masks
        self._lesions = list(lesions)
        self._fgt = voxel_indices(masks.fgt)
        self._sides = masks.breast[self._fgt]

    @classmethod
    def of(cls, analysis: Analysis, lesions: Mapping[int, Region]) -> Parenchyma:
        """Doubtful marks stay in, since they may well be background enhancement."""
        sure = [region for lesion_id, region in lesions.items() if not is_doubtful(analysis, lesion_id, region)]
        return cls(replace(analysis.masks, fgt=gland_mask(analysis)), sure)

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
        """The indices of the FGT that is clear of lesions."""
        kept = (self._sides != 0) & ~self._near_lesions
        return tuple(index[kept] for index in self._fgt)

    def signals(self, pre: Array, post: Array) -> tuple[tuple[Array, ...], Array, Array]:
        """The indices of the voxels in which BPE is measured, and their signal before and after contrast."""
        background = self.background()
        voxels = tuple(index[pre[background] > 0] for index in background)
        before = self._without_bright_fat(pre, voxels)
        return voxels, before, post[voxels] - (pre[voxels] - before)

    def bpe(self, pre: Array, post: Array, sides: Iterable[Side]) -> dict[Side, Bpe]:
        """A breast with next to no FGT has no percentage, and nor has one whose gland is mostly tumour."""
        voxels, before, after = self.signals(pre, post)
        labels = self._masks.breast[voxels]
        voxel_ml, result = self._masks.grid.voxel_ml, {}
        for side in sides:
            own = labels == SIDE_LABELS[side]
            if own.sum() * voxel_ml < MIN_FGT_ML or self.is_mostly_tumour(side):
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

    def is_mostly_tumour(self, side: Side) -> bool:
        masks, label = self._masks, SIDE_LABELS[side]
        own = [lesion.mask & (masks.breast[lesion.box] == label) for lesion in self._lesions]
        tumour = sum(int(np.count_nonzero(mask)) for mask in own)
        background = np.count_nonzero(masks.breast[self.background()] == label) if tumour else 0
        return bool(tumour > MOST_TUMOUR_SHARE * (tumour + background))

    def _without_bright_fat(self, pre: Array, voxels: tuple[Array, ...]) -> Array:
        """Unsaturated fat dilutes the enhancement of the voxels beside it, so they take their darkest neighbour's."""
        own = pre[voxels]
        # Slices are skipped along z only, so that a mirror image gives the same sample.
        sample = slice(None, None, max(len(pre) // 12, 1))
        fat = pre[sample][(self._masks.breast[sample] != 0) & (self._masks.fgt[sample] == 0)]
        if not own.size or not fat.size or np.percentile(fat, 75) < BRIGHT_FAT * np.median(own):
            return own
        darkest, at_border = own, np.zeros(len(own), bool)
        for axis, step in product(range(3), (-1, 1)):
            beside = (*voxels[:axis], np.clip(voxels[axis] + step, 0, pre.shape[axis] - 1), *voxels[axis + 1 :])
            is_gland = (self._masks.fgt[beside] != 0) & (pre[beside] > 0)
            darkest = np.where(is_gland, np.minimum(darkest, pre[beside]), darkest)
            at_border |= ~is_gland
        return np.where(at_border, darkest, own)

    @cached_property
    def _near_lesions(self) -> Array:
        near = np.zeros(self._masks.grid.shape, bool)
        reach = np.floor(LESION_MARGIN_MM / self._masks.grid.spacing_mm + 0.51).astype(int)
        for lesion in self._lesions:
            box, mask = lesion.widened(LESION_MARGIN_MM)
            near[box] |= ndimage.maximum_filter(mask, 2 * reach + 1)
        return near[self._fgt]


def asymmetry(grades: Mapping[Side, Grade] | None) -> float | None:
    """The left breast's percentage less the right one's, in points. None unless both were measured."""
    right, left = ((grades[side].percent if grades and side in grades else None) for side in SIDE_LABELS)
    return None if right is None or left is None else left - right


def is_symmetric(bpe: dict[Side, Bpe]) -> bool | None:
    """None unless both breasts were measured."""
    percents = sorted(grade.percent for grade in bpe.values() if grade.percent is not None)
    if len(percents) < 2:
        return None
    low, high = percents
    return high - low < ASYMMETRY_POINTS or high < ASYMMETRY_RATIO * low
