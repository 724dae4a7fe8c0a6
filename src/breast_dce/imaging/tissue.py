"""What density and BPE are measured in: the breasts proper, and their fibroglandular tissue (FGT).

The levels of fat and gland are found on a coarse grid and the layers to leave out on a medium one. Only the last
comparison is made in the exam's own voxels.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Array, Grid, Volume, bounding_box
from breast_dce.core.masks import AIR, SUPERFICIAL
from breast_dce.imaging.anatomy import Anatomy
from breast_dce.imaging.enlarge import enlarged_slabs
from breast_dce.imaging.implants import could_be_implant, find_implants
from breast_dce.imaging.layers import LAYER_MM, SKIN_LAYERS, thick_skin, without_chest_fat
from breast_dce.imaging.levels import FIELD_MM, Levels, find_levels
from breast_dce.imaging.morphology import grow, shrink
from breast_dce.imaging.plain_t1 import plain_water
from breast_dce.imaging.resample import resample, smoothed
from breast_dce.imaging.saturation import brightens_toward_skin, broad_patches, is_thin, outshines_gland, with_flanks
from breast_dce.measure.regions import voxel_indices
from breast_dce.measure.timing import early_and_late_of

NIPPLE_MM, AREOLA_MM = 10.0, 35.0
INERT_RISE = 0.08
VESSEL_RISE = 1.1
"""Blood gains more than this many times the signal of gland, which gland itself seldom does."""
IMPLANT = "An implant was left out of the breast mask. Check its outline, as density and BPE depend on it."


@dataclass(frozen=True, eq=False)
class Tissue:
    """``breast`` and ``fgt`` are labelled as in ``Masks``, on the exam's grid."""

    breast: Array
    fgt: Array
    warnings: tuple[str, ...] = ()


def find_tissue(exam: DceExam, anatomy: Anatomy) -> Tissue:
    """From a registered exam in standard order. The breasts are the anatomy's, less implants and the chest's fat."""
    scan = _Scan(exam, anatomy)
    breast, fgt = anatomy.breast, np.zeros(exam.grid.shape, np.uint8)
    kept = without_chest_fat(scan.body == SUPERFICIAL, scan.sides)
    beneath_skin = shrink(scan.body == SUPERFICIAL, SKIN_LAYERS)
    allowed = beneath_skin & kept & (scan.sides != 0)
    region = _nearest(allowed, scan.medium, scan.coarse)
    if np.count_nonzero(region) < 2:
        return Tissue(breast, fgt)

    levels, implants, by_t1 = _classify(scan, region, anatomy)
    if implants.any():
        filling = resample(Volume(implants, scan.coarse), scan.medium)
        kept &= filling < 0.5
        allowed &= filling < 0.05
    gland = np.empty(scan.fine.shape, bool)
    for slab, cut in enlarged_slabs(Volume(levels.cut, scan.coarse), scan.fine):
        gland[slab] = _beyond(scan.image[slab], cut, anatomy.fat_saturated)
    if by_t1 is not None:
        _overrule(Volume(gland, scan.fine), Volume(by_t1, scan.coarse))
    allowed &= ~thick_skin(_nearest(gland, scan.fine, scan.medium), beneath_skin)
    allowed = _away_from_nipples(Volume(allowed, scan.medium), anatomy, NIPPLE_MM)
    gland &= _nearest(allowed, scan.medium, scan.fine)
    if exam.posts:
        _drop_vessels(gland, scan, levels)
    fgt[scan.box] = gland
    if not kept.all():
        breast = breast.copy()
        breast[scan.box] *= _nearest(kept, scan.medium, scan.fine)
    return Tissue(breast, fgt, (IMPLANT,) if implants.any() else ())


class _Scan:
    """The box around the breasts. ``image`` is on the fine grid, ``body`` and ``sides`` on the medium one."""

    def __init__(self, exam: DceExam, anatomy: Anatomy) -> None:
        self.exam = exam
        self.box = bounding_box(anatomy.breast, 2 * FIELD_MM / exam.grid.spacing_mm)
        self.fine = exam.grid.cropped(self.box)
        self.medium, self.coarse = self.fine.respaced(LAYER_MM), self.fine.respaced(FIELD_MM)
        self.body, self.sides = (_nearest(a[self.box], self.fine, self.medium) for a in (anatomy.body, anatomy.breast))
        self.image = smoothed(self.phase(0), 0.5 / self.fine.spacing_mm)
        self.pre = resample(Volume(self.image, self.fine), self.coarse)

    def phase(self, index: int) -> Array:
        return self.exam.phases[index].array[self.box]

    @cached_property
    def last(self) -> Array:
        """The last phase on the coarse grid, like ``pre``."""
        # Whole slices need no copy.
        slices = (self.box[0], slice(None), slice(None))
        return resample(Volume(self.exam.phases[-1].array[slices], self.exam.grid.cropped(slices)), self.coarse)

    def rise(self, fat: Array) -> Array:
        """The last phase's enhancement beyond that of fat, so that a change of gain does not count. 1 is 100%."""
        least = 1e-3 * self.pre.max()
        ratio = np.maximum(self.last, least) / np.maximum(self.pre, least)
        # In a dense breast the fat is mixed with gland, and seems to enhance.
        return ratio / (min(float(np.median(ratio[fat])), 1.1) if fat.any() else 1) - 1


def _classify(scan: _Scan, region: Array, anatomy: Anatomy) -> tuple[Levels, Array, Array | None]:
    """On the coarse grid: the levels, the implants, and the plain T1's reading wherever it is to be preferred."""
    body = Volume(_nearest(scan.body, scan.medium, scan.coarse), scan.coarse)
    air, fat_saturated = body.array == AIR, anatomy.fat_saturated
    # Averaging would mix thin fat with the gland beside it.
    samples = _nearest(scan.image, scan.fine, scan.coarse)
    escaped = brightens_toward_skin(scan.pre, region, air) if fat_saturated else np.zeros_like(region)
    levels = find_levels(samples, region, fat_saturated, escaped)
    gland = region & _beyond(scan.pre, levels.cut, fat_saturated)
    implants, by_t1 = np.zeros_like(region), None
    if could_be_implant(gland):
        implants = find_implants(scan.pre, scan.rise(region & ~gland), gland)
        region = region & ~implants
    # Behind the nipple gland does reach the skin, and ducts that hold protein are bright in any T1 image.
    beside_skin = _away_from_nipples(Volume(grow(air, 2), scan.coarse), anatomy, AREOLA_MM)
    # In a thin breast, only its enhancement tells bright gland from escaped fat.
    can_tell = fat_saturated and (scan.exam.posts or not is_thin(region, air))
    patches = outshines_gland(scan.pre, gland, air, beside_skin) if can_tell else np.zeros_like(region)
    if patches.any():
        inert = region & (scan.rise(region & ~gland) < INERT_RISE)
        patches = with_flanks(broad_patches(patches & inert, beside_skin), scan.pre, inert)
    if fat_saturated and scan.exam.plain_t1 is not None:
        water = plain_water(scan.exam.plain_t1, body, _nearest(scan.sides, scan.medium, scan.coarse), gland, region)
        # The T1 may have been scanned after contrast, when enhancing gland is as bright as fat.
        failed = broad_patches(
            (gland | levels.blind) & (water < 0.25) & (scan.rise(region & ~gland) < 3 * INERT_RISE), beside_skin
        )
        if failed.any():
            told = grow(failed, 1) | grow(failed, 4) & grow(water > 0.5, 1) & (gland | patches | levels.blind)
            by_t1, patches = np.where(told, water, np.nan), (patches | failed) & ~(water > 0.5)
    if implants.any() or patches.any():
        escaped |= patches
        levels = find_levels(samples, region, fat_saturated, escaped)
    return levels, implants, by_t1


def _nearest(array: Array, source: Grid, target: Grid) -> Array:
    return resample(Volume(array, source), target, labels=True)


def _beyond(image: Array, cut: Array, fat_saturated: bool) -> Array:
    return image > cut if fat_saturated else image < cut


def _overrule(gland: Volume, water: Volume) -> None:
    """Take the gland from a coarser map of water, wherever that is not NaN."""
    told = np.isfinite(water.array)
    scales = np.divide(gland.grid.shape, water.grid.shape)
    box = tuple(slice(round(p.start * s), round(p.stop * s)) for p, s in zip(bounding_box(told), scales, strict=True))
    maps = (enlarged_slabs(Volume(a, water.grid), gland.grid.cropped(box)) for a in (told, np.nan_to_num(water.array)))
    for (slab, weight), (_, total) in zip(*maps, strict=True):
        np.copyto(gland.array[box][slab], total > 0.5 * weight, where=weight > 0.5)


def _away_from_nipples(mask: Volume, anatomy: Anatomy, radius_mm: float) -> Array:
    kept = mask.array
    for nipple in anatomy.nipples_lps_mm.values():
        axes = zip(mask.grid.shape, mask.grid.to_index(nipple), mask.grid.spacing_mm, strict=True)
        z, y, x = np.ix_(*((np.arange(size) - middle) * step for size, middle, step in axes))
        kept = kept & (z**2 + y**2 >= radius_mm**2 - x**2)
    return kept


def _drop_vessels(gland: Array, scan: _Scan, levels: Levels) -> None:
    """Thin strands that enhance like blood, given how much of each voxel they fill."""
    steps = max(round(1 / float(np.median(scan.fine.spacing_mm))), 1)
    thin = voxel_indices(gland & ~grow(shrink(gland, steps), steps + 1))
    scales = np.divide(scan.coarse.shape, scan.fine.shape)
    there = tuple(((index + 0.5) * scale).astype(int) for index, scale in zip(thin, scales, strict=True))
    early, _ = early_and_late_of(scan.exam.phases)
    pre, post, fat, pure = scan.phase(0)[thin], scan.phase(early)[thin], levels.fat[there], levels.gland[there]
    gland[thin] = post - pre < VESSEL_RISE * pure * np.clip((pre - fat) / (pure - fat), 0.5, 1.5)
