"""Progress, as the engine reports it to any front end."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """A stage has begun, or moved on. ``fraction`` is the share of the whole job that is done.

    ``file`` is a volume that has just been written, and can be shown already. Its event may come from another thread.
    The file moves into the result folder when the job ends. ``loss`` comes with the end of a training epoch, with the
    ``validation`` score if there is one. ``curve`` names the network, where a model has several.
    """

    stage: str
    message: str
    fraction: float
    file: str | None = None
    epoch: int | None = None
    loss: float | None = None
    validation: float | None = None
    curve: str | None = None


OnProgress = Callable[[Progress], None]
