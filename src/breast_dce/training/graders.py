"""Training a BPE or density grader: a network for each fold of the patients."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress
from breast_dce.core.grid import Array
from breast_dce.inference.grader_inputs import network_input
from breast_dce.inference.graders import judge
from breast_dce.io.grades import Part, of_part
from breast_dce.networks.device import mixed_precision
from breast_dce.networks.graders import build_grader, check_design
from breast_dce.networks.ordinal import OrdinalNet
from breast_dce.networks.start import SCRATCH, published_weights
from breast_dce.networks.study_graders import CLASSES, Vgg19
from breast_dce.training.graded import GradedExam, Verdicts, deal
from breast_dce.training.grader_augment import augmented
from breast_dce.training.labels import given_part
from breast_dce.training.loop import Regimen, fit, fold_progress
from breast_dce.training.recipe import Recipe

_VALIDATION_FOLDS = 10


@dataclass(frozen=True)
class GraderRecipe(Recipe):
    """With one fold, one network is trained, and a tenth of the patients, or the table's validation part, scores it."""

    view: str
    size_px: int
    width: float
    folds: int
    batch: int
    class_weights: bool
    optimizer: Literal["adamw", "adam", "sgd"]
    momentum: float
    annealed: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            check_design(self.architecture, self.view, self.size_px, self.width, self.folds)
        except ValueError as error:
            raise InputError(str(error)) from error
        self._check_range("batch", 2, 4096)
        self._check_range("momentum", 0, 1)
        if self.optimizer not in ("adamw", "adam", "sgd"):
            raise InputError(f"There is no optimizer '{self.optimizer}'. Choose one of: adamw, adam, sgd.")
        if self.start != SCRATCH and (self.width != 1 or self.architecture not in ("vgg19", "resnet18")):
            raise InputError(f"Only a vgg19 or resnet18 of width 1 has published weights. Set start to {SCRATCH}.")


@dataclass(frozen=True)
class Trained:
    """``judged`` holds each held-out exam, with the verdicts of the network that did not see it."""

    members: nn.ModuleList
    losses: list[list[float]]
    judged: list[tuple[GradedExam, Verdicts]]


@dataclass(frozen=True)
class _Picture:
    exam: GradedExam
    part: Part
    slab: int
    measures: list[float]
    grade: int


def network_maker(recipe: GraderRecipe) -> Callable[[], nn.Module]:
    """Makes a new network with its starting weights. Weights that cannot be had, or do not fit, are refused now."""
    weights = None if recipe.start == SCRATCH else published_weights(recipe.start, recipe.architecture)

    def make() -> nn.Module:
        network = build_grader(recipe.architecture, recipe.view, recipe.size_px, recipe.width)
        if weights is None:
            return network
        try:
            given = network.adapted(weights) if isinstance(network, Vgg19) else weights
            head = {name: value for name, value in network.state_dict().items() if name.startswith("head")}
            network.load_state_dict({n: v for n, v in given.items() if not n.startswith(("head", "fc"))} | head)
        except (KeyError, RuntimeError) as error:
            raise InputError(
                f"The starting weights '{recipe.start}' are not those of timm's {recipe.architecture}. Choose others."
            ) from error
        return network

    if weights is not None:
        make()
    return make


def train_grader(
    recipe: GraderRecipe,
    make_network: Callable[[], nn.Module],
    exams: Sequence[GradedExam],
    source: str,
    device: torch.device,
    checkpoints: Path,
    on_progress: OnProgress,
) -> Trained:
    """Each network keeps its last epoch, so the patients that it did not see are a fair test."""
    trained, folds = Trained(nn.ModuleList(), [], []), _folds(exams, recipe.folds)
    for fold in range(recipe.folds):
        report = fold_progress(on_progress, fold, recipe.folds) if recipe.folds > 1 else on_progress
        rng = np.random.default_rng([recipe.seed, fold])
        torch.manual_seed(int(rng.integers(2**32)))
        network = make_network()
        pictures = _pictures([exam for exam, own in zip(exams, folds, strict=True) if own != fold], source, recipe.view)
        checkpoint = checkpoints / f"fold-{fold}.safetensors"
        trained.losses.append(_fit(network, pictures, source, recipe, rng, device, checkpoint, report))
        for exam in (exam for exam, own in zip(exams, folds, strict=True) if own == fold):
            trained.judged.append((exam, judge([network], exam.samples(source), recipe.view, recipe.size_px, device)))
        network.zero_grad()
        trained.members.append(network.cpu())
    return trained


def class_weights(grades: Sequence[int]) -> Tensor:
    """Inverse to each category's count, with a mean of 1 over the pictures."""
    counts = torch.bincount(torch.tensor(grades), minlength=CLASSES)
    return len(grades) / (counts.count_nonzero() * counts.clamp_min(1))


def _folds(exams: Sequence[GradedExam], folds: int) -> list[int]:
    given = [int(given_part(exam.row) != "validation") for exam in exams]
    if folds == 1 and 0 < sum(given) < len(exams):
        return given
    return deal(exams, folds if folds > 1 else _VALIDATION_FOLDS)


def _pictures(exams: Sequence[GradedExam], source: str, view: str) -> list[_Picture]:
    """Each slab is a picture of its own, with its breast's grade."""
    return [
        _Picture(exam, part, slab, sample.measures.tolist(), grade)
        for exam in exams
        for part, sample in exam.samples(source).items()
        if (grade := of_part(exam.grades, part)) is not None
        for slab in range(len(sample.picture) if view == "slabs" else 1)
    ]


def _fit(
    network: nn.Module,
    pictures: Sequence[_Picture],
    source: str,
    recipe: GraderRecipe,
    rng: np.random.Generator,
    device: torch.device,
    checkpoint: Path,
    on_progress: OnProgress,
) -> list[float]:
    if len(pictures) < 2:
        raise InputError("Fewer than two graded exams are left to train on. Change the column 'split'.")
    measures, grades = torch.tensor([one.measures for one in pictures]), [one.grade for one in pictures]
    truth = torch.tensor(grades)
    if isinstance(network, OrdinalNet):
        network.fit_measures(measures, truth)
    network.to(device)
    weights = (class_weights(grades) if recipe.class_weights else torch.ones(CLASSES)).to(device)
    steps = max(len(pictures) // recipe.batch, 1)
    batches: list[Array] = []

    def shown(one: _Picture) -> Tensor:
        return network_input(recipe.view, one.exam.samples(source)[one.part].picture, recipe.size_px)[one.slab]

    def next_loss(_: int) -> Tensor:
        if not batches:
            batches.extend(np.array_split(rng.permutation(len(pictures)), steps))
        drawn = batches.pop().tolist()
        batch = augmented(recipe.view, torch.stack([shown(pictures[index]) for index in drawn]).to(device), rng)
        with mixed_precision(device):
            logits = network(batch, measures[drawn].to(device))
        return functional.cross_entropy(logits.float(), truth[drawn].to(device), weights, reduction="none").mean()

    regimen = Regimen(recipe.optimizer, recipe.momentum, recipe.annealed)
    return fit(network, next_loss, rng, recipe, steps, checkpoint, on_progress, regimen)
