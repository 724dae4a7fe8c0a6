"""One training at a time, in the engine's child process."""

from __future__ import annotations

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from slicer.i18n import tr as _

from breast_dce.core.errors import InputError
from breast_dce.core.events import Progress
from BreastDCELib import application, dependencies
from BreastDCELib.engine import Job
from BreastDCELib.reports import remove_stages
from BreastDCELib.settings import Settings

TIED = "breast_dce.cli.tied"
"""The engine's entry that takes Slicer's process id first, and stops when Slicer does."""
_GRACE_S = 0.5
"""A step of a network cannot be interrupted, and a training resumes from a kill as well as from a stop."""


class Trainer:
    """Nothing here blocks: call ``poll`` often, as the panel does, or ``wait``.

    ``curves`` holds each epoch's loss or validation score, by the curve's name. The texts are for the user.
    """

    def __init__(self) -> None:
        self.job: Job | None = None
        self.progress: Progress | None = None
        self.curves: dict[str, dict[int, float]] = {}
        self.warnings: list[str] = []
        self.problem = self.outcome = ""
        self.on_change: Callable[[], None] = lambda: None
        self._kill_at: float | None = None
        self._scratch = Path(tempfile.mkdtemp(prefix="BreastDCETraining-", dir=application.temporary_folder()))

    def train(self, recipe: str, cohort: Path, output: Path, settings: Sequence[str] = ()) -> None:
        """Start, or resume. ``settings`` have the form KEY=VALUE."""
        if self.job:
            raise InputError(_("A training is running. Wait for it, or cancel it."))
        engine = Settings.saved()
        if not engine.python:
            dependencies.ensure(dependencies.ENGINE)
        self._output = output.resolve()
        arguments = ["train", recipe, cohort.resolve(), "-o", self._output, *(f"--set={one}" for one in settings)]
        options = [f"--device={engine.device}", "--json-progress"]
        self.job = Job(engine.python, [str(os.getpid()), *arguments, *options], self._scratch, TIED)
        self.progress, self._kill_at = Progress("start", _("Starting"), 0), None
        self.problem, self.outcome, self.warnings, self.curves = "", "", [], {}
        self.on_change()

    def cancel(self) -> None:
        if self.job and not self.job.cancelled:
            self._kill_at = time.monotonic() + _GRACE_S
            self.job.cancel()

    def poll(self) -> None:
        if (job := self.job) is None:
            return
        if self._kill_at is not None and time.monotonic() > self._kill_at:
            job.kill()
        running, events = job.running(), job.events()
        for event in events:
            self._take(event)
        if not running:
            self._end(job)
        if events or not running:
            self.on_change()

    def wait(self) -> None:
        """For scripts: return when the engine has ended."""
        while self.job:
            time.sleep(0.02)
            application.process_events()
            self.poll()

    def dispose(self) -> None:
        if self.job:
            self.job.kill()
            self._end(self.job)
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _take(self, event: Progress) -> None:
        if event.stage == "warning":
            self.warnings.append(event.message)
            return
        self.progress = event
        for measure, value in ((_("Loss"), event.loss), (_("Validation"), event.validation)):
            if event.epoch is not None and value is not None:
                name = f"{measure}, {event.curve}" if event.curve else measure
                self.curves.setdefault(name, {})[event.epoch] = value

    def _end(self, job: Job) -> None:
        self.job = self.progress = None
        if (failure := job.failure()) is None:
            self.outcome = job.printed()
        elif job.cancelled:
            remove_stages(self._output)
            self.outcome = _("Cancelled. Start again with the same choices to go on from the last whole epoch.")
        else:
            self.problem = failure
