"""Grouping the images of a study into series, also where an archive changed the series UID midway."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from breast_dce.io.dicom.header import Frame, Header
from breast_dce.io.dicom.stacks import Stack, stacks_of


@dataclass(frozen=True, eq=False)
class Series:
    """``uids`` has several entries where the series was put together from parts."""

    number: float
    uids: tuple[str, ...]
    frames: list[Frame]
    stacks: list[Stack]


def series_of(images: Sequence[Header]) -> list[Series]:
    """Return the series of a study, in the order of their numbers."""
    frames: dict[tuple[float, str], list[Frame]] = defaultdict(list)
    for header in images:
        key = header.tags.number("SeriesNumber") or 0, header.tags.text("SeriesInstanceUID")
        frames[key] += [Frame(header, index, tags) for index, tags in enumerate(header.frames)]
    alike = defaultdict(list)
    for (number, uid), members in sorted(frames.items()):
        part = Series(number, (uid,), members, list(stacks_of(members)))
        alike[_sequence(part)].append(part)
    found = [series for parts in alike.values() for series in _mended(parts)]
    return sorted(found, key=lambda series: (series.number, series.uids))


def _sequence(series: Series) -> tuple[object, ...]:
    """What all parts of one series have in common."""
    protocol, header = series.stacks[0].protocol, series.frames[0].header
    return protocol.repetition_ms, protocol.flip_deg, protocol.fat_saturated, header.plane_shape


def _mended(parts: list[Series]) -> list[Series]:
    """Join the parts that share a series number, and then those that lack slices, whatever their numbers."""
    by_number = defaultdict(list)
    for part in parts:
        by_number[part.number].append(part)
    parts = [series for group in by_number.values() for series in _joined(group)]
    slices = max(stack.grid.shape[0] for part in parts for stack in part.stacks)
    short = [part for part in parts if any(stack.fault or stack.grid.shape[0] < slices for stack in part.stacks)]
    by_description = defaultdict(list)
    for part in short:
        by_description[part.frames[0].header.tags.raw("SeriesDescription")].append(part)
    whole = [part for part in parts if part not in short]
    return whole + [series for group in by_description.values() for series in _joined(group)]


def _joined(parts: list[Series]) -> list[Series]:
    """One series if the parts fill each other's gaps, and else the parts as they are."""
    if len(parts) < 2:
        return parts
    frames = [frame for part in parts for frame in part.frames]
    stacks, apart = list(stacks_of(frames)), [stack for part in parts for stack in part.stacks]
    longest = max(stack.grid.shape[0] for stack in apart)
    had_gaps = any(stack.fault or stack.grid.shape[0] < longest for stack in apart)
    grew = any(stack.grid.shape[0] > longest for stack in stacks)
    if any(stack.fault for stack in stacks) or not (had_gaps or grew) or len(stacks) > len(apart):
        return parts
    if len(stacks) == len(apart) and not any(stack.fault for stack in apart):
        return parts
    return [Series(parts[0].number, tuple(uid for part in parts for uid in part.uids), frames, stacks)]
