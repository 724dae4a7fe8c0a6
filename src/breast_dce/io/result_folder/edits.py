"""A reader's changes to a result folder: whatever differs from the automatic proposal."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array, Grid, Volume, bounding_box
from breast_dce.core.masks import OTSU_BREAST, OTSU_THORAX, SIDE_LABELS, Masks, Side
from breast_dce.core.orientation import standardized
from breast_dce.core.result import Analysis
from breast_dce.io.nifti import read_volume
from breast_dce.io.result_folder.layout import AUTOMATIC, EDITS, edit_names, read_json
from breast_dce.io.result_folder.review import read_review
from breast_dce.measure.scores import lesion_scores

MAX_LESIONS = 100
_SIDES_WANTED = "Use label 1 for the right breast and 2 for the left."


def edited_files(folder: Path) -> dict[str, Path]:
    """The edited file of each of ``EDITS`` that has one."""
    edits = {}
    for name in EDITS:
        names = edit_names(name)
        changed = [folder / file for file in names if (folder / file).is_file() and not _is_proposal(folder, file)]
        if len(changed) > 1:
            raise InputError(
                f"{folder} holds {' and '.join(path.name for path in changed)}, and each differs from the automatic "
                "one. Move away the one that should not count."
            )
        if changed:
            edits[name] = changed[0]
    return edits


def kept_files(folder: Path) -> dict[str, Path]:
    """What a new analysis must keep: the edits, and the outlines that a reader has judged, since ids could change."""
    kept, outlines = edited_files(folder), folder / edit_names("lesions")[0]
    if "review" in kept and read_review(kept["review"]).lesions and outlines.is_file():
        kept.setdefault("lesions", outlines)
    return kept


def with_edits(automatic: Analysis, edits: dict[str, Path]) -> Analysis:
    """With the edited masks in place and the lesions scored. The review is attached, and not yet followed."""
    masks, otsu = _edited_masks(automatic.masks, edits), automatic.otsu
    if "otsu" in edits:
        otsu = otsu * (otsu == OTSU_THORAX)
        otsu[_labels(edits["otsu"], masks.grid) > 0] = OTSU_BREAST
    return replace(
        automatic,
        masks=masks,
        otsu=otsu,
        scores=lesion_scores(masks, automatic.heatmaps.get("fused")),
        review=read_review(edits["review"]) if "review" in edits else automatic.review,
    )


def check_sides(labels: Array, automatic: Array, what: str) -> None:
    """An editor that saves a binary mask, or numbers its segments afresh, would swap or merge the sides."""
    for side, label in SIDE_LABELS.items():
        there = labels[automatic == label]
        if np.count_nonzero(there == 3 - label) > max(np.count_nonzero(there == label), there.size / 2):
            raise InputError(f"{what} gives the {side} breast the label {3 - label}. {_SIDES_WANTED}")


def _edited_masks(masks: Masks, edits: dict[str, Path]) -> Masks:
    if "breast" in edits:
        masks = replace(masks, breast=_breast(edits["breast"], masks))
    if "fgt" in edits:
        masks = replace(masks, fgt=(_labels(edits["fgt"], masks.grid) > 0).view(np.uint8))
    if "lesions" in edits:
        masks = replace(masks, lesions=read_lesions(edits["lesions"], masks.grid))
    if "nipples" in edits:
        masks = replace(masks, nipples_lps_mm=read_nipples(edits["nipples"]))
    return masks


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


def _is_proposal(folder: Path, file: str) -> bool:
    proposal = folder / AUTOMATIC / file
    return proposal.is_file() and proposal.read_bytes() == (folder / file).read_bytes()


def _breast(path: Path, automatic: Masks) -> Array:
    labels = _labels(path, automatic.grid)
    if labels.max() > 2:
        raise InputError(f"{path} holds the label {labels.max()}. {_SIDES_WANTED}")
    check_sides(labels, automatic.breast, str(path))
    return labels


def read_lesions(path: Path, grid: Grid) -> Array:
    labels = _labels(path, grid)
    count = len(np.unique(labels[labels > 0]))
    if count > MAX_LESIONS:
        raise InputError(f"{path} holds {count} labels, and the limit is {MAX_LESIONS}. Give each lesion one label.")
    return labels


def _labels(path: Path, grid: Grid) -> Array:
    """Editors store labels as floats, in another axis order, or cropped. The voxels must still be the exam's."""
    saved = standardized(read_volume(path))
    labels = np.zeros(grid.shape, np.uint16)
    box = bounding_box(saved.array != 0)
    used = Volume(saved.array[box], saved.grid.cropped(box))
    if used.array.size:
        if not np.all((used.array >= 0) & (used.array < 2**16) & (used.array == np.rint(used.array))):
            raise InputError(f"{path} holds values that are not whole numbers from 0 to 65535. Save it as a label map.")
        start = np.rint(grid.to_index(used.grid.affine[:3, 3])).astype(int)
        place = tuple(slice(first, first + size) for first, size in zip(start, used.grid.shape, strict=True))
        if start.min() < 0 or not grid.cropped(place).matches(used.grid, 0.2 * float(grid.spacing_mm.min())):
            raise InputError(f"{path} does not lie on the voxels of phase-0. Save it with phase-0 as its reference.")
        labels[place] = used.array
    return labels.astype(np.uint8) if labels.max() < 256 else labels
