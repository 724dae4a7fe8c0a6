"""Whether enhancement falls off in every direction, as that of a small mass does.

Along a vessel, within the skin and inside diffuse enhancement there is a direction in which it does not. The weakest
of the three principal curvatures of the smoothed subtraction measures this, however the structure is turned.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy import ndimage, special

from breast_dce.core.grid import Array, Grid, Volume

SIGMAS_MM = (1.5, 2.1, 3.0, 4.2)
"""A sphere answers best to a smoothing of 0.29 times its diameter, so these are for 5 to 15 mm."""
REACH_MM = 16.0
"""How much of the image around a place is needed."""
_SHIFTS_MM = np.linspace(-3, 3, 7)
_RADIUS_PER_SIGMA = 3**0.5
_NOISE_SIGMA_MM = 1.2


@dataclass(frozen=True, eq=False)
class Blob:
    """``roundness`` is the weakest curvature over the strongest: 1 for a sphere, 0 for a tube or a sheet.

    ``contrast`` is how far its core lies above ``background``, the median of a shell around it. ``clutter`` is how far
    the brightest tenth of that shell does.
    """

    center_lps_mm: Array
    radius_mm: float
    roundness: float
    background: float
    contrast: float
    clutter: float


def find_blobs(rise: Volume, tissue: Array, near_lps_mm: Array) -> list[Blob]:
    """One for each size within about 3 mm of a place, the steepest first.

    ``rise`` is a subtraction that reaches ``REACH_MM`` around it. Only voxels in ``tissue`` count as surroundings.
    """
    spacing_mm, near = rise.grid.spacing_mm, rise.grid.to_index(near_lps_mm)
    smooth = ndimage.gaussian_filter(rise.array, _NOISE_SIGMA_MM / spacing_mm)
    found = []
    for sigma_mm in SIGMAS_MM:
        curvatures = np.linalg.eigvalsh(-_hessians(rise.array, near, spacing_mm, sigma_mm))
        shift = np.unravel_index(curvatures[..., 0].argmax(), curvatures.shape[:-1])
        weakest, _, strongest = curvatures[shift].tolist()
        center_lps_mm = rise.grid.to_lps(near + _SHIFTS_MM[list(shift)] / spacing_mm)
        radius_mm, distance = _RADIUS_PER_SIGMA * sigma_mm, distances_mm(rise.grid, center_lps_mm)
        shell = tissue & (distance > radius_mm + 2) & (distance < radius_mm + 8)
        blob = Blob(center_lps_mm, radius_mm, 0, 0, 0, 0)
        if weakest > 0 and shell.any():
            usual, bright = np.percentile(smooth[shell], [50, 90]).tolist()
            core = float(rise.array[distance <= max(0.7 * radius_mm, distance.min())].mean())
            blob = Blob(center_lps_mm, radius_mm, weakest / strongest, usual, core - usual, bright - usual)
        found.append((weakest, blob))
    return [blob for _, blob in sorted(found, key=lambda pair: -pair[0])]


def distances_mm(grid: Grid, lps_mm: Array) -> Array:
    """How far each voxel is from a place."""
    axes = zip(np.indices(grid.shape, sparse=True), grid.to_index(lps_mm), grid.spacing_mm, strict=True)
    z, y, x = (((index - at) * step) ** 2 for index, at, step in axes)
    return np.sqrt(z + y + x)


def _hessians(image: Array, near: Array, spacing_mm: Array, sigma_mm: float) -> Array:
    """(z, y, x, 3, 3) second derivatives at each shift from ``near``, in units of the smoothing."""
    kernels = []
    for size, at, step in zip(image.shape, near, spacing_mm, strict=True):
        # Integrated over each voxel, so that thick slices add no curvature. The outermost voxels go on for ever.
        edges = ((np.arange(size + 1) - 0.5 - at) * step - _SHIFTS_MM[:, None]) / sigma_mm
        edges[:, [0, -1]] = -10, 10
        bell = np.exp(-(edges**2) / 2) / np.sqrt(2 * np.pi)
        kernels.append(np.diff([special.ndtr(edges), bell, -edges * bell]).reshape(-1, size))
    for kernel in kernels:
        image = np.tensordot(image, kernel, (0, 1))
    derivatives = image.reshape((3, len(_SHIFTS_MM)) * 3)
    hessians = np.empty((*derivatives.shape[1::2], 3, 3))
    for first, second in combinations_with_replacement(range(3), 2):
        z, y, x = np.bincount([first, second], minlength=3)
        hessians[..., first, second] = hessians[..., second, first] = derivatives[z, :, y, :, x]
    return hessians
