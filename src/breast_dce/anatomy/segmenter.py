"""Loading a tissue segmenter, and running it on a T1 image."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from breast_dce.anatomy.bright_fat import with_dark_fat
from breast_dce.anatomy.network import ARCHITECTURE, INPUTS, VOXEL_MM, TissueNet, network_input
from breast_dce.core.grid import Array, Grid, Volume
from breast_dce.core.result import ModelInfo
from breast_dce.core.tissues import BEHIND_WALL, BREAST, Tissue
from breast_dce.imaging.resample import as_tensor, resample_tensor
from breast_dce.networks.device import network_dtype
from breast_dce.networks.fallback import on_device_or_cpu
from breast_dce.networks.model_folder import Card, load_weights, model_folder, read_card

KIND = "anatomy"
SHARES = {
    "body": tuple(tissue for tissue in Tissue if tissue != Tissue.AIR),
    "behind_wall": BEHIND_WALL,
    "breast": BREAST,
    "gland": (Tissue.GLAND,),
    "nipple": (Tissue.NIPPLE,),
}
_THINNEST = 16
_SLAB = 4
"""Slices of the coarse features that are enlarged at a time, so that they stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class Prediction:
    """What the network makes of ``image``, on its grid of about ``VOXEL_MM``.

    ``labels`` holds each voxel's likeliest ``Tissue``, and ``shares`` how much of it belongs to each group of
    ``SHARES``, from 0 to 1. ``left`` is the logit of lying in the patient's left half, on a grid four times as coarse.
    ``pose`` has a probability for each ``Pose``.
    """

    image: Volume
    labels: Array
    shares: dict[str, Array]
    left: Array
    pose: Array

    @property
    def grid(self) -> Grid:
        return self.image.grid


@dataclass(frozen=True, eq=False)
class Segmenter:
    network: TissueNet
    info: ModelInfo
    device: torch.device

    def predict(self, volume: Volume) -> Prediction:
        """Segment a T1 image in standard order, of any voxel size. One with bright fat takes a second pass."""
        halves = np.rint(np.multiply(volume.grid.shape, volume.grid.spacing_mm) / (2 * VOXEL_MM) + 0.01)
        grid = volume.grid.resized((2 * np.maximum(halves, 1)).astype(int).tolist())
        first = on_device_or_cpu(lambda device: self._predict(volume, grid, device), self.device)
        if (darkened := with_dark_fat(first.image.array, first.labels)) is None:
            return first
        saturated = Volume(darkened, first.grid)
        second = on_device_or_cpu(lambda device: self._predict(saturated, first.grid, device), self.device)
        return replace(second, image=first.image, pose=first.pose)

    @torch.inference_mode()
    def _predict(self, volume: Volume, grid: Grid, device: torch.device) -> Prediction:
        dtype = network_dtype(device)
        network = self.network.to(device, dtype, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
        image = resample_tensor(as_tensor(volume.array, device), volume.grid, grid)
        if min(grid.shape) < _THINNEST:
            image, grid = _thickened(image, grid)
        inputs = network_input(image).to(dtype)
        features = network(inputs)
        groups = torch.tensor([[float(one in group) for one in Tissue] for group in SHARES.values()], device=device)
        labels = torch.empty(grid.shape, dtype=torch.uint8, device=device)
        shares = torch.empty((len(SHARES), *grid.shape), device=device)
        for first in range(0, features.coarse.shape[2], _SLAB):
            part = slice(2 * first, 2 * (first + _SLAB))
            chances = _chances(network, features.coarse, inputs, first)
            labels[part] = chances.max(dim=0).indices.view(-1, *grid.shape[1:])
            shares[:, part] = (groups @ chances).view(len(SHARES), -1, *grid.shape[1:])
        arrays = (one.cpu().numpy() for one in (labels, shares, features.left, features.pose.softmax(0)))
        labels_array, shares_array, left, pose = arrays
        named = dict(zip(SHARES, shares_array, strict=True))
        return Prediction(Volume(image.cpu().numpy(), grid), labels_array, named, left, pose)


def load_segmenter(model: str | Path, device: torch.device) -> Segmenter:
    folder = model_folder(model)
    card = read_card(folder, Card, (ARCHITECTURE,), INPUTS)
    with torch.random.fork_rng(devices=[]):
        network = TissueNet()
    return Segmenter(network, load_weights(network, folder, card, KIND), device)


def _thickened(image: Tensor, grid: Grid) -> tuple[Tensor, Grid]:
    """Repeat the outer slices of a slab that is thinner than any that the network has learnt from."""
    z, y, x = (max(_THINNEST - size, 0) // 2 for size in grid.shape)
    thick = functional.pad(image[None], (x, x, y, y, z, z), mode="replicate")[0]
    affine = grid.affine.copy()
    affine[:3, 3] = grid.to_lps((-z, -y, -x))
    return thick, Grid(tuple(thick.shape), affine)


def _chances(network: TissueNet, coarse: Tensor, inputs: Tensor, first: int) -> Tensor:
    """Compute the (tissues, voxels) probabilities of one slab. Its neighbours are needed as a margin."""
    start, stop = max(first - 1, 0), first + _SLAB + 1
    hidden = network.hidden(coarse[:, :, start:stop], inputs[:, :, 2 * start : 2 * stop])
    hidden = hidden[2 * (first - start) :][: 2 * _SLAB].flatten(0, 2)
    head = network.tissue_head
    return torch.addmm(head.bias.float()[:, None], head.weight.float(), hidden.float().T).softmax(dim=0)
