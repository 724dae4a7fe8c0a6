"""Running a detector over an exam, slice by slice in one plane."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from breast_dce.core.grid import Array, Box, Grid, bounding_box
from breast_dce.core.result import YoloBox
from breast_dce.imaging.resample import as_tensor, resample_tensor
from breast_dce.inference.slice_heat import CELL_PX, SliceDetector
from breast_dce.networks.inputs import detector_input

_CONTEXT_CELLS = 3
_SIDE_STEP_CELLS = 16
_MIN_REPORTED_CONFIDENCE = 0.1


class Plane:
    """An exam cut across ``axis``, with a slice for each layer of a heatmap's grid.

    ``phases`` are pre, early and late on the grid ``source``, and ``level`` is their tissue level. ``searched``
    is a mask on the heatmap's grid.
    """

    def __init__(
        self, phases: Sequence[Tensor], level: float, source: Grid, grid: Grid, searched: Array, axis: int
    ) -> None:
        self._grid, self._axis = grid, axis
        self._searched = np.moveaxis(searched, axis, 0)
        pixels = grid.resized([size * (1 if index == axis else CELL_PX) for index, size in enumerate(grid.shape)])
        self._phases = [resample_tensor(phase, source, pixels).div_(level).movedim(axis, 0) for phase in phases]

    def scan(self, detector: SliceDetector, wanted: Array, slices_per_batch: int) -> tuple[Array, list[YoloBox]]:
        """Heat in a mask on the heatmap's grid, and the boxes there that a YOLO is fairly sure of."""
        wanted = np.moveaxis(wanted, self._axis, 0)
        heat = np.zeros(wanted.shape, np.float32)
        boxes: list[YoloBox] = []
        for start in range(0, len(wanted), slices_per_batch):
            group = slice(start, start + slices_per_batch)
            if not (batch := (start + np.flatnonzero(wanted[group].any(axis=(1, 2)))).tolist()):
                continue
            window = _window(self._searched[group])
            heat[batch, *window], found = detector(self._inputs(batch, window))
            for index, rows in zip(batch, found, strict=False):
                boxes += self._placed(rows, index, window)
        return np.moveaxis(heat * wanted, 0, self._axis), boxes

    def _inputs(self, batch: list[int], window: Box) -> Tensor:
        rows, columns = (slice(part.start * CELL_PX, part.stop * CELL_PX) for part in window)
        inputs = detector_input(torch.stack([phase[batch, rows, columns] for phase in self._phases], dim=1))
        # A network sees far, and a bright heart would change what it makes of the breast beside it.
        searched = self._searched[batch][:, *window].repeat(CELL_PX, 1).repeat(CELL_PX, 2)
        inputs[:, :2] *= as_tensor(searched[:, None], inputs.device)
        return inputs

    def _placed(self, rows: Array, index: int, window: Box) -> list[YoloBox]:
        boxes = []
        for x0, y0, x1, y1, confidence in rows[rows[:, 4] >= _MIN_REPORTED_CONFIDENCE]:
            edges = np.array([(y0, x0), (y1, x1)]) / CELL_PX + [part.start for part in window]
            if self._searched[index, *edges.mean(axis=0).astype(int)]:
                first, last = self._grid.to_lps(np.insert(edges - 0.5, self._axis, index, axis=1)).tolist()
                boxes.append(YoloBox((tuple(first), tuple(last)), float(confidence)))
        return boxes


def _window(searched: Array) -> Box:
    """The cells around a batch's mask. Sides come in steps, because kernels are compiled anew for each shape."""
    window = []
    for part, size in zip(bounding_box(searched, _CONTEXT_CELLS)[1:], searched.shape[1:], strict=True):
        length = part.stop - part.start
        length = min(length + -length % _SIDE_STEP_CELLS, size)
        start = min(max((part.start + part.stop - length) // 2, 0), size - length)
        window.append(slice(start, start + length))
    return tuple(window)
