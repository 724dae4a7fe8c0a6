"""Pictures by which a reader can judge the masks and the motion correction."""

from __future__ import annotations

import numpy as np

from breast_dce.core.grid import Array
from breast_dce.core.masks import CHEST, OTSU_BREAST, SIDE_LABELS
from breast_dce.core.orientation import slice_axis
from breast_dce.measure.parenchyma import gland_mask
from breast_dce.reports.panels import PLANE_NAMES, Panel, View, fullest_slice
from breast_dce.reports.pixels import grey_uri, label_uri
from breast_dce.reports.scene import Scene

FGT_COLOUR = "#ff5fd2"


def mask_rows(scene: Scene) -> list[list[Panel]]:
    """Four slices that divide the breast volume evenly, in two rows if they are wide."""
    axis = slice_axis(scene.grid)
    breast = np.moveaxis(scene.analysis.masks.breast[scene.box], axis, 0)[:, ::4, ::4]
    filled = np.cumsum(np.count_nonzero(breast, axis=(1, 2)) + 1e-6)
    indices = np.unique(np.searchsorted(filled, filled[-1] * np.array([0.125, 0.375, 0.625, 0.875]))).tolist()
    views = [View.of_slice(scene.grid, scene.box, axis, scene.box[axis].start + index) for index in indices]
    white = float(np.percentile([view.cut(scene.phase("pre")) for view in views], 99.5))
    gland = gland_mask(scene.analysis)
    panels = [_mask_panel(scene, view, white, gland) for view in views]
    height_mm, width_mm = views[0].size_mm
    return [panels[:2], panels[2:]] if width_mm > 1.1 * height_mm and len(panels) == 4 else [panels]


def registration_panels(scene: Scene) -> list[Panel]:
    """The signed subtraction of the phase that moved most, before and after. Empty if no phase was corrected."""
    analysis = scene.analysis
    moved_mm = {post: motion.mean_mm for post, motion in enumerate(analysis.motion) if motion and motion.applied}
    if not moved_mm:
        return []
    post = max(moved_mm, key=lambda post: moved_mm[post])
    axis = slice_axis(scene.grid)
    if scene.regions:
        region = next(iter(scene.regions.values()))
        index = region.box[axis].start + fullest_slice(region.mask, axis)
    else:
        index = scene.box[axis].start + fullest_slice(analysis.masks.breast[scene.box], axis)
    view = View.of_slice(scene.grid, scene.box, axis, index)
    pre = view.cut(scene.phase("pre"))
    versions = {"as scanned": analysis.raw_posts[post], "corrected": analysis.exam.posts[post].array}
    return [
        Panel(
            view,
            f"Phase {post + 1} minus pre-contrast, {name}",
            {"base": grey_uri(view.cut(array) - pre, -scene.tissue_level, scene.tissue_level)},
        )
        for name, array in versions.items()
    ]


def _mask_panel(scene: Scene, view: View, white: float, gland: Array) -> Panel:
    masks = scene.analysis.masks
    breast = view.cut(masks.breast)
    images = {
        "base": grey_uri(view.cut(scene.phase("pre")), 0, white),
        "fgt": label_uri((view.cut(gland) != 0) & (breast != 0), [FGT_COLOUR], 0.4),
    }
    outlines = {
        "otsu": view.outline(view.cut(scene.analysis.otsu) == OTSU_BREAST),
        "chest": view.outline(view.cut(masks.body) == CHEST),
        "breast": "".join(view.outline(breast == label) for label in SIDE_LABELS.values()),
    }
    if scene.regions and masks.lesions is not None:
        outlines["lesion"] = view.outline(view.cut(masks.lesions) != 0)
    return Panel(view, f"{PLANE_NAMES[view.axis].capitalize()}, {view.place}", images, outlines)
