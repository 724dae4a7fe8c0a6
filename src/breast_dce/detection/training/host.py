"""One breast of a dynamic exam, into which findings are planted, with a map of what everything in it is."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.random import Generator

from breast_dce.core.grid import Array, Box, Grid


class Truth(IntEnum):
    """``UNNAMED`` is whatever the real images show, of which it is known only that it is no lesion."""

    UNNAMED = 0
    LESION = 1
    VESSEL = 2
    NODE = 3
    BACKGROUND = 4
    UNKNOWN = 5


@dataclass(eq=False)
class Host:
    """``phases`` is (3, z, y, x): pre, early and late, in units of unenhanced gland. The other arrays share its grid.

    ``tissues`` are the segmenter's labels, ``truth`` holds ``Truth``, and ``gland`` is the FGT mask. ``axillae`` and
    ``mammary`` are as in ``Zones``, and ``midline`` as in ``Anatomy``.
    """

    grid: Grid
    phases: Array
    tissues: Array
    gland: Array
    axillae: Array
    mammary: Array
    truth: Array
    midline: float
    has_late: bool = True

    def box_around(self, center: Array, reach_mm: float) -> tuple[Box, Array]:
        """Give a box, and the (z, y, x, 3) offsets of its voxels from the centre in millimetres."""
        ends = zip(center, reach_mm / self.grid.spacing_mm + 1, self.grid.shape, strict=True)
        box = tuple(slice(max(int(at - by), 0), min(int(at + by) + 1, size)) for at, by, size in ends)
        return box, ((np.moveaxis(np.mgrid[box], 0, -1) - center) * self.grid.spacing_mm).astype(np.float32)


def random_places(mask: Array, count: int, rng: Generator) -> Array:
    """Draw up to ``count`` fractional indices within a mask."""
    found = np.argwhere(mask[::2, ::2, ::2])
    return 2 * found[rng.integers(len(found), size=count)] + rng.uniform(-0.5, 0.5, (count, 3)) if len(found) else found
