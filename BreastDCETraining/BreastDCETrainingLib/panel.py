"""The training panel. Slicer remembers what was started last, so that it can be resumed on another day."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from breast_dce.core.errors import InputError
from breast_dce.training.recipe_files import shipped_recipes
from BreastDCELib.models import role_of, with_model
from BreastDCELib.panels.base import choose, fill, load, say
from BreastDCELib.panels.checkup import Checkup
from BreastDCETrainingLib.chart import Chart
from BreastDCETrainingLib.trainer import Trainer

_KEY = "BreastDCE/training"
_POLL_MS = 50
_FIRST_RECIPE = "resnet-detector"
_PLOT_PIXELS = 260


class Panel:
    def __init__(self, logic: Trainer) -> None:
        self.logic, self._recipes = logic, shipped_recipes()
        self.widget, self.ui = load("BreastDCETraining")
        self._chart, self._checkup = Chart(), Checkup()
        self.plot = slicer.qMRMLPlotView()
        self.plot.setMRMLScene(self._chart.scene)
        self.plot.setMRMLPlotViewNode(self._chart.view_node)
        self.plot.setMinimumHeight(_PLOT_PIXELS)
        ui = self.ui
        ui.plotArea.layout().addWidget(self.plot)
        ui.checkupArea.layout().addWidget(self._checkup.widget)
        # The defaults first, and then the published recipes, whose names have capitals.
        fill(ui.recipeCombo, {name: name for name in sorted(self._recipes, key=lambda name: name != name.lower())})
        self._restore()
        actions = (
            (ui.cohortButton, self._choose_cohort),
            (ui.outputButton, self._choose_output),
            (ui.startButton, self._start),
            (ui.stopButton, logic.cancel),
            (ui.useButton, self._use),
        )
        for button, action in actions:
            self._on_click(button, action)
        ui.recipeCombo.connect("currentIndexChanged(int)", lambda index: self._show_recipe(self._recipe()))
        ui.outputEdit.connect("textChanged(QString)", lambda text: self.refresh())
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", logic.poll)
        self._timer.start(_POLL_MS)
        logic.on_change = self.refresh
        self.refresh()

    def refresh(self) -> None:
        ui, logic = self.ui, self.logic
        idle = logic.job is None
        ui.form.enabled = ui.startButton.enabled = idle
        ui.stopButton.enabled = ui.trainingBar.visible = not idle
        ui.useButton.enabled = idle and role_of(_path(ui.outputEdit)) is not None
        ui.trainingBar.value = round(100 * logic.progress.fraction) if logic.progress else 0
        say(ui.stepLabel, logic.progress.message if logic.progress else "")
        say(ui.failureLabel, logic.problem)
        say(ui.warningsLabel, "\n".join(logic.warnings))
        say(ui.outcomeLabel, logic.outcome)
        self._chart.show(logic.curves)
        ui.plotArea.visible = bool(logic.curves)

    def cleanup(self) -> None:
        self._timer.stop()
        self.logic.dispose()
        self.plot.setMRMLScene(None)

    def _on_click(self, button: Any, action: Callable[[], None]) -> None:
        def run() -> None:
            self.logic.problem = ""
            try:
                action()
            except (InputError, OSError) as error:
                self.logic.problem = str(error)
            self.refresh()

        button.connect("clicked()", run)

    def _recipe(self) -> str:
        return self.ui.recipeCombo.currentText

    def _defaults(self, recipe: str) -> list[str]:
        return [f"{key}={value}" for key, value in self._recipes[recipe]["settings"].items()]

    def _show_recipe(self, recipe: str) -> None:
        choose(self.ui.recipeCombo, recipe)
        self.ui.recipeLabel.text = self._recipes[recipe]["description"]
        self.ui.settingsEdit.plainText = "\n".join(self._defaults(recipe))

    def _restore(self) -> None:
        ui, last = self.ui, json.loads(qt.QSettings().value(_KEY) or "{}")
        known = last.get("recipe") in self._recipes
        self._show_recipe(last["recipe"] if known else _FIRST_RECIPE)
        if known:
            ui.cohortEdit.text, ui.outputEdit.text = last["cohort"], last["output"]
            ui.settingsEdit.plainText = last["settings"]

    def _start(self) -> None:
        ui, recipe = self.ui, self._recipe()
        if not (ui.cohortEdit.text.strip() and ui.outputEdit.text.strip()):
            raise InputError(_("Choose a cohort table, and a new folder for the model."))
        cohort, output, typed = _path(ui.cohortEdit), _path(ui.outputEdit), ui.settingsEdit.plainText
        last = {"recipe": recipe, "cohort": str(cohort), "output": str(output), "settings": typed}
        qt.QSettings().setValue(_KEY, json.dumps(last))
        lines = filter(None, map(str.strip, typed.splitlines()))
        self.logic.train(recipe, cohort, output, [line for line in lines if line not in self._defaults(recipe)])

    def _use(self) -> None:
        review = slicer.util.getModuleLogic("BreastDCE")
        review.settings = replace(review.settings, models=with_model(review.settings.models, _path(self.ui.outputEdit)))
        review.settings.save()
        if review.case and not review.case.session.blind:
            review.predicting.apply()
        review.on_change()
        self.logic.outcome = _("The review module now uses this model. Reset under Advanced there takes it out.")

    def _choose_cohort(self) -> None:
        kinds = _("Tables") + " (*.csv *.xlsx)"
        if table := qt.QFileDialog.getOpenFileName(self.widget, _("Choose a cohort table"), "", kinds):
            self.ui.cohortEdit.text = table

    def _choose_output(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.widget, _("Choose an empty folder for the model")):
            self.ui.outputEdit.text = folder


def _path(edit: Any) -> Path:
    """Windows copies a path with quotes around it. Slicer's working folder is nothing that a user knows."""
    typed = edit.text.strip().strip('"')
    return Path.home() / typed.removeprefix("~/").removeprefix("~\\")
