"""The live curves. They have a scene of their own, so closing or saving the user's scene does not touch them."""

from __future__ import annotations

import colorsys
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

_HUE_STEP = 0.382
"""The golden angle, which keeps any number of hues apart."""


class Chart:
    def __init__(self) -> None:
        self.scene = slicer.vtkMRMLScene()
        self.view_node = self.scene.AddNewNodeByClass("vtkMRMLPlotViewNode")
        self._chart = self.scene.AddNewNodeByClass("vtkMRMLPlotChartNode")
        self._chart.SetXAxisTitle(_("Epoch"))
        self._chart.SetXAxisRangeAuto(False)
        self._chart.SetYAxisRangeAuto(False)
        self.view_node.SetPlotChartNodeID(self._chart.GetID())
        self._series: list[Any] = []
        self._shown: dict[str, dict[int, float]] = {}

    def show(self, curves: dict[str, dict[int, float]]) -> None:
        """``curves`` holds a value for each epoch, by the curve's name."""
        if curves == self._shown:
            return
        self._shown = {name: dict(points) for name, points in curves.items()}
        with slicer.util.NodeModify(self._chart):
            self._chart.RemoveAllPlotSeriesNodeIDs()
            self._series += map(self._new_series, range(len(self._series), len(curves)))
            last_epoch, highest = 1, 0.0
            for series, (name, points) in zip(self._series, curves.items(), strict=False):
                epochs, values = np.array(sorted(points.items())).T
                _fill(series.GetTableNode(), epochs, values)
                series.SetName(name)
                self._chart.AddAndObservePlotSeriesNodeID(series.GetID())
                last_epoch, highest = max(last_epoch, epochs[-1]), max(highest, values.max())
            self._chart.SetXAxisRange(0, last_epoch + 1)
            self._chart.SetYAxisRange(0, 1.1 * highest or 1)

    def _new_series(self, index: int) -> Any:
        table, series = map(self.scene.AddNewNodeByClass, ("vtkMRMLTableNode", "vtkMRMLPlotSeriesNode"))
        _fill(table, np.zeros(1), np.zeros(1))
        series.SetPlotType(series.PlotTypeScatter)
        series.SetAndObserveTableNodeID(table.GetID())
        series.SetXColumnName("epoch")
        series.SetYColumnName("value")
        series.SetColor(*colorsys.hsv_to_rgb((0.6 + index * _HUE_STEP) % 1, 0.85, 0.8))
        return series


def _fill(table: Any, epochs: np.ndarray, values: np.ndarray) -> None:
    with slicer.util.NodeModify(table):
        slicer.util.updateTableFromArray(table, [epochs, values], ["epoch", "value"])
