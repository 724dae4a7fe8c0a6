"""The bias field: the signal of fat and that of gland, each followed through the breasts.

Both vary with the coil. Saturated fat also varies with the quality of its saturation, so gland then has its own field.
Arrays are in standard order, with cubic voxels of ``FIELD_MM``.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from breast_dce.core.grid import Array, Grid
from breast_dce.imaging.morphology import dilate
from breast_dce.imaging.resample import as_tensor, resample_tensor, smooth, smoothed
from breast_dce.imaging.shading import find_shading

FIELD_MM = 3.0
FAT_REACH_MM, GLAND_REACH_MM = 5.0, 20.0
LEAST_CONTRAST = 1.7
"""Gland and fat differ at least by this factor. Without the limit, noise in a fatty breast would be split in two."""
FAT_SPREAD = 0.22
"""How far the log signal of fat strays from its level."""
NOISE_MULTIPLE = 3.0
"""Well saturated fat is so dark that noise alone doubles it. The cut lies at least this far above it."""
STEPS = 3


@dataclass(frozen=True, eq=False)
class Levels:
    """The signal that pure fat and pure gland would have in each voxel.

    ``blind`` is where escaped fat is as bright as gland, so that nothing there can be told to be gland.
    """

    fat: Array
    gland: Array
    blind: Array

    @property
    def cut(self) -> Array:
        """The signal of a voxel that is half gland."""
        return (self.fat + self.gland) / 2 * np.where(self.blind, np.float32(3), np.float32(1))


def find_levels(image: Array, region: Array, fat_saturated: bool, escaped: Array) -> Levels:
    """From the voxels of a region that holds only fat and gland. ``escaped`` is known to be fat, however bright."""
    sign = 1 if fat_saturated else -1
    floor = signal_floor(image, region)
    shade = sign * np.log(np.maximum(image, 0) + floor)
    # Far from the coil, unsaturated fat is as dark as gland is near it.
    shading = np.float32(0) if fat_saturated else find_shading(shade, region)
    shade -= shading
    fat = region & _on_fats_side_of_edges(shade, region)
    room = smoothed(region, FAT_REACH_MM / FIELD_MM)
    for _ in range(STEPS):
        level = _fat_level(shade, fat | escaped & region, room)
        fat = region & (shade < level + FAT_SPREAD)

    least = level + np.float32(np.log(LEAST_CONTRAST))
    gland, top = region & ~escaped & (shade > (level + least) / 2), least
    # Most voxels at a border hold some fat, so gland's level is that of the purer ones.
    if gland.any() and fat_saturated:
        top = _local_mean(shade, gland & (shade > _local_mean(shade, gland, GLAND_REACH_MM) - 0.1), GLAND_REACH_MM)
    elif gland.any():
        top = level + np.float32(np.percentile((shade - level)[gland], 70))
    fat_signal, gland_signal = (np.exp(sign * (own + shading)) - floor for own in (level, np.maximum(top, least)))
    if fat_saturated and fat.any():
        # Gland lifts only the upper half of fat's spread, so the lower half is noise.
        noise = -float(np.percentile((image - fat_signal)[fat], 15.87))
        gland_signal = np.maximum(gland_signal, fat_signal + 2 * NOISE_MULTIPLE * noise)
    return Levels(fat_signal, gland_signal, escaped & (level > top - FAT_SPREAD))


def signal_floor(image: Array, region: Array) -> float:
    """Added before taking logarithms, so that noise in the darkest tissue does not pass for contrast."""
    return max(0.1 * float(np.percentile(image[region], 95)), 1e-12)


def blurred(array: Array, sigma_mm: float) -> Array:
    """Wide smoothing of the last three axes, done on a grid as coarse as it allows."""
    grid = Grid.axial(array.shape[-3:], (FIELD_MM,) * 3)
    coarse = grid.respaced(sigma_mm)
    # Reducing and enlarging blur too.
    return resample_tensor(smooth(resample_tensor(as_tensor(array), grid, coarse), 0.82), coarse, grid).numpy()


def _local_mean(image: Array, mask: Array, sigma_mm: float) -> Array:
    """The mean of the masked voxels nearby, or of all where few are near."""
    weighted = np.stack([image * mask, mask])
    total, weight = blurred(weighted, sigma_mm)
    few = 0.05 * weight.max() + 1e-9
    return (total + few * weighted[0].sum() / max(weighted[1].sum(), 1)) / (weight + few)


def _fat_level(shade: Array, fat: Array, room: Array) -> Array:
    """Followed closely where there is much fat. The few specks amid gland are only part fat, and count for little."""
    total, weight = smoothed(np.stack([shade * fat, fat]), FAT_REACH_MM / FIELD_MM)
    trust = 40 * weight**2 / (room**3 + 1e-9)
    return (trust * total + _local_mean(shade, fat, GLAND_REACH_MM)) / (trust * weight + 1)


def _on_fats_side_of_edges(shade: Array, region: Array) -> Array:
    """Halfway up the nearby edges is a fair first cut, however much or little of the breast is gland."""
    high, low = dilate(np.where(region, shade, shade.min())), -dilate(np.where(region, -shade, -shade.max()))
    edges = region & (high - low > np.log(LEAST_CONTRAST))
    return shade <= _local_mean((high + low) / 2, edges, 15) if edges.any() else region
