"""Outlining the enhancing tissue around a seed."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from breast_dce.core.grid import Array

EDGE_SHARE = 0.45
"""The edge lies this far up from the enhancement of the surrounding tissue to that of the lesion."""
MIN_ENHANCEMENT = 0.3
"""A seed whose signal rises by less than this share is no enhancing lesion."""
VESSEL_MM = 1.2
"""Strands thinner than about twice this do not carry the outline away from a mass."""


def outline_lesion(
    pre: Array, post: Array, spacing_mm: Array, seed: Array, allowed: Array, background: float = 0
) -> Array:
    """The lesion that ``seed`` marks, within ``allowed``. All arrays cover the same small box. May be empty.

    ``background`` is the rise of the tissue around it, where that is known.
    """
    sigma = 0.5 / spacing_mm
    rise = ndimage.gaussian_filter(post - pre, sigma) - background
    seed = seed & allowed
    if not seed.any():
        return seed
    broad = ndimage.gaussian_filter(rise, 1.2 / spacing_mm)
    core = seed & (broad >= 0.6 * np.percentile(broad[seed], 99))
    level = float(np.median(rise[core])) if core.any() else 0
    if level <= 0 or level + background < MIN_ENHANCEMENT * np.median(pre[core]):
        return np.zeros_like(seed)

    # Gland around a lesion enhances too, and fat does not. Tissue that looked like the lesion sets the floor.
    alike = np.abs(pre - np.median(pre[core])) < 0.25 * np.median(pre[core])
    around = rise[allowed & alike & ~seed & (rise < 0.6 * level)]
    floor = max(float(np.median(around)), 0) if around.size > 0.2 * core.sum() else 0
    bright = allowed & (rise > floor + EDGE_SHARE * (level - floor))

    thick = bright & (ndimage.gaussian_filter(bright.astype(np.float32), VESSEL_MM / spacing_mm) > 0.55)
    mass = _touching(thick, core) if (thick & core).any() else _touching(bright, core) & seed
    rim = ndimage.distance_transform_edt(~mass, spacing_mm) <= 2 * VESSEL_MM
    return ndimage.binary_fill_holes(_touching(bright & rim, mass))


def _touching(mask: Array, seed: Array) -> Array:
    labels, count = ndimage.label(mask)
    return (np.bincount(labels[seed], minlength=count + 1) > 0)[labels] & mask
