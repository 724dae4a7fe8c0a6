"""What the whole analysis finds in one exam, set against the lesions that its row outlines."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np
from scipy import ndimage

from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Array, Grid, Volume, bounding_box
from breast_dce.core.orientation import slice_axis
from breast_dce.core.result import Analysis
from breast_dce.imaging.resample import resample
from breast_dce.inference.heatmaps import CELL_MM
from breast_dce.inference.slice_heat import CELL_PX
from breast_dce.measure.regions import Region, label_map, lesion_regions
from breast_dce.measure.timing import early_and_late_of
from breast_dce.metrics.detection import MIN_SCORE, Candidates, in_each_box
from breast_dce.metrics.outlines import dice
from breast_dce.metrics.pixels import count_pixels
from breast_dce.training.scoring import heat_peaks
from breast_dce.workflows.exam_slices import are_boxes

_FILE = "search.npz"
_PEAK_MM = 14
_PICTURE_MM = 80


@dataclass(frozen=True, eq=False)
class Search:
    """Candidates are the analysis's marks, and then the fused heatmap's peaks below its threshold.

    ``hits`` is (lesion, candidate). A lesion's ``dice`` is 0 if it was missed, and NaN if it has only a box.
    ``slice_found``, ``slice_false`` and ``pixels`` count the study's way, on the scored model's own heatmap.
    """

    searched: bool
    centers_lps_mm: Array
    scores: Array
    marked: Array
    hits: Array
    sizes_mm: Array
    dice: Array
    slice_found: Array
    slice_false: Array
    pixels: Array

    @cached_property
    def candidates(self) -> Candidates:
        found = np.array([self.scores.max(initial=0, where=hit) for hit in self.hits])
        return Candidates(found, self.scores[~self.hits.any(axis=0)], 1)

    @cached_property
    def lesion_marked(self) -> Array:
        return np.asarray((self.hits & self.marked).any(axis=1))

    @cached_property
    def false_marks(self) -> Array:
        """Their indices."""
        return np.flatnonzero(self.marked & ~self.hits.any(axis=0))


def write_search(
    analysis: Analysis, lesions: list[Region], kind: str, threshold: float, folder: Path, boxes_only: bool
) -> None:
    """With a picture of each lesion and of each mark. Without contrast there is no heat, and lesions are missed."""
    exam, grid = analysis.exam, analysis.exam.grid
    labels = np.zeros(grid.shape, np.uint8) if analysis.masks.lesions is None else analysis.masks.lesions
    marks = lesion_regions(labels, grid)
    cold = Volume(np.zeros((1, 1, 1), np.float32), grid.resized((1, 1, 1)))
    weak_lps_mm, weak_scores = _weak_peaks(analysis.heatmaps.get("fused", cold), threshold, [*marks.values()], grid)
    centers = np.concatenate([np.reshape([mark.center_lps_mm for mark in marks.values()], (-1, 3)), weak_lps_mm])
    # Rounded as they are written, so that every figure can be computed again from the file.
    scores = np.array([*(analysis.scores[label] for label in marks), *weak_scores], float).round(6)
    hits = _near_each(lesions, centers, grid)
    marks_of = (list(compress(marks.values(), hit)) for hit in hits)
    boxes_only = boxes_only or are_boxes(lesions)
    overlaps = [math.nan if boxes_only else dice([one], own) for one, own in zip(lesions, marks_of, strict=True)]
    heat = analysis.heatmaps.get(kind, cold)
    by_slice = _by_slice(heat, lesions, grid)
    sizes_mm = [max(one.mask.shape * grid.spacing_mm) for one in lesions]
    search = Search(
        bool(analysis.heatmaps),
        centers,
        scores,
        np.arange(len(scores)) < len(marks),
        hits,
        np.array(sizes_mm),
        np.array(overlaps),
        by_slice.found,
        by_slice.false,
        _pixels(heat, lesions, Volume(analysis.masks.breast, grid)),
    )
    np.savez(folder / _FILE, **vars(search))
    for name, regions in (("lesion", lesions), ("mark", list(marks.values()))):
        for index, region in enumerate(regions):
            image, box = _picture(exam, region)
            np.savez(folder / f"{name}-{index}.npz", image=image, box=box)


def read_search(folder: Path) -> Search:
    with np.load(folder / _FILE) as arrays:
        return Search(*(arrays[field.name] for field in fields(Search)))


def read_picture(folder: Path, name: str, index: int) -> tuple[Array, list[float]]:
    """Of a "lesion" or a "mark": the early subtraction around it, and its box there."""
    with np.load(folder / f"{name}-{index}.npz") as arrays:
        return arrays["image"], arrays["box"].tolist()


def _near_each(regions: list[Region], points_lps_mm: Array, grid: Grid) -> Array:
    """Returns (region, point): whether a point lies in the region's box, or within a heatmap's cell of it."""
    margin = 0.5 + CELL_MM / grid.spacing_mm
    corners = [
        ([part.start for part in one.box] - margin, [part.stop - 1 for part in one.box] + margin) for one in regions
    ]
    return in_each_box(grid.to_index(points_lps_mm), np.array(corners))


def _weak_peaks(heat: Volume, threshold: float, marks: list[Region], grid: Grid) -> tuple[Array, Array]:
    """Returns the peaks that carry the FROC curve on beyond the marks. One at a mark is that mark, and is left out."""
    values = heat.array
    highest = ndimage.maximum_filter(values, round(_PEAK_MM / CELL_MM))
    peaks, _ = ndimage.label((values == highest) & (values >= MIN_SCORE) & (values <= threshold), np.ones((3, 3, 3)))
    labels, first = np.unique(peaks[peaks > 0], return_index=True)
    cells = np.argwhere(peaks)[first].reshape(len(labels), 3)
    centers = heat.grid.to_lps(cells)
    free = ~_near_each(marks, centers, grid).any(axis=0)
    return centers[free], values[*cells[free].T]


def _by_slice(heat: Volume, lesions: list[Region], grid: Grid) -> Candidates:
    """Each scanned slice's peaks against each lesion's box on it."""
    axis = slice_axis(grid)
    cells = grid.respaced(np.where(np.arange(3) == axis, grid.spacing_mm, CELL_MM))
    scale_xy = np.delete(np.divide(grid.shape, cells.shape), axis)[::-1] / CELL_PX
    boxes: list[list[tuple[int, ...]]] = [[] for _ in range(grid.shape[axis])]
    for lesion in lesions:
        top, left = (part.start for index, part in enumerate(lesion.box) if index != axis)
        for index, mask in enumerate(np.moveaxis(lesion.mask, axis, 0), start=lesion.box[axis].start):
            if mask.any():
                _, y, x = bounding_box(mask[None])
                boxes[index].append((left + x.start, top + y.start, left + x.stop, top + y.stop))
    parts = []
    for plane, own in zip(np.moveaxis(resample(heat, cells), axis, 0), boxes, strict=True):
        points_xy, scores = heat_peaks(plane * (plane >= MIN_SCORE))
        parts.append(Candidates.of_slice(points_xy * scale_xy, scores, np.array(own)))
    return Candidates.joined(parts)


def _pixels(heat: Volume, lesions: list[Region], breast: Volume) -> Array:
    """The voxels of the breasts, and of any lesion beyond them."""
    truth = label_map(lesions, breast.grid) != 0
    counted = truth | (breast.array != 0)
    box = bounding_box(counted)
    return count_pixels(resample(heat, breast.grid.cropped(box))[counted[box]], truth[box][counted[box]])


def _picture(exam: DceExam, region: Region) -> tuple[Array, Array]:
    axis = slice_axis(exam.grid)
    wide, mask = region.widened(max(10, (_PICTURE_MM - max(region.mask.shape * exam.grid.spacing_mm)) / 2))
    early = early_and_late_of(exam.phases)[0] if exam.posts else 0
    index = np.moveaxis(mask, axis, 0).sum(axis=(1, 2)).argmax()
    pre, post = (exam.phases[phase].array[wide].take(index, axis).astype(np.float32) for phase in (0, early))
    # Standard order runs from the feet up, and a picture from the head down.
    image, outline = (plane[:: -1 if axis else 1] for plane in (post - pre, mask.take(index, axis)))
    _, y, x = bounding_box(outline[None])
    return image, np.array([x.start, y.start, x.stop, y.stop])
