"""Outlining a candidate in the exam's own voxels."""

from __future__ import annotations

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from breast_dce.core.grid import Array, Box, Volume, bounding_box
from breast_dce.core.masks import AIR, SUPERFICIAL
from breast_dce.core.tissues import Tissue
from breast_dce.detection.scene import Scene
from breast_dce.imaging.morphology import grow
from breast_dce.imaging.resample import resample
from breast_dce.measure.outline import outline_lesion
from breast_dce.measure.regions import Region, cut_region

HOT_SPOT_REACH_MM = 6.0
"""How far an outline may go beyond the warm part of the heatmap."""
SMALL_REACHES_MM, NODE_REACHES_MM, ROUGH_REACH_MM = (5.0, 8.0, 12.0, 18.0), (6.0, 10.0, 15.0, 22.0), 5.0
_SEED_MM, _SHELL_MM = 2.0, 4.0
_MOST_AT_RIM = 0.15
"""If an outline fills more of its sphere's surface than this, the next larger sphere is tried."""
_LEAST_SOLIDITY = 0.6
"""Of a node: its share of its convex hull."""


def _is_compact(region: Region) -> bool:
    return region.volume_ml * 1000 > _LEAST_SOLIDITY * ConvexHull(region.surface_lps_mm()).volume


class Outliner:
    """``body`` is labelled as in ``Masks``. Places are fractional indices on the scene's grid."""

    def __init__(self, scene: Scene, body: Array) -> None:
        self._scene, self._grid, self._body = scene, scene.exam_grid, body
        self._pre, self._early, _ = scene.phases

    def of_hot_spot(self, spot: Array) -> Region | None:
        """Outline the enhancement under a warm spot of the heat. None if nothing enhances there."""
        coarse, steps = self._scene.grid, round(HOT_SPOT_REACH_MM / float(self._scene.grid.spacing_mm.mean()))
        around = bounding_box(spot, steps + 1)
        near, heat = grow(spot[around], steps), self._scene.heat[around] * spot[around]
        box = self._grid.box_over(coarse, around)

        def enlarged(array: Array) -> Array:
            return resample(Volume(array, coarse.cropped(around)), self._grid.cropped(box))

        # A tumour that lies on the muscle can be taken for it. The hot core is outlined wherever it is.
        core = enlarged(heat * (self._scene.tissues[around] != Tissue.CHEST_CAVITY)) > max(0.5 * heat.max(), 1)
        allowed = (enlarged(near) > 0.5) & (self._body[box] == SUPERFICIAL) | core & (self._body[box] != AIR)
        seed = enlarged(heat) > 0.5 * heat.max()
        mask = outline_lesion(self._pre[box], self._early[box], self._grid.spacing_mm, seed, allowed)
        return cut_region(mask, box, self._grid) if mask.any() else None

    def of_small_spot(self, place: Array) -> Region | None:
        """Outline a mass against the enhancement around it. None if it does not stand out."""
        return self._within_spheres(place, SMALL_REACHES_MM, in_chest=False)

    def of_node(self, place: Array, *, in_chest: bool) -> Region:
        """Outline a node. An outline that has run into faint tissue would make a normal node look enlarged."""
        whole = self._within_spheres(place, NODE_REACHES_MM[: 2 if in_chest else None], in_chest)
        return whole if whole and _is_compact(whole) else self.roughly(place)

    def roughly(self, place: Array) -> Region:
        """Outline whatever is at least half as bright as the spot, close by. It is quick, and never empty."""
        box, distance_mm = self._sphere(place, ROUGH_REACH_MM)
        rise, middle = self._early[box] - self._pre[box], distance_mm <= max(_SEED_MM, distance_mm.min())
        level = (rise[middle].max() + min(float(np.median(rise)), rise[middle].max())) / 2
        parts, _ = ndimage.label((rise >= level) & ((distance_mm <= ROUGH_REACH_MM) | middle))
        return cut_region(parts == parts[middle][rise[middle].argmax()], box, self._grid)

    def _within_spheres(self, place: Array, reaches_mm: tuple[float, ...], in_chest: bool) -> Region | None:
        for reach_mm in reaches_mm:
            box, distance_mm = self._sphere(place, reach_mm + _SHELL_MM)
            pre, early, spacing_mm = self._pre[box], self._early[box], self._grid.spacing_mm
            tissue = self._body[box] != AIR if in_chest else self._body[box] == SUPERFICIAL
            inside, seed = distance_mm <= reach_mm, distance_mm <= max(_SEED_MM, distance_mm.min())
            shell = (early - pre)[tissue & ~inside]
            background = float(np.median(shell)) if shell.size else 0
            mask = outline_lesion(pre, early, spacing_mm, seed, tissue & inside, background)
            rim = inside & (distance_mm > reach_mm - max(1.5, 0.6 * spacing_mm.max()))
            if mask.any() and np.count_nonzero(mask & rim) <= _MOST_AT_RIM * np.count_nonzero(rim):
                break
        return cut_region(mask, box, self._grid) if mask.any() else None

    def _sphere(self, place: Array, radius_mm: float) -> tuple[Box, Array]:
        """Give a box of the exam around a place, and each voxel's distance from the place."""
        center, spacing_mm = self._grid.to_index(self._scene.grid.to_lps(place)), self._grid.spacing_mm
        center = center.clip(0, np.subtract(self._grid.shape, 1))
        ends = zip(center, radius_mm / spacing_mm, self._grid.shape, strict=True)
        box = tuple(slice(max(round(at - by), 0), min(round(at + by) + 1, size)) for at, by, size in ends)
        z, y, x = (
            ((index - at) * step) ** 2 for index, at, step in zip(np.ogrid[box], center, spacing_mm, strict=True)
        )
        return box, np.sqrt(z + y + x)
