"""The tissue segmenter's network, a 3D U-Net, and its input."""

from __future__ import annotations

from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from breast_dce.core.tissues import Tissue
from breast_dce.imaging.resample import smooth

ARCHITECTURE = "tissue-unet"
INPUTS = "one T1 in standard order at 2 mm, relative to its 99th percentile and to its surroundings"
VOXEL_MM = 2.0
WIDTHS = (32, 48, 80, 112)
"""Channels at 4, 8, 16 and 32 mm."""
_FINE_WIDTH = 16


class Pose(IntEnum):
    """How a volume in standard order lies. ``TURNED`` breasts point anywhere but to the front."""

    UPRIGHT = 0
    UPSIDE_DOWN = 1
    TURNED = 2
    NO_BREAST = 3


class Features(NamedTuple):
    """``left`` is the logit of lying in the patient's left half, at 8 mm. ``pose`` has a logit for each ``Pose``."""

    coarse: Tensor
    left: Tensor
    pose: Tensor


def network_input(image: Tensor) -> Tensor:
    """Make the (1, 2, z, y, x) input from a z-y-x image of ``VOXEL_MM``. Training and inference both call this.

    The second channel is divided by the local signal, which takes out most of the coil's shading.
    """
    image = image.clamp(min=0)
    sample = image[::2, ::2, ::2].flatten()
    level = sample.kthvalue(max(int(0.99 * len(sample)), 1)).values
    image = (image / torch.maximum(level, 0.05 * image.max()).clamp(min=1e-20)).clamp(max=4)
    around = smooth(image.square(), 9, stride=4).sqrt()[None, None]
    around = functional.interpolate(around, image.shape, mode="trilinear")[0, 0]
    channels = [2 * image.sqrt() - 1, (image / (around + 0.04)).clamp(max=4) - 1]
    return torch.stack(channels, dim=-1).permute(3, 0, 1, 2)[None]


class _Residual(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv3d(width, width, 3, padding=1) for _ in range(layers))

    def forward(self, features: Tensor) -> Tensor:
        change = _normalised(features)
        for layer in self.layers:
            change = layer(functional.relu(change))
        return features + change


class TissueNet(nn.Module):
    """It normalises each voxel's features on their own, so that the field of view's size does not matter."""

    def __init__(self) -> None:
        super().__init__()
        pairs = list(pairwise(WIDTHS))
        self.stem = nn.Conv3d(2, WIDTHS[0], 4, stride=2, padding=1)
        self.encoders = nn.ModuleList(_Residual(width, 2 if level else 1) for level, width in enumerate(WIDTHS))
        self.downs = nn.ModuleList(nn.Conv3d(fine, coarse, 2, stride=2) for fine, coarse in pairs)
        self.context = nn.Sequential(nn.Linear(WIDTHS[-1], 128), nn.ReLU(), nn.Linear(128, WIDTHS[-1]))
        self.bottom = _Residual(WIDTHS[-1], 2)
        self.ups = nn.ModuleList(nn.ConvTranspose3d(coarse, fine, 2, stride=2) for fine, coarse in pairs)
        self.decoders = nn.ModuleList(_Residual(width, 2) for width in WIDTHS[:-1])
        self.left_head = nn.Conv3d(WIDTHS[1], 1, 1)
        self.pose_head = nn.Conv3d(WIDTHS[2], len(Pose) + 1, 1)
        self.fine_up = nn.ConvTranspose3d(WIDTHS[0], _FINE_WIDTH, 2, stride=2)
        self.fine_image = nn.Conv3d(2, _FINE_WIDTH, 3, padding=1)
        self.tissue_head = nn.Linear(_FINE_WIDTH, len(Tissue))
        with torch.no_grad():
            # Enlarging starts as plain repetition, which leaves no chequerboard pattern.
            for up in (*self.ups, self.fine_up):
                up.weight.copy_(up.weight[..., :1, :1, :1].clone())
            for first in (self.stem, self.fine_image):
                first.weight.mul_(3)

    def forward(self, inputs: Tensor) -> Features:
        """Look at a whole input, whose sides are even."""
        features, skips = self.encoders[0](self.stem(inputs)), []
        for down, encoder in zip(self.downs, self.encoders[1:], strict=True):
            skips.append(features)
            features = encoder(down(_halvable(_normalised(features))))
        context = self.context(functional.relu(_normalised(features)).mean(dim=(2, 3, 4)))
        features, levels = self.bottom(features + context[..., None, None, None]), []
        for up, decoder, skip in zip(self.ups[::-1], self.decoders[::-1], skips[::-1], strict=True):
            z, y, x = skip.shape[2:]
            features = decoder(skip + up(_normalised(features))[..., :z, :y, :x])
            levels.append(features)
        weights, *votes = self.pose_head(_normalised(levels[0]))[0].flatten(1).float()
        left = self.left_head(_normalised(levels[1]))[0, 0].float()
        return Features(_normalised(features), left, torch.stack(votes) @ weights.softmax(0))

    def hidden(self, coarse: Tensor, inputs: Tensor) -> Tensor:
        """Compute the (z, y, x, channels) features at ``VOXEL_MM``, which ``tissue_head`` turns into logits."""
        return functional.relu(self.fine_up(coarse) + self.fine_image(inputs))[0].permute(1, 2, 3, 0)


def _normalised(features: Tensor) -> Tensor:
    return functional.layer_norm(features.permute(0, 2, 3, 4, 1), features.shape[1:2]).permute(0, 4, 1, 2, 3)


def _halvable(features: Tensor) -> Tensor:
    """Pad to even sides of at least 6. On a side under 3, oneDNN's bfloat16 convolutions give garbage gradients."""
    z, y, x = (max(size % 2, 6 - size) for size in features.shape[2:])
    return functional.pad(features, (0, x, 0, y, 0, z)) if x or y or z else features
