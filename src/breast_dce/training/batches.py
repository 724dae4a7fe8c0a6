"""Training batches: mosaics of augmented tiles.

A mosaic is more like a whole slice than one tile is. Most of it is far from any padding, and it may hold several
lesions or none, so a network cannot learn to mark whatever is brightest.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage
from torch import Tensor

from breast_dce.core.grid import Array
from breast_dce.networks.inputs import detector_input
from breast_dce.training import augment
from breast_dce.training.targets import LESION, PHASES, UNSURE

TILE_PX = 64
TILES_PER_SIDE = 2
_TYPICAL_AREA_PX = 300
_MIN_AREA_PX = 8
_APART_PX = 21


class Batch(NamedTuple):
    """``inputs`` is (n, 3, y, x), ``lesion`` and ``weight`` are (n, 1, y, x).

    ``weight`` is what a pixel counts for. ``boxes`` has rows of mosaic index, x0, y0, x1, y1.
    """

    inputs: Tensor
    lesion: Tensor
    weight: Tensor
    boxes: Tensor

    def to(self, device: torch.device) -> Batch:
        return Batch(*(part.to(device, non_blocking=True).float() for part in self))


class MosaicSampler:
    """Draws batches from (5, y, x) training images."""

    def __init__(self, images: Sequence[Array], mosaics: int) -> None:
        self._images, self._mosaics = images, mosaics
        self._donors = [index for index, image in enumerate(images) if _is_compact(image[LESION] > 0.5)]

    def __call__(self, rng: Generator) -> Batch:
        """In half precision, as it may have to pass from one process to another."""
        side, mosaics = TILE_PX * TILES_PER_SIDE, self._mosaics
        layers = np.zeros((mosaics, 5, side, side), np.float32)
        weight = np.ones((mosaics, 1, side, side), np.float32)
        boxes = []
        for index, row, column in np.ndindex(mosaics, TILES_PER_SIDE, TILES_PER_SIDE):
            top, left = row * TILE_PX, column * TILE_PX
            place = np.s_[top : top + TILE_PX, left : left + TILE_PX]
            tile, lesions = self._tile(rng)
            layers[index, :, *place] = tile
            weight[index, 0, *place] = 1 - tile[UNSURE]
            for lesion in lesions:
                y, x = np.nonzero(lesion)
                if len(y) >= _MIN_AREA_PX:
                    boxes.append((index, left + x.min(), top + y.min(), left + x.max() + 1, top + y.max() + 1))
                # Small lesions would otherwise count for next to nothing, and slivers at a tile's edge are unfair.
                worth = (_TYPICAL_AREA_PX / len(y)) ** 0.3 if len(y) >= _MIN_AREA_PX else 0
                weight[index, 0, *place][lesion] = worth
        stacked = torch.from_numpy(layers)
        return Batch(
            detector_input(stacked[:, PHASES]).half(),
            stacked[:, LESION, None].half(),
            torch.from_numpy(weight).half(),
            torch.tensor(boxes, dtype=torch.float32).reshape(-1, 5),
        )

    def _tile(self, rng: Generator) -> tuple[Array, list[Array]]:
        """An augmented tile, and a mask for each of its lesions."""
        tile = _crop(self._images[int(rng.integers(len(self._images)))], rng)
        if rng.random() < 0.4:
            augment.weaken_lesion(tile, rng)
        lesions = _apart(tile[LESION] > 0.5)
        for _ in range(rng.poisson(0.7) if self._donors else 0):
            augment.plant_lesion(tile, self._images[self._donors[rng.integers(len(self._donors))]], rng)
            lesions.append((tile[LESION] > 0.5) & ~np.any(lesions, axis=0))
        for _ in range(rng.poisson(1.0)):
            augment.add_vessel(tile, rng)
        if rng.random() < 0.3:
            augment.add_nipple(tile, rng)
        if rng.random() < 0.25:
            augment.add_background_enhancement(tile, rng)
        if rng.random() < 0.15:
            augment.add_ghosts(tile, rng)
        augment.rescan(tile, rng)
        if rng.random() < 0.15:
            augment.add_chest(tile, rng)
        if rng.random() < 0.5:
            tile, lesions = tile.swapaxes(1, 2), [lesion.T for lesion in lesions]
        return tile, lesions


def _crop(image: Array, rng: Generator) -> Array:
    """A zoomed and flipped tile. In a large image every other one lies near the lesion."""
    near = np.argwhere(image[LESION]) if rng.random() < 0.5 else np.empty((0, 2))
    if len(near) and np.ptp(near, axis=0).max() > 1.25 * TILE_PX:
        # The middle between two lesions may be far from both.
        near = rng.choice(near, 1)
    zoom = augment.log_uniform(rng, 0.75, 1.2)
    axes = []
    for axis, size in enumerate(image.shape[1:]):
        offsets = (np.arange(TILE_PX) - (TILE_PX - 1) / 2) * zoom * rng.uniform(0.9, 1.1)
        middle = near[:, axis].mean() + rng.uniform(-1, 1) * offsets[-1] if len(near) else rng.uniform(0, size)
        # A little of the tile may hang over the edge, as a breast may be cut by the field of view.
        slack = max(size / 2 - offsets[-1], 0) + 4 * rng.random()
        axes.append(np.clip(middle, size / 2 - slack, size / 2 + slack) + offsets * rng.choice([-1, 1]))
    return augment.sampled(image, *axes)


def _apart(mask: Array) -> list[Array]:
    """One mask for each group of pixels that lies far from the others, so that two lesions get two boxes."""
    groups, count = ndimage.label(ndimage.maximum_filter(mask, _APART_PX)) if mask.any() else (mask, 1)
    return [mask & (groups == label) for label in range(1, count + 1)]


def _is_compact(lesion: Array) -> bool:
    """Whether a lesion still looks like a mass when it is shrunk."""
    y, x = np.nonzero(lesion)
    return len(y) >= 50 and len(y) > 0.4 * float(max(np.ptp(y), np.ptp(x)) + 1) ** 2
