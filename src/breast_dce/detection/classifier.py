"""The network that tells what a candidate is, and its loading."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from breast_dce.core.candidates import KINDS
from breast_dce.core.grid import Array
from breast_dce.core.result import ModelInfo
from breast_dce.detection.patches import CHANNELS, INPUTS, MEASURES, Patches, cut_patches, network_inputs
from breast_dce.detection.scene import Scene
from breast_dce.networks.device import mixed_precision
from breast_dce.networks.fallback import on_device_or_cpu
from breast_dce.networks.model_folder import ModelCard, check_threshold, load_weights, model_folder, read_card

ARCHITECTURE = "candidate-cnn"
KIND = "candidates"
_NEAR_WIDTH, _WIDE_WIDTH, _BATCH = 32, 16, 32


def _encoder(width: int) -> nn.Module:
    """Make four convolutions, which take a cube of 20 voxels to one of 5."""
    layers: list[nn.Module] = []
    for inputs, outputs, size, stride in (
        (CHANNELS, width, 4, 2),
        (width, width, 3, 1),
        (width, 2 * width, 3, 2),
        (2 * width, 2 * width, 3, 1),
    ):
        layers += [
            nn.Conv3d(inputs, outputs, size, stride, 1, bias=False),
            nn.BatchNorm3d(outputs),
            nn.ReLU(inplace=True),
        ]
    return nn.Sequential(*layers)


class CandidateNet(nn.Module):
    """One small 3D network for each cube, and a perceptron that joins them with the measures."""

    def __init__(self) -> None:
        super().__init__()
        self.near, self.wide = _encoder(_NEAR_WIDTH), _encoder(_WIDE_WIDTH)
        self.measures = nn.Sequential(nn.Linear(MEASURES, 128), nn.BatchNorm1d(128), nn.ReLU(), nn.Linear(128, 96))
        joined = 4 * (_NEAR_WIDTH + _WIDE_WIDTH) + 96
        self.head = nn.Sequential(nn.Dropout(0.1), nn.Linear(joined, 128), nn.ReLU(), nn.Linear(128, len(KINDS)))

    def forward(self, patches: Patches) -> Tensor:
        """Return (n, kinds) logits."""
        near, wide, measures = network_inputs(patches)
        with mixed_precision(near.device):
            maps = self.near(near), self.wide(wide)
            parts = [part for one in maps for part in (one[..., 2, 2, 2], one.mean(dim=(2, 3, 4)))]
            return self.head(torch.cat([*parts, self.measures(measures)], dim=1)).float()


@dataclass(frozen=True, eq=False)
class Classifier:
    """A candidate is marked if its probability of being a lesion reaches ``threshold``."""

    network: CandidateNet
    info: ModelInfo
    threshold: float
    device: torch.device

    def probabilities(self, scene: Scene, places: Array) -> Array:
        """Return the (n, kinds) probabilities of (n, 3) places on the scene's grid."""
        if not len(places):
            return np.empty((0, len(KINDS)))
        patches = cut_patches(scene, places)
        return on_device_or_cpu(lambda device: classify(self.network, patches, device), self.device)


@torch.no_grad()
def classify(network: CandidateNet, patches: Patches, device: torch.device) -> Array:
    """Batches are filled up to one size, because kernels are compiled anew for each shape."""
    network.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    count = len(patches.context)
    batches = torch.arange(count + -count % _BATCH).clamp(max=count - 1).split(_BATCH)
    logits = [network(Patches(*(part[batch].to(device) for part in patches))) for batch in batches]
    return torch.cat(logits)[:count].softmax(dim=1).cpu().numpy()


def load_classifier(model: str | Path, device: torch.device) -> Classifier:
    folder = model_folder(model)
    card = read_card(folder, ModelCard, (ARCHITECTURE,), INPUTS)
    check_threshold(card, folder)
    with torch.random.fork_rng(devices=[]):
        network = CandidateNet()
    return Classifier(network, load_weights(network, folder, card, KIND), card.threshold, device)
