"""Going on when a GPU runs out of memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import torch

Result = TypeVar("Result")
_LACK_OF_MEMORY = ("out of memory", "ALLOC_FAILED", "ALLOCATION_FAILED")


def _is_lack_of_memory(error: RuntimeError) -> bool:
    """Only torch's own allocator has an error type for it. Where the GPU is full from the start, CUDA itself fails."""
    return isinstance(error, torch.OutOfMemoryError) or any(words in str(error) for words in _LACK_OF_MEMORY)


def within_memory(
    run: Callable[[torch.device, int], Result], device: torch.device, batch: int, subject: str
) -> tuple[Result, tuple[str, ...]]:
    """The result of ``run(device, batch)``, and a warning if that took a smaller batch, or at last the CPU.

    ``run`` must be safe to start again. ``subject`` names it in the warning, as in "the detectors".
    """
    for size in (batch >> halvings for halvings in range(batch.bit_length())):
        try:
            result = run(device, size)
        except RuntimeError as error:
            if not _is_lack_of_memory(error):
                raise
        else:
            smaller = f"The GPU ran out of memory, so {subject} ran in batches of {size} instead of {batch}."
            return result, () if size == batch else (smaller,)
        # Only here has the error let go of the failed run's tensors.
        torch.cuda.empty_cache()
    return run(torch.device("cpu"), batch), (f"The GPU ran out of memory, so {subject} ran on the CPU.",)


def on_device_or_cpu(run: Callable[[torch.device], Result], device: torch.device) -> Result:
    """For work that takes the CPU too little time to be worth a warning."""
    return within_memory(lambda chosen, _: run(chosen), device, 1, "")[0]
