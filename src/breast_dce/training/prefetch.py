"""Drawing batches in other processes, since augmenting one takes ten times as long as a GPU takes to learn from it."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.random import Generator
from torch.utils.data import DataLoader, Dataset

from breast_dce.core.allowance import usable_cores
from breast_dce.training.processes import process_index

Drawn = TypeVar("Drawn")
MAX_WORKERS = 14


def worker_count(device: torch.device) -> int:
    """None beside a network that needs the cores itself."""
    if device.type == "cpu":
        return 0
    return min(max(usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1, 0), MAX_WORKERS)


@dataclass
class _Batches(Dataset):
    draw: Callable[[Generator], Any]
    seed: int

    def __getitem__(self, step: int) -> Any:
        return self.draw(np.random.default_rng([self.seed, process_index(), step]))


@contextmanager
def prefetched(draw: Callable[[Generator], Drawn], seed: int, device: torch.device) -> Iterator[Callable[[int], Drawn]]:
    """A function to call with one step after another, for that step's batch.

    A batch follows from the seed and the step alone, so neither the number of workers nor a resume changes it.
    ``draw`` must be picklable, and should hold its images as ``on_disk`` returns them, so that workers share them.
    """
    ahead: list[Iterator[Drawn]] = []

    def batch_of(step: int) -> Drawn:
        if not ahead:
            loader = DataLoader(
                _Batches(draw, seed),
                batch_size=None,
                sampler=itertools.count(step),
                num_workers=worker_count(device),
                pin_memory=device.type == "cuda",
                # It draws a number, which must not come out of the network's random sequence.
                generator=torch.Generator(),
            )
            ahead.append(iter(loader))
        return next(ahead[0])

    try:
        yield batch_of
    finally:
        # The workers end with the last reference to their loader, and a traceback would hold one.
        ahead.clear()
