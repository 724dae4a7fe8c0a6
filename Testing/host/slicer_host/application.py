"""The host's window, and the ``slicer`` namespace as the desktop application fills it."""

import importlib
import os
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

import slicer
import vtk
from PySide6 import QtCore, QtWidgets

from slicer_host import pythonqt, scripted, widgets
from slicer_host.layout import LayoutManager
from slicer_host.services import Dialogs, DicomDatabase, Packaging

CHECKOUT = Path(__file__).parents[3]
_LOGICS = {
    "Colors": "vtkSlicerColorLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "SubjectHierarchy": "vtkSlicerSubjectHierarchyModuleLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "Sequences": "vtkSlicerSequencesLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Plots": "vtkSlicerPlotsLogic",
    "Texts": "vtkSlicerTextsLogic",
}


class Host:
    """One for each process. Its settings and temporary files go into ``home``."""

    def __init__(self, home, module_path=CHECKOUT / "BreastDCE", interactive=False):
        self.qt = QtWidgets.QApplication.instance() or QtWidgets.QApplication(["host"])
        self.qt.setOrganizationName("BreastDCE")
        QtCore.QSettings.setDefaultFormat(QtCore.QSettings.IniFormat)
        QtCore.QSettings.setPath(QtCore.QSettings.IniFormat, QtCore.QSettings.UserScope, str(home))
        self.dialogs, self.packaging, self.database = Dialogs(interactive), Packaging(), DicomDatabase()
        self.widget = None
        self._startup = []
        self.window = QtWidgets.QSplitter(windowTitle="BreastDCE test host")
        self.panel_area, view_area = QtWidgets.QScrollArea(widgetResizable=True), QtWidgets.QWidget()
        QtWidgets.QVBoxLayout(view_area).setContentsMargins(0, 0, 0, 0)
        self.window.addWidget(self.panel_area)
        self.window.addWidget(view_area)
        self.window.resize(1500, 900)
        self.window.setSizes([480, 1020])
        self._fill_namespace(Path(home))
        self._listen()
        self.layout = LayoutManager(view_area)
        self.window.show()
        self.window.activateWindow()
        self._load(module_path)

    def take_complaints(self):
        """The errors and warnings of Slicer's libraries, and what observers have raised, since the last call."""
        text = self._complaints.GetOutput() + "".join(self._uncaught)
        self._listen()
        return text

    def _listen(self):
        self._complaints, self._uncaught = vtk.vtkStringOutputWindow(), []
        vtk.vtkOutputWindow.SetInstance(self._complaints)
        sys.excepthook = self._on_uncaught

    def _on_uncaught(self, *error):
        self._uncaught += traceback.format_exception(*error)
        sys.__excepthook__(*error)

    def _load(self, module_path):
        sys.path.insert(0, str(module_path))
        self.module = importlib.import_module("BreastDCE")
        self.description = scripted.ModuleDescription()
        self.module.BreastDCE(self.description)
        for callback in self._startup:
            callback()
        parent = QtWidgets.QWidget()
        QtWidgets.QVBoxLayout(parent)
        self.widget = self.module.BreastDCEWidget(pythonqt.wrap(parent))
        self.widget.setup()
        self.panel_area.setWidget(parent)
        self.widget.enter()

    def _fill_namespace(self, home):
        # The wheel offers slicer.util's functions as slicer's own, which the desktop application does not.
        for name, value in vars(slicer.util).items():
            if not name.startswith("_") and getattr(slicer, name, None) is value:
                delattr(slicer, name)
        scene, application_logic, logics = _start_scene(home)
        self._logics = logics
        environment = SimpleNamespace(keys=os.environ.keys, value=os.environ.get)
        slicer.mrmlScene = self.scene = scene
        slicer.modules = SimpleNamespace(
            **{name.lower(): SimpleNamespace(logic=lambda logic=logic: logic) for name, logic in logics.items()}
        )
        slicer.app = SimpleNamespace(
            applicationLogic=lambda: application_logic,
            connect=lambda signal, callback: {"startupCompleted()": self._startup}[signal].append(callback),
            dicomDatabase=lambda: self.database,
            layoutManager=lambda: self.layout,
            processEvents=self.qt.processEvents,
            startupEnvironment=lambda: environment,
            temporaryPath=str(home),
        )
        slicer.qMRMLSegmentEditorWidget = pythonqt.Class(widgets.qMRMLSegmentEditorWidget)
        slicer.qSlicerFileDialog = SimpleNamespace(Read=0)
        slicer.util.mainWindow = lambda: pythonqt.wrap(self.window)
        slicer.util.getModuleWidget = lambda name: {"BreastDCE": self.widget}[name]
        slicer.util.getModuleLogic = lambda name: slicer.util.getModuleWidget(name).logic
        slicer.util.selectedModule = lambda: "BreastDCE"
        slicer.util.confirmOkCancelDisplay = self.dialogs.confirm
        translation = SimpleNamespace(tr=lambda text: text, translate=lambda context, text: text)
        for name, module in {
            "i18n": translation,
            "packaging": self.packaging,
            "ScriptedLoadableModule": scripted,
        }.items():
            sys.modules[f"slicer.{name}"] = module
            setattr(slicer, name, module)
        pythonqt.overrides.update(QFileDialog=self.dialogs, QDesktopServices=self.dialogs, QUiLoader=widgets.QUiLoader)
        sys.modules["qt"] = pythonqt

        # Like the real one, a launcher that stays between the module and Python, and handles no signal.
        launcher = home / "bin" / "PythonSlicer"
        launcher.parent.mkdir(exist_ok=True)
        launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
        launcher.chmod(0o755)
        os.environ["PATH"] = os.pathsep.join([str(launcher.parent), os.environ["PATH"]])


def _start_scene(home):
    scene, application_logic = slicer.vtkMRMLScene(), slicer.vtkSlicerApplicationLogic()
    application_logic.SetMRMLScene(scene)
    application_logic.SetTemporaryPath(str(home))
    application_logic.SetHomeDirectory(str(home))
    application_logic.SetShareDirectory("share")
    # The wheel has no colour files, and a new label map asks for this one.
    (home / "share" / "ColorFiles").mkdir(parents=True, exist_ok=True)
    (home / "share" / "ColorFiles" / "GenericColors.txt").write_text("0 none 0 0 0 0\n1 one 255 0 0 255\n")
    application_logic.SetSliceLogics(vtk.vtkCollection())
    # Reading an .mrb needs these two.
    manager, cache = slicer.vtkDataIOManager(), slicer.vtkCacheManager()
    cache.SetRemoteCacheDirectory(str(home / "cache"))
    cache.SetMRMLScene(scene)
    manager.SetCacheManager(cache)
    scene.SetDataIOManager(manager)
    scene.SetCacheManager(cache)
    crosshair = slicer.vtkMRMLCrosshairNode()
    crosshair.SetCrosshairName("default")
    scene.AddNode(crosshair)
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)
    logics = {name: getattr(slicer, kind)() for name, kind in _LOGICS.items()}
    for name, logic in logics.items():
        logic.SetMRMLApplicationLogic(application_logic)
        application_logic.SetModuleLogic(name, logic)
        logic.SetMRMLScene(scene)
    application_logic.GetColorLogic().SetMRMLScene(scene)
    application_logic.GetColorLogic().AddDefaultColorNodes()
    return scene, application_logic, logics
