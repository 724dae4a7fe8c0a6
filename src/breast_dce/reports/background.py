"""Pictures of background enhancement: the BPE map, and each breast's slab MIPs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from breast_dce.core.orientation import slice_axis
from breast_dce.measure.background import SLAB_NAMES, bpe_map, slab_mips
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
    percent = bpe_map(scene.analysis)
    if percent is None:
        return []
    axis = slice_axis(scene.grid)
    measured = percent.array[scene.box] != 0
    filled = np.cumsum([np.count_nonzero(plane) for plane in np.moveaxis(measured, axis, 0)])
    if not filled[-1]:
        return []
    indices = np.unique(np.searchsorted(filled, filled[-1] * np.array([1 / 3, 2 / 3]))).tolist()
    views = [View.of_slice(scene.grid, scene.box, axis, scene.box[axis].start + index) for index in indices]
    white = float(np.percentile([view.cut(scene.phase("early")) for view in views], 99.5))
    panels = []
    for view in views:
        rise = view.cut(percent.array)
        bands = (rise != 0) * (1 + np.searchsorted(_EDGES_PERCENT, rise))
        images = {
            "base": grey_uri(view.cut(scene.phase("early")), 0, white),
            "bpe": label_uri(bands, [band.colour for band in BPE_BANDS], 0.75),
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
