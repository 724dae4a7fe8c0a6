"""Scanning a patient's layers with a random contrast and random artefacts, as SynthSeg does for the brain."""

from __future__ import annotations

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from breast_dce.anatomy.network import VOXEL_MM
from breast_dce.anatomy.training.layers import Layers, log_uniform, random_field, random_voxel
from breast_dce.core.tissues import Partial, Tissue
from breast_dce.imaging.resample import smooth


def scan(layers: Layers, rng: Generator) -> Tensor:
    """Return a T1 image of the layers, in which unenhanced gland is about 1."""
    as_scanned = layers.scanned is not None and (not layers.separable or rng.random() < 0.35)
    image = layers.scanned if layers.scanned is not None and as_scanned else _with_new_contrast(layers, rng)
    image = image * _shading(image.shape, rng, strong=True)
    if rng.random() < 0.35:
        image = _with_ghosts(image, layers, rng)
    if rng.random() < 0.2:
        image = _wrapped(image, rng)
    if rng.random() < 0.4:
        image = _coarsened(image, rng)
    if not as_scanned or rng.random() < 0.6:
        image = _noisy(image, rng)
    if rng.random() < 0.25:
        # Scanners even out the coil's shading afterwards, which lifts the noise far from the coil.
        image = image * _shading(image.shape, rng).reciprocal().clamp(max=3)
    if rng.random() < 0.2:
        image = _with_blank_air(image, layers, rng)
    return image.clamp(min=0) ** log_uniform(rng, 0.85, 1.2)


def _with_new_contrast(layers: Layers, rng: Generator) -> Tensor:
    shape, gains = layers.labels.shape, torch.ones(max(Partial) + 1)
    gains[Tissue.MUSCLE], gains[Tissue.CHEST_CAVITY] = rng.uniform(0.55, 1.25), log_uniform(rng, 0.5, 2)
    gains[[Tissue.SKIN, Tissue.OTHER_SKIN]] = log_uniform(rng, 0.4, 1.3)
    gains[[Tissue.VESSEL, Tissue.OTHER_VESSEL]] = log_uniform(rng, 0.6, 1.8)
    gains[Tissue.GLAND], gains[Tissue.NIPPLE] = log_uniform(rng, 0.8, 1.5), log_uniform(rng, 0.7, 1.5)
    patchy = 1 + max(rng.uniform(-0.3, 0.3), 0) * random_field(shape, rng.uniform(6, 25), rng).clamp(min=-1)
    water = layers.water * smooth(gains[layers.labels] * torch.where(layers.labels == Tissue.GLAND, patchy, 1), 0.7)

    # From well saturated, through as bright as muscle, to not saturated at all.
    low, high = ((0, 0.25), (0.2, 0.6), (0.5, 1.2), (1.4, 3.3))[rng.choice(4, p=[0.22, 0.38, 0.18, 0.22])]
    fat = rng.uniform(low, high) * (1 + rng.uniform(0, 0.25) * random_field(shape, rng.uniform(40, 120), rng))
    if high < 1.4 and rng.random() < 0.6:
        failure = _failed_saturation(layers, rng)
        fat = fat + rng.uniform(0.4, 2.5) * failure
        water = water * (1 - rng.uniform(0, 0.8) * failure)
        if rng.random() < 0.3:
            # Between the parts where it works and where it fails, saturation can leave a dark band.
            fat = fat * (1 - 0.8 * (1 - (failure - 0.15).abs() / 0.12).clamp(min=0))
    opposed = rng.uniform(0.3, 1) if rng.random() < (0.75 if high == 1.2 else 0.35) else 0
    return (water + fat * layers.fat - opposed * layers.border * fat.clamp(0, 1)).abs()


def _failed_saturation(layers: Layers, rng: Generator) -> Tensor:
    """Draw where fat escapes, from 0 to 1: in patches at the skin, and toward the ends of the field of view."""
    shape = layers.labels.shape
    z, y, x = (torch.arange(size).view([-1 if a == axis else 1 for a in range(3)]) for axis, size in enumerate(shape))
    failure = torch.zeros(shape)
    for _ in range(rng.integers(1, 5)):
        if (at := random_voxel(layers.has((Tissue.SKIN, Tissue.OTHER_SKIN)), rng)) is not None:
            sizes = log_uniform(rng, 12, 55) * rng.uniform(0.7, 1.4, 3) / VOXEL_MM
            across, along, up = (torch.exp(-(((i - a) / s) ** 2)) for i, a, s in zip((z, y, x), at, sizes, strict=True))
            failure += rng.uniform(0.6, 1.8) * across * along * up
    if rng.random() < 0.35:
        beyond = (z - shape[0] / 2).abs() * VOXEL_MM - rng.uniform(35, 75) + 10 * random_field(shape, 90, rng)
        failure += (beyond / rng.uniform(10, 35)).clamp(0, 1)
    return failure.clamp(max=1)


def _shading(shape: torch.Size, rng: Generator, *, strong: bool = False) -> Tensor:
    """Draw the coil's sensitivity, which mostly falls toward the back. If ``strong``, by up to fourfold in 10 cm."""
    slopes = rng.normal((0, -0.6, 0), (0.4, 0.6, 0.5)) * (rng.random() < 0.8)
    if strong and rng.random() < 0.3:
        slopes[rng.integers(3)] = rng.uniform(-2.8, 2.8)
    z, y, x = (slope * (torch.arange(size) - size / 2) * VOXEL_MM / 200 for slope, size in zip(slopes, shape))  # noqa: B905
    bumps = rng.uniform(0, 0.35) * random_field(shape, rng.uniform(70, 200), rng)
    return torch.exp((z[:, None, None] + y[:, None] + x).clamp(-1.2, 1.2) + bumps)


def _with_ghosts(image: Tensor, layers: Layers, rng: Generator) -> Tensor:
    """Repeat the beating heart, or the whole breathing patient, along a phase-encoding axis."""
    axis = int(rng.choice([0, 2, 2, 1], p=[0.35, 0.3, 0.3, 0.05]))
    if rng.random() < 0.5:
        source = image * (layers.labels == Tissue.CHEST_CAVITY) * random_field(image.shape, 12, rng).abs()
        strength, step = rng.uniform(0.05, 0.3), int(rng.integers(12, 50))
    else:
        source = image - smooth(image, 2) * rng.uniform(0.3, 1)
        strength, step = rng.uniform(0.05, 0.25), int(rng.integers(2, 30))
    return (image + strength * (source.roll(step, axis) + source.roll(-step, axis))).abs()


def _wrapped(image: Tensor, rng: Generator) -> Tensor:
    """Fold in what lies beyond one end of the field of view, or lay a faint shifted copy over everything."""
    axis = int(rng.integers(3))
    size = image.shape[axis]
    if rng.random() < 0.4:
        return image + rng.uniform(0.05, 0.3) * image.roll(int(size * rng.uniform(0.25, 0.75)), axis)
    image, count = image.clone(), max(min(int(rng.uniform(6, 40) / VOXEL_MM), size // 4), 1)
    for near, far in ((0, size - count), (size - count, 0))[: rng.integers(1, 3)]:
        image.narrow(axis, near, count).add_(image.narrow(axis, far, count).clone(), alpha=rng.uniform(0.25, 1))
    return image


def _coarsened(image: Tensor, rng: Generator) -> Tensor:
    voxel_mm = np.full(3, VOXEL_MM if rng.random() < 0.7 else rng.uniform(2, 5))
    voxel_mm[rng.choice([0, 2])] = max(log_uniform(rng, 2, 6), voxel_mm[0] * 1.6)
    counts = np.maximum(np.multiply(image.shape, VOXEL_MM) / voxel_mm, 1).astype(int).tolist()
    coarse = functional.interpolate(
        smooth(image, 0.3 * voxel_mm / VOXEL_MM - 0.25)[None, None], counts, mode="trilinear"
    )
    return functional.interpolate(coarse, image.shape, mode="trilinear")[0, 0]


def _noisy(image: Tensor, rng: Generator) -> Tensor:
    """Averaging fine voxels lowers the spread of magnitude noise, and keeps its floor."""
    sigma = log_uniform(rng, 0.01, 0.16) * image[::3, ::3, ::3].quantile(0.95)
    if rng.random() < 0.4:
        sigma = sigma * torch.exp(0.4 * random_field(image.shape, 70, rng)).clamp(max=2)
    return (image.square() + 1.5 * sigma**2).sqrt() + rng.uniform(0.12, 0.55) * sigma * torch.randn(image.shape)


def _with_blank_air(image: Tensor, layers: Layers, rng: Generator) -> Tensor:
    """Set the background to zero: by a threshold, tightly around the skin, or loosely."""
    if rng.random() < 0.3:
        return image * (image > rng.uniform(0.04, 0.14) * image[::3, ::3, ::3].quantile(0.99))
    body = smooth((layers.labels != Tissue.AIR).float(), sigma := log_uniform(rng, 0.6, 6))
    return image * (body > (0.3 if sigma < 1 else 0.03))
