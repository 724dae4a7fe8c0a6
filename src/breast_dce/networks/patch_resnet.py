"""The lesion study's classifier: a whole ResNet that gives one class to a patch or to a lesion's crop."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from breast_dce.core.grid import Array
from breast_dce.networks.device import mixed_precision
from breast_dce.networks.resnet import ResNetStages

POSITIVE = 0
"""The class of a lesion among patches, and of a cancer among lesions."""
_BATCH = 32


class PatchResNet(nn.Module):
    """Maps (n, 3, y, x) images from 0 to 1 to (n, classes) logits. Its normalisation is saved with its weights."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, architecture: str, classes: int) -> None:
        super().__init__()
        self.stages = ResNetStages(architecture, stages=4, channels=3)
        self.head = nn.Linear(self.stages.width, classes)
        self.register_buffer("mean", torch.zeros(3))
        self.register_buffer("deviation", torch.ones(3))
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")

    def forward(self, images: Tensor) -> Tensor:
        images = (images - self.mean[:, None, None]) / self.deviation[:, None, None]
        with mixed_precision(images.device):
            features = self.stages.features(images.contiguous(memory_format=torch.channels_last))
        return self.head(features.float().mean(dim=(2, 3)))

    def freeze_all_but_last_layers(self) -> None:
        """The study's layers 7, 8 and 9 go on learning: the last stage, the pooling and the head."""
        self.stages.requires_grad_(False).get_submodule("layer4").requires_grad_(True)


def resized(images: Iterable[Array], size_px: int | tuple[int, int], device: torch.device) -> Tensor:
    """A network's (n, 3, y, x) input, from 8-bit (3, y, x) images of any sizes."""
    alike = (np.stack(list(run)) for _, run in groupby(images, np.shape))
    scaled = (torch.from_numpy(stack).to(device) / 255 for stack in alike)
    return torch.cat([functional.interpolate(stack, size_px, mode="bilinear", antialias=True) for stack in scaled])


@torch.no_grad()
def class_logits(network: Any, images: Sequence[Array], size_px: int) -> Tensor:
    """(n, classes) logits on the CPU, from a PatchResNet and 8-bit images."""
    batches = (images[start : start + _BATCH] for start in range(0, len(images), _BATCH))
    return torch.cat([network(resized(batch, size_px, network.mean.device)).cpu() for batch in batches])


def positive_logits(network: Any, images: Sequence[Array], size_px: int) -> Array:
    """The log odds of the first of two classes."""
    logits = class_logits(network, images, size_px).double().numpy()
    return logits[:, POSITIVE] - logits[:, 1 - POSITIVE]
