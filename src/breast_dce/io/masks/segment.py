"""What a mask file holds, whatever its format."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array, Grid, Volume, bounding_box

MAX_SEGMENTS = 100


@dataclass(eq=False)
class Segment:
    """One named segment, or one label of a plain label map, whose ``name`` is then empty.

    ``coded_type`` is the meaning of its DICOM property type, if it has one. ``pieces`` are boolean volumes, each on a
    small grid of its own.
    """

    label: int
    name: str = ""
    coded_type: str = ""
    pieces: list[Volume] = field(default_factory=list)

    @property
    def key(self) -> str:
        """What a user calls it: its name, or else its label."""
        return self.name or str(self.label)

    @property
    def title(self) -> str:
        return f"segment '{self.name}'" if self.name else f"label {self.label}"

    def add(self, marked: Array, grid: Grid) -> None:
        if (part := marked[box := bounding_box(marked)]).size:
            self.pieces.append(Volume(part.copy(), grid.cropped(box)))


@dataclass(frozen=True, eq=False)
class MaskFile:
    """A volume file has a ``grid``. A DICOM SEG has ``identifiers`` instead, by their DICOM keywords."""

    name: str
    segments: list[Segment]
    grid: Grid | None = None
    identifiers: dict[str, str] = field(default_factory=dict)


def check_not_inverted(values: Array, name: str) -> None:
    """Refuse a volume, or a stack of frames, whose background is marked and whose zeros are the object."""
    corners = values[np.ix_(*([0, -1],) * 3)]
    if corners.all() and values.size / 2 < np.count_nonzero(values) < values.size:
        raise InputError(
            f"{name} marks the background and leaves the inside 0, as the analysis masks of I-SPY 2 do. "
            "Save a mask that is 1 inside and 0 everywhere else."
        )


def check_segment_count(count: int, name: str) -> None:
    if count > MAX_SEGMENTS:
        raise InputError(
            f"{name} holds {count} labels or segments, and the limit is {MAX_SEGMENTS}. "
            "If it is an image, give its mask instead."
        )
