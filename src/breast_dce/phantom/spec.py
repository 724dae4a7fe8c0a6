"""What can be chosen about a phantom."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from breast_dce.core.grid import Grid
from breast_dce.core.masks import Side

Curve = Literal["persistent", "plateau", "washout"]


@dataclass(frozen=True)
class PhantomLesion:
    """A mass. ``lobulation`` is how far its surface departs from a sphere, as a share of the radius."""

    center_lps_mm: tuple[float, float, float]
    diameter_mm: float
    curve: Curve
    lobulation: float = 0.0


LESIONS = (
    PhantomLesion((-92.0, -58.0, 17.0), 22.0, "washout", lobulation=0.18),
    PhantomLesion((92.0, -48.0, -18.0), 16.0, "plateau", lobulation=0.08),
    PhantomLesion((62.0, -62.0, 16.0), 13.0, "persistent"),
)


@dataclass(frozen=True)
class PhantomSpec:
    """An axial phantom shows both breasts; a sagittal one shows ``side``.

    ``pixel_mm`` is the in-plane size, and slices are 1.6 times as thick: 2.5 makes a quick phantom. ``motion_mm`` is
    the largest displacement of the last phase. ``noise`` is relative to unenhanced gland, and ``bias`` is the
    depth of the coil's shading. ``contrast`` scales all enhancement: 0 is a failed injection.

    ``enhancing_share`` of the gland rises by ``background_enhancement`` in the first phase, in patches, and the rest by
    at most 5%. ``asymmetry`` lowers the left breast's share: 1 leaves none. ``failed_saturation`` is how much of its
    signal fat regains, from 0 to 1, in the medial left breast or the only one. ``plain_t1`` adds a T1 without fat
    saturation on another grid, scanned after the patient slid by ``motion_mm``. With ``varied`` the seed also draws the
    breasts' size, shape and distance. ``implants`` are no part of the true breast mask.
    """

    plane: Literal["axial", "sagittal"] = "axial"
    side: Side = "right"
    fat_saturated: bool = True
    pixel_mm: float = 1.25
    posts: int = 3
    interval_s: float = 120.0
    lesions: tuple[PhantomLesion, ...] = LESIONS
    fgt_share: float = 0.15
    background_enhancement: float = 0.15
    contrast: float = 1.0
    motion_mm: float = 3.0
    bias: float = 0.25
    noise: float = 0.03
    seed: int = 0
    enhancing_share: float = 1.0
    asymmetry: float = 0.0
    failed_saturation: float = 0.0
    plain_t1: bool = False
    implants: bool = False
    varied: bool = False

    def standard_grid(self) -> Grid:
        """The scan's voxels in standard order."""
        thick = 1.6 * self.pixel_mm
        if self.plane == "axial":
            spacing, extent, middle_x = (thick, self.pixel_mm, self.pixel_mm), (160, 220, 320), 0
        else:
            spacing, extent = (self.pixel_mm, self.pixel_mm, thick), (180, 180, 128)
            middle_x = -80 if self.side == "right" else 80
        shape = [round(size / step) for size, step in zip(extent, spacing, strict=True)]
        half_z, _, half_x = ((count - 1) * step / 2 for count, step in zip(shape, spacing, strict=True))
        return Grid.axial(shape, spacing, (middle_x - half_x, -120, -half_z))
