"""The exam before it has a result: its first images, and each result as the engine writes it."""

from __future__ import annotations

import uuid
from pathlib import Path
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from breast_dce.core.errors import InputError
from breast_dce.core.exam import Timing
from breast_dce.core.grid import Array
from breast_dce.core.masks import SUPERFICIAL, Masks
from breast_dce.core.orientation import standardized
from breast_dce.io.nifti import read_volume
from BreastDCELib.scene.hanging import Hanging
from BreastDCELib.scene.images import Images
from BreastDCELib.scene.labels import Labels, Look
from BreastDCELib.scene.layout import MIP
from BreastDCELib.scene.nodes import Nodes
from BreastDCELib.scene.outlines import STATUS_COLOURS
from BreastDCELib.scene.overlays import Overlays


class Preview:
    """Nothing in it can be edited."""

    def __init__(self, folder: Path, found: dict[str, Any]) -> None:
        volumes = {phase: read_volume(folder / f"phase-{phase}.nii") for phase in found["shown"]}
        grid, times_s = volumes[0].grid, [phase["time_s"] for phase in found["phases"]]
        self.nodes = Nodes(uuid.uuid4().hex)
        self.hanging = Hanging(self.nodes, grid, self._click)
        arrays = {phase: volume.array for phase, volume in volumes.items()}
        self.images = Images(self.nodes, self.hanging, grid, arrays, times_s, Timing(found["injection_s"]))
        self.images.project(None, set_windows=True)
        self.overlays = Overlays(self.nodes, self.hanging)
        self.hanging.frame(grid)
        self._masks: Masks | None = None
        self._lesions: Labels | None = None

    def arrived(self, path: Path) -> None:
        name, images = path.name.partition(".")[0], self.images
        early = f"phase-{images.early}" if images.early else None
        if name not in (early, "body", "heatmap-fused", "lesions"):
            return
        try:
            volume = standardized(read_volume(path))
        except InputError:
            # The analysis has ended and moved the file. Its whole result is about to be shown.
            return
        if name == "heatmap-fused":
            self.overlays.makers["fused"] = lambda: volume
            self.overlays.show("fused")
        elif name == "lesions":
            self._lesions = Labels(self.nodes, _("Lesions"), images.grid, images.subtraction)
            ids, colour = range(1, int(volume.array.max()) + 1), STATUS_COLOURS["unreviewed"]
            self._lesions.show(volume.array, {i: Look(_("Lesion {id}").format(id=i), colour) for i in ids})
        elif name == "body":
            tissue = (volume.array == SUPERFICIAL).view(np.uint8)
            self._masks = Masks(images.grid, volume.array, tissue, tissue, None, {})
            images.project(self._masks)
        elif not np.array_equal(volume.array[::4], images.phases[images.early][::4]):
            images.replace_phase(images.early, volume.array, images.phases[images.early])
            images.project(self._masks)

    def hide_overlays(self, hidden: bool) -> None:
        self.overlays.hidden = hidden
        self.overlays.show()
        if self._lesions:
            self._lesions.display.SetVisibility(not hidden)

    def close(self) -> None:
        self.hanging.close()
        self.nodes.remove()
        vars(self).clear()

    def _click(self, view: str, lps_mm: Array) -> None:
        if view == MIP and (found := self.images.behind_mip(lps_mm)) is not None:
            self.hanging.jump(found)
