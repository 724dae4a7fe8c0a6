"""The tissue segmenter's recipe and training loop."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from breast_dce.anatomy.network import ARCHITECTURE, TissueNet
from breast_dce.anatomy.segmenter import load_segmenter
from breast_dce.anatomy.training.drawn import DrawnObject, DrawnWoman
from breast_dce.anatomy.training.layers import Subject
from breast_dce.anatomy.training.loss import sample_loss
from breast_dce.anatomy.training.phantoms import labelled_phantom
from breast_dce.anatomy.training.samples import Sample, draw_sample
from breast_dce.anatomy.training.scans import LabelledScan, labelled_scans
from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress
from breast_dce.networks.model_folder import is_model
from breast_dce.training.loop import Regimen, fit
from breast_dce.training.prefetch import prefetched
from breast_dce.training.recipe import Recipe

_SHARES = {"volumes": 0.45, "slices": 0.25, "drawn": 0.21, "phantoms": 0.065, "objects": 0.025}
"""How often each kind of subject is drawn."""
_PHANTOM_PIXELS_MM = (1.25, 2.0, 1.6, 2.5, 4.0)


@dataclass(frozen=True)
class SegmenterRecipe(Recipe):
    """``crop`` scales the sides of the training crops, which are about 170 mm at 1."""

    steps_per_epoch: int
    samples_per_step: int
    crop: float
    phantoms: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_architecture((ARCHITECTURE,))
        self._check_positive("steps_per_epoch", "samples_per_step", "crop")
        self._check_range("phantoms", 0, 100)
        if self.start != "scratch" and not is_model(self.start):
            raise InputError(f"start is '{self.start}'. Give scratch, starter-anatomy or a tissue segmenter's folder.")


@dataclass(frozen=True, eq=False)
class _Sampler:
    subjects: dict[str, Sequence[Subject]]
    recipe: SegmenterRecipe

    def __call__(self, rng: Generator) -> list[Sample]:
        kinds = [kind for kind, subjects in self.subjects.items() if subjects]
        shares = np.array([_SHARES[kind] for kind in kinds])
        return [
            self._one(kind, rng) for kind in rng.choice(kinds, self.recipe.samples_per_step, p=shares / shares.sum())
        ]

    def _one(self, kind: str, rng: Generator) -> Sample:
        subject = self.subjects[kind][int(rng.integers(len(self.subjects[kind])))]
        # Apart from its heart, the phantom looks the same upside down.
        return draw_sample(subject, rng, has_top=kind != "phantoms", scale=self.recipe.crop)


def starting_network(recipe: SegmenterRecipe) -> TissueNet:
    torch.manual_seed(recipe.seed)
    return TissueNet() if recipe.start == "scratch" else load_segmenter(recipe.start, torch.device("cpu")).network


def train_segmenter(
    network: TissueNet,
    recipe: SegmenterRecipe,
    scans: Sequence[LabelledScan],
    device: torch.device,
    checkpoints: Path,
    on_progress: OnProgress,
) -> list[float]:
    """Train the network in place, on the scans and on drawn patients, and return each epoch's loss."""
    rng = np.random.default_rng(recipe.seed)
    pixels_mm = np.resize(_PHANTOM_PIXELS_MM, recipe.phantoms).tolist()
    subjects: dict[str, Sequence[Subject]] = {
        "volumes": [scan for scan in scans if not scan.is_slice],
        "slices": [scan for scan in scans if scan.is_slice],
        "drawn": [DrawnWoman()],
        "phantoms": labelled_scans(labelled_phantom(rng, pixel_mm) for pixel_mm in pixels_mm),
        "objects": [DrawnObject()],
    }
    network.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    with prefetched(_Sampler(subjects, recipe), recipe.seed, device) as batch_of:

        def next_loss(step: int) -> Tensor:
            return torch.stack([sample_loss(network, sample, device, rng) for sample in batch_of(step)]).mean()

        checkpoint, regimen = checkpoints / "network.safetensors", Regimen(optimizer="muon")
        return fit(network, next_loss, rng, recipe, recipe.steps_per_epoch, checkpoint, on_progress, regimen)
