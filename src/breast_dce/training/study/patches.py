"""The random patches that the lesion study's ResNet learns from."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from breast_dce.core.grid import Array
from breast_dce.core.masks import OTSU_BREAST, OTSU_THORAX
from breast_dce.inference.study_slices import Field, StudySlice, Windows, cut
from breast_dce.training.study.scans import Scan, lesion_masks

CLASSES = ("lesion", "breast", "thorax")


def draw_patches(scan: Scan, field: Field, classes: int, count: int, rng: Generator) -> list[Array]:
    """For each class, (n, 3, y, x) patches whose centres are drawn evenly from the scan. n is 0 where none fits."""
    slices = list(scan.slices())
    side = min(field.patch_px(one) for one in slices)
    totals, drawn = np.zeros((classes, len(slices))), {}
    for index, (row, one) in enumerate(zip(scan.rows, slices, strict=True)):
        lesion = np.any([np.zeros(one.tissue.shape, bool), *lesion_masks(row, one.tissue.shape)], axis=0)
        windows = _around_each_pixel(one, side)
        for label, allowed in enumerate(_centres(windows, one.tissue, lesion)[:classes]):
            centres = np.flatnonzero(allowed)
            totals[label, index] = len(centres)
            if len(centres):
                y, x = np.unravel_index(rng.choice(centres, count), allowed.shape)
                drawn[label, index] = np.c_[windows.tops[y], windows.lefts[x]]
    patches = []
    for label, total in enumerate(totals):
        chosen = rng.choice(len(slices), count, p=total / total.sum()) if total.any() else ()
        corners = ((index, *drawn[label, index][turn]) for turn, index in enumerate(chosen))
        own = [cut(slices[index].image, top, left, side) for index, top, left in corners]
        patches.append(np.array(own, np.uint8).reshape(-1, 3, side, side))
    return patches


def _around_each_pixel(one: StudySlice, side: int) -> Windows:
    """A patch that would hang over the edge is moved inside, as no sliding window hangs over."""
    tops, lefts = ((np.arange(size) - side // 2).clip(0, size - side) for size in one.tissue.shape)
    return Windows(tops, lefts, side)


def _centres(windows: Windows, tissue: Array, lesion: Array) -> tuple[Array, Array, Array]:
    """Where a patch of each class may have its centre. One of two tissues takes the class of the larger."""
    free = (tissue != 0) & (windows.counts(lesion) == 0)
    mostly_breast = windows.counts(tissue == OTSU_BREAST) >= windows.counts(tissue == OTSU_THORAX)
    return lesion, free & mostly_breast, free & ~mostly_breast
