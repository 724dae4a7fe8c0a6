"""A picture of one plane, the way radiologists hang it.

Axial and coronal planes have the patient's right on the left. Sagittal planes have anterior on the left. Arrays are in
standard order, and an axis of 0, 1 or 2 stands for the plane across it.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage
from skimage.measure import find_contours

from breast_dce.core.grid import Array, Box, Grid, Volume

PLANE_NAMES = ("axial", "coronal", "sagittal")
_EDGE_LETTERS = (("R", "L", "A", "P"), ("R", "L", "S", "I"), ("A", "P", "S", "I"))
_SCALE_BARS_MM = (1, 2, 5, 10, 20, 50)


@dataclass(frozen=True)
class Mark:
    """An ellipse, in percent of a panel's width and height."""

    label: str
    left: float
    top: float
    width: float
    height: float


@dataclass(frozen=True)
class View:
    """A box of a grid, seen along an axis. The box is one voxel thick for a slice, and thicker for a projection."""

    grid: Grid
    box: Box
    axis: int

    @classmethod
    def of_slice(cls, grid: Grid, box: Box, axis: int, index: int) -> View:
        return cls(grid, (*box[:axis], slice(index, index + 1), *box[axis + 1 :]), axis)

    @property
    def size_mm(self) -> Array:
        """Height and width."""
        return np.delete(extent_mm(self.grid, self.box), self.axis)

    @property
    def edge_letters(self) -> dict[str, str]:
        return dict(zip(("left", "right", "top", "bottom"), _EDGE_LETTERS[self.axis], strict=True))

    @property
    def scale_bar_mm(self) -> int:
        return max([1, *(mm for mm in _SCALE_BARS_MM if mm <= self.size_mm[1] / 4)])

    @property
    def place(self) -> str:
        """A slice's position as scanners write it, such as "I 41 mm"."""
        cropped = self.grid.cropped(self.box)
        mm = cropped.to_lps((np.array(cropped.shape) - 1) / 2)[2 - self.axis]
        return f"{('IS', 'AP', 'RL')[self.axis][int(mm > 0)]} {abs(mm):.0f} mm"

    def hang(self, plane: Array) -> Array:
        """A plane that keeps the volume's axis order, with its top row first."""
        return plane[::-1] if self.axis else plane

    def cut(self, array: Array) -> Array:
        return self.hang(array[self.box].squeeze(self.axis))

    def sample(self, volume: Volume) -> Array:
        """A volume on any grid, interpolated in this slice. It is 0 beyond its own field of view."""
        cropped = self.grid.cropped(self.box)
        indices = volume.grid.to_index(cropped.to_lps(np.moveaxis(np.indices(cropped.shape), 0, -1)))
        inside = ((indices >= -0.5) & (indices <= np.array(volume.grid.shape) - 0.5)).all(axis=-1)
        values = ndimage.map_coordinates(volume.array, np.moveaxis(indices, -1, 0), np.float32, 1, mode="nearest")
        return self.hang((values * inside).squeeze(self.axis))

    def outline(self, mask: Array) -> str:
        """An SVG path, in millimetres, around a hung 2D mask. It stays open where the mask leaves the picture."""
        if min(mask.shape) < 2:
            return ""
        # Light smoothing rounds the staircase, and still leaves a single voxel above one half.
        soft = ndimage.gaussian_filter(mask.astype(np.float32), 0.5, mode="nearest")
        pixel_mm = self.size_mm / mask.shape
        return "".join(
            "M" + " ".join(f"{x:.1f},{y:.1f}" for y, x in ((contour + 0.5) * pixel_mm).tolist())
            for contour in find_contours(soft, 0.5)
        )

    def mark(self, label: str, middle_index: Array, size_mm: Array) -> Mark:
        """Around a z-y-x index of the whole grid, with a z-y-x size."""
        offset_mm = (middle_index + 0.5 - [part.start for part in self.box]) * self.grid.spacing_mm
        row, column = 100 * np.delete(offset_mm, self.axis) / self.size_mm
        height, width = 100 * np.delete(size_mm, self.axis) / self.size_mm
        return Mark(label, column - width / 2, (100 - row if self.axis else row) - height / 2, width, height)


@dataclass(frozen=True)
class Panel:
    """``images`` (data URIs, bottom first), ``outlines`` (SVG paths) and ``candidates`` go by their switch's name."""

    view: View
    caption: str
    images: dict[str, str]
    outlines: dict[str, str] = field(default_factory=dict)
    marks: tuple[Mark, ...] = ()
    nipples: tuple[Mark, ...] = ()
    candidates: dict[str, tuple[Mark, ...]] = field(default_factory=dict)


def window_around(grid: Grid, box: Box, size_mm: Array | float) -> Box:
    """A box of this size with the same middle, moved and cut to fit the grid."""
    counts = np.minimum(np.ceil(size_mm / grid.spacing_mm), grid.shape).astype(int).tolist()
    starts = [
        min(max((part.start + part.stop - count) // 2, 0), size - count)
        for part, count, size in zip(box, counts, grid.shape, strict=True)
    ]
    return tuple(slice(start, start + count) for start, count in zip(starts, counts, strict=True))


def extent_mm(grid: Grid, box: Box) -> Array:
    return grid.spacing_mm * grid.cropped(box).shape


def fullest_slice(mask: Array, axis: int) -> int:
    """The index of the slice with the largest area, or the middle one of several."""
    areas = np.count_nonzero(mask, axis=tuple(other for other in range(3) if other != axis))
    fullest = np.flatnonzero(areas == areas.max())
    return int(fullest[len(fullest) // 2])
