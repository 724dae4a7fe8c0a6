"""The published graders' networks: VGG19 for BPE, and ResNet-18 in 2D and 3D for density.

Each maps (n, channel or slice, y, x) pictures to (n, 4) logits, and has no use for the measurements. The layers go by
timm's names. ``width`` is the share of the published number of channels.
"""

from __future__ import annotations

from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn import functional

from breast_dce.networks.resnet import ResNetStages

CLASSES = 4
VGG_STRIDE = 32
_VGG_STAGES = ((64, 2), (128, 2), (256, 4), (512, 4), (512, 4))
_VGG_DENSE, _VGG_DROPOUT = 4096, 0.75


class Vgg19(nn.Module):
    """With the study's dropout after the first dense layer, whose size follows that of the pictures."""

    def __init__(self, size_px: int, width: float) -> None:
        super().__init__()
        self.features, before = nn.Sequential(), 3
        for channels, convolutions in _VGG_STAGES:
            for _ in range(convolutions):
                self.features.extend([nn.Conv2d(before, before := round(channels * width), 3, 1, 1), nn.ReLU(True)])
            self.features.append(nn.MaxPool2d(2))
        self._side = size_px // VGG_STRIDE
        dense = round(_VGG_DENSE * width)
        self.pre_logits = nn.Sequential(
            OrderedDict(
                flat=nn.Flatten(),
                fc1=nn.Linear(before * self._side**2, dense),
                act1=nn.ReLU(),
                drop=nn.Dropout(_VGG_DROPOUT),
                fc2=nn.Linear(dense, dense),
                act2=nn.ReLU(),
            )
        )
        self.head = nn.Linear(dense, CLASSES)
        # Without normalisation, torch's default would let the signal die out within a few of these 19 layers.
        for layer in (*self.features, *self.pre_logits):
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
                nn.init.zeros_(layer.get_parameter("bias"))
        nn.init.normal_(self.head.weight, std=0.01)

    def forward(self, pictures: Tensor, measures: Tensor) -> Tensor:
        return self.head(self.pre_logits(self.features(pictures)))

    def adapted(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """timm's weights, whose dense layers are convolutions made for 224 pixels, as this network needs them."""
        first, second = weights["pre_logits.fc1.weight"], weights["pre_logits.fc2.weight"]
        first = functional.adaptive_avg_pool2d(first.float(), self._side) * (first.shape[-1] / self._side) ** 2
        return weights | {"pre_logits.fc1.weight": first.flatten(1), "pre_logits.fc2.weight": second.flatten(1)}


class ResNet2d(ResNetStages):
    """Three slices are its three colours."""

    def __init__(self) -> None:
        super().__init__("resnet18", stages=4, channels=3)
        self.head = nn.Linear(self.width, CLASSES)

    def forward(self, pictures: Tensor, measures: Tensor) -> Tensor:
        return self.head(self.features(pictures).mean(dim=(2, 3)))


class ResNet3d(ResNetStages):
    """ResNet-18 with a third axis to each of its layers."""

    def __init__(self, width: float) -> None:
        super().__init__("resnet18", stages=4, channels=1)
        for parent in list(self.modules()):
            for name, layer in parent.named_children():
                if isinstance(layer, nn.Conv2d):
                    channels = (max(round(count * width), 1) for count in (layer.in_channels, layer.out_channels))
                    side = layer.kernel_size[0]
                    solid = nn.Conv3d(next(channels), next(channels), side, layer.stride[0], side // 2, bias=False)
                    setattr(parent, name, solid)
                elif isinstance(layer, nn.BatchNorm2d):
                    setattr(parent, name, nn.BatchNorm3d(round(layer.num_features * width)))
        self.head = nn.Linear(round(self.width * width), CLASSES)

    # In bfloat16 on a CPU, torch's 3D convolutions give infinite gradients at some sizes.
    @torch.autocast("cpu", enabled=False)
    def forward(self, pictures: Tensor, measures: Tensor) -> Tensor:
        x = functional.max_pool3d(self.bn1(self.conv1(pictures[:, None])), 3, 2, 1).relu_()
        for name in self.stage_names:
            x = self.get_submodule(name)(x)
        return self.head(x.mean(dim=(2, 3, 4)))
