"""Making a dynamic exam from a single T1, and the faults of real dynamic exams."""

from __future__ import annotations

import numpy as np
import torch
from numpy.random import Generator
from torch.nn import functional

from breast_dce.core.grid import Array, Grid
from breast_dce.core.tissues import Tissue, is_any
from breast_dce.detection.training.host import Host, Truth, random_places
from breast_dce.imaging.resample import as_tensor, smoothed
from breast_dce.training.augment import log_uniform

_FATTY = (Tissue.FAT, Tissue.AXILLA, Tissue.OTHER_FAT)


def smooth_noise(grid: Grid, grain_mm: float, rng: Generator) -> Array:
    """Draw noise with a standard deviation of about 1, whose bumps are about ``grain_mm`` wide."""
    counts = np.ceil(np.multiply(grid.shape, grid.spacing_mm) * 1.5 / grain_mm).astype(int) + 2
    knots = as_tensor(smoothed(rng.standard_normal(counts, np.float32), 0.7))
    return functional.interpolate(knots[None, None] / knots.std(), grid.shape, mode="trilinear")[0, 0].numpy() * 1.15


def simulate_enhancement(host: Host, rng: Generator) -> None:
    """Let the structures of a fat-saturated T1 enhance. All three phases of the host hold that image beforehand.

    Whatever is brighter than the fat around it holds water. Where it outshines even unenhanced gland, as vessels, foci
    and nodes do in a scan after contrast, it is taken to have enhanced already.
    """
    image, grid, tissues = host.phases[0].copy(), host.grid, host.tissues
    fatty = is_any(tissues, _FATTY) & ~host.gland
    total, weight = smoothed(np.stack([image * fatty, fatty]), 5 / grid.spacing_mm)
    fat = np.minimum((total + 0.002) / (weight + 0.006), 0.9)
    water = (smoothed(image, 0.5 / grid.spacing_mm) - 1.1 * fat).clip(0)
    enhanced = (water - rng.uniform(0.3, 0.8)).clip(0) * rng.uniform(0.6, 1) * (tissues != Tissue.AIR)
    skin = is_any(tissues, (Tissue.SKIN, Tissue.OTHER_SKIN, Tissue.AIR))
    enhanced *= 1 - smoothed(skin, 1.5 / grid.spacing_mm) * rng.uniform(0.6, 1)

    gains = np.zeros(len(Tissue), np.float32)
    gains[[Tissue.SKIN, Tissue.OTHER_SKIN]], gains[Tissue.NIPPLE] = (
        log_uniform(rng, 0.05, 0.6),
        log_uniform(rng, 0.2, 2),
    )
    gains[Tissue.MUSCLE], gains[Tissue.CHEST_CAVITY] = rng.uniform(0.05, 0.4), rng.uniform(0.3, 2)
    gains[[Tissue.VESSEL, Tissue.OTHER_VESSEL, Tissue.NODE, Tissue.AXILLA]] = rng.uniform(0.3, 1.2)
    gains[[Tissue.FAT, Tissue.OTHER_FAT]] = rng.uniform(0, 0.6)
    others = smoothed(gains[tissues], 1.2 / grid.spacing_mm) * (1 + 0.3 * smooth_noise(grid, 12, rng)).clip(0)
    background = _background_gain(host, rng) * smoothed(host.gland, 0.8 / grid.spacing_mm)
    lesions = smoothed(host.truth == Truth.LESION, 0.8 / grid.spacing_mm) * log_uniform(rng, 0.9, 2.2)
    water -= enhanced
    fast, slow = enhanced * rng.uniform(1, 2) + water * (others + lesions), (water + 0.2 * fat) * background
    host.phases[0] = image - enhanced
    host.phases[1] = host.phases[0] + fast + slow
    host.phases[2] = host.phases[0] + fast * rng.uniform(0.7, 1.2) + slow * rng.uniform(1.1, 2)
    host.truth[(host.truth == Truth.UNNAMED) & (slow > 2 * fast) & (slow > 0.1)] = Truth.BACKGROUND
    if rng.random() < 0.15:
        unsaturated = smoothed(is_any(tissues, (*_FATTY, Tissue.GLAND)), 0.7 / grid.spacing_mm) * (
            1 - 1.6 * water
        ).clip(0)
        host.phases += rng.uniform(1, 2.2) * unsaturated


def add_scan_faults(host: Host, rng: Generator, *, noisy: bool) -> None:
    """Add motion that registration left, ghosts, and fat saturation that drifts. ``noisy`` adds noise to each phase."""
    grid, phases = host.grid, host.phases
    if rng.random() < (0.8 if noisy else 0.3):
        steps = np.stack([smooth_noise(grid, 60, rng) for _ in range(3)]) * log_uniform(rng, 0.1, 1.1)
        phases[0] = _moved(phases[0], steps / grid.spacing_mm.reshape(3, 1, 1, 1))
    if rng.random() < 0.3:
        heart = (phases[1] - phases[0]) * (host.tissues == Tissue.CHEST_CAVITY)
        for phase in phases[1:]:
            ghost = np.roll(heart, rng.integers(20, 90), rng.choice([0, 1, 2])) * smooth_noise(grid, 7, rng)
            phase += rng.uniform(0.03, 0.25) * ghost
    if rng.random() < 0.25:
        fatty = is_any(host.tissues, _FATTY) & ~host.gland
        for center in random_places(is_any(host.tissues, (Tissue.SKIN, Tissue.OTHER_SKIN)), 2, rng):
            box, offsets_mm = host.box_around(center, 2 * (size_mm := log_uniform(rng, 8, 30)))
            patch = np.exp(-np.square(offsets_mm / size_mm).sum(axis=-1)) * smoothed(fatty[box], 0.7)
            phases[:, *box] += patch * (
                rng.uniform(0, 1.2) + np.array([0, 1, 1]).reshape(3, 1, 1, 1) * rng.uniform(0, 1)
            )
    if noisy or rng.random() < 0.3:
        noise = smoothed(rng.standard_normal(phases.shape, np.float32), rng.uniform(0.2, 0.5))
        phases += noise * np.float32(log_uniform(rng, 0.015, 0.11) / noise.std())
    phases *= np.exp(rng.uniform(0, 0.3) * smooth_noise(grid, 120, rng))
    np.abs(phases, out=phases)


def _background_gain(host: Host, rng: Generator) -> Array:
    """Draw how much the gland enhances: from not at all to strongly, evenly, in patches, or in many tiny foci."""
    strength = log_uniform(rng, 0.08, 1.3)
    patches = smooth_noise(host.grid, log_uniform(rng, 5, 30), rng) * log_uniform(rng, 0.2, 2) + rng.uniform(-0.6, 1.5)
    gain = strength * patches.clip(0.1, 1.2)
    if rng.random() < 0.5:
        foci = smooth_noise(host.grid, rng.uniform(2, 4), rng) - rng.uniform(0.8, 1.8)
        gain += log_uniform(rng, 0.2, 1.2) * foci.clip(0, 1)
    return gain


def _moved(image: Array, steps: Array) -> Array:
    """Resample an image at (3, z, y, x) steps, in voxels, from its own voxels."""
    shape = np.reshape(image.shape, (3, 1, 1, 1)).astype(np.float32)
    where = as_tensor((2 * (np.indices(image.shape, np.float32) + steps) + 1) / shape - 1).flip(0).permute(1, 2, 3, 0)
    with torch.no_grad():
        return functional.grid_sample(as_tensor(image)[None, None], where[None], "bilinear", "border", False)[
            0, 0
        ].numpy()
