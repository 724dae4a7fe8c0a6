"""The layers that line a breast and are no gland. Arrays are in standard order, with cubic voxels of ``LAYER_MM``."""

from __future__ import annotations

import numpy as np

from breast_dce.core.grid import Array
from breast_dce.core.masks import SIDE_LABELS
from breast_dce.imaging.morphology import grow, large_parts, shrink

LAYER_MM = 1.5
SKIN_LAYERS, THICK_SKIN_LAYERS = 2, 6
MOUND_LAYERS = 7
"""A breast begins where a ball of this radius fits between skin and chest wall."""
NEGLIGIBLE_SHARE, FLAT_SHARE = 0.08, 0.2


def without_chest_fat(superficial: Array, sides: Array) -> Array:
    """False in the thin layer of skin and fat that covers any chest, which can outweigh a small breast.

    Published outlines include that layer, so it stays where it hardly counts. So it does on a flat side.
    """
    thick = grow(shrink(superficial, MOUND_LAYERS), MOUND_LAYERS + 1) & superficial
    # What stands on the breast, like the nipple, is thin too.
    thin = superficial & ~np.logical_or.accumulate(thick[:, ::-1], axis=1)[:, ::-1]
    if np.count_nonzero(thin & (sides != 0)) < NEGLIGIBLE_SHARE * np.count_nonzero(sides):
        return np.ones_like(thin)
    kept = np.zeros_like(thin)
    for own in (sides == label for label in SIDE_LABELS.values()):
        mound = large_parts(own & ~thin, 0.2)
        is_flat = np.count_nonzero(mound) < FLAT_SHARE * np.count_nonzero(own)
        # A layer more, as the exam's own voxels do not end just where these do.
        kept |= grow(own, 1) if is_flat else grow(mound, 1) & ~thin
    return kept


def thick_skin(dense: Array, beneath_skin: Array) -> Array:
    """What lines the skin or the chest wall and has fat behind it. Gland that reaches them goes on into the depth."""
    layers, inside = [], beneath_skin
    for _ in range(SKIN_LAYERS, THICK_SKIN_LAYERS):
        deeper = shrink(inside, 1)
        layers.append(dense & inside & ~deeper)
        inside = deeper
    lining, rooted = layers[0].copy(), dense & inside
    for layer in layers[1:]:
        lining |= layer & grow(lining, 1)
    for layer in layers[::-1]:
        rooted |= layer & grow(rooted, 1)
    return lining & ~rooted
