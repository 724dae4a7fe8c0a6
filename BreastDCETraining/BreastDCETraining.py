"""The training module's entry, and the script that runs the engine from a Slicer without a window:

    Slicer --no-splash --no-main-window --python-script BreastDCETraining.py -- train RECIPE COHORT -o MODEL

Slicer reads a script in the system's encoding, so this file holds only ASCII.
"""

import sys
import tempfile
import traceback
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)


class BreastDCETraining(ScriptedLoadableModule):
    def __init__(self, parent):
        from BreastDCETrainingLib import ICON

        ScriptedLoadableModule.__init__(self, parent)
        parent.title = _("Breast DCE-MRI Training")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Quantification")]
        parent.dependencies = ["BreastDCE"]
        parent.contributors = ["The BreastDCE contributors"]
        parent.icon = qt.QIcon(str(ICON))
        parent.helpText = _(
            "Train a model on a cohort table, and use it in the Breast DCE-MRI module. A run that was cancelled goes "
            "on from its last epoch when it is started again. The device and the engine's Python are those under "
            "Advanced in that module.<br><br>"
            "Without a window, this module's file is a script that trains, evaluates and analyses cohorts.<br><br>"
            "Research software, not a medical device. Not for diagnosis or treatment."
        )
        parent.acknowledgementText = _("Licensed under the AGPL-3.0.")


class BreastDCETrainingWidget(ScriptedLoadableModuleWidget):
    def setup(self):
        from BreastDCETrainingLib.panel import Panel
        from BreastDCETrainingLib.trainer import Trainer

        ScriptedLoadableModuleWidget.setup(self)
        self.logic = Trainer()
        self.panel = Panel(self.logic)
        self.layout.addWidget(self.panel.widget)

    def enter(self):
        self.panel.refresh()

    def cleanup(self):
        self.panel.cleanup()


class BreastDCETrainingTest(ScriptedLoadableModuleTest):
    def runTest(self):
        self.test_the_engines_refusal_and_a_curve_reach_the_panel()

    def test_the_engines_refusal_and_a_curve_reach_the_panel(self):
        widget = slicer.util.getModuleWidget("BreastDCETraining")
        with tempfile.TemporaryDirectory() as folder:
            widget.logic.train("malignancy", Path(folder, "cohort.csv"), Path(folder, "model"), ["epochs=many"])
            widget.logic.wait()
        self.assertIn("epochs cannot be 'many'", widget.panel.ui.failureLabel.text)
        widget.logic.problem, widget.logic.curves = "", {"Self-test": {1: 0.9, 2: 0.5, 3: 0.4}}
        widget.panel.refresh()
        self.delayDisplay("A falling curve should be in sight")
        widget.logic.curves = {}
        widget.panel.refresh()


def main(arguments):
    """Slicer outlives a script that raises, so without a window it would never end."""
    status = 1
    try:
        from BreastDCETrainingLib.headless import run

        status = run(arguments)
    except Exception:
        traceback.print_exc()
    finally:
        slicer.util.exit(status)


if __name__ == "__main__":
    main(sys.argv[1:])
