"""Where a lesion lies: side, clock hour, depth and distances. Grids are in standard order."""

from __future__ import annotations

import math
from dataclasses import fields

import numpy as np
from scipy.spatial import KDTree

from breast_dce.core.findings import Depth, Location
from breast_dce.core.grid import Array
from breast_dce.core.masks import AIR, CHEST, SIDE_LABELS, Masks, Side
from breast_dce.measure.regions import Region, label_steps

CENTRAL_RADIUS_MM = 10.0
"""Nearer than this to the nipple's axis, a few millimetres would change the hour."""
SIDE_REACH_MM = 40.0
"""A lesion outside the breast mask, as in the axilla, takes the side of a breast this near."""
_DEPTHS: tuple[Depth, ...] = ("anterior", "middle", "posterior")


class Locator:
    """Places lesions in one set of masks, whose skin and chest wall are traced once."""

    def __init__(self, masks: Masks, surfaces_lps_mm: dict[int, Array] | None = None) -> None:
        self._masks = masks
        self._surfaces_lps_mm = surfaces_lps_mm or body_surfaces(masks)

    def side(self, region: Region) -> Side | None:
        for margin_mm in np.linspace(0, SIDE_REACH_MM, 5):
            box, mask = region.widened(margin_mm)
            labels = self._masks.breast[box] if margin_mm else self._masks.breast[box][mask]
            counts = {side: np.count_nonzero(labels == label) for side, label in SIDE_LABELS.items()}
            if any(counts.values()):
                return max(counts, key=lambda side: counts[side])
        return None

    def locate(self, region: Region, side: Side | None) -> tuple[Location, dict[str, str]]:
        """The location, and the reason for each part of it that is unknown."""
        if doubt := self._masks.doubt:
            return Location(*[None] * len(fields(Location))), {one.name: doubt for one in fields(Location)}
        edge = KDTree(region.surface_lps_mm())
        skin_mm, wall_mm = (self._gap_mm(region, edge, label) for label in (AIR, CHEST))
        unknown = {}
        if skin_mm is None:
            unknown["skin_mm"] = "The skin is not in view."
        if wall_mm is None:
            unknown["chest_wall_mm"] = "The chest wall is not in view."
        if side is None or side not in self._masks.nipples_lps_mm:
            reason = "The nipple was not found." if side else "The lesion is not in or near a breast mask."
            unknown |= dict.fromkeys(
                ("clock_hour", "quadrant", "depth_third", "center_to_nipple_mm", "nipple_mm"), reason
            )
            return Location(None, None, None, None, None, skin_mm, wall_mm), unknown

        nipple = np.array(self._masks.nipples_lps_mm[side])
        offset = region.center_lps_mm - nipple
        hour, quadrant = clock_position(offset, side)
        if hour is None:
            unknown["clock_hour"] = "The lesion lies on the nipple's axis."
        depth = self._depth(region, float(offset[1]))
        if depth is None:
            unknown["depth_third"] = unknown["chest_wall_mm"]
        nipple_mm = 0.0 if _holds(region, nipple) else float(edge.query(nipple)[0])
        return Location(hour, quadrant, depth, float(np.linalg.norm(offset)), nipple_mm, skin_mm, wall_mm), unknown

    def _gap_mm(self, region: Region, edge: KDTree, label: int) -> float | None:
        if (self._masks.body[region.box][region.mask] == label).any():
            return 0.0
        if not self._surfaces_lps_mm[label].size:
            return None
        squared = self._squared_distances(region, label)
        surface = self._surfaces_lps_mm[label]
        at_most = float(edge.query(surface[:, squared.argmin()])[0])
        radius = float(np.linalg.norm(edge.data - region.center_lps_mm, axis=1).max())
        near = surface[:, squared <= (at_most + radius + 0.01) ** 2]
        return min(at_most, float(edge.query(near.T, distance_upper_bound=at_most)[0].min()))

    def _depth(self, region: Region, behind_nipple_mm: float) -> Depth | None:
        if not self._surfaces_lps_mm[CHEST].size:
            return None
        if behind_nipple_mm <= 0:
            return "anterior"
        to_wall_mm = math.sqrt(self._squared_distances(region, CHEST).min())
        return _DEPTHS[min(int(3 * behind_nipple_mm / (behind_nipple_mm + to_wall_mm)), 2)]

    def _squared_distances(self, region: Region, label: int) -> Array:
        offsets = self._surfaces_lps_mm[label] - region.center_lps_mm.astype(np.float32)[:, None]
        return np.einsum("ij,ij->j", offsets, offsets)


def clock_position(from_nipple_lps_mm: Array, side: Side) -> tuple[int | None, str]:
    """The hour (1 to 12) and quadrant, as seen when facing the patient."""
    leftward, _, upward = from_nipple_lps_mm
    if math.hypot(leftward, upward) < CENTRAL_RADIUS_MM:
        return None, "central"
    hour = round(math.degrees(math.atan2(leftward, upward)) / 30) % 12 or 12
    height = "upper" if upward > 0 else "lower"
    width = "outer" if (leftward > 0) == (side == "left") else "inner"
    # At 12, 3, 6 and 9 o'clock a lesion lies between two quadrants.
    return hour, height if hour % 6 == 0 else width if hour % 3 == 0 else f"{height} {width}"


def _holds(region: Region, lps_mm: Array) -> bool:
    index = np.rint(region.grid.cropped(region.box).to_index(lps_mm)).astype(int)
    return bool(((index >= 0) & (index < region.mask.shape)).all() and region.mask[tuple(index)])


def body_surfaces(masks: Masks) -> dict[int, Array]:
    """The (3, n) midpoints of the voxel faces that bound the air, and of those that bound the chest."""
    faces, pairs = [], []
    for axis, step in enumerate(np.eye(3, dtype=int)):
        before = label_steps(masks.body, axis)
        faces.append(before + step / 2)
        pairs.append([masks.body[tuple(index.T)] for index in (before, before + step)])
    points, sides = masks.grid.to_lps(np.concatenate(faces)).T.astype(np.float32), np.concatenate(pairs, axis=1)
    return {label: np.ascontiguousarray(points[:, (sides == label).any(axis=0)]) for label in (AIR, CHEST)}
