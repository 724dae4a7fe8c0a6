"""A table's rows as the lesion study's scans: whole axial slices with their Otsu mask, or pieces cut from a breast."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from statistics import median

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array
from breast_dce.core.masks import OTSU_BREAST
from breast_dce.imaging.otsu import otsu_mask
from breast_dce.inference.study_detectors import box_pixels
from breast_dce.inference.study_slices import WHOLE_SLICE_MM, Field, StudySlice
from breast_dce.io.slice_table import SliceRow
from breast_dce.io.table import listed
from breast_dce.metrics.groups import grouped
from breast_dce.networks.inputs import tissue_level
from breast_dce.networks.study_models import slice_image

_POSTS = ("post1", "post2", "post3")


@dataclass(frozen=True, eq=False)
class Scan:
    """The slices of one exam, or of one patient in a slice table. It has ``phases`` post-contrast phases to use."""

    rows: Sequence[SliceRow]
    phases: int
    width_mm: float

    @property
    def patient(self) -> str:
        return self.rows[0].patient

    @property
    def whole(self) -> bool:
        return self.width_mm >= WHOLE_SLICE_MM

    def slices(self, rows: Iterable[SliceRow] | None = None) -> Iterator[StudySlice]:
        """All, or those of some of its rows, one at a time."""
        level = tissue_level(np.concatenate([self._breast_sample(row) for row in self.rows]))
        for row in self.rows if rows is None else rows:
            pre, *posts = map(row.read, ("pre", *_POSTS[: self.phases]))
            yield StudySlice(slice_image(pre, posts, level), self._tissue(row, pre), _mm_per_px(row))

    def _breast_sample(self, row: SliceRow) -> Array:
        pre = row.read("pre")
        return pre[::3, ::3][self._tissue(row, pre)[::3, ::3] == OTSU_BREAST]

    def _tissue(self, row: SliceRow, pre: Array) -> Array:
        if "otsu" in row.images:
            return row.read("otsu").astype(np.uint8)
        return otsu_mask(pre[None])[0] if self.whole else np.full(pre.shape, OTSU_BREAST, np.uint8)

    def shows_lesion_outside_breast(self) -> bool:
        """On the slice with the largest lesion."""
        row = self.largest_lesion_row()
        breast = self._tissue(row, row.read("pre")) == OTSU_BREAST
        return not any(breast[mask].any() for mask in lesion_masks(row, breast.shape))

    def largest_lesion_row(self) -> SliceRow:
        return max(self.rows, key=lambda row: sum((x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in row.boxes_px))


def find_scans(rows: Sequence[SliceRow], fewest_phases: int, phases: int) -> list[Scan]:
    """All rows that cannot be served are named at once."""
    scans, problems = [], []
    for own in grouped(rows, lambda row: (row.patient, row.exam)).values():
        counts = {row.number: len(list(takewhile(row.images.__contains__, _POSTS))) for row in own}
        scan = Scan(own, min(phases, *counts.values()), own[0].read("pre").shape[1] * _mm_per_px(own[0]))
        problems += [
            f"row {number}: it has {count} post-contrast phase(s), and needs {fewest_phases} (1TP recipes need one)"
            for number, count in counts.items()
            if count < fewest_phases
        ]
        if own[0].exam and not scan.whole:
            problems.append(f"row {own[0].number}: it is {scan.width_mm:.0f} mm wide, too narrow to show both breasts")
        scans.append(scan)
    if problems:
        raise InputError(listed("The published detectors cannot use these rows:", problems))
    marked = [scan for scan in scans if scan.whole and scan.largest_lesion_row().boxes_px]
    if not rows[0].exam and 2 * sum(scan.shows_lesion_outside_breast() for scan in marked) > len(marked):
        raise InputError(
            "Most lesions lie outside the study's Otsu breast mask. Whole slices must be axial, with both breasts "
            "pointing up. Turn them, or use resnet-detector or yolo-detector, which take any slice."
        )
    return scans


def field_of(scans: Sequence[Scan], cut_out_mm: float) -> Field:
    """Each slice's own width, as in the study, if all are whole."""
    if all(scan.whole for scan in scans):
        return Field(round(median(scan.width_mm for scan in scans), 1), own=True)
    return Field(cut_out_mm, own=False)


def lesion_masks(row: SliceRow, shape: tuple[int, ...]) -> list[Array]:
    """A mask for each lesion on the slice: its outline where that is known, and else its box."""
    if "lesion" in row.images and row.boxes_px:
        labels = row.read("lesion")
        return [labels == label for label in np.unique(labels[labels > 0])]
    masks = [np.zeros(shape, bool) for _ in row.boxes_px]
    for mask, box in zip(masks, row.boxes_px, strict=True):
        mask[box_pixels(box)] = True
    return masks


def _mm_per_px(row: SliceRow) -> float:
    assert row.mm_per_px is not None
    return row.mm_per_px
