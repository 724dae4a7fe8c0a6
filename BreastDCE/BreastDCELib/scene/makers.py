"""The overlays that a result has to offer, each as a function that makes its volume."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from breast_dce.core.grid import Grid, Volume
from breast_dce.core.result import YoloBox
from breast_dce.measure.background import bpe_map
from breast_dce.measure.kinetics import curve_map
from breast_dce.measure.parenchyma import BPE_THRESHOLD_PERCENT
from breast_dce.measure.timing import early_and_late_of
from breast_dce.workflows.session import Session
from BreastDCELib.scene.overlays import BOXES, BPE, FGT, KINETICS


def overlay_makers(session: Session) -> dict[str, Callable[[], Volume]]:
    stored = session.stored
    heatmaps = {name: stored.heatmaps[name] for name in ("fused", "resnet", "yolo") if name in stored.heatmaps}
    makers = {name: lambda volume=volume: volume for name, volume in heatmaps.items()}
    if "yolo" in heatmaps:
        makers[BOXES] = lambda: _drawn_boxes(stored.boxes, heatmaps["yolo"].grid)
    early, late = early_and_late_of(stored.exam.phases) if stored.contrast.arrived else (0, None)
    if late is not None:
        makers[KINETICS] = lambda: Volume(curve_map(session.analysis, early, late), session.grid)
    # Both have holes where the detectors marked lesions.
    if not session.blind:
        makers[FGT] = lambda: Volume(session.masks["fgt"].copy(), session.grid)
        if early:
            makers[BPE] = lambda: _enhancing(bpe_map(session.analysis))
    return makers


def _enhancing(percent: Volume) -> Volume:
    """The voxels that count for BPE, in whole percent, which take a quarter of the memory."""
    counted = percent.array > BPE_THRESHOLD_PERCENT
    whole = np.zeros(percent.grid.shape, np.uint8)
    whole[counted] = np.minimum(percent.array[counted], 255)
    return Volume(whole, percent.grid)


def _drawn_boxes(boxes: Sequence[YoloBox], grid: Grid) -> Volume:
    """Each box's frame on its slice, with its confidence as the value."""
    frames = np.zeros(grid.shape, np.float32)
    for box in sorted(boxes, key=lambda box: box.confidence):
        corners = np.clip(np.rint(grid.to_index(box.corners_lps_mm)).astype(int), 0, np.subtract(grid.shape, 1))
        low, high = corners.min(axis=0), corners.max(axis=0)
        block = frames[tuple(map(slice, low, high + 1))]
        for axis in np.flatnonzero(high > low):
            np.moveaxis(block, axis, 0)[[0, -1]] = box.confidence
    return Volume(frames, grid)
