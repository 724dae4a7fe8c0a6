"""The folded settings. Slicer remembers them."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

from BreastDCELib.models import with_model
from BreastDCELib.panels.base import Step, choose, fill
from BreastDCELib.panels.checkup import Checkup
from BreastDCELib.settings import Settings


class Advanced:
    def __init__(self, step: Step) -> None:
        self._step, self._logic, ui = step, step.logic, step.ui
        self._logic.settings = Settings.saved()
        self._checkup = Checkup()
        ui.advancedFold.layout().addRow(self._checkup.widget)
        self._shown: Settings | None = None
        fill(ui.registerCombo, {"fast": _("Fast, deformable"), "ants": _("ANTs AffineFast"), "none": _("None")})
        ui.deviceCombo.addItems(["auto", "cpu", "cuda", "mps"])
        step.on_choice(ui.registerCombo, lambda method: self._set(register=method))
        step.on_click(ui.modelButton, self._add_model)
        step.on_click(ui.useModelsButton, self._logic.predicting.apply)
        step.on_click(ui.starterButton, lambda: self._set(models=()))
        step.on_click(ui.resultsButton, self._choose_results)
        connect = step.main.connect
        connect(ui.deviceCombo, "editTextChanged(QString)", lambda text: self._typed(device=text.strip() or "auto"))
        connect(ui.pythonEdit, "textEdited(QString)", lambda text: self._typed(python=text.strip()))
        connect(
            ui.resultsEdit, "textEdited(QString)", lambda text: self._typed(results=text.strip() or Settings.results)
        )

    def refresh(self) -> None:
        ui, settings = self._step.ui, self._logic.settings
        ui.useModelsButton.enabled = self._can_apply()
        if settings != self._shown:
            self._shown = replace(settings)
            choose(ui.registerCombo, settings.register)
            ui.deviceCombo.setEditText(settings.device)
            ui.modelsEdit.text = ", ".join(Path(model).name for model in settings.models)
            ui.resultsEdit.text, ui.pythonEdit.text = settings.results, settings.python

    def _set(self, **values: Any) -> None:
        self._logic.settings = replace(self._logic.settings, **values)
        self._logic.settings.save()

    def _typed(self, **values: Any) -> None:
        """The field is left as it was typed."""
        self._set(**values)
        self._shown = replace(self._logic.settings)

    def _add_model(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self._step.widget, _("Choose a model folder")):
            self._set(models=with_model(self._logic.settings.models, Path(folder)))
            if self._can_apply():
                self._logic.predicting.apply()

    def _can_apply(self) -> bool:
        case = self._logic.case
        return bool(self._logic.settings.models and case and not case.session.blind)

    def _choose_results(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self._step.widget, _("Choose where result folders go")):
            self._set(results=folder)
