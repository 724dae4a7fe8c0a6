"""The nipples, from the segmenter's share of nipple in each voxel."""

from __future__ import annotations

import numpy as np

from breast_dce.anatomy.segmenter import Prediction
from breast_dce.core.findings import Triple
from breast_dce.core.grid import Array, bounding_box
from breast_dce.imaging.resample import smoothed

LEAST_SHARE = 0.1
"""Of the tissue within a few millimetres. Below it, as with a flattened nipple or none in view, no nipple is named."""
_REACH = 4


def find_nipple(prediction: Prediction, breast: Array) -> Triple | None:
    """Return the LPS position of one breast's nipple, if it is seen. ``breast`` is on the prediction's grid."""
    box = bounding_box(breast, _REACH)
    share = prediction.shares["nipple"][box] * (smoothed(breast[box], 1) > 0.05) if breast.any() else None
    if share is None or (gathered := smoothed(share, 1.5)).max() < LEAST_SHARE:
        return None
    peak = np.unravel_index(gathered.argmax(), share.shape)
    near = tuple(slice(max(at - _REACH, 0), at + _REACH + 1) for at in peak)
    weights = share[near] ** 2
    center = (np.indices(weights.shape) * weights).sum(axis=(1, 2, 3)) / weights.sum()
    corner = [outer.start + inner.start for outer, inner in zip(box, near, strict=True)]
    left, posterior, superior = prediction.grid.to_lps(center + corner).tolist()
    return left, posterior, superior
