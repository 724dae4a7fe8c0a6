"""One training sample: a subject, deformed, cropped, perhaps laid the wrong way, and scanned."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from scipy.spatial.transform import Rotation
from torch import Tensor

from breast_dce.anatomy.bright_fat import with_dark_fat
from breast_dce.anatomy.network import VOXEL_MM, Pose, network_input
from breast_dce.anatomy.training.additions import add_findings
from breast_dce.anatomy.training.drawn import DrawnObject
from breast_dce.anatomy.training.layers import Subject, log_uniform, random_field
from breast_dce.anatomy.training.scanner import scan
from breast_dce.core.orientation import Reorientation
from breast_dce.core.tissues import BREAST, Partial, Tissue
from breast_dce.imaging.resample import as_tensor, smooth

_WIDE_SHAPES = ((32, 104, 160), (48, 88, 128), (64, 80, 104), (88, 96, 64), (104, 88, 56), (72, 112, 64))
"""Each axis is long in some, so that the network learns to use a whole field of view as well as a part."""
_SLICE_SHAPES = ((88, 88, 40), (88, 88, 24), (80, 88, 32))
_UPSIDE_DOWN_SHARE, _TURNED_SHARE = 0.1, 0.06
_LEAST_GLAND_TO_FAT = 1.15


class Sample(NamedTuple):
    """``labels`` and ``left`` are as in ``Layers``. ``shows_gland`` is whether gland is brighter than fat."""

    inputs: Tensor
    labels: Tensor
    left: Tensor
    pose: Pose
    shows_gland: bool


def draw_sample(subject: Subject, rng: Generator, *, has_top: bool = True, scale: float = 1.0) -> Sample:
    """Draw a sample. Only a subject that ``has_top`` is shown upside down. ``scale`` shrinks the crop's sides."""
    torch.manual_seed(int(rng.integers(2**62)))
    extent_mm = subject.extent_mm()
    shapes = _SLICE_SHAPES if np.ptp(extent_mm[:, 2]) < 100 else _WIDE_SHAPES
    shape = [max(8 * round(size * scale / 8), 8) for size in shapes[rng.integers(len(shapes))]]
    mirrored = rng.random() < 0.5
    layers = subject.layers_at(_positions(shape, extent_mm, mirrored, rng), rng)
    pose = Pose.NO_BREAST if isinstance(subject, DrawnObject) else Pose.UPRIGHT
    if pose == Pose.UPRIGHT:
        add_findings(layers, rng)
    image, labels, left = scan(layers, rng), layers.labels, layers.left * (-1 if mirrored else 1)
    if not (shows_gland := _shows_gland(image, labels)) and rng.random() < 0.5:
        darkened = with_dark_fat(image.numpy(), labels.numpy())
        image = image if darkened is None else as_tensor(darkened)
        shows_gland = _shows_gland(image, labels)

    breast_ml = float(layers.has((*BREAST, Partial.ANY_BREAST)).sum()) * VOXEL_MM**3 / 1000
    if pose == Pose.UPRIGHT and breast_ml > 40 and (chance := rng.random()) < _UPSIDE_DOWN_SHARE + _TURNED_SHARE:
        if chance < _TURNED_SHARE:
            pose, image = Pose.TURNED, as_tensor(_turned(rng).array(image.numpy()))
        elif has_top:
            pose, image = Pose.UPSIDE_DOWN, image.flip(0)
    return Sample(network_input(image), labels, left, pose, shows_gland)


def _shows_gland(image: Tensor, labels: Tensor) -> bool:
    """Compare gland with the fat around it. A breast without one of the two counts as showing it."""
    image, labels = image[::2, ::2, ::2], labels[::2, ::2, ::2]
    fat, gland = (labels == Tissue.FAT).float(), labels == Tissue.GLAND
    total, weight = smooth(torch.stack([image * fat, fat]), 3)
    gland &= weight > 0.05
    return not gland.any() or bool((image * weight / total)[gland].median() > _LEAST_GLAND_TO_FAT)


def _positions(shape: list[int], extent_mm: np.ndarray, mirrored: bool, rng: Generator) -> Tensor:
    """Draw the place in the subject that each voxel of the crop shows."""
    zoom = log_uniform(rng, 0.85, 1.15) * np.exp(rng.normal(0, (0.07, 0.07, 0.1)))
    half_mm = np.multiply(shape, VOXEL_MM / 2) / zoom
    low, high = extent_mm[0] + half_mm - 6, extent_mm[1] - half_mm + 6
    wanted = rng.normal((0, -18, 0), (35, 32, 10)) + np.array([0, 0, rng.choice([-1, 1]) * rng.uniform(0, 110)])
    center = np.where(low < high, np.clip(wanted, low, np.maximum(low, high)), (low + high) / 2)
    turn = Rotation.from_rotvec(rng.normal(0, 0.07, 3)).as_matrix() / zoom * (1, 1, -1 if mirrored else 1)

    axes = [(torch.arange(size) - (size - 1) / 2) * VOXEL_MM for size in shape]
    if rng.random() < 0.03:
        # One axial slice that is repeated, as a viewer of single slices would give it.
        axes[0] = 0 * axes[0]
    points = torch.einsum("ij,jzyx->izyx", as_tensor(turn), torch.stack(torch.meshgrid(*axes, indexing="ij")))
    points += as_tensor(center).view(3, 1, 1, 1)
    for grain_mm, most_mm in ((110, 11), (40, 3)):
        strength = rng.uniform(0, most_mm)
        points += strength * torch.stack([random_field(shape, grain_mm, rng) for _ in range(3)])
    in_front = (-points[1]).clamp(min=0)
    points[1] -= (log_uniform(rng, 0.7, 1.6) - 1) * in_front
    points[0] += rng.normal(0, 0.12) * in_front
    if np.ptp(extent_mm[:, 2]) > 240:
        # Coils differ in how far they squeeze the breasts from the sides.
        squeeze = rng.uniform(-6, 17) * (0.4 + 0.6 * (in_front / 30).clamp(max=1))
        points[2] += squeeze * torch.sin(points[2] * (torch.pi / 72)) * (points[2].abs() < 144)
    return points


def _turned(rng: Generator) -> Reorientation:
    """Draw an exchange of axes after which the breasts no longer point to the front."""
    while True:
        axes = (0, 1, 2) if rng.random() < 0.5 else tuple(rng.permutation(3).tolist())
        steps = tuple(rng.choice([-1, 1], 3).tolist())
        if (axes[1], steps[1]) != (1, 1):
            return Reorientation(axes, steps)
