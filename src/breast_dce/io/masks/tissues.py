"""Reading a mask as the breasts, or as their fibroglandular tissue (FGT)."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array
from breast_dce.core.masks import SIDE_LABELS, Side
from breast_dce.io.masks.placing import union
from breast_dce.io.masks.reading import OpenMask, PlacedMask, Target
from breast_dce.io.masks.roles import Meaning, Role
from breast_dce.io.masks.segment import Segment
from breast_dce.io.masks.sides import NO_SIDE, are_side_by_side, sides_by_position
from breast_dce.measure.regions import Region

_ADVICE = "Use label 1 for the right breast and 2 for the left, or one label for both."


def read_fgt(path: Path, target: Target) -> PlacedMask:
    """Read a mask of 0 and 1. Two labels side by side are the two breasts' FGT."""
    mask = OpenMask(path, target, "FGT")
    segments = mask.select(("fgt", "unnamed"), "fgt")
    regions = dict(zip(segments, mask.place([[segment] for segment in segments]), strict=True))
    _unnamed_pair(mask, regions, "fgt")
    return _fgt_labels(mask, regions)


def read_edited_tissue(path: Path, target: Target, subject: str) -> PlacedMask:
    """Read a result folder's own FGT or Otsu mask after an edit, in which a brush may have had any label."""
    mask = OpenMask(path, target, subject)
    segments = mask.select(("fgt", "unnamed", "unclear"), "fgt")
    return _fgt_labels(mask, dict(zip(segments, mask.place([[segment] for segment in segments]), strict=True)))


def read_breasts(path: Path, target: Target, known: Array | None = None) -> PlacedMask:
    """Read a mask with ``SIDE_LABELS``. Where nothing tells the side of a single breast, its label is ``NO_SIDE``.

    Segments of fat, FGT and lesions are part of the breast. For a result folder's own mask after an edit, ``known`` is
    the automatic one, which supplies the sides of a binary mask.
    """
    mask = OpenMask(path, target, "breast")
    wanted: list[Meaning] = ["breast", "right", "left", "fat", "unnamed"]
    if known is not None:
        wanted.append("unclear")
    if any(meaning in wanted for meaning in mask.meanings.values()):
        wanted += ["fgt", "lesion"]
    segments = mask.select(wanted, "breast")
    if not segments and known is None:
        raise InputError(f"{mask.file.name} is empty. Give a mask of the breasts, or none to have them found.")
    regions = dict(zip(segments, mask.place([[segment] for segment in segments]), strict=True))
    sides = _stated_sides(mask, regions, known is not None)
    labels = np.zeros(mask.grid.shape, np.uint8)
    for segment, region in sorted(regions.items(), key=lambda pair: pair[0] in sides):
        if region:
            labels[region.box][region.mask] = SIDE_LABELS[sides[segment]] if segment in sides else NO_SIDE
            outcome = f"the {sides[segment]} breast" if segment in sides else "breast, with its side found by position"
            mask.notes.append(f"In the breast mask, {segment.title} became {outcome}.")
    if len(sides) < len(regions):
        sides_by_position(labels, mask.grid, known, target.origin.get("laterality", ""))
    return mask.result(labels)


def _fgt_labels(mask: OpenMask, regions: dict[Segment, Region | None]) -> PlacedMask:
    labels = np.zeros(mask.grid.shape, np.uint8)
    for segment, region in regions.items():
        if region:
            labels[region.box] |= region.mask
            mask.notes.append(f"In the FGT mask, {segment.title} became FGT ({region.volume_ml:.1f} ml).")
    return mask.result(labels)


def _unnamed_pair(mask: OpenMask, regions: dict[Segment, Region | None], role: Role) -> list[Segment]:
    """Give two unnamed labels that lie side by side, the right one first. Other labels may be tissue classes: ask."""
    unnamed = {one: region for one, region in regions.items() if region and mask.meanings[one] == "unnamed"}
    if len(unnamed) < 2:
        return []
    if len(unnamed) > 2 or not are_side_by_side(*unnamed.values()):
        raise mask.question(list(unnamed), role)
    return sorted(unnamed, key=lambda segment: unnamed[segment].center_lps_mm[0])


def _stated_sides(mask: OpenMask, regions: dict[Segment, Region | None], is_edit: bool) -> dict[Segment, Side]:
    sides: dict[Segment, Side] = {one: side for one in regions for side in SIDE_LABELS if mask.meanings[one] == side}
    right, left = (union(regions[one] for one in sides if sides[one] == side) for side in SIDE_LABELS)
    if right and left and right.center_lps_mm[0] > left.center_lps_mm[0]:
        raise InputError(
            f"In {mask.file.name}, the breast that is named right lies on the patient's left. Correct the names, or "
            "check that the mask is not mirrored."
        )
    unnamed = [one for one in regions if mask.meanings[one] in ("unnamed", "unclear")]
    if is_edit and not sides and [one.label for one in unnamed] != [1] and {one.label for one in unnamed} <= {1, 2}:
        return {one: "right" if one.label == SIDE_LABELS["right"] else "left" for one in unnamed}
    if is_edit and len(unnamed) > 1:
        raise InputError(f"{mask.file.name} holds the label {max(one.label for one in unnamed)}. {_ADVICE}")
    return sides | dict(zip(_unnamed_pair(mask, regions, "breast"), SIDE_LABELS, strict=False))
