"""How many exams this computer can analyse at once."""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass

import psutil

from breast_dce.core.allowance import usable_bytes, usable_cores

EXAM_BYTES = 3 * 2**30
"""The memory set aside for a worker, in the computer and in its GPU."""
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)


@dataclass(frozen=True)
class Machine:
    """``gpu_bytes`` is the memory of each GPU to be used, by its name in CUDA_VISIBLE_DEVICES."""

    cores: int
    free_bytes: int
    gpu_bytes: dict[str, int]


def worker_environments(machine: Machine, exams: int, wanted: int | None) -> list[dict[str, str]]:
    """The variables that give each worker its share of the cores, and its GPU."""
    limits = [machine.cores, machine.free_bytes // EXAM_BYTES]
    if gpus := list(machine.gpu_bytes):
        limits.append(len(gpus) * max(min(machine.gpu_bytes.values()) // EXAM_BYTES, 1))
    count = min(wanted or max(min(limits), 1), exams)
    threads = dict.fromkeys(_THREAD_VARIABLES, str(max(machine.cores // count, 1)))
    return [threads | ({"CUDA_VISIBLE_DEVICES": gpus[index % len(gpus)]} if gpus else {}) for index in range(count)]


def this_machine(device: str) -> Machine:
    return Machine(usable_cores(), usable_bytes(psutil.virtual_memory().available), _gpu_bytes(device))


def _gpu_bytes(device: str) -> dict[str, int]:
    # Importing torch takes seconds, which a computer without NVIDIA's driver is spared.
    if not device.startswith(("auto", "cuda")) or not shutil.which("nvidia-smi"):
        return {}
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    names = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")
    sizes = {names[index]: torch.cuda.get_device_properties(index).total_memory for index in range(count)}
    # With cuda:N, every worker sees all the GPUs and uses that one.
    return {",".join(sizes): min(sizes.values())} if sizes and ":" in device else sizes
