"""Reading a mask as numbered lesions."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array
from breast_dce.io.masks.reading import OpenMask, PlacedMask, Target
from breast_dce.io.masks.roles import lesion_number
from breast_dce.io.masks.segment import Segment
from breast_dce.measure.regions import Region, cut_region

MAX_LESIONS = 100
GAP_MM = 6.0
"""Pieces of one segment that lie closer than this are one lesion."""
_SPECK_ML = 0.01
_EDITORS_NAME = re.compile(r"(?:segment|label)?[ _]?([0-9]{1,4})", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class PlacedLesions(PlacedMask):
    """``sources`` names the segment of each lesion id. ``named_ids`` are those that a segment's name stated."""

    sources: dict[int, str]
    named_ids: frozenset[int]


@dataclass(eq=False)
class _Lesion:
    """``segment`` is the first of those that make it up. Only the largest piece of a segment may keep its id."""

    segment: Segment
    region: Region
    may_keep_id: bool = True
    id: int = 0


def read_lesions(path: Path, target: Target, *, split_all: bool = False) -> PlacedLesions:
    """Read a mask from another program.

    A segment with pieces far apart is several lesions, unless the file numbers its lesions by name or by label.
    ``split_all`` splits those too, as the boxes that a detector learns from must be tight.
    """
    mask = OpenMask(path, target, "lesion")
    groups = _grouped(mask.select(("lesion", "unnamed"), "lesion"), lambda segment: segment.key)
    lesions = []
    for (segment, *_), region in zip(groups, mask.place(groups), strict=True):
        if region is None:
            continue
        numbered = lesion_number(segment.name) or (not segment.name and len(groups) > 1)
        pieces = [region] if numbered and not split_all else _far_apart(region, segment, mask)
        is_binary = len(groups) == 1 and segment.label == 255 and not segment.name
        lesions += [_Lesion(segment, piece, not (index or is_binary)) for index, piece in enumerate(pieces)]
    if lesions and not split_all and all(one.region.mask.all() and min(one.region.mask.shape) > 2 for one in lesions):
        mask.warnings.append("The lesion mask holds filled boxes. Volumes, shapes and curves are those of the boxes.")
    return _label_map(lesions, mask, lambda: 0)


def read_edited_lesions(path: Path, target: Target, highest_id: Callable[[], int]) -> PlacedLesions:
    """Read a result folder's own lesion mask after an edit. Each label or segment is one lesion.

    The file's name says that it holds lesions, so a segment is one unless it is named as normal anatomy. One that
    needs a new id gets it above ``highest_id()``, and so inherits no decision about an earlier lesion.
    """
    mask = OpenMask(path, target, "lesion")
    segments = mask.select(("lesion", "unnamed", "unclear"), "lesion")
    groups = _grouped(segments, lambda segment: segment.key if lesion_number(segment.name) else segment)
    placed = zip(groups, mask.place(groups), strict=True)
    lesions = [_Lesion(group[0], region) for group, region in placed if region]
    for lesion in lesions:
        if mask.meanings[lesion.segment] == "unclear":
            mask.warnings.append(f"In the lesion mask, {lesion.segment.title} is taken to be a lesion. Check that.")
    return _label_map(lesions, mask, highest_id)


def _grouped(segments: list[Segment], key: Callable[[Segment], object]) -> list[list[Segment]]:
    groups = defaultdict(list)
    for segment in segments:
        groups[key(segment)].append(segment)
    return list(groups.values())


def _far_apart(region: Region, segment: Segment, mask: OpenMask) -> list[Region]:
    """Split a region where it has wide gaps, largest first. The stray voxels that thresholds leave are no lesions."""
    grid = region.grid
    reach = np.maximum(np.round(GAP_MM / grid.spacing_mm), 1).astype(int)
    labels, _ = ndimage.label(ndimage.maximum_filter(region.mask, reach, mode="constant"), np.ones((3, 3, 3)))
    labels *= region.mask
    counts = np.bincount(labels[region.mask])
    kept = np.flatnonzero(counts >= min(_SPECK_ML / grid.voxel_ml, counts.max()))
    _check_count(len(kept), mask)
    if specks := np.count_nonzero(counts) - len(kept):
        mask.warnings.append(
            f"In the lesion mask, {specks} stray piece(s) of {segment.title}, each under {_SPECK_ML} ml, are left out."
        )
    return [cut_region(labels == label, region.box, grid) for label in sorted(kept, key=lambda label: -counts[label])]


def _check_count(count: int, mask: OpenMask) -> None:
    if count > MAX_LESIONS:
        raise InputError(
            f"{mask.file.name} holds {count} separate lesions, and the limit is {MAX_LESIONS}. Remove its small pieces."
        )


def _number(lesions: list[_Lesion], highest_id: Callable[[], int]) -> frozenset[int]:
    """Give each lesion the id in its name, else its label, else a new one. Returns the ids that came from names."""
    taken: set[int] = set()

    def grant(wish: Callable[[Segment], int | None]) -> None:
        for lesion in lesions:
            if not lesion.id and lesion.may_keep_id and (wanted := wish(lesion.segment)) and wanted not in taken:
                lesion.id = wanted
                taken.add(wanted)

    grant(lambda segment: lesion_number(segment.name))
    named_ids = frozenset(taken)
    # An editor that has renumbered the named segments has renumbered the others too.
    if all(lesion.id == lesion.segment.label for lesion in lesions if lesion.id):
        grant(lambda segment: int(found[1]) if (found := _EDITORS_NAME.fullmatch(segment.name)) else None)
        grant(lambda segment: segment.label)
    if waiting := [lesion for lesion in lesions if not lesion.id]:
        first = max([highest_id(), *taken]) + 1
        free = (n % 2**16 for n in range(first, first + 2**16) if n % 2**16 not in (0, *taken))
        for lesion in waiting:
            lesion.id = next(free)
    return named_ids


def _label_map(lesions: list[_Lesion], mask: OpenMask, highest_id: Callable[[], int]) -> PlacedLesions:
    _check_count(len(lesions), mask)
    named_ids = _number(lesions, highest_id)
    sources = {lesion.id: lesion.segment.title for lesion in lesions}
    labels = np.zeros(mask.grid.shape, np.uint8 if all(lesion.id < 256 for lesion in lesions) else np.uint16)
    # The smaller lesion gets the voxels that two share, so that one inside another survives.
    for lesion in sorted(lesions, key=lambda lesion: -lesion.region.volume_ml):
        under = labels[lesion.region.box][lesion.region.mask]
        for other, count in zip(*np.unique(under[under != 0], return_counts=True), strict=True):
            mask.warnings.append(
                f"In the lesion mask, {sources[other]} and {sources[lesion.id]} overlap by "
                f"{count * mask.grid.voxel_ml:.3g} ml, which is counted for the second only."
            )
        labels[lesion.region.box][lesion.region.mask] = lesion.id
    _check_size(labels, lesions, mask)
    for lesion in lesions:
        left = np.count_nonzero(labels[lesion.region.box] == lesion.id) * mask.grid.voxel_ml
        outcome = f"became lesion {lesion.id} ({left:.3g} ml)" if left else "is wholly covered by other lesions"
        mask.notes.append(f"In the lesion mask, {lesion.segment.title} {outcome}.")
    return PlacedLesions(**vars(mask.result(labels)), sources=sources, named_ids=named_ids)


def _check_size(labels: Array, lesions: list[_Lesion], mask: OpenMask) -> None:
    if (marked := np.count_nonzero(labels) if lesions else 0) > labels.size / 2:
        raise InputError(
            f"{mask.file.name} marks {marked / labels.size:.0%} of the images, which is too much for lesions. "
            "Save a mask that is 0 outside them."
        )
