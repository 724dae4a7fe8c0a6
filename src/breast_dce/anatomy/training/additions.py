"""What few labelled scans hold, added at random: tumours, lymph nodes, vessels, implants and a mastectomy."""

from __future__ import annotations

import numpy as np
import torch
from numpy.random import Generator
from scipy.spatial.transform import Rotation
from torch import Tensor

from breast_dce.anatomy.network import VOXEL_MM
from breast_dce.anatomy.training.layers import Layers, log_uniform, random_field, random_voxel, share_inside
from breast_dce.core.grid import Array, Box
from breast_dce.core.tissues import AROUND_BREAST, BEHIND_WALL, BREAST, Partial, Tissue
from breast_dce.imaging.resample import as_tensor, smooth

_INNER_BREAST = (Tissue.FAT, Tissue.GLAND, Tissue.VESSEL)
_SUPERFICIAL = (*BREAST, *AROUND_BREAST, Partial.ANY_BREAST, Partial.ANY_SUPERFICIAL)


def add_findings(layers: Layers, rng: Generator) -> None:
    """Change the layers in place, the real image included."""
    if rng.random() < 0.1:
        _add_implants(layers, rng)
    elif rng.random() < 0.06:
        _remove_breast(layers, rng)
    for _ in range(rng.choice([0, 0, 1, 2])):
        _add_tumour(layers, rng)
    for _ in range(rng.choice([0, 1, 3, 5])):
        _add_node(layers, rng)
    if rng.random() < (0.35 if layers.scanned is not None else 0.9):
        _add_vessels(layers, rng)


def _add_tumour(layers: Layers, rng: Generator) -> None:
    if (center := random_voxel(layers.has(_INNER_BREAST), rng)) is None:
        return
    box, depth = _ellipsoid(layers, center, log_uniform(rng, 4, 38) * rng.uniform(0.7, 1.2, 3), rng)
    size_mm = float(depth.max())
    depth = depth + rng.uniform(0, 0.22) * size_mm * random_field(depth.shape, max(0.6 * size_mm, 5), rng)
    necrosis = max(rng.uniform(-0.6, 0.6), 0) * share_inside((depth - 0.4 * size_mm) / 2)
    signal = log_uniform(rng, 0.8, 2) * (1 - necrosis + 0.07 * random_field(depth.shape, 6, rng))
    _paint(layers, box, share_inside(depth) * layers.has(_INNER_BREAST)[box], Tissue.GLAND, signal)


def _add_node(layers: Layers, rng: Generator) -> None:
    if (center := random_voxel(layers.labels == Tissue.AXILLA, rng)) is None:
        return
    box, depth = _ellipsoid(layers, center, log_uniform(rng, 2.5, 13) * np.array([1, 1, rng.uniform(1, 1.8)]), rng)
    hilum = (rng.random() < 0.4) * share_inside(depth.roll(1, int(rng.integers(3))) - 0.55 * depth.max())
    room = layers.has((Tissue.AXILLA, Tissue.FAT, Tissue.OTHER_FAT, Tissue.OTHER_VESSEL))[box]
    _paint(layers, box, share_inside(depth) * (1 - hilum) * room, Tissue.NODE, log_uniform(rng, 0.8, 2))


def _add_vessels(layers: Layers, rng: Generator) -> None:
    """Draw winding tubes, most of which run from the chest toward the nipple."""
    room = layers.has((Tissue.FAT, Tissue.AXILLA, Tissue.OTHER_FAT))
    starts, lines = room[::2, ::2, ::2].nonzero().numpy() * 2, torch.zeros(room.shape)
    for _ in range(rng.integers(3, 25) if len(starts) else 0):
        heading = rng.normal(0, (0.6, 1.2, 0.6)) + np.cumsum(rng.normal(0, 0.07, (rng.integers(60, 240), 3)), axis=0)
        steps = heading / np.linalg.norm(heading, axis=1, keepdims=True) / 4
        path = np.rint(starts[rng.integers(len(starts))] + np.cumsum(steps, axis=0)).astype(int)
        path = torch.from_numpy(path[((path >= 0) & (path < room.shape)).all(axis=1)])
        lines.index_put_(tuple(path.T), torch.tensor(log_uniform(rng, 0.12, 0.7)), accumulate=True)
    share, whole = smooth(lines, 0.55).clamp(max=1) * room, (slice(None),) * 3
    in_breast = layers.labels == Tissue.FAT
    _paint(layers, whole, share, Tissue.OTHER_VESSEL, log_uniform(rng, 0.8, 2.5))
    layers.labels[in_breast & (layers.labels == Tissue.OTHER_VESSEL)] = Tissue.VESSEL


def _add_implants(layers: Layers, rng: Generator) -> None:
    """Fill the back of each breast. Silicone and saline range from as dark as air to as bright as gland."""
    inner, signal, fill = layers.has(_INNER_BREAST), rng.uniform(0.03, 1), rng.uniform(1.45, 1.9)
    room = smooth(inner.float(), rng.uniform(1.5, 2.5))
    for side in layers.left.unique():
        voxels = ((room > 0.9) & (layers.left == side))[::2, ::2, ::2].nonzero().float() * 2
        if len(voxels) < 1200:
            continue
        radii_mm = (fill * VOXEL_MM * voxels.std(dim=0)).clamp(22, 65).numpy()
        center = voxels.median(dim=0).values.numpy() + np.array([0, rng.uniform(0, 5), 0])
        box, depth = _ellipsoid(layers, center, radii_mm, None)
        depth = torch.minimum(depth, 14 * (room[box] - 0.8)) + 0.5 * random_field(depth.shape, 25, rng)
        _paint(layers, box, share_inside(depth + rng.uniform(0, 2.5)) * inner[box], Tissue.GLAND, 1)
        _paint(layers, box, share_inside(depth), Tissue.IMPLANT, signal * rng.uniform(0.2, 1))
        folds = (1 - 12 * random_field(depth.shape, 45, rng).abs()).clamp(min=0) * rng.uniform(0, 0.6)
        _paint(layers, box, share_inside(depth - 1.5), Tissue.IMPLANT, signal * (1 - folds))


def _remove_breast(layers: Layers, rng: Generator) -> None:
    """Leave a thin layer of fat and new skin over one half of the chest."""
    wall = layers.has(BEHIND_WALL)
    side = layers.left * rng.choice([-1, 1]) > 0
    if not (wall & side).any() or (layers.labels >= Partial.ANY_BREAST)[side & ~wall].float().mean() > 0.3:
        return
    near = smooth(wall.float(), 4).clamp(1e-4, 0.5)
    depth = rng.uniform(4, 16) + 8 * torch.special.ndtri(near) + 25 * (1 - smooth(side.float(), 6)).square()
    changed = layers.has(_SUPERFICIAL) & side
    whole = (slice(None),) * 3
    layers.labels[changed & layers.has((*BREAST, Partial.ANY_BREAST))] = Tissue.OTHER_FAT
    _paint(layers, whole, share_inside(2 - depth) * changed, Tissue.OTHER_SKIN, 1)
    _paint(layers, whole, share_inside(-depth) * (changed | (layers.labels == Tissue.AIR) & side), Tissue.AIR, 0.05)


def _ellipsoid(layers: Layers, center: Array, radii_mm: Array, rng: Generator | None) -> tuple[Box, Tensor]:
    """Return a box around it, and the depth below its surface there. It is turned at random if ``rng`` is given."""
    reach = 1.4 * radii_mm.max() / VOXEL_MM + 2
    box = tuple(slice(max(int(at - reach), 0), min(int(at + reach), n)) for at, n in zip(center, layers.labels.shape))  # noqa: B905
    turn = np.eye(3) if rng is None else Rotation.random(rng=rng).as_matrix()
    offsets = as_tensor((np.moveaxis(np.mgrid[box], 0, -1) - center) * VOXEL_MM) @ as_tensor(turn / radii_mm)
    return box, (1 - offsets.norm(dim=-1)) * float(radii_mm.min())


def _paint(layers: Layers, box: Box, share: Tensor, label: int, water: Tensor | float) -> None:
    """Replace that share of each voxel by a tissue without fat."""
    if layers.scanned is not None:
        layers.scanned[box] += share * (water - layers.scanned[box])
    layers.border[box] = (1 - share) * (layers.border[box] + 3 * share * layers.fat[box])
    layers.water[box] += share * (water - layers.water[box])
    layers.fat[box] *= 1 - share
    layers.labels[box].masked_fill_(share > torch.rand(share.shape), label)
