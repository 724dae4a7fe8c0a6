"""The phantom's body: a prone chest with two hanging breasts, drawn in LPS millimetres."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy import ndimage

from breast_dce.core.grid import Array, Grid
from breast_dce.core.masks import CHEST, SIDE_LABELS, SUPERFICIAL, Masks
from breast_dce.phantom.spec import PhantomLesion, PhantomSpec


@dataclass(frozen=True)
class Build:
    """The nipples' distance from the midline and their P coordinate, and the radius of a breast's base."""

    x_mm: float = 78.0
    tip_mm: float = -100.0
    radius_mm: float = 58.0

    @classmethod
    def of(cls, spec: PhantomSpec) -> Build:
        if not spec.varied:
            return cls()
        return cls(*np.random.default_rng([spec.seed, 1]).uniform((72, -108, 48), (84, -72, 62)).tolist())


class Tissue(IntEnum):
    AIR = 0
    FAT = 1
    SKIN = 2
    GLAND = 3
    NIPPLE = 4
    VESSEL = 5
    MUSCLE = 6
    LUNG = 7
    HEART = 8
    IMPLANT = 9


@dataclass(frozen=True, eq=False)
class Anatomy:
    """``enhancing`` is the gland that shows background enhancement."""

    tissues: Array
    masks: Masks
    enhancing: Array


def coordinates(grid: Grid) -> tuple[Array, ...]:
    """L, P and S of a standard-order grid's voxels, as arrays that broadcast to z-y-x."""
    z, y, x = np.ogrid[tuple(slice(size) for size in grid.shape)]
    return tuple(
        (grid.affine[row, 3] + grid.affine[row, 2 - row] * index).astype(np.float32)
        for row, index in enumerate((x, y, z))
    )


def texture(grid: Grid, grain_mm: float, rng: np.random.Generator) -> Array:
    """Smooth noise of unit variance."""
    noise = ndimage.gaussian_filter(rng.standard_normal(grid.shape, np.float32), grain_mm / grid.spacing_mm)
    return noise / noise.std()


def draw_anatomy(spec: PhantomSpec, grid: Grid, rng: np.random.Generator) -> Anatomy:
    x, y, z = coordinates(grid)
    build = Build.of(spec)
    lateral, length_mm = np.abs(x) - build.x_mm, 10 - build.tip_mm
    # Roughly millimetres beneath the front of the pectoral muscle.
    beneath = 100 * (1 - (np.abs(x / 140) ** 2.6 + np.abs((y - 95) / 100) ** 2.6) ** (1 / 2.6)) + 0 * z
    dome = np.hypot(np.hypot(lateral, z) / build.radius_mm, np.minimum(y - 10, 0) / length_mm)
    mound = (dome < 1) & (y < 50)
    nipple = (np.hypot(lateral, z) < 5) & (np.abs(y - build.tip_mm + 1) < 6)
    body = (beneath > -12) | mound | nipple
    outside_wall = body & (beneath < 0)
    implant = spec.implants & (np.hypot(np.hypot(lateral, z) / build.radius_mm / 0.72, (y + 22) / 26) < 1)
    implant &= beneath < -3
    breast = outside_wall & (mound | nipple) & ~implant

    tissues = np.zeros(grid.shape, np.uint8)
    tissues[body] = Tissue.FAT
    tissues[implant] = Tissue.IMPLANT
    skin = body & ~ndimage.binary_erosion(body, border_value=1)
    cone = breast & (dome < 0.93) & (beneath < -7)
    glandular = (0.35 * texture(grid, 3.0, rng) - 2.2 * np.hypot(np.hypot(lateral, z) / 58, (y + 55) / 70))[cone]
    share = min(spec.fgt_share * breast.sum() / cone.sum(), 1)
    tissues[cone] = np.where(glandular > np.quantile(glandular, 1 - share), Tissue.GLAND, Tissue.FAT)
    for angle in (0.6, 2.4, 4.4):
        reach = 0.8 * build.radius_mm * np.sqrt(np.maximum(1 - ((y - 10) / (length_mm - 12)) ** 2, 0))
        turn = angle + 0.25 * np.sin(y / 14)
        distance = np.hypot(lateral - reach * np.cos(turn), z - reach * np.sin(turn))
        tissues[breast & (distance < 1.3) & (y > build.tip_mm + 20)] = Tissue.VESSEL
    tissues[skin] = Tissue.SKIN
    tissues[nipple] = Tissue.NIPPLE
    tissues[beneath >= 0] = Tissue.MUSCLE
    tissues[beneath >= 16] = Tissue.LUNG
    tissues[(beneath >= 19) & (np.hypot(np.hypot(x - 20, z + 20) / 58, (y - 58) / 44) < 1)] = Tissue.HEART

    lesions = np.zeros(grid.shape, np.uint8)
    for number, lesion in enumerate(spec.lesions, start=1):
        lesions[_lesion_mask(lesion, x, y, z) & body] = number
    sides = (breast * np.where(x < 0, SIDE_LABELS["right"], SIDE_LABELS["left"])).astype(np.uint8)
    masks = Masks(
        grid=grid,
        body=(SUPERFICIAL * outside_wall + CHEST * (beneath >= 0)).astype(np.uint8),
        breast=sides,
        fgt=((tissues == Tissue.GLAND) & (lesions == 0)).astype(np.uint8),
        lesions=lesions,
        nipples_lps_mm={
            side: (build.x_mm * (-1 if side == "right" else 1), build.tip_mm - 3, 0.0)
            for side, label in SIDE_LABELS.items()
            if (sides == label).any()
        },
    )
    return Anatomy(tissues, masks, _enhancing_gland(spec, masks))


def _enhancing_gland(spec: PhantomSpec, masks: Masks) -> Array:
    enhancing = masks.fgt != 0
    shares = {"right": spec.enhancing_share, "left": spec.enhancing_share * (1 - spec.asymmetry)}
    if min(shares.values()) < 1:
        patches = texture(masks.grid, 5.0, np.random.default_rng([spec.seed, 2]))
        for side, label in SIDE_LABELS.items():
            gland = np.flatnonzero(enhancing & (masks.breast == label))
            enhancing.flat[gland[np.argsort(patches.flat[gland])[round(shares[side] * len(gland)) :]]] = False
    return enhancing


def _lesion_mask(lesion: PhantomLesion, x: Array, y: Array, z: Array) -> Array:
    dx, dy, dz = (axis - middle for axis, middle in zip((x, y, z), lesion.center_lps_mm, strict=True))
    distance = np.sqrt(dx**2 + dy**2 + dz**2) + 1e-6
    lobes = np.sin(5 * dx / distance + 1) * np.cos(4 * dy / distance) + 0.6 * np.sin(6 * dz / distance)
    return distance < lesion.diameter_mm / 2 * (1 + lesion.lobulation * lobes)
