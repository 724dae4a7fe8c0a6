"""A labelled real scan, split into water and fat so that it can be scanned again with another contrast."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from breast_dce.anatomy.network import VOXEL_MM
from breast_dce.anatomy.training.layers import Layers, random_field
from breast_dce.core.grid import Array, Grid, Volume, bounding_box
from breast_dce.core.tissues import BEHIND_WALL, BREAST, Partial, Tissue, is_any
from breast_dce.imaging.resample import as_tensor, resample, smoothed
from breast_dce.training.spool import on_disk

STORED_MM = 1.5
BOTH_BREASTS_MM = 180.0
"""Breast labels that span more than this from right to left are of two breasts."""
_FATTY = (Tissue.FAT, Tissue.AXILLA, Tissue.OTHER_FAT)
_ANY_BREAST = (*BREAST, Partial.ANY_BREAST)


def labelled_scans(sources: Iterable[tuple[Volume, Array]]) -> list[LabelledScan]:
    """Prepare images and their tissue maps, each pair on one grid in standard order.

    The voxels wait in a temporary file, so that a cohort need not fit in memory.
    """
    scans: list[LabelledScan] = []

    def arrays() -> Iterator[Array]:
        for image, labels in sources:
            scans.append(scan := LabelledScan(image.grid, labels, 2 * len(scans)))
            grid = image.grid.respaced(np.maximum(image.grid.spacing_mm, STORED_MM))
            yield np.stack(
                [resample(Volume(one, image.grid), grid) for one in _channels(image, labels, scan.separable)]
            )
            yield labels

    stored = on_disk(arrays())
    for scan in scans:
        scan.arrays = stored
    return scans


class LabelledScan:
    """Its channels and labels are ``arrays[place : place + 2]``. One sagittal slice gets a made-up third dimension."""

    arrays: Sequence[Array]

    def __init__(self, grid: Grid, labels: Array, place: int) -> None:
        self.is_slice, self._place = grid.shape[2] == 1, place
        self.separable = not (labels == Partial.ANY_BREAST).any()
        self._size_mm = np.multiply(grid.shape, grid.spacing_mm)
        self._zero_mm, self._side = _landmarks(labels, grid)
        self._length_mm = max(self._zero_mm[1] - bounding_box(labels != 0)[1].start * grid.spacing_mm[1], 20)

    def extent_mm(self) -> Array:
        extent = np.array([np.zeros(3), self._size_mm]) - self._zero_mm
        if self.is_slice:
            extent[:, 2] = -45, 45
        return extent

    def layers_at(self, points_mm: Tensor, rng: Generator) -> Layers:
        across = points_mm[2]
        if self.is_slice:
            points_mm = self._within_slice(points_mm, rng)
        points = 2 * (points_mm + as_tensor(self._zero_mm).view(3, 1, 1, 1)) / as_tensor(self._size_mm).view(3, 1, 1, 1)
        where = (points - 1).flip(0).permute(1, 2, 3, 0)[None].contiguous()
        channels, stored = map(torch.from_numpy, self.arrays[self._place : self._place + 2])
        scanned, water, fat, border = functional.grid_sample(channels[None], where, align_corners=False)[0]

        jitter = (torch.rand(points.shape) - 0.5) * as_tensor(1.3 * VOXEL_MM / self._size_mm).view(3, 1, 1, 1)
        flat, inside = torch.zeros(points.shape[1:], dtype=torch.long), (where[0].abs() <= 1).all(dim=-1)
        for share, size in zip(points / 2 + jitter, stored.shape, strict=True):
            flat = flat * size + (share * size).long().clamp(0, size - 1)
        labels = stored.flatten()[flat].long() * inside
        left = across.sign() if self._side is None else torch.full_like(across, self._side)
        if self.is_slice:
            labels[(labels == Tissue.NIPPLE) & (across.abs() > 6)] = Partial.ANY_BREAST
        return Layers(labels, water, fat, border, left, scanned, self.separable)

    def _within_slice(self, points_mm: Tensor, rng: Generator) -> Tensor:
        """Let the breast shrink to both sides of the slice, and its inner pattern drift from slice to slice."""
        z, y, x = points_mm
        if rng.random() < 0.15:
            return torch.stack([z, y, 0 * x])
        in_front = (-y / self._length_mm).clamp(0, 1.5)
        round_off = (x / rng.uniform(40, 75)).square()
        drift = [rng.uniform(0.5, 2) * random_field(x.shape, (16, 20, 8), rng) * (0.4 + in_front) for _ in range(2)]
        y = y - rng.uniform(0.3, 0.9) * self._length_mm * round_off * in_front + rng.uniform(-0.3, 0.3) * x
        return torch.stack([z * (1 + 0.4 * round_off * in_front.sqrt()) + drift[0], y + drift[1], 0 * x])


def _channels(image: Volume, labels: Array, separable: bool) -> list[Array]:
    """Return the image and its water, fat and border, in units of gland. The last two keep the coil's shading."""
    signal, spacing_mm = image.array, image.grid.spacing_mm
    fatty, watery = is_any(labels, _FATTY), is_any(labels, (Tissue.GLAND, Tissue.MUSCLE, Tissue.NIPPLE))
    if not (separable and fatty.any() and watery.any()):
        scaled = signal / np.percentile(signal[labels != Tissue.AIR], 90)
        return [scaled, scaled, 0 * scaled, 0 * scaled]

    def level(mask: Array, sigma_mm: float, elsewhere: Array | float) -> Array:
        total, weight = smoothed(np.stack([signal * mask, mask]), sigma_mm / spacing_mm)
        return (total + 0.004 * elsewhere) / (weight + 0.004)

    fat_level = level(fatty, 4, level(fatty, 14, float(signal[fatty].mean())))
    water_level = level(watery, 20, float(signal[watery].mean()))
    # Where water is clearly brighter than fat, the signal shows thin strands and fat planes that the labels lack.
    trust = np.clip((water_level / fat_level - 1.2) / 0.5, 0, 1)
    by_signal = 1.15 - (smoothed(signal, 0.7 / spacing_mm) - fat_level) / (np.abs(water_level - fat_level) + 1e-6)
    by_label = smoothed(fatty | (labels == Partial.ANY_SUPERFICIAL), 0.7 / spacing_mm)
    may_hold_fat = ~is_any(labels, (Tissue.AIR, Tissue.SKIN, Tissue.OTHER_SKIN, Tissue.CHEST_CAVITY, Tissue.IMPLANT))
    most = np.where(labels == Tissue.MUSCLE, 0.15 + 0.7 * (smoothed(fatty, 4 / spacing_mm) > 0.1), 1)
    most = smoothed(most * (may_hold_fat & (labels < Partial.NOT_BREAST)), 0.6 / spacing_mm)
    fat = most * (trust * np.clip(by_signal, 0, 1) + (1 - trust) * by_label)
    unit = float(np.percentile(signal[watery], 75))
    shading = level(watery | fatty, 25, unit)
    shading = shading / np.percentile(shading[fatty], 75)
    water = np.maximum(signal - fat_level * fat, -0.2 * unit)
    border = 4 * fat * (1 - fat) * (most > 0.1) * smoothed(labels != Tissue.AIR, 1 / spacing_mm) ** 4
    return [signal / unit, water / unit, fat * shading, border * shading]


def _landmarks(labels: Array, grid: Grid) -> tuple[Array, float | None]:
    """Find the origin of the subject's positions, and its side: -1, 1, 0 if unknown, or None for both."""
    breast = is_any(labels, _ANY_BREAST)
    breast = breast if breast.any() else labels != Tissue.AIR
    z, y, x = bounding_box(breast)
    wall = is_any(labels[(z.start + z.stop) // 2], BEHIND_WALL).any(axis=1)
    zero = np.array([(z.start + z.stop) / 2, wall.argmax() if wall.any() else y.stop, (x.start + x.stop) / 2])
    if (x.stop - x.start) * grid.spacing_mm[2] < BOTH_BREASTS_MM:
        offset_mm = grid.to_lps(zero)[0]
        return zero * grid.spacing_mm, float(np.sign(offset_mm)) * (abs(offset_mm) > 25 and grid.shape[2] > 1)
    third = (x.stop - x.start) // 3
    areas = breast.sum(axis=(0, 1))[x.start + third : x.stop - third]
    zero[2] = x.start + third + np.flatnonzero(areas <= areas.min() + 0.1 * np.ptp(areas)).mean()
    return zero * grid.spacing_mm, None
