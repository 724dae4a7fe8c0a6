"""The one training loop."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from numpy.random import Generator
from torch import Tensor, nn

from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress, Progress
from breast_dce.training.checkpoint import Checkpoint
from breast_dce.training.recipe import Recipe

_WARM_UP_SHARE = 0.05


@dataclass(frozen=True)
class Regimen:
    """``annealed`` warms the learning rate up, lowers it along a cosine, and clips gradients. Else it is constant.

    ``validate`` scores the network after each epoch, and the best epoch is then kept in place of the last.
    """

    optimizer: Literal["adamw", "adam", "sgd"] = "adamw"
    momentum: float = 0.9
    annealed: bool = True
    validate: Callable[[], float] | None = None


_DEFAULT = Regimen()


def fit(
    network: nn.Module,
    next_loss: Callable[[], Tensor],
    rng: Generator,
    recipe: Recipe,
    steps_per_epoch: int,
    checkpoint_file: Path,
    on_progress: OnProgress,
    regimen: Regimen = _DEFAULT,
) -> list[float]:
    """Train, from the checkpoint if there is one, and return each epoch's loss.

    ``next_loss`` runs a new batch, which it draws with ``rng``. A part of the network that has no parameter to train
    is frozen, with its running statistics.
    """
    optimizer = _optimizer(network, recipe, regimen)
    checkpoint = Checkpoint(checkpoint_file, network, optimizer, rng)
    if losses := checkpoint.restore():
        on_progress(Progress("train", f"Resuming after epoch {len(losses)}", len(losses) / recipe.epochs))
    steps = recipe.epochs * steps_per_epoch
    for epoch in range(len(losses) + 1, recipe.epochs + 1):
        _unfreeze(network)
        total = 0.0
        for step in range((epoch - 1) * steps_per_epoch, epoch * steps_per_epoch):
            share = min((step + 1) / (_WARM_UP_SHARE * steps), (1 + math.cos(math.pi * step / steps)) / 2)
            for group in optimizer.param_groups:
                group["lr"] = recipe.learning_rate * (share if regimen.annealed else 1)
            optimizer.zero_grad()
            loss = next_loss()
            loss.backward()
            if regimen.annealed:
                nn.utils.clip_grad_norm_(network.parameters(), 10)
            optimizer.step()
            total += loss.item()
        if not math.isfinite(total):
            raise InputError(f"Training diverged in epoch {epoch}. Set learning_rate below {recipe.learning_rate:g}.")
        losses.append(round(total / steps_per_epoch, 4))
        network.eval()
        if regimen.validate:
            with torch.no_grad():
                checkpoint.offer(regimen.validate())
        checkpoint.save(losses)
        on_progress(
            Progress("train", f"Epoch {epoch} of {recipe.epochs}, loss {losses[-1]:.4f}", epoch / recipe.epochs)
        )
    checkpoint.take_best()
    network.eval()
    return losses


def _optimizer(network: nn.Module, recipe: Recipe, regimen: Regimen) -> torch.optim.Optimizer:
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    groups = [
        {"params": [p for p in trained if p.ndim > 1], "weight_decay": recipe.weight_decay},
        {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},
    ]
    if regimen.optimizer == "sgd":
        return torch.optim.SGD(groups, recipe.learning_rate, regimen.momentum, foreach=True)
    kind = torch.optim.AdamW if regimen.optimizer == "adamw" else torch.optim.Adam
    return kind(groups, recipe.learning_rate, foreach=True)


def _unfreeze(network: nn.Module) -> None:
    network.train()
    for part in network.modules():
        if (own := list(part.parameters(recurse=False))) and not any(parameter.requires_grad for parameter in own):
            part.eval()
