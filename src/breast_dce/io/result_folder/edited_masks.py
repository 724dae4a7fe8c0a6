"""Putting a reader's edited files in place of the automatic proposal."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array, Grid
from breast_dce.core.masks import OTSU_BREAST, OTSU_THORAX, SIDE_LABELS, Side
from breast_dce.core.result import Analysis
from breast_dce.io.masks.lesions import read_edited_lesions
from breast_dce.io.masks.reading import PlacedMask, Target
from breast_dce.io.masks.tissues import read_breasts, read_edited_tissue
from breast_dce.io.nifti import read_volume
from breast_dce.io.result_folder.layout import AUTOMATIC, read_json
from breast_dce.io.result_folder.review import read_review
from breast_dce.measure.scores import lesion_scores

_SIDES_WANTED = "Use label 1 for the right breast and 2 for the left."


def with_edits(automatic: Analysis, edits: Mapping[str, Path]) -> tuple[Analysis, list[str]]:
    """Put the edited masks in place and score the lesions. The review is attached, and not yet followed.

    Also returns the notes that say what each named segment became. A plain label stays what it was.
    """
    masks, otsu = automatic.masks, automatic.otsu
    target, read = Target(masks.grid, automatic.exam.origin), dict[str, PlacedMask]()
    if "lesions" in edits:
        read["lesions"] = read_saved_lesions(edits["lesions"], masks.grid, target.origin)
    if "breast" in edits:
        read["breast"] = read_breasts(edits["breast"], target, masks.breast)
        check_sides(read["breast"].labels, masks.breast, str(edits["breast"]))
    if "fgt" in edits:
        read["fgt"] = read_edited_tissue(edits["fgt"], target, "FGT")
    changes: dict[str, Any] = {name: mask.labels for name, mask in read.items()}
    if "nipples" in edits:
        changes["nipples_lps_mm"] = read_nipples(edits["nipples"])
    masks = replace(masks, checked=masks.checked or "breast" in edits, **changes)
    if "otsu" in edits:
        otsu = otsu * (otsu == OTSU_THORAX)
        otsu[read_edited_tissue(edits["otsu"], target, "Otsu").labels > 0] = OTSU_BREAST
    edited = replace(
        automatic,
        masks=masks,
        otsu=otsu,
        scores=lesion_scores(masks, automatic.heatmaps.get("fused")),
        review=read_review(edits["review"]) if "review" in edits else automatic.review,
        warnings=(*automatic.warnings, *(warning for mask in read.values() for warning in mask.warnings)),
    )
    return edited, [note for mask in read.values() if mask.has_names for note in mask.notes]


def read_saved_lesions(path: Path, grid: Grid, origin: Mapping[str, Any]) -> PlacedMask:
    """Read the lesion mask that lies in a result folder."""

    def highest_id() -> int:
        proposal = path.parent / AUTOMATIC / "lesions.nii.gz"
        return int(read_volume(proposal).array.max()) if proposal.is_file() else 0

    return read_edited_lesions(path, Target(grid, origin), highest_id)


def check_sides(labels: Array, automatic: Array, what: str) -> None:
    """Refuse a breast mask whose sides are swapped, as by an editor that numbers its segments afresh."""
    for side, label in SIDE_LABELS.items():
        there = labels[automatic == label]
        if np.count_nonzero(there == 3 - label) > max(np.count_nonzero(there == label), there.size / 2):
            raise InputError(f"{what} gives the {side} breast the label {3 - label}. {_SIDES_WANTED}")


def read_nipples(path: Path) -> dict[Side, tuple[float, float, float]]:
    content = {key.strip().lower(): value for key, value in read_json(path).items() if value is not None}
    try:
        points = {side: np.array(content.pop(side), float).reshape(3) for side in SIDE_LABELS if side in content}
    except (TypeError, ValueError):
        points = None
    if points is None or content or not all(np.isfinite(point).all() for point in points.values()):
        raise InputError(
            f'{path} should give LPS millimetres, like {{"right": [-78, -103, 0], "left": [78, -103, 0]}}.'
        )
    return {side: (float(x), float(y), float(z)) for side, (x, y, z) in points.items()}
