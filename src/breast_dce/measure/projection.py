"""The subtraction's maximum intensity projection, without the chest and so without the heart."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from breast_dce.core.candidates import Candidate
from breast_dce.core.grid import Array, Box
from breast_dce.core.masks import SUPERFICIAL, Masks


def with_nodes_shown(masks: Masks, candidates: Iterable[Candidate] | None) -> Masks:
    """Return masks for a projection that shows all lymph nodes, also those inside the chest wall."""
    nodes = [one for one in candidates or () if one.node_place]
    if all((masks.body[node.box][node.mask] == SUPERFICIAL).all() for node in nodes):
        return masks
    body = masks.body.copy()
    for node in nodes:
        body[node.box][node.mask] = SUPERFICIAL
    return replace(masks, body=body)


def projected(subtraction: Array, masks: Masks | None, axis: int) -> Array:
    """The projection along an axis, which stays as an axis of length 1. Without masks it shows everything."""
    if masks is None:
        return subtraction.max(axis=axis, keepdims=True)
    image = np.zeros([1 if along == axis else size for along, size in enumerate(subtraction.shape)], np.float32)
    # A slice at a time stays in the processor's cache.
    for z in range(len(subtraction)):
        box = (slice(z, z + 1),)
        into = image if axis == 0 else image[box]
        np.maximum(into, (subtraction[box] * shown(masks, box)).max(axis=axis, keepdims=True), out=into)
    return image


def source_voxel(subtraction: Array, masks: Masks | None, axis: int, index: tuple[int, ...]) -> tuple[int, ...]:
    """The voxel that the projection shows on the ray through ``index``."""
    ray = tuple(slice(None) if along == axis else slice(i, i + 1) for along, i in enumerate(index))
    values = subtraction[ray] if masks is None else subtraction[ray] * shown(masks, ray)
    return tuple(int(values.argmax()) if along == axis else i for along, i in enumerate(index))


def shown(masks: Masks, box: Box) -> Array:
    """Tell which voxels are projected: all superficial tissue, so that a tight breast mask cannot hide the axilla."""
    tissue = (masks.body[box] == SUPERFICIAL) | (masks.breast[box] != 0)
    return tissue if masks.lesions is None else tissue | (masks.lesions[box] != 0)
