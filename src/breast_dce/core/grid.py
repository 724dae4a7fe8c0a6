"""Where voxels lie in the patient."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Box = tuple[slice, ...]


@dataclass(frozen=True, eq=False)
class Grid:
    """A voxel lattice. ``affine`` (4x4) maps an array index (z, y, x, 1) to the voxel's centre in LPS millimetres."""

    shape: tuple[int, ...]
    affine: Array

    @classmethod
    def axial(cls, shape: Sequence[int], spacing_mm: ArrayLike, origin_lps_mm: ArrayLike = (0, 0, 0)) -> Grid:
        """A grid whose z, y and x axes point superior, posterior and left. Shape and spacing are z-y-x."""
        affine = np.eye(4)
        affine[:3, :3] = np.eye(3)[::-1] * np.asarray(spacing_mm)
        affine[:3, 3] = origin_lps_mm
        return cls(tuple(shape), affine)

    @property
    def spacing_mm(self) -> Array:
        """Voxel size along z, y and x."""
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.affine[:3, :3]))) / 1000

    def to_lps(self, index_zyx: ArrayLike) -> Array:
        """Positions of (..., 3) indices, which may be fractional."""
        return np.asarray(index_zyx, float) @ self.affine[:3, :3].T + self.affine[:3, 3]

    def to_index(self, lps_mm: ArrayLike) -> Array:
        """Fractional z-y-x indices of (..., 3) positions."""
        return (np.asarray(lps_mm, float) - self.affine[:3, 3]) @ np.linalg.inv(self.affine[:3, :3]).T

    def matches(self, other: Grid, tolerance_mm: float = 0.05) -> bool:
        """Whether both grids have the same voxels in the same order."""
        if self.shape == other.shape and np.array_equal(self.affine, other.affine):
            return True
        corners = np.vstack([np.zeros(3), np.diag(self.shape)])
        return self.shape == other.shape and np.allclose(
            self.to_lps(corners), other.to_lps(corners), rtol=0, atol=tolerance_mm
        )

    def cropped(self, box: Box) -> Grid:
        """The grid of ``array[box]``. Steps are allowed, negative ones too."""
        ranges = [range(size)[part] for size, part in zip(self.shape, box, strict=True)]
        return self._remapped([len(r) for r in ranges], [r.step for r in ranges], [r.start for r in ranges])

    def box_over(self, other: Grid, box: Box) -> Box:
        """Find the voxels that a box of a parallel grid covers."""
        if any(part.start == part.stop for part in box):
            return (slice(0, 0),) * 3
        low, high = self.to_index(other.to_lps([[part.start - 0.5 for part in box], [part.stop - 0.5 for part in box]]))
        return tuple(slice(max(int(a), 0), min(int(b) + 2, n)) for a, b, n in zip(low, high, self.shape, strict=True))

    def resized(self, shape: Sequence[int]) -> Grid:
        """The same field of view, edge to edge, divided into another number of voxels."""
        scale = np.divide(self.shape, shape)
        return self._remapped(shape, scale, (scale - 1) / 2)

    def respaced(self, spacing_mm: ArrayLike) -> Grid:
        """The same field of view with voxels as near to the given size as whole numbers allow."""
        counts = np.multiply(self.shape, self.spacing_mm) / np.asarray(spacing_mm)
        # The offset keeps a tie from falling either way with the rounding of a file's affine.
        return self.resized([max(1, int(count + 0.51)) for count in counts])

    def _remapped(self, shape: Sequence[int], scale: ArrayLike, start: ArrayLike) -> Grid:
        new_to_old = np.diag([*np.asarray(scale), 1.0])
        new_to_old[:3, 3] = start
        return Grid(tuple(shape), self.affine @ new_to_old)


@dataclass(frozen=True, eq=False)
class Volume:
    """A z-y-x array with its geometry."""

    array: Array
    grid: Grid

    def __post_init__(self) -> None:
        if self.array.shape != self.grid.shape:
            raise ValueError(f"An array of shape {self.array.shape} does not fit a grid of shape {self.grid.shape}.")


def bounding_box(mask: Array, margin: ArrayLike = 0) -> Box:
    """The smallest box around a 3D mask's non-zero voxels, plus a margin in voxels. Empty if there are none."""
    plane = np.asarray(mask.any(axis=0))
    filled: tuple[Any, ...] = (mask.any(axis=(1, 2)), plane.any(axis=1), plane.any(axis=0))
    if not plane.any():
        return (slice(0, 0),) * 3
    pads = np.broadcast_to(np.ceil(margin), 3).astype(int).tolist()
    return tuple(
        slice(max(int(line.argmax()) - pad, 0), min(len(line) - int(line[::-1].argmax()) + pad, len(line)))
        for line, pad in zip(filled, pads, strict=True)
    )
