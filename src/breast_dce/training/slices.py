"""Labelled slices, as detectors are trained and scored on them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from breast_dce.core.grid import Array, bounding_box
from breast_dce.io.slice_table import SliceRow
from breast_dce.metrics.groups import grouped
from breast_dce.networks.inputs import PIXEL_MM, tissue_level
from breast_dce.training.labels import is_complete
from breast_dce.training.spool import on_disk

REQUIRED_COLUMNS = ("mm_per_px", "pre", "post1")
_SEARCHED_MARGIN_PX = 4
_CONTEXT_PX = 8


@dataclass(frozen=True, eq=False)
class LabelledSlice:
    """``phases`` is (3, y, x): pre, early and late in units of the patient's tissue level, at ``PIXEL_MM``.

    ``box`` is x0, y0, x1, y1 in those pixels, or None without a lesion. ``other_boxes`` are the smaller lesions on
    the slice, and ``lesion`` is the mask of all, where their outlines are known. ``table_px_per_px`` is along
    x and y. Unless it is ``complete``, the slice may show further lesions.
    """

    patient: str
    phases: Array
    box: Array | None
    table_px_per_px: tuple[float, float] = (1, 1)
    other_boxes: tuple[Array, ...] = ()
    lesion: Array | None = None
    complete: bool = True

    @property
    def boxes(self) -> Array:
        """(n, 4), with a row for each lesion."""
        return np.reshape([] if self.box is None else [self.box, *self.other_boxes], (-1, 4))


def load_slices(rows: Sequence[SliceRow]) -> list[LabelledSlice]:
    """``each_slice``, with the images mapped from disk."""
    light = []

    def images() -> Iterator[Array]:
        for one in each_slice(rows):
            light.append((replace(one, phases=np.empty(0), lesion=None), one.lesion is not None))
            yield from (one.phases,) if one.lesion is None else (one.phases, one.lesion)

    mapped = iter(on_disk(images()))
    return [replace(one, phases=next(mapped), lesion=next(mapped) if outlined else None) for one, outlined in light]


def each_slice(rows: Sequence[SliceRow]) -> Iterator[LabelledSlice]:
    """Patient by patient. In a slice table, ``post1`` is the early phase and the last post-contrast image the late."""
    for own in grouped(rows, lambda row: row.patient).values():
        if own[0].exam:
            yield from (_as_searched(_resampled(row), _mask(row, "breast")) for row in own)
        else:
            slices = [_resampled(row) for row in own]
            level = tissue_level(np.concatenate([one.phases[0].ravel() for one in slices]))
            yield from (replace(one, phases=one.phases / level) for one in slices)


def _resampled(row: SliceRow) -> LabelledSlice:
    last = max(int(name.removeprefix("post")) for name in row.images if name.startswith("post"))
    images = np.stack(
        [row.read(name) for name in (("pre", "early", "late") if row.exam else ("pre", "post1", f"post{last}"))]
    )
    phases = _resized(images, row)
    size = phases.shape[:0:-1]
    scale = (images.shape[2] / size[0], images.shape[1] / size[1])
    largest_first = sorted(row.boxes_px, key=lambda box: box != row.box_px)
    boxes = [np.divide(box, scale * 2).clip(0, size * 2) for box in largest_first]
    lesion = _mask(row, "lesion") if "lesion" in row.images else None
    return LabelledSlice(
        row.patient, phases, boxes[0] if boxes else None, scale, tuple(boxes[1:]), lesion, is_complete(row)
    )


def _resized(images: Array, row: SliceRow) -> Array:
    assert row.mm_per_px is not None
    size = [max(1, round(side * row.mm_per_px / PIXEL_MM)) for side in images.shape[1:]]
    return functional.interpolate(torch.from_numpy(images)[None], size, mode="bilinear", antialias=True)[0].numpy()


def _mask(row: SliceRow, channel: str) -> Array:
    return _resized(row.read(channel).clip(0, 1)[None], row)[0] >= 0.5


def _as_searched(whole: LabelledSlice, breast: Array) -> LabelledSlice:
    """As inference shows it: cut to the breasts, and without the enhancement of anything else, such as the heart."""
    for x0, y0, x1, y1 in whole.boxes:
        breast[int(y0) : int(y1) + 1, int(x0) : int(x1) + 1] = True
    searched = ndimage.binary_dilation(breast, iterations=_SEARCHED_MARGIN_PX)
    _, rows, columns = bounding_box(breast[None] | ~breast.any(), _CONTEXT_PX)
    corner = (columns.start, rows.start)
    return replace(
        whole,
        phases=np.where(searched, whole.phases, whole.phases[0])[:, rows, columns].copy(),
        box=None if whole.box is None else whole.box - corner * 2,
        other_boxes=tuple(box - corner * 2 for box in whole.other_boxes),
        lesion=None if whole.lesion is None else whole.lesion[rows, columns],
    )
