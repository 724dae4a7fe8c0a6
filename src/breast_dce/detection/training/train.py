"""The candidate classifier's recipe and training loop."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress
from breast_dce.core.grid import Array
from breast_dce.detection.classifier import ARCHITECTURE, CandidateNet, load_classifier
from breast_dce.detection.patches import Patches
from breast_dce.detection.training.examples import PARTS
from breast_dce.networks.model_folder import is_model
from breast_dce.training.loop import Regimen, fit
from breast_dce.training.recipe import Recipe

Examples = Sequence[Array]
"""One exam's arrays, as ``Finder.examples`` returns them."""
_SMOOTHING = 0.004


@dataclass(frozen=True)
class ClassifierRecipe(Recipe):
    """``tumours`` names a slice table of real tumours to plant. Without it, all planted lesions are drawn.

    ``copies_per_exam`` counts the varied copies of a dynamic exam, and ``copies_per_volume`` those of a single T1.
    ``segmenter`` is the model that labels their tissues.
    """

    batch: int
    copies_per_exam: int
    copies_per_volume: int
    phantoms: int
    tumours: str
    segmenter: str
    threshold: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_architecture((ARCHITECTURE,))
        self._check_range("batch", 2, 4096)
        self._check_range("threshold", 0, 1)
        self._check_range("phantoms", 0, 10_000)
        self._check_positive("copies_per_exam", "copies_per_volume")
        if self.start != "scratch" and not is_model(self.start):
            raise InputError(f"start is '{self.start}'. Give scratch, starter-candidates or such a model's folder.")

    def settings(self) -> dict[str, object]:
        """A card names files without their folder, which can tell who trained the model."""
        return super().settings() | {"tumours": Path(self.tumours).name, "segmenter": Path(self.segmenter).name}


def starting_network(recipe: ClassifierRecipe) -> CandidateNet:
    torch.manual_seed(recipe.seed)
    return CandidateNet() if recipe.start == "scratch" else load_classifier(recipe.start, torch.device("cpu")).network


def train_classifier(
    network: CandidateNet,
    recipe: ClassifierRecipe,
    exams: Sequence[Examples],
    device: torch.device,
    checkpoints: Path,
    on_progress: OnProgress,
) -> list[float]:
    """Train the network in place, and return each epoch's loss."""
    rng = np.random.default_rng(recipe.seed)
    everyone = np.array([(exam, row) for exam, arrays in enumerate(exams) for row in range(len(arrays[0]))])
    network.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]

    def next_loss(_: int) -> Tensor:
        picks = everyone[rng.integers(len(everyone), size=recipe.batch)]
        parts = (np.stack([exams[exam][part][row] for exam, row in picks]) for part in range(PARTS))
        images, labels, context, allowed = (torch.from_numpy(part).to(device) for part in parts)
        chances = network(_augmented(Patches(images.float(), labels, context), rng)).log_softmax(dim=1)
        return -(chances.masked_fill(~allowed, -30).logsumexp(dim=1) + _SMOOTHING * chances.sum(dim=1)).mean()

    steps, regimen = -(-len(everyone) // recipe.batch), Regimen(optimizer="muon")
    return fit(network, next_loss, rng, recipe, steps, checkpoints / "network.safetensors", on_progress, regimen)


def _augmented(patches: Patches, rng: Generator) -> Patches:
    """Turn the near cube any way and mirror the wide one. Vary the enhancement and the heat."""
    images, labels, context = patches
    order, flips = rng.permutation(3).tolist(), [axis for axis in (-1, -2, -3) if rng.random() < 0.5]
    wide_flips = [axis for axis in (-1, -3) if rng.random() < (0.5 if axis == -1 else 0.3)]

    def turned(cubes: Tensor) -> Tensor:
        near = cubes[:, 0].movedim((-3, -2, -1), tuple(axis - 3 for axis in order))
        return torch.stack([near.flip(flips), cubes[:, 1].flip(wide_flips)], dim=1)

    images, labels = turned(images), turned(labels)
    gain, heat = (torch.from_numpy(np.exp(rng.normal(0, spread, len(images)))).to(images) for spread in (0.12, 0.25))
    pre = images[:, :, :1]
    images[:, :, 1:3] = pre + gain.view(-1, 1, 1, 1, 1, 1) * (images[:, :, 1:3] - pre)
    images[:, :, 3] *= heat.view(-1, 1, 1, 1, 1)
    return Patches(images, labels, torch.cat([context[:, :-4] * gain[:, None], context[:, -4:]], dim=1))
