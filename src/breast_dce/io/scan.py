"""One 3D image of a study, whatever its file format, before its voxels are read."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array, Grid, Volume

Component = Literal["magnitude", "water", "fat", "in-phase", "opposed-phase", "phase", "real", "imaginary"]
Stamp = Literal[
    "TemporalPosition",
    "AcquisitionTime",
    "DynamicScanBeginTime",
    "TriggerTime",
    "ContentTime",
    "SeriesTime",
    "file header",
]
_COMPONENT_WORDS: dict[Component, set[str]] = {
    "water": {"W", "WATER"},
    "fat": {"F", "FAT"},
    "in-phase": {"IP", "IN_PHASE", "INPHASE"},
    "opposed-phase": {"OP", "OPP_PHASE", "OUT_PHASE", "OUTPHASE", "OUT_OF_PHASE"},
    "phase": {"P", "PHASE", "PHASE MAP"},
    "real": {"R", "REAL"},
    "imaginary": {"I", "IMAGINARY"},
}


@dataclass(frozen=True)
class Protocol:
    """How an image was made, as far as its header says. ``agent`` is whether a contrast agent is recorded."""

    image_type: tuple[str, ...] = ()
    component: Component = "magnitude"
    repetition_ms: float | None = None
    echo_ms: float | None = None
    echo_number: float | None = None
    flip_deg: float | None = None
    echo_planar: bool = False
    fat_saturated: bool = False
    agent: bool = False


@dataclass(frozen=True, eq=False)
class Scan:
    """A volume that could be a phase."""

    label: str
    """What the user calls it. Unique within a study."""
    description: str
    series: str
    """Equal for scans that were stored together."""
    place: tuple[float, int]
    """Sorts scans as they were stored: by series, then within it."""
    grid: Grid
    read: Callable[[Sequence[int]], Array]
    """The slices with the given z indices, as a new float32 array."""
    protocol: Protocol = field(default_factory=Protocol)
    stamps: Mapping[Stamp, float] = field(default_factory=dict)
    """The earliest value of any slice: in seconds, except for the temporal position."""
    drifts: Mapping[Stamp, float] = field(default_factory=dict)
    """How much later the latest value is."""
    fault: str | None = None
    """Why it can be looked at but not loaded."""
    damaged_neighbour: str | None = None
    """A file in its folder that is too damaged to tell where it belongs."""
    unsorted: bool = False
    """Whether it stands for several volumes that could not be told apart."""
    starts_late: bool = False
    """Whether its series is numbered as if a volume had come before the first."""
    time_point: int | None = None
    """Its number in the scanner's count of the dynamic scan."""
    planned_time_points: int | None = None
    injected_at_s: float | None = None
    """The time of day at which its header says that contrast was injected."""
    time_doubt: str | None = None
    """A sentence that says why its time may be off."""
    from_dicom: bool = False
    origin: Callable[[], dict[str, Any]] = dict
    samples: dict[Grid, Array] = field(default_factory=dict, init=False)
    """What was read to compare it with other scans."""
    blocks: dict[Grid, Array] = field(default_factory=dict, init=False)
    pairs: dict[tuple[int, int], Any] = field(default_factory=dict, init=False)
    """Its comparisons with other scans, kept because each step of the choice asks for the same ones."""

    @property
    def name(self) -> str:
        return f"{self.label} ({self.description})" if self.description else self.label

    def volume(self) -> Volume:
        return Volume(self.read(range(self.grid.shape[0])), self.grid)

    def check(self) -> None:
        if self.fault:
            cause = f", and beside it lies a truncated or damaged file, {self.damaged_neighbour}"
            raise InputError(
                f"Series {self.name} {self.fault}{cause if self.damaged_neighbour else ''}. "
                "Copy or export the study again, or name other series with --phases."
            )


@dataclass
class Notes:
    """What loading has to tell: the grounds for its choice, what it left out and why, and what deserves a look."""

    evidence: list[str] = field(default_factory=list)
    ignored: list[dict[str, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unused_files: dict[str, str] = field(default_factory=dict)
    """The reason for each file that belongs to no volume, by its name."""

    @property
    def left_out(self) -> list[dict[str, str]]:
        """The volumes and series that are not used, and then the files."""
        files = [{"label": name, "description": "", "reason": why} for name, why in sorted(self.unused_files.items())]
        return self.ignored + files

    def leave_out(self, scans: Sequence[Scan], reason: str) -> None:
        self.ignored += [{"label": scan.label, "description": scan.description, "reason": reason} for scan in scans]


def component_of(image_type_words: Collection[str]) -> Component:
    named = (name for name, words in _COMPONENT_WORDS.items() if not words.isdisjoint(image_type_words))
    return next(named, "magnitude")


def center_lps_mm(grid: Grid) -> Array:
    return grid.to_lps((np.array(grid.shape) - 1) / 2)


def is_inside(grid: Grid, index_zyx: Array) -> Array:
    """Which of (..., 3) fractional indices lie in the field of view."""
    return np.asarray((np.abs(index_zyx - (np.array(grid.shape) - 1) / 2) <= np.array(grid.shape) / 2).all(axis=-1))


def covered_share(grid: Grid, by: Grid) -> float:
    """How much of a grid's field of view lies inside another's."""
    points = grid.resized((10, 10, 10)).to_lps(np.indices((10, 10, 10)).reshape(3, -1).T)
    return float(is_inside(by, by.to_index(points)).mean())


def paste(scan: Scan, grid: Grid, slices: Sequence[int], onto: Array) -> None:
    """Overwrite some slices of a grid with the scan, interpolated linearly, wherever its field of view reaches."""
    from scipy import ndimage

    plane = np.moveaxis(np.indices((1, *grid.shape[1:]))[:, 0], 0, -1)
    first = scan.grid.to_index(grid.to_lps(plane))
    step = scan.grid.to_index(grid.to_lps((1, 0, 0))) - first[0, 0]
    source = np.zeros(scan.grid.shape, np.float32)
    needed: set[int] = set()
    for z in slices:
        depths = first[[0, 0, -1, -1], [0, -1, 0, -1], 0] + z * step[0]
        needed.update(range(max(int(depths.min()) - 1, 0), min(int(depths.max()) + 2, len(source))))
    if needed:
        source[sorted(needed)] = scan.read(sorted(needed))
    for z, target in zip(slices, onto, strict=True):
        # Rounding keeps voxels exact where both grids share a lattice but for the digits of a header.
        index = np.round(first + z * step, 3)
        inside = is_inside(scan.grid, index)
        target[inside] = ndimage.map_coordinates(source, index[inside].T, order=1, mode="nearest")
