"""Implants that would pass for gland. Arrays are in standard order, with voxels of ``FIELD_MM``."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from breast_dce.core.grid import Array
from breast_dce.imaging.levels import FIELD_MM, blurred
from breast_dce.imaging.morphology import grow, shrink
from breast_dce.imaging.resample import smoothed

LEAST_CORE_ML = 15.0
_LEAST_CORE = LEAST_CORE_ML * 1000 / FIELD_MM**3
MOST_TEXTURE, MOST_RISE = 0.02, 0.02
"""Shares of the signal. The rise is that of the last phase, beyond the fat's."""


def could_be_implant(solid: Array) -> bool:
    """A quick test that spares most exams the search."""
    return bool(np.count_nonzero(shrink(solid, 3)) >= _LEAST_CORE)


def find_implants(pre: Array, rise: Array, solid: Array) -> Array:
    """The large parts of ``solid`` that neither have any texture nor enhance, with the shell around them."""
    phases = np.maximum(np.stack([pre, pre * (1 + rise)]), 1e-3 * pre.max())
    around = smoothed(phases, 0.7)
    detail = phases / around - 1
    # Noise differs between the phases, and so drops out of the product.
    texture = smoothed(detail[0] * detail[1], 0.8)
    inert = around[1] < (1 + MOST_RISE) * around[0]
    parts, _ = ndimage.label(shrink(shrink(solid, 2) & inert & (texture < (MOST_TEXTURE / 2) ** 2), 1))
    sizes = np.bincount(parts[parts > 0], minlength=1)
    implants = (sizes >= _LEAST_CORE)[parts]
    if not implants.any():
        return implants
    total, weight = blurred(np.stack([pre * implants, implants]), 12)
    alike = (np.abs(pre * weight - total) < 0.15 * total) & (rise < 3 * MOST_RISE)
    for _ in range(8):
        implants |= grow(implants, 1) & alike
    # The outermost voxels are part implant.
    return smoothed(implants, 1.5) > 0.35
