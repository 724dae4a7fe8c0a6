"""Moving images between grids, and smoothing them, on any torch device."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional

from breast_dce.core.grid import Array, Grid, Volume

CPU = torch.device("cpu")
_BLOCK = 16


def as_tensor(array: Array | Tensor, device: torch.device = CPU) -> Tensor:
    if isinstance(array, Tensor):
        return array.to(device)
    return torch.from_numpy(np.require(array, np.float32, ["C", "W"])).to(device)


def resample(volume: Volume, grid: Grid, *, labels: bool = False, device: torch.device = CPU) -> Array:
    """The volume's values on another grid, and 0 outside its field of view.

    Images come out as float32, interpolated linearly and averaged where the new voxels are larger. Labels take the
    nearest voxel and keep their type.
    """
    if not labels:
        return resample_tensor(as_tensor(volume.array, device), volume.grid, grid).cpu().numpy()
    positions = _axis_positions(volume.grid, grid)
    if positions is None:
        return _sample_oblique(as_tensor(volume.array), volume.grid, grid, "nearest").numpy().astype(volume.array.dtype)
    array = volume.array
    for axis in (2, 1, 0):
        nearest = np.floor(positions[axis] + 0.5).astype(int)
        array = array.take(nearest, axis, mode="clip")
        np.moveaxis(array, axis, 0)[(nearest < 0) | (nearest >= volume.grid.shape[axis])] = 0
    return array


def resample_tensor(image: Tensor, source: Grid, target: Grid) -> Tensor:
    """``resample`` for a z-y-x image that stays on its device."""
    positions = _axis_positions(source, target)
    if positions is None:
        reduced = source.respaced(np.maximum(source.spacing_mm, target.spacing_mm.min()))
        return _sample_oblique(resample_tensor(image, source, reduced), reduced, target, "bilinear")
    steps = np.maximum(target.spacing_mm / source.spacing_mm, 1)
    matrices = []
    for wanted, size, step in zip(positions, source.shape, steps, strict=True):
        weights = np.maximum(1 - np.abs(wanted[:, None] - np.arange(size)) / step, 0)
        weights[np.abs(wanted - (size - 1) / 2) > size / 2] = 0
        matrices.append(weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9))
    return filter_axes(image, matrices)


def smooth(image: Tensor, sigma_voxels: ArrayLike, stride: int = 1) -> Tensor:
    """Gaussian smoothing of the last three axes, with weights renormalised at the faces, at every stride-th voxel."""
    axes = zip(image.shape[-3:], np.broadcast_to(sigma_voxels, 3), strict=True)
    return filter_axes(image, [_gaussian(size, sigma)[::stride] for size, sigma in axes])


def smoothed(array: Array, sigma_voxels: ArrayLike, stride: int = 1) -> Array:
    """``smooth`` for numpy images and masks."""
    return smooth(as_tensor(array), sigma_voxels, stride).numpy()


def filter_axes(image: Tensor, matrices: Sequence[Array]) -> Tensor:
    """Apply a banded (new size, old size) matrix along each of the last three axes.

    Matrix products over blocks of the band are several times faster than short convolutions.
    """
    given = image
    for axis in sorted(range(3), key=lambda axis: matrices[axis].shape[0] / matrices[axis].shape[1]):
        new, old = matrices[axis].shape
        if new == old and np.array_equal(matrices[axis], np.eye(old)):
            continue
        before, after = image.shape[: axis - 3], image.shape[axis - 3 :][1:]
        source = image.reshape(before.numel(), old, after.numel())
        target = source.new_empty((len(source), new, after.numel()))
        weights = as_tensor(matrices[axis], image.device)
        for first in range(0, new, _BLOCK):
            rows = matrices[axis][first : first + _BLOCK]
            used = np.flatnonzero(rows.any(axis=0))
            band = slice(used[0], used[-1] + 1) if used.size else slice(1)
            block, part = weights[first : first + _BLOCK, band], target[:, first : first + _BLOCK]
            if axis == 2:
                part[..., 0].addmm_(source[:, band, 0], block.T, beta=0)
            elif len(source) == 1:
                part[0].addmm_(block, source[0, band], beta=0)
            else:
                part.copy_(block.expand(len(source), -1, -1).bmm(source[:, band]))
        image = target.view(*before, new, *after)
    # Callers change the result in place, so it must never be the image itself.
    return image.clone() if image is given else image


def _gaussian(size: int, sigma: float) -> Array:
    distance = np.abs(np.arange(size)[:, None] - np.arange(size)) / max(sigma, 1e-3)
    weights = np.exp(-0.5 * distance**2) * (distance < 4)
    return weights / weights.sum(axis=1, keepdims=True)


def _axis_positions(source: Grid, target: Grid) -> list[Array] | None:
    """The target's voxel centres as source indices along each axis, if the two grids' axes run alike."""
    mapping = np.linalg.inv(source.affine) @ target.affine
    skew = (mapping[:3, :3] - np.diag(np.diag(mapping)[:3])) * target.shape
    if np.abs(skew).max() > 0.01:
        return None
    return [mapping[axis, 3] + mapping[axis, axis] * np.arange(size) for axis, size in enumerate(target.shape)]


def _sample_oblique(image: Tensor, source: Grid, target: Grid, mode: str) -> Tensor:
    # A grid of one voxel spans the field of view, so its doubled indices are grid_sample's -1 to 1.
    to_unit = 2 * (np.linalg.inv(source.resized((1, 1, 1)).affine) @ target.affine)[2::-1]
    z, y, x, offset = as_tensor(to_unit.T, image.device)
    rows, columns = (torch.arange(size, device=image.device) for size in target.shape[1:])
    plane = offset + rows[:, None, None] * y + columns[:, None] * x
    slices = []
    for index in range(target.shape[0]):
        points = (plane + index * z)[None, None]
        values = functional.grid_sample(image[None, None], points, mode, "border", align_corners=False)
        slices.append(values[0, 0, 0] * (points[0, 0].abs().amax(dim=-1) <= 1))
    return torch.stack(slices)
