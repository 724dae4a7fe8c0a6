"""How graders' (n, channel or slice, y, x) pictures vary in training. All of a picture's slices move together."""

from __future__ import annotations

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from breast_dce.core.grid import Array
from breast_dce.imaging.resample import smooth
from breast_dce.inference.grader_inputs import T1_RANGE


def augmented(view: str, pictures: Tensor, rng: Generator) -> Tensor:
    """The BPE study only mirrors. The default graders' maps also move a little, but their values are measurements."""
    mirrored = torch.from_numpy(rng.random(len(pictures)) < 0.5).to(pictures.device)
    pictures = torch.where(mirrored[:, None, None, None], pictures.flip(-1), pictures)
    if view.startswith("t1"):
        return _as_density_study(pictures, rng)
    if view.endswith("maps"):
        return _moved(pictures, _random_affine(len(pictures), rng, scale=0.1, shift=0.05, degrees=15))
    return pictures


def _as_density_study(pictures: Tensor, rng: Generator) -> Tensor:
    """Crop, blur, contrast, brightness, noise, and an affine move, in the study's order."""
    count = len(pictures)
    start, end = rng.uniform(0, 0.1, (2, count, 2))
    crop = np.concatenate([np.eye(2) * (1 - start - end)[:, None], (start - end)[..., None]], axis=2)
    sigmas_px = rng.uniform(0, 0.1, count) * (rng.random(count) < 0.5)
    cropped = zip(_moved(pictures, crop), sigmas_px, strict=True)
    pictures = torch.stack([smooth(one, (0, sigma, sigma)) if sigma else one for one, sigma in cropped])
    # The mean is 0, so contrast and brightness are both a gain.
    gain = rng.uniform(0.9, 1.3, count) * rng.uniform(0.8, 1.2, count)
    noise = rng.uniform(0, 0.05 * T1_RANGE, (count, 1, 1, 1)) * rng.standard_normal(pictures.shape, np.float32)
    pictures = pictures * torch.from_numpy(gain).to(pictures)[:, None, None, None] + torch.from_numpy(noise).to(
        pictures
    )
    return _moved(pictures, _random_affine(count, rng, scale=0.2, shift=0.2, degrees=5))


def _random_affine(count: int, rng: Generator, scale: float, shift: float, degrees: float) -> Array:
    """Scale and shift on each axis, as shares of the side, then rotation and shear."""
    turn, shear = np.radians(rng.uniform(-degrees, degrees, (2, count)))
    forward = np.tile(np.eye(3), (count, 1, 1))
    slanted = np.array([[np.cos(turn), -np.sin(turn + shear)], [np.sin(turn), np.cos(turn + shear)]])
    forward[:, :2, :2] = np.moveaxis(slanted, 2, 0) * rng.uniform(1 - scale, 1 + scale, (count, 1, 2))
    forward[:, :2, 2] = 2 * rng.uniform(-shift, shift, (count, 2))
    return np.linalg.inv(forward)[:, :2]


def _moved(pictures: Tensor, affine: Array) -> Tensor:
    """``affine`` (n, 2, 3) takes each new pixel to where it was, with sides that run from -1 to 1."""
    grid = functional.affine_grid(torch.from_numpy(affine).to(pictures), list(pictures.shape), align_corners=False)
    return functional.grid_sample(pictures, grid, align_corners=False)
