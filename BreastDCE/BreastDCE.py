"""The review module's entry. Slicer imports it at start-up, so everything else is imported when first needed."""

from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

from BreastDCELib import locations
from BreastDCELib.application import on_startup_completed
from BreastDCELib.scene.layout import register_layout
from BreastDCELib.workstation import Workstation


class BreastDCE(ScriptedLoadableModule):
    def __init__(self, parent):
        ScriptedLoadableModule.__init__(self, parent)
        parent.title = _("Breast DCE-MRI")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Quantification")]
        parent.dependencies = ["Colors", "Markups", "Plots", "Segmentations", "Sequences", "Texts"]
        parent.contributors = ["The BreastDCE contributors"]
        parent.icon = qt.QIcon(str(locations.resource("Icons/BreastDCE.svg")))
        parent.helpText = _(
            "Analyse a breast DCE-MRI exam, review and correct its registration, masks and lesions, and report it. "
            "Every edit is saved to the exam's result folder at once.<br><br>"
            "Keys: <b>N</b> and <b>P</b> next and previous lesion, <b>A</b> accept, <b>X</b> reject, "
            "<b>G</b> grow a lesion from a click, <b>H</b> hide all overlays, <b>M</b> subtraction as scanned, "
            "<b>comma</b> and <b>full stop</b> change the phase, <b>Esc</b> puts a tool down. "
            "In a campaign, <b>D</b> saves the exam as reviewed and opens the next.<br><br>"
            "Research software, not a medical device. Not for diagnosis or treatment."
        )
        parent.acknowledgementText = _("Licensed under the AGPL-3.0. Each model's card credits its training data.")
        # A saved scene may name the layout before this module has been opened.
        on_startup_completed(register_layout)


class BreastDCEWidget(ScriptedLoadableModuleWidget):
    def setup(self):
        from BreastDCELib.panels.main import MainPanel

        ScriptedLoadableModuleWidget.setup(self)
        self.logic = BreastDCELogic()
        self.panel = MainPanel(self.logic)
        self.layout.addWidget(self.panel.widget)

    def enter(self):
        self.panel.enter()

    def exit(self):
        self.panel.exit()

    def cleanup(self):
        self.panel.cleanup()


class BreastDCELogic(ScriptedLoadableModuleLogic, Workstation):
    """See ``Workstation``. The panel's own is ``slicer.util.getModuleLogic("BreastDCE")``."""

    def __init__(self):
        ScriptedLoadableModuleLogic.__init__(self)


class BreastDCEFileDialog:
    """Slicer finds this class by its name, and offers it what is dropped on the window."""

    def __init__(self, dialog):
        self._dialog = dialog
        self._paths = []
        dialog.fileType = _("Breast DCE-MRI exam")
        dialog.description = _("Open as a breast DCE-MRI exam")
        dialog.action = slicer.qSlicerFileDialog.Read

    def isMimeDataAccepted(self):
        self._paths = [Path(url.toLocalFile()) for url in self._dialog.mimeData().urls() if url.isLocalFile()]
        scenes = any(path.suffix.lower() in (".mrb", ".mrml") for path in self._paths)
        self._dialog.acceptMimeData(bool(self._paths) and not scenes and slicer.util.selectedModule() == "BreastDCE")

    def dropEvent(self):
        slicer.util.getModuleWidget("BreastDCE").panel.open_paths(sorted(self._paths))

    def execDialog(self):
        """There is no dialog of its own."""


class BreastDCETest(ScriptedLoadableModuleTest):
    def runTest(self):
        self.test_the_phantom_is_analysed_corrected_and_saved()

    def test_the_phantom_is_analysed_corrected_and_saved(self):
        from BreastDCELib.selftest import run_self_test

        run_self_test(self)
