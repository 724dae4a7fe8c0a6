"""The second stage: rules that tell a lesion from vessels, nipples, skin and diffuse enhancement.

The detectors see one slice at a time. These rules see a candidate in three dimensions, and beside the other breast.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Array, Box, Grid, Volume
from breast_dce.core.masks import AIR, SUPERFICIAL
from breast_dce.imaging.anatomy import Anatomy
from breast_dce.imaging.morphology import dilate
from breast_dce.imaging.resample import resample, smoothed
from breast_dce.inference.blobs import REACH_MM, Blob, find_blobs
from breast_dce.measure.timing import early_and_late_of
from breast_dce.networks.inputs import tissue_level

MIN_VOLUME_ML = 0.02
"""A sphere of 3.4 mm."""
SKIN_MM = 3.0
NIPPLE_MM = 8.0
VESSEL_ML, VESSEL_RADIUS_MM = 1.0, 2.5
"""An outline below both, and less round than a small mass, is a piece of a vessel."""
MIN_ROUNDNESS, MIN_EVIDENCE = 0.4, 0.85
"""What a small mass needs. ``small_mass`` says what the evidence is."""
CLUTTER_FLOOR = 0.03
"""In tissue levels. Without it the faintest dot would stand out from quiet fat."""
SPRAWL = 1.3
"""Tissue that lies this many times further from its middle than that of a sphere is no mass."""
DIFFUSE_ML, DIFFUSE_ENHANCEMENT = 20.0, 0.5
"""So much of the other breast must enhance by this share. A small cancer there then counts for nothing."""
ALIKE = 1.25
"""Enhancement up to this many times that of the other breast is like it."""


@dataclass(frozen=True, eq=False)
class Outline:
    """A mask within a box of the exam."""

    mask: Volume
    box: Box

    @property
    def volume_ml(self) -> float:
        return np.count_nonzero(self.mask.array) * self.mask.grid.voxel_ml


class SecondStage:
    """For one registered exam. ``coarse`` is the grid of its heatmaps."""

    def __init__(self, exam: DceExam, anatomy: Anatomy, coarse: Grid) -> None:
        self._grid, self._anatomy, self._coarse = exam.grid, anatomy, coarse
        early, late = early_and_late_of(exam.phases)
        self.pre, self.early = exam.phases[0].array, exam.phases[early].array
        self._late = exam.phases[late].array if late else None
        self._sides = resample(Volume(anatomy.breast, exam.grid), coarse, labels=True)
        pre, early_phase = (resample(Volume(array, exam.grid), coarse) for array in (self.pre, self.early))
        self._tissue = tissue_level(pre[self._sides != 0])
        self._coarse_pre, self._coarse_rise = pre, early_phase - pre

    def bright_spots(self, weight: Array, count: int) -> Array:
        """Indices on the coarse grid of the places that most outshine their surroundings, where ``weight`` is not 0."""
        excess = smoothed(self._coarse_rise, 0.7) - smoothed(self._coarse_rise, 2)
        spots = np.argwhere((weight > 0) & (excess > 0) & (excess == dilate(excess)))
        return spots[np.argsort(-excess[*spots.T] * weight[*spots.T], kind="stable")[:count]]

    def blobs_near(self, lps_mm: Array) -> tuple[list[Blob], Box]:
        reach = REACH_MM / self._grid.spacing_mm
        ends = zip(self._grid.to_index(lps_mm), reach, self._grid.shape, strict=True)
        box = tuple(slice(max(round(at - by), 0), min(round(at + by) + 1, size)) for at, by, size in ends)
        rise = Volume(self.early[box] - self.pre[box], self._grid.cropped(box))
        return find_blobs(rise, self._anatomy.body[box] == SUPERFICIAL, lps_mm), box

    def bright_level(self, unmarked: Array) -> float:
        """The rise of the brightest hundredth of the breasts, within a mask on the coarse grid."""
        rises = self._coarse_rise[unmarked & (self._sides != 0)]
        return max(float(np.percentile(rises, 99)) if rises.size else 0, CLUTTER_FLOOR * self._tissue)

    def small_mass(self, blobs: Sequence[Blob], heat_share: float, bright_level: float) -> Blob | None:
        """The blob that is round and distinct enough for a mark, at this share of the detectors' threshold.

        A mass with a bright rim is roundest at its own size, so every size is tried. Where much enhances, many bumps
        stand out from their surroundings, so one with less contrast than ``bright_level`` counts for less.
        """

        def evidence(blob: Blob) -> float:
            distinctness = blob.contrast / (blob.clutter + CLUTTER_FLOOR * self._tissue)
            brightness = np.clip(blob.contrast / bright_level, 0, 1)
            return distinctness * brightness * blob.roundness**2 * np.sqrt(min(heat_share, 1))

        best = max(blobs, key=evidence)
        # The steepest must be round too: the bend of a vessel is, once it is blurred enough.
        is_round = min(blobs[0].roundness, best.roundness) >= MIN_ROUNDNESS
        return best if is_round and evidence(best) >= MIN_EVIDENCE and self._is_in_breast(best) else None

    def _is_in_breast(self, blob: Blob) -> bool:
        """Nipples are round too, and so are the lymph nodes of the armpit, which lie just beyond the mask."""
        if any(math.dist(blob.center_lps_mm, at) <= NIPPLE_MM for at in self._anatomy.nipples_lps_mm.values()):
            return False
        index = np.rint(self._grid.to_index(blob.center_lps_mm)).astype(int).clip(0, np.subtract(self._grid.shape, 1))
        return bool(self._anatomy.breast[*index])

    def is_in_gland(self, outline: Outline) -> bool:
        """Skin and nipples enhance in health. An outline that is mostly one of them is no mark."""
        mask, grid = outline.mask.array, outline.mask.grid
        if outline.volume_ml < MIN_VOLUME_ML or not self._anatomy.breast[outline.box][mask].any():
            return False
        points = grid.to_lps(np.argwhere(mask))
        air = self._anatomy.body[outline.box] == AIR
        deep = np.ones(len(points), bool)
        if air.any():
            deep = ndimage.distance_transform_edt(~air, grid.spacing_mm)[mask] > SKIN_MM
        for nipple in self._anatomy.nipples_lps_mm.values():
            deep &= np.linalg.norm(points - nipple, axis=1) > NIPPLE_MM
        return bool(deep.mean() > 0.35)

    def is_vessel(self, outline: Outline) -> bool:
        """Small, thin, and going on in some direction from its thickest place."""
        if outline.volume_ml >= VESSEL_ML:
            return False
        mask, grid = outline.mask.array, outline.mask.grid
        depth_mm = ndimage.distance_transform_edt(mask, grid.spacing_mm)
        thickest = ndimage.maximum_position(ndimage.gaussian_filter(depth_mm, 1))
        if depth_mm.max() >= VESSEL_RADIUS_MM:
            return False
        (steepest, *_), _ = self.blobs_near(grid.to_lps(thickest))
        return steepest.roundness < MIN_ROUNDNESS

    def above_background(self, outline: Outline) -> Array | None:
        """If an outline is diffuse enhancement, a mask on the coarse grid of what is brighter still. Else None.

        Diffuse enhancement sprawls, goes on rising, and has its like in the other breast. Only that last sets it apart
        from a non-mass cancer, so in an exam of one breast nothing is diffuse.
        """
        mask, box = outline.mask.array, outline.box
        if _sprawl(outline.mask) < SPRAWL:
            return None
        if self._late is not None and np.median(self._late[box][mask] - self.early[box][mask]) <= 0:
            return None
        own = np.bincount(self._anatomy.breast[box][mask], minlength=2)[1:].argmax() + 1
        inside, other = resample(outline.mask, self._coarse) > 0.5, (self._sides != 0) & (self._sides != own)
        count = round(max(outline.volume_ml, DIFFUSE_ML) / self._coarse.voxel_ml)
        if not inside.any() or np.count_nonzero(other) < 2 * count:
            return None
        # Each breast's own tissue level evens out the coils.
        levels = [tissue_level(self._coarse_pre[part]) for part in (other, self._sides == own)]
        rise = self._coarse_rise / np.where(other, *levels)
        # The opening takes out what is as thin as vessels and skin.
        broad = dilate(-dilate(-rise))
        brightest = other & (broad >= np.partition(broad[other], -count)[-count])
        alike = (
            np.median(rise[inside]) <= ALIKE * np.median(rise[brightest])
            and np.median(self._coarse_rise[brightest]) >= DIFFUSE_ENHANCEMENT * np.median(self._coarse_pre[brightest])
            and _sprawl(Volume(brightest, self._coarse)) >= SPRAWL
        )
        return broad > ALIKE * np.percentile(broad[brightest], 90) if alike else None


def _sprawl(mask: Volume) -> float:
    """The root mean square distance of a mask's voxels from their middle, over that in a sphere of its volume."""
    points_mm = np.argwhere(mask.array) * mask.grid.spacing_mm
    radius_mm = np.cbrt(1000 * len(points_mm) * mask.grid.voxel_ml * 3 / (4 * np.pi))
    return float(np.sqrt(points_mm.var(axis=0).sum() / 0.6) / radius_mm)
