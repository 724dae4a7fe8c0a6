"""The training module, in a window of its own beside a ``Host``."""

import importlib
import sys

import slicer
from PySide6 import QtWidgets

from slicer_host import pythonqt, scripted
from slicer_host.application import CHECKOUT
from slicer_host.plot import PlotView


class qMRMLPlotView(QtWidgets.QStackedWidget):
    def setMRMLScene(self, scene):
        self._scene = scene

    def setMRMLPlotViewNode(self, node):
        assert node.GetScene() is self._scene
        self.addWidget(PlotView(node))


class TrainingHost:
    """It has what a ``Reader`` needs of a host."""

    def __init__(self, host, module_path=CHECKOUT / "BreastDCETraining"):
        self.qt, self.dialogs = host.qt, host.dialogs
        self.dialogs.getOpenFileName = lambda *arguments: "".join(self.dialogs.getOpenFileNames(*arguments))
        slicer.qMRMLPlotView = pythonqt.Class(qMRMLPlotView)
        sys.path.insert(0, str(module_path))
        self.module = module = importlib.import_module("BreastDCETraining")
        self.description = scripted.ModuleDescription()
        module.BreastDCETraining(self.description)
        self.window = QtWidgets.QWidget(windowTitle=self.description.title)
        QtWidgets.QVBoxLayout(self.window)
        self.widget = module.BreastDCETrainingWidget(pythonqt.wrap(self.window))
        self.widget.setup()
        self.window.resize(480, 800)
        self.window.show()
        self.widget.enter()

    def curves(self):
        return self.window.findChild(PlotView).curves()

    def close(self):
        self.widget.cleanup()
        self.window.close()
