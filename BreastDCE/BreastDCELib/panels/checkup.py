"""``breast-dce doctor`` in a panel, for the Python, the device and the models that the settings name."""

from __future__ import annotations

import tempfile
from pathlib import Path

import qt
from slicer.i18n import tr as _

from breast_dce.core.errors import InputError
from BreastDCELib import application, dependencies
from BreastDCELib.engine import Job
from BreastDCELib.panels.base import load
from BreastDCELib.settings import Settings

_POLL_MS = 100


class Checkup:
    def __init__(self) -> None:
        self.widget, self.ui = load("BreastDCECheckup")
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self._poll)
        self.ui.checkupButton.connect("clicked()", self._start)
        self._show("")

    def _start(self) -> None:
        settings = Settings.saved()
        options = [f"--device={settings.device}", *(f"--model={model}" for model in settings.models)]
        self._scratch = tempfile.TemporaryDirectory(dir=application.temporary_folder(), ignore_cleanup_errors=True)
        try:
            self._job = Job(settings.python, options, Path(self._scratch.name), entry="breast_dce.cli.doctor")
        except (InputError, OSError) as error:
            self._show(str(error))
            return
        self._installable = not settings.python and dependencies.missing(dependencies.ENGINE)
        self._timer.start(_POLL_MS)
        self._show(_("Checking…"))

    def _poll(self) -> None:
        if self._job.running():
            return
        self._timer.stop()
        offer = _("Open an exam or start a training, and the module offers to install what is missing.")
        report = self._job.printed() or self._job.failure() or ""
        self._scratch.cleanup()
        self._show(f"{offer}\n\n{report}" if self._installable else report)

    def _show(self, text: str) -> None:
        self.ui.checkupButton.enabled = not self._timer.active
        self.ui.checkupText.plainText, self.ui.checkupText.visible = text, bool(text)
