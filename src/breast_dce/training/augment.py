"""Showing a network the scans and findings that a collection of large cancers lacks.

Every function takes a (5, y, x) training image, whose layers ``targets`` names.
"""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from breast_dce.core.grid import Array
from breast_dce.training.targets import EARLY, LATE, LESION, PHASES, PRE, UNSURE

_POSTS = slice(EARLY, LESION)
_FOCUS_HEAT, _FOCUS_TO_MASS = 0.55, (6, 16)
"""The heat taught for a planted lesion rises to 1 with its rise times its side in millimetres. Healthy breasts have
faint foci too, and at full heat these would outrank real cancers."""


def sampled(image: Array, rows: Array, columns: Array) -> Array:
    """The layers at evenly spaced, fractional rows and columns. Outside the image there is air."""
    return _weights(rows, image.shape[-2]) @ image @ _weights(columns, image.shape[-1]).T


def _weights(positions: Array, size: int, width_px: float = 1) -> Array:
    width_px = max(width_px, abs(positions[1] - positions[0]))
    weights = np.maximum(1 - np.abs(positions[:, None] - np.arange(size)) / width_px, 0)
    return (weights / np.maximum(weights.sum(axis=1, keepdims=True), 0.5)).astype(np.float32)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def weaken_lesion(image: Array, rng: Generator) -> None:
    """Turn the lesion into gland that enhances slowly and by under 45%, as in a healthy breast.

    Every slice of a cancer collection holds a cancer, so without this a network marks whatever stands out.
    """
    lesion = image[LESION] > 0.5
    rises = image[_POSTS] - image[PRE]
    share = image[PRE][lesion].mean() / max(rises[0][lesion].mean(), 0.1) if lesion.any() else 1
    kept = min(rng.uniform(0, 0.45) * share, 0.45) * np.array([1, rng.uniform(1, 1.8)])[:, None, None]
    area = 1.0
    if rng.random() < 0.4:
        area = ndimage.gaussian_filter(ndimage.maximum_filter(image[LESION] + image[UNSURE], 7), 1.5).clip(0, 1)
    image[_POSTS] += area * ((kept - 1) * rises + rng.normal(0, rng.uniform(0.01, 0.06), rises.shape))
    image[LESION:] = 0


def plant_lesion(image: Array, donor: Array, rng: Generator) -> None:
    """Put the donor's lesion, shrunk to 4.5-15 mm, somewhere in tissue and away from other lesions.

    Most are made fainter, since a small lesion fills only part of a slice, and is often no brighter than a vessel.
    """
    free = np.argwhere((ndimage.minimum_filter(ndimage.uniform_filter(image[PRE], 3), 7) > 0.1) & ~_near_lesion(image))
    if not len(free):
        return
    pixels = np.argwhere(donor[LESION])
    diameter_px = 2 * np.sqrt(len(pixels) / np.pi)
    step = max(diameter_px / log_uniform(rng, 4.5, 15), 1)
    rows, columns = (
        middle + (np.arange(size) - place) * step * rng.choice([-1, 1])
        for middle, size, place in zip(pixels.mean(axis=0), image.shape[1:], rng.choice(free), strict=True)
    )
    shrunk = sampled(donor, rows, columns)
    if not (shrunk[LESION] > 0.5).any():
        return
    if rng.random() < 0.35:
        _make_smooth(shrunk, rng)
    rises = shrunk[PHASES] - shrunk[PRE]
    if rng.random() < 0.7:
        rises *= log_uniform(rng, 0.35, 1.3) / max(rises[EARLY][shrunk[LESION] > 0.5].mean(), 0.2)
    # Half keep the noise of their place, or a network would learn that a lesion is what has none.
    replaced = ndimage.gaussian_filter(image[PHASES], (0, 1, 1)) if rng.random() < 0.5 else image[PHASES]
    pre = shrunk[PRE] if rng.random() < 0.5 else replaced[PRE]
    blend = (rng.uniform(1, 1.5) * ndimage.gaussian_filter(shrunk[LESION], rng.uniform(0.3, 0.8))).clip(0, 1)
    image[PHASES] += blend * (pre + rises - replaced)
    mask = shrunk[LESION] > 0.5
    heat = np.interp(rises[EARLY][mask].mean() * np.sqrt(mask.sum()), _FOCUS_TO_MASS, (_FOCUS_HEAT, 1))
    image[LESION] = np.maximum(image[LESION], np.minimum(shrunk[LESION], heat))


def _make_smooth(image: Array, rng: Generator) -> None:
    """Make a lesion rounded and even, with any type of curve: benign masses are to be found too."""
    mask = image[LESION] > 0.5
    pre, early, _ = image[PHASES][:, mask].mean(axis=1)
    rise = max(early - pre, 0.7 * pre)
    even = np.array([pre, pre + rise, pre + rise * rng.uniform(0.6, 1.9)])[:, None, None]
    image[PHASES] = even * rng.normal(1, rng.uniform(0.01, 0.08), image[PHASES].shape)
    rounded = ndimage.gaussian_filter(image[LESION], np.sqrt(mask.sum()) / 4)
    image[LESION] = rounded >= np.sort(rounded, axis=None)[-mask.sum()]


def add_vessel(image: Array, rng: Generator) -> None:
    """A winding line 1-4 mm wide that enhances like a lesion. A very short one is a vessel crossing the slice."""
    steps = int(rng.integers(1, 20) if rng.random() < 0.4 else rng.integers(20, 160))
    heading = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, rng.uniform(0.03, 0.25), steps))
    path = 0.5 * np.cumsum(np.stack([np.sin(heading), np.cos(heading)], 1), axis=0)
    path += rng.uniform(0, image.shape[1:]) - path.mean(axis=0)
    sigma_px = rng.uniform(0.5, 1.3 if steps < 20 else 1.7)
    along_y, along_x = (
        np.exp(-0.5 * ((np.arange(size)[:, None] - places) / sigma_px) ** 2)
        for size, places in zip(image.shape[1:], path.T, strict=True)
    )
    # It dips in and out of the slice.
    line = along_y * (1.4 + np.sin(np.cumsum(rng.normal(0, 0.25, steps)) + rng.uniform(0, 6))) @ along_x.T
    line *= (image[PRE] > 0.08) * (1 - image[LESION]) / max(line.max(), 1)
    rise = log_uniform(rng, 0.3, 2.5)
    image[PHASES] += (rng.uniform(0, 0.6) + rise * np.array([0, 1, rng.uniform(0.6, 1.1)]))[:, None, None] * line


def add_background_enhancement(image: Array, rng: Generator) -> None:
    """Patchy enhancement of all gland, which goes on rising."""
    patches = _texture(image, rng.uniform(1, 4), rng)
    gland = image[PRE] * ((image[PRE] - 0.3) / 0.3).clip(0, 1)
    rise = rng.uniform(0.1, 0.6) * gland * (1 + rng.uniform(0, 0.4) * patches).clip(0)
    image[EARLY] += rise
    image[LATE] += rise * rng.uniform(1.3, 2.2)


def add_ghosts(image: Array, rng: Generator) -> None:
    """Faint clouds, as the beating heart and uneven fat suppression leave in a subtraction."""
    clouds = (_texture(image, rng.uniform(2, 6), rng) - 0.7).clip(0, 1) * (image[PRE] > 0.08)
    image[_POSTS] += clouds * rng.uniform(0.1, 0.4) * np.array([1, rng.uniform(0.3, 1.3)])[:, None, None]


def add_nipple(image: Array, rng: Generator) -> None:
    """An enhancing bump on the skin, where the tile shows any."""
    body = ndimage.uniform_filter(image[PRE], 5) > 0.15
    around = ndimage.uniform_filter(body.astype(float), 21)
    places = np.argwhere(~body & (around > 0.25) & (around < 0.45) & ~_near_lesion(image))
    if len(places):
        distance_px = np.hypot(*(np.indices(body.shape) - rng.choice(places)[:, None, None]))
        bump = (rng.uniform(4, 7) - distance_px).clip(0, 1.5) / 1.5
        rise = rng.uniform(0.2, 1.3)
        signal = rng.uniform(0.6, 1.3) * (1 + rise * np.array([0, 1, rng.uniform(1, 1.8)]))[:, None, None]
        image[PHASES] += bump * (signal * (1 + rng.uniform(0, 0.2) * _texture(image, 1, rng)) - image[PHASES])


def add_chest(image: Array, rng: Generator) -> None:
    """The edge of the searched area, beyond which enhancement is blanked, with a sliver of heart or liver before it."""
    y, x = np.indices(image.shape[1:]) - image.shape[1] / 2
    angle = rng.uniform(0, 2 * np.pi)
    depth_px = y * np.sin(angle) + x * np.cos(angle) + rng.normal(0, 0.006) * (x**2 + y**2) - rng.uniform(5, 28)
    if (image[LESION][depth_px > 0] > 0.1).any():
        return
    organ = (depth_px / 2).clip(0, 1) * log_uniform(rng, 0.1, 2)
    image[_POSTS] += organ * np.array([1, rng.uniform(0.6, 1.4)])[:, None, None] * rng.normal(1, 0.1, organ.shape)
    beyond = depth_px > rng.uniform(0, 9)
    image[_POSTS, beyond] = image[PRE, beyond]


def _texture(image: Array, sigma_px: float, rng: Generator) -> Array:
    noise = ndimage.gaussian_filter(rng.standard_normal(image.shape[1:]), sigma_px)
    return noise / noise.std()


def _near_lesion(image: Array) -> Array:
    return ndimage.maximum_filter(image[LESION] + image[UNSURE], 25, mode="constant") > 0.1


def rescan(image: Array, rng: Generator) -> None:
    """Another protocol: its timing, fat signal, motion, slice thickness, gain and noise."""
    _retime(image, rng)
    if rng.random() < 0.15:
        _unsuppress_fat(image, rng)
    if rng.random() < 0.1:
        # Some scanners set their gain or fat suppression anew after the pre-contrast phase.
        image[_POSTS] *= log_uniform(rng, 0.85, 1.4)
    rows, columns = (np.arange(size, dtype=float) for size in image.shape[1:])
    if rng.random() < 0.3:
        shift_px = rng.normal(0, 0.6, 2)
        for phase, share in ((EARLY, 1), (LATE, rng.uniform(0.7, 1.6))):
            moved = (axis + share * shift for axis, shift in zip((rows, columns), shift_px, strict=True))
            image[phase] = sampled(image[phase], *(axis.clip(0, len(axis) - 1) for axis in moved))
    if rng.random() < 0.35:
        image[PHASES] = _weights(rows, len(rows), rng.uniform(1.2, 3.5)) @ image[PHASES]
    if rng.random() < 0.3:
        image[PHASES] = ndimage.gaussian_filter(image[PHASES], (0, *[rng.uniform(0.4, 1.0)] * 2))
    if rng.random() < 0.4:
        image[PHASES] = np.abs(image[PHASES] + rng.normal(0, rng.uniform(0.01, 0.06), image[PHASES].shape))
    # Coil shading, and the share of gland in a breast, move tissue against its level.
    image[PHASES] *= log_uniform(rng, 0.6, 1.6)
    if rng.random() < 0.1:
        image[LATE] = image[EARLY]


def _retime(image: Array, rng: Generator) -> None:
    rises = image[_POSTS] - image[PRE]
    if rng.random() < 0.25:
        rises[0] += rng.random() * (rises[1] - rises[0])
    image[_POSTS] = image[PRE] + rises * log_uniform(rng, 0.8, 1.25)
    if rng.random() < 0.05:
        image[EARLY] = image[LATE]


def _unsuppress_fat(image: Array, rng: Generator) -> None:
    """Make dark tissue the brightest, and rescale to it as ``tissue_level`` would."""
    pre = ndimage.gaussian_filter(image[PRE], 0.7)
    body = ((ndimage.gaussian_filter(pre, 1.5) - 0.07) / 0.06).clip(0, 1)
    fat = body * ((rng.uniform(0.55, 0.8) - pre) / 0.3).clip(0, 1) * (1 - (image[LESION] + image[UNSURE]).clip(0, 1))
    fat_level = rng.uniform(1.3, 2.6)
    image[PHASES] = (image[PHASES] + fat * (fat_level - pre)) / fat_level
