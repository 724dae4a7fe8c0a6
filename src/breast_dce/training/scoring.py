"""How well a heatmap finds the lesions of held-out slices.

Each slice is cut to a window at a random place, since public slices are often centred on their tumour. A candidate is
a local maximum of the heat. It is right if it lies in the box, and further ones in the same box are ignored.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from breast_dce.core.grid import Array
from breast_dce.inference.slice_heat import CELL_PX
from breast_dce.metrics.detection import Candidates
from breast_dce.networks.inputs import PIXEL_MM, detector_input
from breast_dce.training.slices import LabelledSlice

Heat = Callable[[Tensor], Array]
"""From (n, 3, y, x) inputs to (n, y / 2, x / 2) heat."""

_SMALL_BOX_MM = 33.4
_WINDOW_SHARE = 0.7
_PEAK_CELLS = 7


def heat_peaks(heat: Array) -> tuple[Array, Array]:
    """The local maxima of a slice's heat: their (n, 2) x-y positions in input pixels, and their scores."""
    peaks, count = ndimage.label((heat == ndimage.maximum_filter(heat, _PEAK_CELLS)) & (heat > 0))
    cells = np.array(ndimage.maximum_position(heat, peaks, range(1, count + 1)), int).reshape(-1, 2)
    return (cells[:, ::-1] + 0.5) * CELL_PX, heat[*cells.T]


def find_candidates(heat: Heat, slices: Sequence[LabelledSlice]) -> Candidates:
    rng = np.random.default_rng(0)
    parts = []
    for labelled in slices:
        phases, boxes = _off_centre(labelled, rng)
        peaks = heat_peaks(heat(detector_input(torch.from_numpy(phases))[None])[0])
        parts.append(Candidates.of_slice(*peaks, boxes).with_labels(labelled.complete))
    return Candidates.joined(parts)


def held_out_figures(heat: Heat, threshold: float, slices: Sequence[LabelledSlice]) -> dict[str, float | None]:
    """Figures for a model card, beside those of the brightest spot on the same windows."""
    small = [one for one in slices if one.box is not None and (one.box[2] - one.box[0]) * PIXEL_MM <= _SMALL_BOX_MM]
    candidates = find_candidates(heat, slices)
    figures: dict[str, Any] = {
        "patients": len({labelled.patient for labelled in slices}),
        "slices": len(slices),
        "sensitivity": np.mean(candidates.found >= threshold),
        "false_candidates_per_slice": np.sum(candidates.false >= threshold) / (candidates.slices or math.nan),
        "average_precision": candidates.average_precision(),
        "average_precision_of_brightest_spot": find_candidates(brightest_spot, slices).average_precision(),
        "small_box_slices": len(small),
    }
    for name, method in (("average_precision", heat), ("average_precision_of_brightest_spot", brightest_spot)):
        figures[f"small_box_{name}"] = find_candidates(method, small).average_precision() if small else None
    return {
        name: None if value is None or math.isnan(value) else round(np.asarray(value).item(), 3)
        for name, value in figures.items()
    }


def brightest_spot(inputs: Tensor) -> Array:
    """The baseline that needs no training: the smoothed early subtraction."""
    smooth = ndimage.gaussian_filter(inputs[:, 0].numpy(), (0, 3, 3))
    return smooth.reshape(len(smooth), -1, CELL_PX, smooth.shape[2] // CELL_PX, CELL_PX).mean(axis=(2, 4))


def _off_centre(labelled: LabelledSlice, rng: np.random.Generator) -> tuple[Array, Array]:
    """A window that holds the middle of the largest box, and the boxes that reach into it."""
    size_xy = np.array(labelled.phases.shape[:0:-1])
    window = (size_xy * _WINDOW_SHARE / CELL_PX).round().astype(int) * CELL_PX
    low, high = np.zeros(2), size_xy - window
    if labelled.box is not None:
        middle = (labelled.box[:2] + labelled.box[2:]) / 2
        low, high = np.clip(middle - window, 0, high), np.clip(middle, 0, high)
    x, y = rng.uniform(low, high).round().astype(int)
    phases = labelled.phases[:, y : y + window[1], x : x + window[0]]
    boxes = labelled.boxes - (x, y, x, y)
    return phases, boxes[((boxes[:, 2:] > 0) & (boxes[:, :2] < window)).all(axis=1)]
