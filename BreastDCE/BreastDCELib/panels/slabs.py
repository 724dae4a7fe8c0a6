"""The slab MIPs of each breast, as small pictures beside the BPE grade."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import qt

from breast_dce.core.grid import Volume
from breast_dce.core.masks import SIDE_LABELS, Side
from breast_dce.measure.background import SLAB_NAMES, Slabs, slab_mips
from BreastDCELib import application

if TYPE_CHECKING:
    from BreastDCELib.panels.base import Step

_PIXELS = 110


class SlabPictures:
    def __init__(self, step: Step) -> None:
        self._step = step
        self._drawn: Any = None
        step.main.connect(step.ui.slabFold, "contentsCollapsed(bool)", lambda collapsed: None)

    def refresh(self) -> None:
        """They have the window of the MIP, so weak enhancement looks weak."""
        step, case = self._step, self._step.logic.case
        if case is None and self._drawn:
            self._drawn = None
            self._draw({}, 1)
        elif case and step.main.step is step and not step.ui.slabFold.collapsed and case.measured:
            white = case.images.mip.GetDisplayNode().GetWindowLevelMax()
            if (basis := (case.session.analysis.masks, white)) != self._drawn:
                self._drawn = basis
                self._draw(slab_mips(case.session.analysis), white)

    def _draw(self, slabs: dict[Side, Slabs], white: float) -> None:
        for side in SIDE_LABELS:
            for name in SLAB_NAMES:
                picture = _picture(getattr(slabs[side], name), white) if side in slabs else qt.QPixmap()
                getattr(self._step.ui, f"{side}{name.capitalize()}Slab").setPixmap(picture)


def _picture(slab: Volume, white: float) -> Any:
    """By way of a file, since PythonQt cannot hand an array's memory to Qt."""
    grey = np.clip(255 * slab.array[0] / max(white, 1e-6), 0, 255).astype(np.uint8)
    with tempfile.TemporaryDirectory(dir=application.temporary_folder()) as scratch:
        path = Path(scratch, "slab.pgm")
        path.write_bytes(b"P5 %d %d 255\n" % grey.shape[::-1] + grey.tobytes())
        image = qt.QImage(str(path))
    size_mm = grey.shape * slab.grid.spacing_mm[1:]
    height, width = (max(round(_PIXELS * mm / size_mm.max()), 1) for mm in size_mm.tolist())
    return qt.QPixmap.fromImage(image.scaled(width, height, qt.Qt.IgnoreAspectRatio, qt.Qt.SmoothTransformation))
