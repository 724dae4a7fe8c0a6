"""Maximum intensity projections of the early subtraction, without the chest and so without the heart."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from breast_dce.core.grid import Array, Box
from breast_dce.core.masks import SIDE_LABELS
from breast_dce.measure.projection import shown, with_nodes_shown
from breast_dce.measure.regions import Region
from breast_dce.reports.panels import Mark, Panel, View, extent_mm
from breast_dce.reports.pixels import grey_uri
from breast_dce.reports.scene import Scene, box_around

MARK_ROOM_MM = 7.0
AXILLA_MM = 45.0
"""How far projections reach behind and above the other pictures, to take in the lymph nodes."""


def projection_rows(scene: Scene) -> list[list[Panel]]:
    """Two breasts get a wide axial picture above the others. One breast gets all three in a row."""
    if "early" not in scene.phase_of_role:
        return []
    scene = _with_axillae(scene)
    halves = _halves(scene)
    axial, coronal, sagittals = _project(scene, list(halves.values()))
    white = max(float(np.percentile(axial, 99.9)), 1.2 * scene.tissue_level)

    def panel(box: Box, axis: int, image: Array, caption: str) -> Panel:
        view = View(scene.grid, box, axis)
        images = {"base": grey_uri(view.hang(image), 0, white)}
        lesions, nodes, dismissed = (_rings(one, view) for one in (scene.regions, scene.nodes, scene.dismissed))
        others = {"node": nodes, "dismissed": dismissed}
        return Panel(view, caption, images, marks=lesions, nipples=_nipple_marks(scene, view), candidates=others)

    sides = [
        panel((*scene.box[:2], half), 2, image, f"{name}, sagittal")
        for (name, half), image in zip(halves.items(), sagittals, strict=True)
    ]
    above, front = panel(scene.box, 0, axial, "Axial"), panel(scene.box, 1, coronal, "Coronal, facing the patient")
    return [[above], [sides[0], front, sides[1]]] if len(sides) == 2 else [[*sides, above, front]]


def _with_axillae(scene: Scene) -> Scene:
    stops = np.minimum([part.stop for part in scene.box] + np.ceil(AXILLA_MM / scene.grid.spacing_mm), scene.grid.shape)
    z, y, x = scene.box
    wider = (slice(z.start, int(stops[0])), slice(y.start, int(stops[1])), x)
    return replace(scene, box=box_around([wider, *(node.widened(MARK_ROOM_MM)[0] for node in scene.nodes.values())]))


def _halves(scene: Scene) -> dict[str, slice]:
    """The x range of each breast's sagittal projection."""
    whole = scene.box[2]
    labels = scene.analysis.masks.breast[scene.box][::2, ::2]
    columns = {side: np.flatnonzero((labels == label).any(axis=(0, 1))) for side, label in SIDE_LABELS.items()}
    right, left = columns["right"], columns["left"]
    if right.size and left.size and right[0] < left[0] and right[-1] < left[-1]:
        split = whole.start + int(right[-1] + left[0] + 1) // 2
        return {"Right breast": slice(whole.start, split), "Left breast": slice(split, whole.stop)}
    if bool(right.size) == bool(left.size):
        return {"Whole scan": whole}
    return {"Right breast" if right.size else "Left breast": whole}


def _project(scene: Scene, halves: list[slice]) -> tuple[Array, Array, Array]:
    masks = with_nodes_shown(scene.analysis.masks, scene.analysis.candidates)
    pre, early = scene.phase("pre")[scene.box], scene.phase("early")[scene.box]
    depth, height, width = pre.shape
    axial, coronal = np.zeros((height, width), np.float32), np.zeros((depth, width), np.float32)
    sagittals = np.zeros((len(halves), depth, height), np.float32)
    starts = [half.start - scene.box[2].start for half in halves]
    for z in range(depth):
        plane = early[z] - pre[z]
        plane *= shown(masks, (slice(scene.box[0].start + z, scene.box[0].start + z + 1), *scene.box[1:]))[0]
        np.maximum(axial, plane, out=axial)
        coronal[z] = plane.max(axis=0)
        sagittals[:, z] = np.maximum.reduceat(plane, starts, axis=1).T
    return axial, coronal, sagittals


def _nipple_marks(scene: Scene, view: View) -> tuple[Mark, ...]:
    """Clock hours and depths are only as right as the nipples, so the reader is shown where they were found."""
    indices = {side: scene.grid.to_index(lps_mm) for side, lps_mm in scene.analysis.masks.nipples_lps_mm.items()}
    return tuple(
        view.mark(side, index, np.zeros(3))
        for side, index in indices.items()
        if view.box[2].start <= index[2] < view.box[2].stop
    )


def _rings(regions: dict[int, Region], view: View) -> tuple[Mark, ...]:
    marks = []
    for label, region in regions.items():
        middle = np.array([(part.start + part.stop - 1) / 2 for part in region.box])
        if all(part.start <= at < part.stop for part, at in zip(view.box, middle, strict=True)):
            marks.append(view.mark(str(label), middle, 1.15 * extent_mm(view.grid, region.box) + MARK_ROOM_MM))
    return tuple(marks)
