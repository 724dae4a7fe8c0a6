"""What each reader said of one exam, and which of their lesions are the same."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

from breast_dce.core.grid import Array, Box, Grid
from breast_dce.core.masks import SIDE_LABELS
from breast_dce.core.review import BREAST_TERMS, Review
from breast_dce.io.result_folder import layout
from breast_dce.io.result_folder.edited_masks import read_saved_lesions
from breast_dce.io.result_folder.edits import edited_files
from breast_dce.io.result_folder.review import read_review
from breast_dce.measure.regions import Region, cut_region, lesion_regions
from breast_dce.metrics.outlines import shared_voxels

TERMS = {f"{name}_{side}": BREAST_TERMS[name] for name in ("bpe", "density") for side in SIDE_LABELS} | {
    "birads": BREAST_TERMS["birads"],
    "malignancy": ("benign", "malignant"),
}
"""What readers are compared on besides the outlines, by the name of its column in an exam table."""


@dataclass(frozen=True, eq=False)
class Opinion:
    """``lesions`` is None where the reader did not vouch for them. ``terms`` has those of ``TERMS`` that were given."""

    review: Review
    lesions: dict[int, Region] | None
    terms: dict[str, str]


@dataclass(frozen=True, eq=False)
class Site:
    """Lesions that overlap, directly or through others. Each reader who marked it has their ids and one outline."""

    ids: dict[str, list[int]]
    outlines: dict[str, Region]


def read_opinion(reading: Path, grid: Grid, judged: bool) -> Opinion:
    edits = edited_files(reading)
    review, lesions = read_review(edits["review"]) if "review" in edits else Review(), None
    if judged:
        path = edits.get("lesions", reading / layout.AUTOMATIC / "lesions.nii.gz")
        labels = read_saved_lesions(path, grid, layout.read_record(reading)["origin"]).labels
        lesions = {i: region for i, region in lesion_regions(labels, grid).items() if i not in review.rejected_lesions}
    cells = review.as_cells(lesions)
    return Opinion(review, lesions, {name: term for name in TERMS if (term := cells[name])})


def sites_of(lesions: dict[str, dict[int, Region]]) -> list[Site]:
    marks = [(reader, i, region) for reader, regions in lesions.items() for i, region in regions.items()]
    if not marks:
        return []
    touching = [[shared_voxels(one[2], other[2]) > 0 for other in marks] for one in marks]
    count, numbers = connected_components(np.array(touching), directed=False)
    sites = []
    for number in range(count):
        ids: dict[str, list[int]] = {}
        for index in np.flatnonzero(numbers == number):
            ids.setdefault(marks[index][0], []).append(marks[index][1])
        sites.append(Site(ids, {reader: joined([lesions[reader][i] for i in own]) for reader, own in ids.items()}))
    return sites


def joined(regions: list[Region]) -> Region:
    box, masks = _in_one_box(regions)
    return Region(regions[0].grid, box, np.logical_or.reduce(masks))


def mean_outline(regions: list[Region]) -> Region:
    """Where the mean signed distance is negative. With two readers, a vote would give the larger or the smaller."""
    (box, masks), grid = _in_one_box(regions), regions[0].grid
    depths_mm = sum(
        ndimage.distance_transform_edt(mask, grid.spacing_mm) - ndimage.distance_transform_edt(~mask, grid.spacing_mm)
        for mask in (np.pad(mask, 1) for mask in masks)
    )
    inner = np.asarray(depths_mm)[1:-1, 1:-1, 1:-1]
    return cut_region(inner >= min(0.0, inner.max()), box, grid)


def _in_one_box(regions: list[Region]) -> tuple[Box, Array]:
    box = tuple(
        slice(min(part.start for part in parts), max(part.stop for part in parts))
        for parts in zip(*(region.box for region in regions), strict=True)
    )
    pads = ([(i.start - o.start, o.stop - i.stop) for i, o in zip(region.box, box, strict=True)] for region in regions)
    return box, np.stack([np.pad(region.mask, pad) for region, pad in zip(regions, pads, strict=True)])
