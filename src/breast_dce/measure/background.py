"""Pictures of background enhancement: its map, and the slab MIPs of each breast."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from breast_dce.core.grid import Array, Volume, bounding_box
from breast_dce.core.masks import SIDE_LABELS, Side
from breast_dce.core.result import Analysis
from breast_dce.measure.curves import percent_change
from breast_dce.measure.parenchyma import Parenchyma
from breast_dce.measure.regions import lesion_regions
from breast_dce.measure.timing import early_and_late_of

SLAB_NAMES = ("upper", "middle", "lower")
SLAB_TAIL = 0.025
"""The share of a breast's volume above the upper slab, and below the lower one."""


@dataclass(frozen=True, eq=False)
class Slabs:
    """Axial MIPs of one breast's early subtraction, by ``SLAB_NAMES``. Each is one slice, as thick as its slab."""

    upper: Volume
    middle: Volume
    lower: Volume

    def stacked(self) -> Array:
        """Slab, y, x. The maximum over the first axis is the MIP of the whole breast."""
        return np.concatenate([self.upper.array, self.middle.array, self.lower.array])


def bpe_map(analysis: Analysis) -> Volume | None:
    """``bpe_voxels`` as a volume, which is 0 elsewhere."""
    if (measured := bpe_voxels(analysis)) is None:
        return None
    percent = np.zeros(analysis.masks.grid.shape, np.float32)
    percent[measured[0]] = measured[1]
    return Volume(percent, analysis.masks.grid)


def bpe_voxels(analysis: Analysis) -> tuple[tuple[Array, ...], Array] | None:
    """The indices of the voxels that BPE is measured in, and their early percent enhancement. None without contrast."""
    if (phases := _pre_and_early(analysis)) is None:
        return None
    masks = analysis.masks
    lesions = {} if masks.lesions is None else lesion_regions(masks.lesions, masks.grid)
    voxels, before, after = Parenchyma.of(analysis, lesions).signals(*phases)
    return voxels, percent_change(before, after)


def slab_mips(analysis: Analysis) -> dict[Side, Slabs]:
    """Of each breast in the mask, cut to its box and 0 outside it. Empty without contrast."""
    if (phases := _pre_and_early(analysis)) is None:
        return {}
    (pre, early), masks, result = phases, analysis.masks, {}
    for side, label in SIDE_LABELS.items():
        box = bounding_box(masks.breast == label)
        inside = masks.breast[box] == label
        if not inside.size:
            continue
        filled = np.cumsum([np.count_nonzero(plane) for plane in inside])
        first, last = np.searchsorted(filled, np.array([SLAB_TAIL, 1 - SLAB_TAIL]) * filled[-1])
        edges = np.linspace(first, last + 1, len(SLAB_NAMES) + 1)
        slabs = []
        for low, high in zip(edges[-2::-1], edges[:0:-1], strict=True):
            part = slice(int(low), max(int(high), int(low) + 1))
            mip = ((early[box][part] - pre[box][part]) * inside[part]).max(axis=0, keepdims=True, initial=0)
            grid = masks.grid.cropped(box).cropped((part, slice(None), slice(None)))
            slabs.append(Volume(mip, grid.resized(mip.shape)))
        result[side] = Slabs(*slabs)
    return result


def _pre_and_early(analysis: Analysis) -> tuple[Array, Array] | None:
    exam = analysis.exam
    if not exam.posts or analysis.contrast.arrived is False:
        return None
    early, _ = early_and_late_of(exam.phases)
    return exam.phases[0].array, exam.phases[early].array
