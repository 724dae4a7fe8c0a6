"""Chests and breasts that are drawn from random shapes, for the builds that a few real scans do not cover."""

from __future__ import annotations

from dataclasses import astuple, dataclass, replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from breast_dce.anatomy.network import VOXEL_MM
from breast_dce.anatomy.training.layers import Layers, log_uniform, random_field, share_inside
from breast_dce.core.grid import Array
from breast_dce.core.tissues import Tissue

BEHIND_STERNUM_MM = 28.0
"""How far back a breast reaches beside the chest, from the front of the sternum. The real labels end there too."""


class _Canvas:
    """Tissues that are painted over each other."""

    def __init__(self, shape: torch.Size) -> None:
        self.labels, self.water, self.fat = torch.zeros(shape, dtype=torch.long), torch.zeros(shape), torch.zeros(shape)
        self._chance = torch.rand(shape)

    def paint(self, share: Tensor, label: int | None, water: Tensor | float, fat: Tensor | float) -> None:
        self.water += share * (water - self.water)
        self.fat += share * (fat - self.fat)
        if label is not None:
            self.labels.masked_fill_(share > self._chance, label)

    def layers(self, left: Tensor) -> Layers:
        return Layers(self.labels, self.water, self.fat, 3 * self.fat * self.water.clamp(0, 1), left)


@dataclass(frozen=True)
class _Breast:
    """A mound on the side of positive x, in millimetres. ``sag`` and ``splay`` are slopes of its axis."""

    x: float
    z: float
    length: float
    width: float
    height: float
    bluntness: float
    sag: float
    splay: float

    @classmethod
    def drawn(cls, layer_mm: float, rng: Generator) -> _Breast:
        draw = rng.uniform
        width, height = draw(30, 58) + 0.8 * layer_mm, draw(45, 70) + 0.6 * layer_mm
        length = draw(32, 85) + draw(1.5, 3.2) * layer_mm
        shape = draw(1.6, 3), draw(-0.3, 0.1), draw(-0.1, 0.25)
        return cls(max(draw(65, 100), width + 6), draw(-12, 12), length, width, height, *shape)

    def smaller(self) -> _Breast:
        return replace(self, length=0.7 * self.length + 8, width=0.85 * self.width, height=0.85 * self.height)

    def depth(self, z: Tensor, y: Tensor, x: Tensor) -> Tensor:
        """Roughly how far inside the mound each place is."""
        forward = (15 - y).clamp(min=0)
        across, up = (x - self.x - self.splay * forward) / self.width, (z - self.z - self.sag * forward) / self.height
        size = torch.hypot(across, up) ** self.bluntness + (forward / self.length) ** self.bluntness
        return (1 - size ** (1 / self.bluntness)) * min(self.width, self.length) - (y - 45).clamp(min=0)

    def to_nipple(self, z: Tensor, y: Tensor, x: Tensor, depth: Tensor, rng: Generator) -> Tensor:
        """The distance to a point of the skin near the tip."""
        up, across = rng.normal(0, 0.15, 2) * (self.height, self.width)
        aside = torch.hypot(z - self.z - self.sag * self.length - up, x - self.x - self.splay * self.length - across)
        return torch.hypot(aside, depth.abs() + (y - 15 + 0.6 * self.length).clamp(min=0))


class DrawnWoman:
    """Each call draws another woman."""

    def extent_mm(self) -> Array:
        return np.array([[-115.0, -190, -195], [115, 150, 195]])

    def layers_at(self, points_mm: Tensor, rng: Generator) -> Layers:
        z, y, x = points_mm
        draw, canvas = rng.uniform, _Canvas(z.shape)
        fine, medium = random_field(z.shape, (5, draw(5, 14), 5), rng), random_field(z.shape, draw(9, 18), rng)
        high = ((z - draw(0, 40)) / 90).clamp(min=0).square()
        behind_sternum = y - draw(5, 35) * high
        half_width, half_depth, power = draw(115, 155) * (1 - 0.15 * high.clamp(max=2)), draw(80, 110), draw(2, 3.2)
        ring = (x / half_width).abs() ** power + ((behind_sternum - 3) / half_depth - 1).abs() ** power
        ribs = (1 - ring ** (1 / power)) * half_depth
        pectoral = _pectoral_mm(z, y, x, rng)
        wall, layer_mm = ribs + pectoral, log_uniform(rng, 4, 32)
        first = _Breast.drawn(layer_mm, rng)
        second = _Breast(*np.multiply(astuple(first), draw(0.9, 1.1, 8))) if rng.random() < 0.85 else first.smaller()
        breasts = dict(zip(rng.permutation([-1, 1]).tolist(), (first, second), strict=True))
        if rng.random() < 0.12:
            breasts.popitem()
        mound = torch.stack([breast.depth(z, y, side * x) for side, breast in breasts.items()]).amax(dim=0)
        blend = draw(3, 12)
        torso = wall + layer_mm + draw(0, 25) * ((x.abs() - 90) / 50).clamp(0, 1) * ((z + 30) / 80).clamp(0, 1)
        depth = _as_distance(blend * torch.logaddexp(torso / blend, mound / blend))
        to_nipple = torch.stack([one.to_nipple(z, y, side * x, depth, rng) for side, one in breasts.items()]).amin(
            dim=0
        )
        depth = depth + draw(-2, 8) * (1 - (to_nipple / draw(6, 9)).square()).clamp(min=0).sqrt()
        body, skin = share_inside(depth), share_inside(depth) * share_inside(log_uniform(rng, 1, 3.5) - depth)

        canvas.paint(body, Tissue.OTHER_FAT, 0, 1)
        canvas.labels[(depth > 7) & (behind_sternum > 20) & (z > 15) & (x.abs() > 72) & (wall > -35)] = Tissue.AXILLA
        low, top = first.z - first.height - 8, first.z + first.height + 20
        in_breast = (mound > -12) if layer_mm < 13 else (z > low) & (z < top) | (mound > 0)
        in_breast &= (behind_sternum < BEHIND_STERNUM_MM) & (z < top + 10)
        if len(breasts) == 1:
            in_breast &= x * next(iter(breasts)) > 0
        canvas.labels[in_breast & (canvas.labels != Tissue.AIR)] = Tissue.FAT
        septa = (1 - (fine + 0.7 * medium).abs() / draw(0.05, 0.25)).clamp(min=0)
        canvas.paint(draw(0, 0.3) * septa * body, None, 1, 0)
        gland = _gland(depth, mound, wall, to_nipple, fine, medium, rng) * in_breast * body
        canvas.paint(gland, Tissue.GLAND, 1 + draw(0, 0.12) * fine, 0)
        canvas.paint(skin * ~in_breast, Tissue.OTHER_SKIN, skin_signal := draw(0.7, 1.5), 0)
        canvas.paint(skin * in_breast, Tissue.SKIN, skin_signal, 0)
        canvas.paint(body * share_inside(7 - to_nipple), Tissue.NIPPLE, draw(0.8, 1.4), 0)
        _paint_chest(canvas, points_mm, wall, ribs, fine, medium, rng)
        if rng.random() < 0.35:
            _paint_arms(canvas, points_mm, depth, rng)
        return canvas.layers(x.sign())


class DrawnObject:
    """Each call draws something that is no breast: nested round shapes, like a head, a limb or a test object."""

    def extent_mm(self) -> Array:
        return np.array([[-100.0, -150, -130], [100, 110, 130]])

    def layers_at(self, points_mm: Tensor, rng: Generator) -> Layers:
        canvas, shape = _Canvas(points_mm.shape[1:]), points_mm.shape[1:]
        radii, power = rng.uniform(45, 110, 3) * rng.choice([1, 1, 1, 5], 3, p=[0.3, 0.3, 0.3, 0.1]), rng.uniform(2, 4)
        middle = (0, rng.uniform(-40, 0), 0)
        parts = (((axis - at) / size).abs() ** power for axis, at, size in zip(points_mm, middle, radii, strict=True))
        depth = (1 - sum(parts) ** (1 / power)) * radii.min() + rng.uniform(0, 4) * random_field(shape, 50, rng)
        for _ in range(rng.integers(1, 7)):
            fat = float(rng.random() < 0.3)
            canvas.paint(share_inside(depth), Tissue.OTHER_FAT, (1 - fat) * rng.uniform(0.05, 1.3), fat)
            depth = depth - log_uniform(rng, 2, 15) + rng.uniform(0, 3) * random_field(shape, rng.uniform(6, 30), rng)
        for _ in range(rng.integers(4)):
            inner = random_field(shape, log_uniform(rng, 6, 60), rng) - rng.uniform(0, 1.5)
            canvas.paint(share_inside(depth) * share_inside(8 * inner), None, rng.uniform(0, 1.4), 0)
        return canvas.layers(torch.zeros(shape))


def _pectoral_mm(z: Tensor, y: Tensor, x: Tensor, rng: Generator) -> Tensor:
    """Draw the muscle's thickness. It thickens toward the shoulder, and can be pulled into the hanging breast."""
    draw = rng.uniform
    upward = ((z - draw(-70, -20)) / 110).clamp(0, 1.3)
    edge = share_inside((draw(75, 100) + draw(10, 40) * upward - x.abs()) / draw(1.5, 8)) * (y < 90)
    tent = max(draw(-12, 16), 0) * (1 - (x.abs() - draw(55, 80)).abs() / draw(15, 35)).clamp(min=0)
    return (draw(7, 24) * (x.abs() / draw(15, 60)).clamp(max=1) + tent) * upward * edge


def _as_distance(field: Tensor) -> Tensor:
    """Rescale a field so that near its zero level it counts millimetres."""
    slope = torch.stack(torch.gradient(field, spacing=VOXEL_MM)).square().sum(dim=0).sqrt()
    return torch.where(field.abs() < 14, field / slope.clamp(0.4, 2), field)


def _gland(
    depth: Tensor, mound: Tensor, wall: Tensor, to_nipple: Tensor, fine: Tensor, medium: Tensor, rng: Generator
) -> Tensor:
    """Draw the share of gland: from a few strands to a solid cone that touches skin and muscle."""
    draw = rng.uniform
    room = torch.minimum(mound - draw(2, 16), -wall - draw(-2, 14)).clamp(max=14) / 7
    level = draw(0.4, 1) * fine + draw(0.3, 0.9) * medium + room.clamp(min=-9) * (1 + 2 * (room < 0)) + draw(-3.6, 0.3)
    level = level + 6 * (1 - to_nipple / 22).clamp(min=0) * (depth > to_nipple * 0.6)
    return (level * draw(0.7, 1.6) + 0.5).clamp(0, 1) * share_inside(depth - 3)


def _paint_chest(
    canvas: _Canvas, points_mm: Tensor, wall: Tensor, ribs: Tensor, fine: Tensor, medium: Tensor, rng: Generator
) -> None:
    z, y, x = points_mm
    draw, thickness = rng.uniform, rng.uniform(7, 14)
    marbling = max(draw(-0.4, 0.6), 0) * (fine - 0.3).clamp(0, 1)
    canvas.paint(share_inside(wall), Tissue.MUSCLE, (1 - marbling) * draw(0.75, 1), marbling)
    canvas.paint(draw(0, 0.8) * share_inside(1 - ribs.abs()) * share_inside(wall - 4), None, 0, 1)
    along = torch.sin((z - 0.002 * x.square()) * 2 * torch.pi / draw(24, 34) + draw(0, 6))
    cage = share_inside(thickness / 2 - 1 - (ribs - thickness / 2).abs())
    canvas.paint(cage * share_inside(8 * along - 3), None, torch.where(x.abs() < 65, draw(0.9, 1.5), 0.25), 0.1)
    canvas.paint(cage * share_inside(draw(10, 18) - x.abs()) * (z > -45), None, 0.3, draw(0.2, 0.8))
    inside = share_inside(ribs - thickness)
    canvas.paint(inside, Tissue.CHEST_CAVITY, draw(0, 0.15) + 0.25 * (fine - 1.2).clamp(min=0), 0)
    heart = torch.hypot(torch.hypot((x - draw(5, 30)) / 60, (z + draw(0, 35)) / 55), (y - draw(45, 65)) / 45)
    stem = torch.hypot(x / 28, (y - 60) / 40) + (-z / 30).clamp(min=0)
    mediastinum = 45 * (1 - torch.minimum(heart, stem)) + 2 * medium
    canvas.paint(inside * share_inside(mediastinum + draw(0, 9)), None, 0.1, draw(0.4, 1))
    canvas.paint(inside * share_inside(mediastinum), None, log_uniform(rng, 0.6, 2.2) * (1 + 0.12 * medium), 0)
    dome = draw(-60, 5) - z - 0.003 * (x + 60).square().clamp(max=draw(4e3, 2e4)) - 0.005 * (y - 75).square()
    canvas.paint(inside * share_inside(dome), None, draw(0.8, 1.4) * (1 + 0.2 * medium * (x > 20)), 0)


def _paint_arms(canvas: _Canvas, points_mm: Tensor, body_depth: Tensor, rng: Generator) -> None:
    z, y, x = points_mm
    radius, draw = rng.uniform(32, 50), rng.uniform
    depth = radius - torch.hypot(
        x.abs() - draw(170, 205) - draw(-0.2, 0.1) * z, y - draw(25, 100) - draw(-0.3, 0.3) * z
    )
    free = share_inside(-body_depth)
    canvas.paint(free * share_inside(depth), Tissue.OTHER_SKIN, 1, 0)
    canvas.paint(free * share_inside(depth - 1.5), Tissue.OTHER_FAT, 0, 1)
    canvas.paint(free * share_inside(depth - draw(6, 18)), Tissue.MUSCLE, 0.9, 0)
    canvas.paint(free * share_inside(depth - radius + 10), None, 0.1, 0.6)
