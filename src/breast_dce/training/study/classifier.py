"""Fitting the lesion study's ResNet to labelled images, which are patches or lesions' crops."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from breast_dce.core.events import OnProgress
from breast_dce.core.grid import Array
from breast_dce.networks.patch_resnet import PatchResNet, class_logits, resized
from breast_dce.training.loop import Regimen, fit
from breast_dce.training.study.recipes import ClassifierRecipe
from breast_dce.training.study.starts import Moments, ResNetStart

_MAX_TURN_DEGREES = 30
_ZOOM = (0.9, 1.1)


@dataclass(frozen=True, eq=False)
class Labelled:
    """Groups of 8-bit (3, y, x) images that share a class, such as a scan's lesion patches. They may lie on disk."""

    groups: Sequence[Sequence[Array] | Array]
    classes: Sequence[int]

    def places(self) -> Array:
        """Each image's group, and its index there."""
        return np.concatenate([np.c_[np.full(len(own), group), : len(own)] for group, own in enumerate(self.groups)])

    def images(self) -> Iterable[Array]:
        return (image for group in self.groups for image in group)

    def moments(self) -> Moments:
        """Of the images as a network gets them, in which each counts the same."""
        sums, count = np.zeros((2, 3)), 0
        for image in self.images():
            values = image.reshape(3, -1) / 255
            sums, count = sums + np.array([values.mean(axis=1), (values**2).mean(axis=1)]), count + 1
        mean, square = sums / count
        return [mean.round(6).tolist(), np.sqrt((square - mean**2).clip(1e-6)).round(6).tolist()]

    def accuracy(self, network: PatchResNet, input_px: int) -> float:
        """The mean over the classes. Patches come in equal numbers, so that for them this is plain accuracy."""
        right = [
            class_logits(network, list(group), input_px).argmax(dim=1).eq(label).sum().item()
            for group, label in zip(self.groups, self.classes, strict=True)
        ]
        totals = np.bincount(self.classes, [len(group) for group in self.groups])
        return float(np.mean(np.bincount(self.classes, right)[totals > 0] / totals[totals > 0]))


def fit_classifier(
    recipe: ClassifierRecipe,
    start: ResNetStart,
    train: Labelled,
    validation: Labelled,
    rng: Generator,
    device: torch.device,
    checkpoint: Path,
    on_progress: OnProgress,
) -> tuple[PatchResNet, list[float]]:
    """The network of the epoch with the best validation accuracy, and each epoch's loss."""
    torch.manual_seed(int(rng.integers(2**32)))
    network = _started(recipe, start, train).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    places = train.places()
    steps_per_epoch = math.ceil(len(places) / recipe.batch_size)

    def epochs() -> Iterator[Array]:
        while True:
            yield from np.array_split(rng.permutation(places), steps_per_epoch)

    batches = epochs()

    def next_loss(_: int) -> Tensor:
        batch = next(batches)
        images = resized((train.groups[group][index] for group, index in batch), recipe.input_px, device)
        truth = torch.tensor([train.classes[group] for group, _ in batch], device=device)
        return functional.cross_entropy(network(augmented(images, rng)), truth)

    regimen = Regimen("adam", annealed=False, validate=lambda: validation.accuracy(network, recipe.input_px))
    return network, fit(network, next_loss, rng, recipe, steps_per_epoch, checkpoint, on_progress, regimen)


def _started(recipe: ClassifierRecipe, start: ResNetStart, train: Labelled) -> PatchResNet:
    network = PatchResNet(recipe.architecture, max(train.classes) + 1)
    start.stages.apply(network.stages)
    if start.head and len(start.head["bias"]) == network.head.out_features:
        network.head.load_state_dict(start.head)
    if recipe.last_layers_only:
        network.freeze_all_but_last_layers()
    network.mean, network.deviation = map(torch.tensor, start.moments or train.moments())
    return network


def augmented(images: Tensor, rng: Generator) -> Tensor:
    """Flipped both ways, turned and zoomed. What comes in from outside is black."""
    count = len(images)
    angles = np.radians(rng.uniform(-_MAX_TURN_DEGREES, _MAX_TURN_DEGREES, count))
    cos, sin, zero = np.cos(angles), np.sin(angles), np.zeros(count)
    affine = np.array([[cos, -sin, zero], [sin, cos, zero]]) * rng.choice([-1, 1], (2, 1, count))
    affine = torch.from_numpy(np.moveaxis(affine / rng.uniform(*_ZOOM, count), 2, 0)).to(images)
    grid = functional.affine_grid(affine, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, align_corners=False)
