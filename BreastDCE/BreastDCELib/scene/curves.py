"""The plot: the selected lesion's worst and mean curve, and the curve under the pointer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from breast_dce.core.exam import Timing
from breast_dce.core.findings import Curve, Lesion
from breast_dce.measure.curves import describe_curve
from breast_dce.measure.reshape import voxel_at
from breast_dce.measure.timing import early_and_late
from breast_dce.reports import wording
from BreastDCELib.scene.images import Images
from BreastDCELib.scene.layout import CURVE, LINKED, MIP
from BreastDCELib.scene.nodes import Nodes, flipped

POINTER_REACH_MM = 1.5
DARK_SHARE = 0.1
"""Of the tissue's signal. In anything darker, such as air, a percentage is only noise."""
_STEP_PERCENT = 50


class Curves:
    def __init__(self, nodes: Nodes, images: Images, times_s: Sequence[float | None], timing: Timing) -> None:
        self.pointer: Curve | None = None
        self._images = images
        self._roles = early_and_late(times_s, timing) if len(times_s) > 1 else None
        self._x = np.array(images.seconds or range(len(times_s)), float)
        self._curves: dict[str, Curve] = {}
        self._lesion_title = ""
        self.chart = nodes.add("vtkMRMLPlotChartNode", _("Enhancement"))
        self.chart.SetXAxisTitle(_("Seconds since injection (estimated)") if images.seconds else _("Phase"))
        self.chart.SetYAxisTitle(_("Enhancement (%)"))
        self.chart.SetXAxisRangeAuto(False)
        self.chart.SetYAxisRangeAuto(False)
        self.chart.SetXAxisRange(0, 1.04 * max(self._x[-1], 1))
        self.chart.SetTitleFontSize(13)
        self.series = {
            "worst": _series(nodes, _("Worst"), (0.85, 0.15, 0.15)),
            "mean": _series(nodes, _("Mean"), (0.45, 0.45, 0.45)),
            "pointer": _series(nodes, _("Pointer"), (0.1, 0.4, 0.9)),
        }
        if view := slicer.mrmlScene.GetSingletonNode(CURVE, "vtkMRMLPlotViewNode"):
            view.SetPlotChartNodeID(self.chart.GetID())
        self._crosshair = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCrosshairNode")
        if self._crosshair and self._roles:
            nodes.observe(self._crosshair, self._crosshair.CursorPositionModifiedEvent, self._follow_pointer)
        self.show_lesion(None)

    def show_lesion(self, lesion: Lesion | None) -> None:
        kinetics = lesion and lesion.kinetics
        self._curves = {"worst": kinetics.worst, "mean": kinetics.mean} if kinetics else {}
        self._lesion_title = _("Lesion {id}").format(id=lesion.id) if lesion and kinetics else ""
        self._draw(self._curves)

    def _follow_pointer(self) -> None:
        view, ras = self._crosshair.GetCursorPositionXYZ([0.0] * 3), [0.0] * 3
        lps_mm = None
        if view and view.GetLayoutName() in (*LINKED, MIP) and self._crosshair.GetCursorPositionRAS(ras):
            lps_mm = self._images.behind_mip(flipped(ras)) if view.GetLayoutName() == MIP else flipped(ras)
        self.pointer = None if lps_mm is None else self._curve_at(lps_mm)
        self._draw({"pointer": self.pointer} if self.pointer else {})

    def _curve_at(self, lps_mm: Any) -> Curve | None:
        images = self._images
        index = voxel_at(images.grid, lps_mm)
        if index is None or self._roles is None:
            return None
        reaches = (POINTER_REACH_MM / images.grid.spacing_mm).astype(int)
        box = tuple(slice(max(i - reach, 0), i + reach + 1) for i, reach in zip(index, reaches, strict=True))
        signal = [float(array[box].mean()) for array in images.phases.values()]
        return describe_curve(signal, *self._roles) if signal[0] > DARK_SHARE * images.tissue_level else None

    def _draw(self, changed: dict[str, Curve]) -> None:
        curves = self._curves | ({"pointer": self.pointer} if self.pointer else {})
        with slicer.util.NodeModify(self.chart):
            for name, curve in changed.items():
                table = self.series[name].GetTableNode()
                with slicer.util.NodeModify(table):
                    slicer.util.updateTableFromArray(table, [self._x, np.array(curve.enhancement_percent)], ["x", "y"])
            for name, series in self.series.items():
                if name in curves and not self.chart.HasPlotSeriesNodeID(series.GetID()):
                    self.chart.AddAndObservePlotSeriesNodeID(series.GetID())
                elif name not in curves and self.chart.HasPlotSeriesNodeID(series.GetID()):
                    self.chart.RemovePlotSeriesNodeID(series.GetID())
            # The axis moves in steps and only when it must, so that curves can be compared by eye.
            values = np.array([0, *(value for curve in curves.values() for value in curve.enhancement_percent)])
            top = max(np.ceil(1.2 * values.max() / _STEP_PERCENT), 4) * _STEP_PERCENT
            self.chart.SetYAxisRange(np.floor((values.min() + 5) / _STEP_PERCENT) * _STEP_PERCENT, top)
            self.chart.SetTitle(wording.course(self.pointer) if self.pointer else self._lesion_title)


def _series(nodes: Nodes, name: str, colour: tuple[float, float, float]) -> Any:
    table = nodes.add("vtkMRMLTableNode", name)
    slicer.util.updateTableFromArray(table, [np.zeros(1), np.zeros(1)], ["x", "y"])
    series = nodes.add("vtkMRMLPlotSeriesNode", name)
    series.SetAndObserveTableNodeID(table.GetID())
    series.SetPlotType(series.PlotTypeScatter)
    series.SetXColumnName("x")
    series.SetYColumnName("y")
    series.SetColor(*colour)
    series.SetLineWidth(2)
    return series
