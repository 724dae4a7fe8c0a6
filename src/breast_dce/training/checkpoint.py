"""The state of a training run after an epoch, from which it goes on after a kill. No pickle is involved."""

from __future__ import annotations

import json
import math
from pathlib import Path

import safetensors.torch
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.optim import Optimizer

from breast_dce.core.errors import InputError

Epoch = tuple[float, float | None]
"""Its loss and its validation score."""


class Checkpoint:
    """One file for a network, its optimiser and ``rng``, from which all that is random follows."""

    def __init__(self, path: Path, network: nn.Module, optimizer: Optimizer, rng: Generator) -> None:
        self._path, self._network, self._optimizer, self._rng = path, network, optimizer, rng
        self._best: dict[str, Tensor] = {}
        self._best_score = -math.inf

    def offer(self, score: float) -> None:
        """Remember the network as it is now, if no earlier epoch scored as well."""
        if score > self._best_score:
            self._best_score = score
            self._best = {name: value.to("cpu", copy=True) for name, value in self._network.state_dict().items()}

    def take_best(self) -> None:
        if self._best:
            self._network.load_state_dict(self._best)

    def save(self, epochs: list[Epoch]) -> None:
        tensors = {f"network/{name}": value for name, value in self._network.state_dict().items()}
        tensors |= {f"best/{name}": value for name, value in self._best.items()}
        for name, parameter in self._network.named_parameters():
            tensors |= {f"{key}/{name}": value for key, value in self._optimizer.state.get(parameter, {}).items()}
        tensors = {name: value.cpu().contiguous() for name, value in tensors.items()}
        notes = {"epochs": json.dumps(epochs), "rng": json.dumps(self._rng.bit_generator.state)}
        notes["best"] = json.dumps(self._best_score)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        partial = self._path.with_suffix(".partial")
        partial.write_bytes(safetensors.torch.save(tensors, notes))
        partial.replace(self._path)

    def restore(self) -> list[Epoch]:
        """The epochs that are done, and none if nothing was saved."""
        if not self._path.exists():
            return []
        try:
            with safetensors.safe_open(self._path, "pt") as file:
                notes = file.metadata()
            tensors = safetensors.torch.load(self._path.read_bytes())
            parts: dict[str, dict[str, Tensor]] = {}
            for key, value in tensors.items():
                part, _, name = key.partition("/")
                parts.setdefault(part, {})[name] = value
            self._network.load_state_dict(parts.pop("network"))
            self._best, self._best_score = parts.pop("best", {}), json.loads(notes["best"])
            for name, parameter in self._network.named_parameters():
                # Copied, so that the moments get the parameter's device and memory layout.
                self._optimizer.state[parameter] = {
                    key: own[name].clone() if key == "step" else torch.empty_like(parameter).copy_(own[name])
                    for key, own in parts.items()
                    if name in own
                }
            self._rng.bit_generator.state = json.loads(notes["rng"])
            return [(loss, score) for loss, score in json.loads(notes["epochs"])]
        except (safetensors.SafetensorError, KeyError, RuntimeError) as error:
            raise InputError(f"The checkpoint {self._path} is damaged. Delete it, and train again.") from error
