"""Real tumours that are cut from a slice table, to be planted elsewhere."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from breast_dce.core.grid import Array, bounding_box
from breast_dce.io.slice_table import SliceRow
from breast_dce.metrics.groups import grouped
from breast_dce.training.slices import load_slices
from breast_dce.training.targets import LESION, training_images

MASS_FILL = 0.2
"""The least share of the cube around it that a mass fills. A sphere fills 0.52."""
_LEAST_SLICES = 4


def read_tumours(rows: Sequence[SliceRow]) -> list[Array]:
    """Return (4, z, y, x) for each patient with enough slices: pre, early, late and the mask, cut to the tumour.

    The table holds no slice distance, so a tumour is taken to be as deep as its shorter side. Voxels are 1 mm.
    """
    tumours = []
    for slices in grouped(load_slices(rows), lambda one: one.patient).values():
        images = training_images(slices)
        if len(images) < _LEAST_SLICES or len({image.shape for image in images}) > 1:
            continue
        stack = np.stack(images, axis=1)[: LESION + 1]
        labels, count = ndimage.label(stack[LESION])
        if count:
            stack[LESION] = labels == np.bincount(labels[labels > 0]).argmax()
            stack = stack[:, *bounding_box(stack[LESION])]
            tumours.append(stack[:, np.linspace(0, stack.shape[1], min(stack.shape[2:]), endpoint=False).astype(int)])
    return tumours


def is_mass(tumour: Array) -> bool:
    return bool(tumour[LESION].sum() >= MASS_FILL * max(tumour.shape[1:]) ** 3)
