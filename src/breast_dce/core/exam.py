"""A dynamic series, as loaded."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from breast_dce.core.grid import Array, Grid, Volume
from breast_dce.core.orientation import Reorientation

Voxels = Array | Callable[[], Array]
"""An array, or a function that maps it from disk."""


def array_of(voxels: Voxels) -> Array:
    return voxels() if callable(voxels) else voxels


class Arrays(Sequence[Array]):
    """Each is fetched when it is asked for."""

    def __init__(self, voxels: Iterable[Voxels]) -> None:
        self.voxels = tuple(voxels)

    def __getitem__(self, index: Any) -> Any:
        return Arrays(self.voxels[index]) if isinstance(index, slice) else array_of(self.voxels[index])

    def __len__(self) -> int:
        return len(self.voxels)


class _Fetched:
    """A field that is given as ``Voxels``, and read as an array."""

    def __get__(self, phase: Phase | None, _: type) -> Array:
        if phase is None:
            raise AttributeError("The field has no default.")
        return array_of(vars(phase)["voxels"])

    def __set__(self, phase: Phase, voxels: Voxels) -> None:
        vars(phase)["voxels"] = voxels


@dataclass(frozen=True)
class Timing:
    """What an exam's clock needs besides the start of each phase.

    ``injection_s`` is the time from the injection to the start of the first post-contrast phase, or None if unknown.
    ``exact_times`` chooses the early and late phases by the exact times and one length for all phases. Results of
    version 0.3 and earlier were measured that way, and keep it.
    """

    injection_s: float | None = None
    exact_times: bool = False


@dataclass(frozen=True, eq=False)
class Phase:
    """One time point: a float32 z-y-x array in the scanner's real-valued units.

    ``time_s`` counts from the start of the first post-contrast phase. It is None for the pre-contrast phase, which
    can be long before the injection, and wherever the source holds no time. ``source`` names the series or file.
    In a large exam ``array`` is mapped from disk at each use, so hold on to it no longer than needed.
    ``timing`` is set on the pre-contrast phase, and holds for the whole exam.
    """

    array: _Fetched = _Fetched()
    time_s: float | None = None
    source: str = ""
    timing: Timing = field(default_factory=Timing)

    @property
    def voxels(self) -> Voxels:
        return vars(self)["voxels"]


@dataclass(frozen=True, eq=False)
class DceExam:
    """The pre-contrast phase and any post-contrast phases in time order, all on one grid.

    ``plain_t1`` is the study's T1 without fat saturation, on its own grid, where it has one besides the phases.
    ``origin`` is what an export needs to know about a DICOM source, as JSON types; it is empty for other sources.
    """

    grid: Grid
    phases: tuple[Phase, ...]
    plain_t1: Volume | None = None
    warnings: tuple[str, ...] = field(default=())
    origin: dict[str, Any] = field(default_factory=dict)

    @property
    def pre(self) -> Volume:
        return Volume(self.phases[0].array, self.grid)

    @property
    def posts(self) -> tuple[Phase, ...]:
        return self.phases[1:]

    @property
    def timing(self) -> Timing:
        return self.phases[0].timing

    def reoriented(self, turn: Reorientation) -> DceExam:
        phases = tuple(replace(phase, array=np.ascontiguousarray(turn.array(phase.array))) for phase in self.phases)
        return replace(self, grid=turn.grid(self.grid), phases=phases)
