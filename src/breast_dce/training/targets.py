"""From a box to the lesion in it.

Boxes are often loose, and a 3D box reaches slices on which little of the tumour is left. Teaching a network that all
of a box is lesion would teach it that fat and ordinary gland are.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import ndimage

from breast_dce.core.grid import Array
from breast_dce.training.slices import LabelledSlice
from breast_dce.training.spool import on_disk

PRE, EARLY, LATE, LESION, UNSURE = range(5)
"""Layers of a training image. The last two are masks; unsure pixels count neither as lesion nor as background."""
PHASES = slice(PRE, LESION)
_BOX_MARGIN_PX = 3
_VISIBLE_SHARE = 0.5
_FAINT_RISE = 0.2
"""In units of the tissue level. It is less than half of the 50% below which enhancement is called slow."""


def training_images(slices: Sequence[LabelledSlice]) -> list[Array]:
    """(5, y, x) images, mapped from disk.

    Where only boxes are known, a slice is left out if none enhances half as much as the patient's best one.
    """
    return on_disk(_images(slices))


def _images(slices: Sequence[LabelledSlice]) -> Iterator[Array]:
    peaks = [[_peak(labelled, box) for box in labelled.boxes if labelled.lesion is None] for labelled in slices]
    best: dict[str, float] = defaultdict(float)
    for labelled, own in zip(slices, peaks, strict=True):
        best[labelled.patient] = max([best[labelled.patient], *own])
    for labelled, own in zip(slices, peaks, strict=True):
        lesion, unsure = np.zeros((2, *labelled.phases.shape[1:]), bool)
        if labelled.lesion is not None:
            lesion = labelled.lesion
        elif own:
            masks = [_masks(labelled, box, peak) for box, peak in zip(labelled.boxes, own, strict=True)]
            lesion, unsure = np.logical_or.reduce(masks)
            if not lesion.any() or max(own) < _VISIBLE_SHARE * best[labelled.patient]:
                continue
        if not labelled.complete:
            unsure = unsure | _may_be_lesion(labelled)
        yield np.concatenate([labelled.phases, [lesion, unsure & ~lesion]], dtype=np.float32)


def _enhancement(labelled: LabelledSlice, sigma_px: float) -> Array:
    pre, early, late = labelled.phases
    return ndimage.gaussian_filter(0.7 * early + 0.3 * late - pre, sigma_px)


def _may_be_lesion(labelled: LabelledSlice) -> Array:
    """Returns all that enhances, with a margin. Where labels are incomplete, only the rest is known to be no lesion."""
    return ndimage.binary_dilation(_enhancement(labelled, 1) > _FAINT_RISE, iterations=_BOX_MARGIN_PX)


def _inside(labelled: LabelledSlice, box: Array, margin_px: int = 0) -> Array:
    inside = np.zeros(labelled.phases.shape[1:], bool)
    x0, y0 = (np.floor(box[:2]).astype(int) - margin_px).clip(0)
    x1, y1 = np.ceil(box[2:]).astype(int) + margin_px
    inside[y0:y1, x0:x1] = True
    return inside


def _peak(labelled: LabelledSlice, box: Array) -> float:
    return float(_enhancement(labelled, 2).max(initial=0, where=_inside(labelled, box)))


def _masks(labelled: LabelledSlice, box: Array, peak: float) -> Array:
    """The lesion in a box, and all there that may be lesion."""
    enhancement = _enhancement(labelled, 0.7)
    # The opening takes out vessels that cross the box.
    bright = ndimage.binary_opening(_inside(labelled, box) & (enhancement > 0.6 * peak), np.ones((3, 3)))
    labels, _ = ndimage.label(ndimage.binary_fill_holes(bright))
    areas = np.bincount(labels.ravel())
    areas[0] = 0
    lesion = (areas > areas.max() / 3)[labels]
    return np.stack([lesion, _inside(labelled, box, _BOX_MARGIN_PX) & (enhancement > 0.4 * peak)])
