"""What the NIfTI and NRRD readers return."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import prod
from pathlib import Path

from breast_dce.core.errors import InputError
from breast_dce.core.exam import Arrays
from breast_dce.core.grid import Array, Grid
from breast_dce.io.limits import check_size
from breast_dce.io.shelf import Shelf, is_large


@dataclass(frozen=True, eq=False)
class VolumeFile:
    """A file's volumes as z-y-x arrays, and their times where its header lists any."""

    array: Arrays
    grid: Grid
    times_s: tuple[float, ...] | None = None
    fields: dict[str, str] = field(default_factory=dict)
    """The keys and values of a NRRD header."""
    step_s: float | None = None
    """The time from each volume to the next, where the header gives one for all."""
    step_is_mean: bool = False
    """Whether the file's writer is known to store the mean of uneven steps."""


class NotAnImage(InputError):
    """A sound file that cannot hold a phase, such as a colour picture. ``fact`` says what it holds instead."""

    def __init__(self, path: Path | str, fact: str = "", advice: str = "") -> None:
        super().__init__(f"{path.name} {fact}. {advice}" if isinstance(path, Path) else path)
        self.fact = fact


def checked_shape(path: Path, sizes_xyz: tuple[int, ...]) -> tuple[tuple[int, ...], int]:
    """Return the z-y-x shape and the number of volumes, or refuse sizes that are no 3D or 4D image."""
    shape, further = tuple(map(int, sizes_xyz[2::-1])), [int(size) for size in sizes_xyz[3:] if size != 1]
    if len(shape) < 3 or min(sizes_xyz) < 1 or len(further) > 1:
        raise NotAnImage(path, f"has the size {' x '.join(map(str, sizes_xyz))}", "Give a 3D or 4D image.")
    check_size(path.name, shape, prod(further))
    return shape, prod(further)


def kept_arrays(arrays: Iterable[Array], shape: tuple[int, ...], count: int) -> Arrays:
    """Keep the volumes in memory, or in a temporary file if they are large."""
    return Arrays(map(Shelf().put, arrays) if count > 1 and is_large(shape, count) else arrays)
