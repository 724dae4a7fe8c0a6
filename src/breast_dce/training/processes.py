"""Training in several processes, as ``accelerate launch`` starts them. One alone does not even import Accelerate.

Gradients are averaged here, and not by a wrapper around the network, so that a task's loss can call any part of it.
"""

from __future__ import annotations

import atexit
import os
from collections.abc import Iterable

import torch
from numpy.random import Generator
from torch import Tensor, nn


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def process_index() -> int:
    """0 in the main process, which alone writes the model and its checkpoints."""
    return int(os.environ.get("RANK", 0)) if process_count() > 1 else 0


def join_processes(device: torch.device) -> torch.device:
    """Connect to the others, and return this process's own device of that type."""
    if process_count() == 1:
        return device
    from accelerate import PartialState

    state = PartialState(cpu=device.type == "cpu")
    atexit.register(state.destroy_process_group)
    return device if device.type == "cpu" else torch.device(state.device)


def wait_for_all() -> None:
    if process_count() > 1:
        from accelerate import PartialState

        PartialState().wait_for_everyone()


def take_main_weights(network: nn.Module) -> None:
    if process_count() > 1:
        from accelerate.utils import broadcast

        for tensor in network.state_dict().values():
            tensor.copy_(broadcast(tensor.contiguous()))


def draw_apart(rng: Generator, device: torch.device) -> None:
    """Give each process a random sequence of its own. It follows from the main one's, which a checkpoint holds."""
    if process_count() > 1:
        from accelerate.utils import broadcast

        seed = broadcast(torch.tensor([rng.integers(2**62)], device=device)).item()
        rng.bit_generator.state = type(rng.bit_generator)([seed, process_index()]).state


def average_gradients(parameters: Iterable[nn.Parameter]) -> None:
    if process_count() > 1:
        gradients = []
        for parameter in parameters:
            # A batch may leave a part of the network unused in one process only.
            parameter.grad = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
            gradients.append(parameter.grad)
        average(gradients)


def average(tensors: list[Tensor]) -> None:
    """Set each to its mean over the processes, with one exchange for all."""
    if process_count() > 1:
        from accelerate.utils import reduce

        means = reduce(torch.cat([tensor.reshape(-1) for tensor in tensors]), "sum") / process_count()
        for tensor, mean in zip(tensors, means.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(mean.view(tensor.shape))
