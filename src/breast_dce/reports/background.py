"""Pictures of background enhancement: the BPE map, and each breast's slab MIPs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from breast_dce.core.orientation import slice_axis
from breast_dce.measure.background import SLAB_NAMES, bpe_voxels, slab_mips
from breast_dce.measure.parenchyma import BPE_THRESHOLD_PERCENT
from breast_dce.reports.panels import PLANE_NAMES, Panel, View
from breast_dce.reports.pixels import grey_uri, label_uri
from breast_dce.reports.scene import Scene


class Band(NamedTuple):
    name: str
    colour: str


_EDGES_PERCENT = (BPE_THRESHOLD_PERCENT, 60.0, 100.0)
BPE_BANDS = (
    Band(f"up to {BPE_THRESHOLD_PERCENT:.0f}%, not counted as enhancing", "#4a7fd6"),
    Band("up to 60%", "#ffe14d"),
    Band("up to 100%", "#ff9a2e"),
    Band("more", "#f0372f"),
)
"""The same on every exam."""


def bpe_panels(scene: Scene) -> list[Panel]:
    """The map on the early phase, in the slices that divide the measured tissue into thirds."""
    measured = bpe_voxels(scene.analysis)
    if measured is None or not measured[1].size:
        return []
    (voxels, percent), axis = measured, slice_axis(scene.grid)
    indices = np.unique(np.quantile(voxels[axis], [1 / 3, 2 / 3], method="nearest")).tolist()
    views = [View.of_slice(scene.grid, scene.box, axis, index) for index in indices]
    white = float(np.percentile([view.cut(scene.phase("early")) for view in views], 99.5))
    panels = []
    for view in views:
        own = voxels[axis] == view.box[axis].start
        bands = np.zeros(scene.grid.cropped(view.box).shape, np.uint8)
        there = tuple(index[own] - part.start for index, part in zip(voxels, view.box, strict=True))
        bands[there] = 1 + np.searchsorted(_EDGES_PERCENT, percent[own])
        images = {
            "base": grey_uri(view.cut(scene.phase("early")), 0, white),
            "bpe": label_uri(view.hang(bands.squeeze(axis)), [band.colour for band in BPE_BANDS], 0.75),
        }
        panels.append(Panel(view, f"{PLANE_NAMES[axis].capitalize()}, {view.place}", images))
    return panels


def slab_rows(scene: Scene) -> list[list[Panel]]:
    """A row for each breast. The window follows unenhanced gland, so that stronger enhancement looks brighter."""
    rows = []
    for side, slabs in slab_mips(scene.analysis).items():
        row = []
        for name in SLAB_NAMES:
            slab = getattr(slabs, name)
            view = View(slab.grid, tuple(slice(0, size) for size in slab.grid.shape), 0)
            image = grey_uri(view.cut(slab.array), 0, 1.5 * scene.tissue_level)
            row.append(Panel(view, f"{side.capitalize()} breast, {name}", {"base": image}))
        rows.append(row)
    return rows
