"""The one training loop."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import torch
from numpy.random import Generator
from torch import Tensor, nn

from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress, Progress
from breast_dce.training import processes
from breast_dce.training.checkpoint import Checkpoint, Epoch
from breast_dce.training.muon import Muon
from breast_dce.training.recipe import Recipe

_WARM_UP_SHARE = 0.05


@dataclass(frozen=True)
class Regimen:
    """``annealed`` warms the learning rate up, lowers it along a cosine, and clips gradients. Else it is constant.

    ``validate`` scores the network after each epoch, for the curves. With ``keep_best`` the best epoch is then
    kept in place of the last. With ``patience``, training ends after so many epochs without a better score.
    """

    optimizer: Literal["adamw", "adam", "sgd", "muon"] = "adamw"
    momentum: float = 0.9
    annealed: bool = True
    validate: Callable[[], float] | None = None
    keep_best: bool = True
    patience: int | None = None


_DEFAULT = Regimen()


@torch.backends.cudnn.flags(enabled=True, deterministic=True)
def fit(
    network: nn.Module,
    next_loss: Callable[[int], Tensor],
    rng: Generator,
    recipe: Recipe,
    steps_per_epoch: int,
    checkpoint_file: Path,
    on_progress: OnProgress,
    regimen: Regimen = _DEFAULT,
) -> list[float]:
    """Train, from the checkpoint if there is one, and return each epoch's loss.

    ``next_loss`` runs the batch of a step, which it draws with ``rng`` or from the step's number. A part of the network
    that has no parameter to train is frozen, with its running statistics. Several processes share an epoch's steps,
    each with batches of its own.
    """
    optimizer = _optimizer(network, recipe, regimen)
    checkpoint = Checkpoint(checkpoint_file, network, optimizer, rng)
    done = checkpoint.restore()
    for number, epoch in enumerate(done, start=1):
        on_progress(_progress("resume", f"Resuming after epoch {len(done)}", len(done) / recipe.epochs, number, epoch))
    processes.take_main_weights(network)
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    steps_per_epoch = math.ceil(steps_per_epoch / processes.process_count())
    steps = recipe.epochs * steps_per_epoch
    while len(done) < recipe.epochs and not _out_of_patience(done, regimen.patience):
        processes.draw_apart(rng, trained[0].device)
        # Dropout then follows from ``rng`` too, on any device.
        torch.manual_seed(int(rng.integers(2**62)))
        _unfreeze(network)
        total = torch.zeros(1, device=trained[0].device)
        for step in range(len(done) * steps_per_epoch, (len(done) + 1) * steps_per_epoch):
            share = min((step + 1) / (_WARM_UP_SHARE * steps), (1 + math.cos(math.pi * step / steps)) / 2)
            for group in optimizer.param_groups:
                group["lr"] = recipe.learning_rate * (share if regimen.annealed else 1)
            optimizer.zero_grad()
            loss = next_loss(step)
            loss.backward()
            processes.average_gradients(trained)
            if regimen.annealed:
                nn.utils.clip_grad_norm_(network.parameters(), 10)
            optimizer.step()
            total += loss.detach()
        processes.average([total, *(buffer for buffer in network.buffers() if buffer.is_floating_point())])
        number, mean_loss = len(done) + 1, total.item() / steps_per_epoch
        if not math.isfinite(mean_loss):
            raise InputError(f"Training diverged in epoch {number}. Set learning_rate below {recipe.learning_rate:g}.")
        network.eval()
        score = _validated(regimen, trained[0].device)
        if score is not None and regimen.keep_best:
            checkpoint.offer(score)
        done.append((round(mean_loss, 4), score))
        if processes.process_index() == 0:
            checkpoint.save(done)
        message = f"Epoch {number} of {recipe.epochs}, loss {mean_loss:.4f}"
        message += "" if score is None else f", validation {score:.3f}"
        on_progress(_progress("train", message, number / recipe.epochs, number, done[-1]))
    checkpoint.take_best()
    network.eval()
    return [loss for loss, _ in done]


def _progress(stage: str, message: str, fraction: float, number: int, epoch: Epoch) -> Progress:
    loss, score = epoch
    return Progress(stage, message, fraction, epoch=number, loss=loss, validation=score and round(score, 4))


@torch.no_grad()
def _validated(regimen: Regimen, device: torch.device) -> float | None:
    """The same in all processes, so that they stop together."""
    if regimen.validate is None:
        return None
    score = torch.tensor([float(regimen.validate())], device=device)
    processes.average([score])
    return score.item() if score.isfinite() else None


def _out_of_patience(done: list[Epoch], patience: int | None) -> bool:
    scores = [-math.inf if score is None else score for _, score in done]
    return bool(patience and scores and len(scores) - 1 - scores.index(max(scores)) >= patience)


def _optimizer(network: nn.Module, recipe: Recipe, regimen: Regimen) -> torch.optim.Optimizer:
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    groups = [
        {"params": [p for p in trained if p.ndim > 1], "weight_decay": recipe.weight_decay},
        {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},
    ]
    if regimen.optimizer == "muon":
        return Muon(groups, recipe.learning_rate)
    if regimen.optimizer == "sgd":
        return torch.optim.SGD(groups, recipe.learning_rate, regimen.momentum, foreach=True)
    kind = torch.optim.AdamW if regimen.optimizer == "adamw" else torch.optim.Adam
    return kind(groups, recipe.learning_rate, foreach=True)


def _unfreeze(network: nn.Module) -> None:
    network.train()
    for part in network.modules():
        if (own := list(part.parameters(recurse=False))) and not any(parameter.requires_grad for parameter in own):
            part.eval()


def fold_progress(on_progress: OnProgress, fold: int, folds: int) -> OnProgress:
    def report(step: Progress) -> None:
        message, fraction = f"Fold {fold + 1} of {folds}. {step.message}", (fold + step.fraction) / folds
        on_progress(replace(step, message=message, fraction=fraction, curve=f"fold {fold + 1}"))

    return report
