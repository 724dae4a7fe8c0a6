"""Colour over the subtraction: a heatmap, boxes, curve types or tissue, each on a fixed scale with a legend."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from breast_dce.core.grid import Volume
from breast_dce.measure.parenchyma import BPE_THRESHOLD_PERCENT
from BreastDCELib.scene.hanging import Hanging
from BreastDCELib.scene.layout import SUBTRACTION, view_ids
from BreastDCELib.scene.nodes import Nodes, image_of, set_volume

KINETICS, BOXES, FGT, BPE = "kinetics", "boxes", "fgt", "bpe"
_MEASURED = (KINETICS, FGT, BPE)
"""These follow the masks, and hold no scores."""
_TOP_BPE_PERCENT = 150
_HEAT = ((0.25, 0.05, 0.45), (0.65, 0.1, 0.4), (0.95, 0.3, 0.1), (1.0, 0.65, 0.0), (1.0, 1.0, 0.45))
_CURVES = ((0.2, 0.45, 1.0), (0.15, 0.8, 0.25), (1.0, 0.15, 0.15))


def overlay_titles() -> dict[str, str]:
    return {
        "fused": _("Fused heatmap"),
        "resnet": _("ResNet heatmap"),
        "yolo": _("YOLO heatmap"),
        BOXES: _("YOLO boxes"),
        KINETICS: _("Kinetic colours"),
        FGT: _("FGT mask"),
        BPE: _("BPE map"),
    }


class Overlays:
    """``makers`` has the overlays on offer. Each is made when first shown, or ahead of that by ``prepare_one``."""

    def __init__(self, nodes: Nodes, hanging: Hanging) -> None:
        self.makers: dict[str, Callable[[], Volume]] = {}
        self.name, self.threshold, self.opacity, self.hidden = "", 0.3, 0.5, False
        self.volumes: dict[str, Any] = {}
        self._nodes, self._hanging = nodes, hanging
        self._fresh: set[str] = set()
        self._legends: dict[str, Any] = {}
        ramp = np.column_stack(
            [np.interp(np.arange(256), np.linspace(0, 255, len(_HEAT)), part) for part in zip(*_HEAT, strict=True)]
        )
        self._heat = _colours(nodes, _("Heat"), ramp.tolist(), [str(index) for index in range(256)])
        self._curves = _colours(nodes, _("Curve types"), _CURVES, [_("persistent"), _("plateau"), _("washout")])
        self._tissue = _colours(nodes, _("Tissue"), [(1.0, 0.37, 0.82)] * 2, ["", ""])

    @property
    def shows_scores(self) -> bool:
        return self.name not in ("", *_MEASURED)

    def show(self, name: str | None = None, threshold: float | None = None, opacity: float | None = None) -> None:
        """The name "" shows none. What is not given stays as it is."""
        self.name = self.name if name is None else name if name in self.makers else ""
        self.threshold = self.threshold if threshold is None else threshold
        self.opacity = self.opacity if opacity is None else opacity
        node = self._volume(self.name) if self.name and not self.hidden else None
        if node is not None and self.shows_scores:
            node.GetDisplayNode().SetThreshold(max(self.threshold, 0.005), 2)
        # A box is a thin line, which would vanish at the opacity that suits a heatmap.
        self._hanging.overlay(node, min(2 * self.opacity, 1) if self.name == BOXES else self.opacity)
        for key, legend in self._legends.items():
            legend.SetVisibility(self.volumes[key] is node)

    def outdate_measured(self) -> None:
        self._fresh -= set(_MEASURED)
        if self.name in _MEASURED:
            self.show()

    def prepare_one(self) -> bool:
        """False when there is nothing more to do."""
        lacking = [name for name in self.makers if name not in self.volumes]
        return bool(lacking) and self._volume(lacking[0]) is not None

    def _volume(self, name: str) -> Any:
        if name not in self.volumes:
            self.volumes[name] = self._new_volume(name)
        if name not in self._fresh:
            volume = self.makers[name]()
            set_volume(self.volumes[name], image_of(volume.array), volume.grid)
            self._fresh.add(name)
        return self.volumes[name]

    def _new_volume(self, name: str) -> Any:
        node = self._nodes.add_volume(overlay_titles()[name])
        display = node.GetDisplayNode()
        colours = {KINETICS: self._curves, FGT: self._tissue}.get(name, self._heat)
        display.SetAndObserveColorNodeID(colours.GetID())
        scales = {KINETICS: (0.5, 3.5), BPE: (BPE_THRESHOLD_PERCENT, _TOP_BPE_PERCENT)}
        display.SetWindowLevelMinMax(*scales.get(name, (0, 1)))
        display.SetInterpolate(name not in (*_MEASURED, BOXES))
        display.SetThreshold(1, 255)
        display.ApplyThresholdOn()
        if name == FGT:
            return node
        legend = self._legends[name] = slicer.modules.colors.logic().AddDefaultColorLegendDisplayNode(node)
        legend.SetViewNodeIDs(view_ids(SUBTRACTION))
        legend.SetVisibility(False)
        legend.SetTitleText({KINETICS: _("Curve"), BPE: _("Rise, %")}.get(name, _("Score")))
        legend.SetSize({KINETICS: 0.16, BPE: 0.1}.get(name, 0.08), 0.17)
        legend.SetPosition(0.99, 0.03)
        legend.SetUseColorNamesForLabels(name == KINETICS)
        legend.SetLabelFormat({KINETICS: "%s", BPE: "%.0f"}.get(name, "%.1f"))
        legend.SetNumberOfLabels(3)
        for text in (legend.GetTitleTextProperty(), legend.GetLabelTextProperty()):
            text.SetFontFamilyToArial()
            text.SetFontSize(13)
        return node


def _colours(nodes: Nodes, name: str, colours: Sequence[Sequence[float]], names: Sequence[str]) -> Any:
    node = nodes.add("vtkMRMLColorTableNode", name)
    with slicer.util.NodeModify(node):
        node.SetTypeToUser()
        node.SetNumberOfColors(len(colours))
        for index, (colour, text) in enumerate(zip(colours, names, strict=True)):
            node.SetColor(index, text, *colour, 1.0)
    return node
