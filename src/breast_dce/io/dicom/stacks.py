"""Stacking the frames of one series into volumes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from breast_dce.core.grid import Array, Grid
from breast_dce.io.dicom.attributes import protocol_of
from breast_dce.io.dicom.header import Frame
from breast_dce.io.dicom.phases import SAME_POSITION_MM, split_in_time
from breast_dce.io.dicom.pixels import read_frames
from breast_dce.io.limits import MAX_AXIS_VOXELS
from breast_dce.io.scan import Protocol

_MAX_LOSS = 0.03
_MAX_SHEAR = 0.05
"""How far slices may move sideways for each millimetre along their normal: about 3 degrees."""


@dataclass(frozen=True, eq=False)
class Stack:
    """A frame for each slice of the grid. Where one is missing its neighbour stands in, and ``fault`` says so."""

    frames: list[Frame]
    grid: Grid
    protocol: Protocol
    fault: str | None = None
    unsorted: bool = False


def stacks_of(series: Sequence[Frame]) -> Iterator[Stack]:
    """The volumes of a series: one kind of image after the other, each kind in time order."""
    for protocol, frames in _kinds(series):
        frames = _without_copies(frames)
        axes = _axes(frames[0])
        positions_mm = np.array([frame.tags.numbers("ImagePositionPatient") for frame in frames])
        depths_mm = positions_mm @ axes[:, 0]
        phases = split_in_time(frames, depths_mm)
        if phases is None:
            _, once = np.unique(np.round(depths_mm, 1), return_index=True)
            stack = _stack([frames[index] for index in once], positions_mm[once], protocol)
            yield replace(stack, fault=_unsortable(depths_mm), unsorted=True)
            continue
        for phase in phases:
            for slab in _slabs(np.array(phase), depths_mm, axes[:, 0]):
                yield _stack([frames[index] for index in slab], positions_mm[slab], protocol)


def _kinds(series: Sequence[Frame]) -> list[tuple[Protocol, list[Frame]]]:
    """Frames that could be slices of the same volumes."""
    exact = defaultdict(list)
    for frame in series:
        geometry = (*frame.tags.numbers("ImageOrientationPatient"), *frame.tags.numbers("PixelSpacing"))
        exact[protocol_of(frame.tags), (*geometry, *frame.header.plane_shape)].append(frame)
    kinds: list[tuple[Protocol, tuple[float, ...], list[Frame]]] = []
    for (protocol, geometry), frames in exact.items():
        # Headers round the same numbers differently from slice to slice.
        numbers = (*geometry, (protocol.echo_ms or 0) / 50)
        for known, known_numbers, members in kinds:
            alike = all(abs(a - b) < 0.002 for a, b in zip(numbers, known_numbers, strict=True))
            if alike and _nature(known) == _nature(protocol):
                members += frames
                break
        else:
            kinds.append((protocol, numbers, frames))
    kinds.sort(key=lambda kind: (_nature(kind[0]), kind[1][::-1]))
    return [(protocol, frames) for protocol, _, frames in kinds]


def _nature(protocol: Protocol) -> tuple[str, tuple[str, ...], float]:
    return protocol.component, protocol.image_type, protocol.echo_number or 0


def _without_copies(frames: list[Frame]) -> list[Frame]:
    """A file that was exported twice may have a new UID, and an anonymiser may repeat one, so the pixels decide."""
    marks = ("ImagePositionPatient", "InstanceNumber", "AcquisitionTime", "ContentTime", "TriggerTime")
    kept: dict[tuple[int | bytes, ...], list[Frame]] = defaultdict(list)
    for frame in sorted(frames, key=lambda frame: frame.header.damaged):
        twins = kept[frame.index, frame.tags.raw("TemporalPositionIdentifier"), *map(frame.tags.raw, marks)]
        if not any(_is_copy(frame, twin) for twin in twins[:2]):
            twins.append(frame)
    return [frame for twins in kept.values() for frame in twins]


def _is_copy(frame: Frame, twin: Frame) -> bool:
    same_uid = frame.tags.raw("SOPInstanceUID") == twin.tags.raw("SOPInstanceUID")
    if same_uid and frame.header.damaged:
        return True
    first, second = read_frames([frame, twin])
    if same_uid and frame.header.syntax != twin.header.syntax:
        # Lossy compression changes the pixels a little.
        return bool(np.abs(first - second).mean() <= _MAX_LOSS * np.abs(first).mean())
    return (same_uid or bool(first.any())) and np.array_equal(first, second)


def _axes(frame: Frame) -> Array:
    """Unit vectors along z, y and x, as columns."""
    along_row, along_column = np.reshape(frame.tags.numbers("ImageOrientationPatient"), (2, 3))
    axes = np.column_stack([np.cross(along_row, along_column), along_column, along_row])
    return np.asarray(axes / np.linalg.norm(axes, axis=0))


def _slabs(phase: Array, depths_mm: Array, normal: Array) -> list[Array]:
    """Two sagittal slabs of equal size, with a gap between them, are a breast each and lack no slice."""
    steps_mm, half = np.diff(depths_mm[phase]), len(phase) // 2
    sagittal = abs(normal[0]) > 0.9
    if sagittal and half >= 8 and len(phase) % 2 == 0 and steps_mm[half - 1] > 3.5 * np.median(steps_mm):
        return [phase[:half], phase[half:]]
    return [phase]


def _stack(frames: list[Frame], positions_mm: Array, protocol: Protocol) -> Stack:
    axes, tags = _axes(frames[0]), frames[0].tags
    offsets_mm = (positions_mm - positions_mm[0]) @ axes
    depths_mm, steps_mm = offsets_mm[:, 0], np.diff(offsets_mm[:, 0])
    spacing_mm, fault = max(tags.number("SliceThickness") or 1.0, SAME_POSITION_MM), None
    shear = np.zeros(2)
    if len(frames) > 1:
        usual_mm = max(float(np.quantile(steps_mm, 0.5, method="lower")), depths_mm[-1] / MAX_AXIS_VOXELS)
        slots = np.cumsum([0, *np.maximum(np.rint(steps_mm / usual_mm), 1)]).astype(int)
        spacing_mm = depths_mm[-1] / slots[-1]
        if missing := slots[-1] + 1 - len(frames):
            gap = int(steps_mm.argmax())
            fault = (
                f"lacks {missing} of its {slots[-1] + 1} slices: {frames[gap].header.file.name} and "
                f"{frames[gap + 1].header.file.name} are {steps_mm[gap]:.1f} mm apart instead of {usual_mm:.1f}"
            )
        elif np.abs(depths_mm - slots * spacing_mm).max() > 0.2 * spacing_mm:
            fault = f"has slices at uneven distances, from {steps_mm.min():.2f} to {steps_mm.max():.2f} mm"
        elif (sideways_mm := np.abs(offsets_mm[:, 1:]).max()) > 0.5 + 0.002 * depths_mm[-1]:
            shear = offsets_mm[-1, 1:] / depths_mm[-1]
            if np.abs(shear).max() > _MAX_SHEAR or np.abs(offsets_mm[:, 1:] - np.outer(depths_mm, shear)).max() > 0.2:
                fault = f"has slices that are shifted sideways against each other by up to {sideways_mm:.1f} mm"
        frames = [frames[index] for index in np.searchsorted(slots, np.arange(slots[-1] + 1))]
    affine = np.eye(4)
    affine[:3, :3] = axes * (spacing_mm, *tags.numbers("PixelSpacing"))
    affine[:3, 0] += spacing_mm * axes[:, 1:] @ shear
    affine[:3, 3] = positions_mm[0]
    return Stack(frames, Grid((len(frames), *frames[0].header.plane_shape), affine), protocol, fault)


def _unsortable(depths_mm: Array) -> str:
    counts = np.unique(np.round(depths_mm, 1), return_counts=True)[1]
    if counts.min() < counts.max():
        return f"has slices missing or in excess: it holds between {counts.min()} and {counts.max()} images a position"
    return f"holds {counts.max()} images at each position, and no time or number in their headers puts them in order"
