"""What is on show, the one job that the reader waits for, and keeping the review saved."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from slicer.i18n import tr as _

from breast_dce.core.errors import InputError
from breast_dce.core.events import Progress
from BreastDCELib import application, dependencies
from BreastDCELib.campaigning import Campaigning
from BreastDCELib.engine import Job
from BreastDCELib.folders import Folders
from BreastDCELib.loading import Loading
from BreastDCELib.predicting import Predicting
from BreastDCELib.reports import Export, Refreshes
from BreastDCELib.scene.nodes import remove_orphans
from BreastDCELib.settings import Settings
from BreastDCELib.source import Source

if TYPE_CHECKING:
    from BreastDCELib.scene.case import Case
    from BreastDCELib.scene.opened import Opened
    from BreastDCELib.scene.preview import Preview


class Desk:
    """Nothing here blocks while the engine runs: call ``poll`` often, as the panel does, or ``wait``.

    ``preview`` is the exam before and during its analysis, and ``case`` a result; never both. ``problem`` and
    ``notice`` are for the reader. Modules that need nibabel are imported late, since it may have to be installed.
    """

    def __init__(self) -> None:
        super().__init__()
        self.settings = Settings()
        self.source: Source | None = None
        self.preview: Preview | None = None
        self.case: Case | None = None
        self.progress: Progress | None = None
        self.problem = self.notice = ""
        self.refreshes = Refreshes()
        self.job: Job | Loading | None = None
        self.campaign, self.predicting = Campaigning(self), Predicting(self)
        self.on_change: Callable[[], None] = lambda: None
        self._after_job: Callable[[bool], Any] = lambda done: None
        self._export: Export | None = None
        self._folders = Folders()

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()

    def save(self, then: Callable[[], None] | None = None) -> None:
        """Save now, and bring the report up to date in the background. ``then`` is called once it is."""
        from breast_dce.io.result_folder.saving import report_is_current

        self.open_case().settle()
        if self.case.session.blind:
            return
        folder = self.case.session.folder
        waiting = self.refreshes.stop(folder)
        then = then or waiting
        if not report_is_current(folder):
            dependencies.ensure(self.requirements())
            self.refreshes.start(folder, self.job_of(["measure", folder, f"--device={self.settings.device}"]), then)
        elif then:
            then()

    def export(self, output: str | os.PathLike[str]) -> None:
        """Write DICOM SEG and SR, with the source's patient and study modules if its files can be found."""
        from BreastDCELib.patient_file import write_patient_file

        dependencies.ensure(self.requirements())
        self.open_case().settle()
        session, output = self.case.session, Path(output).resolve()

        origin = session.stored.exam.origin
        patient = write_patient_file(origin, self.source, self._folders.scratch) if origin else None
        options = [f"--patient-from={patient}"] if patient else []

        def ended(done: bool) -> None:
            if done:
                self.notice = export.written()

        self.refreshes.stop(output)
        self._run(["export", session.folder, "-o", output, *options], _("Exporting"), ended)
        self._export = export = Export(self.job, output, session.revisions.total(), bool(origin), bool(patient))

    def close(self) -> None:
        """Save the exam and take everything of it out of the scene."""
        self._clear()
        self.source = None
        self._folders.forget_exam()
        self.on_change()

    def poll(self) -> None:
        before = self._state()
        try:
            self._do_what_is_due()
        except (InputError, OSError) as error:
            self.problem = str(error)
        if self._state() != before:
            self.on_change()

    def wait(self) -> None:
        """For scripts: return when the engine has ended and everything is saved, or raise the problem."""
        while True:
            self.poll()
            if self.case and not (self.job or self.problem):
                self.case.settle()
                self.predicting.poll()
            if not (self.job or self.refreshes):
                break
            time.sleep(0.02)
            application.process_events()
        if self.problem:
            raise InputError(self.problem)

    def requirements(self) -> list[str]:
        return dependencies.VIEWER if self.settings.python else dependencies.ENGINE

    def open_case(self) -> Case:
        if self.case is None:
            raise InputError(_("No result is open. Open or analyse an exam first."))
        return self.case

    def begin(self, requirements: list[str]) -> None:
        """Make room for another exam."""
        dependencies.ensure(requirements)
        self.close()

    def job_of(self, arguments: list[Any]) -> Job:
        return Job(self.settings.python, arguments, self._folders.scratch)

    def load(self, loading: Loading, message: str, loaded: Callable[[Any], None]) -> None:
        """``loaded`` gets the result, unless it fails or is given up."""
        # With a preview, this is the end of an analysis.
        progress = Progress("open", message, 1 if self.preview else 0)
        self._follow(loading, progress, lambda done: done and loaded(loading.result()))

    def show_result(self, opened: Opened, view: dict[str, Any] | None = None) -> None:
        from BreastDCELib.scene.case import Case

        folder = opened.session.folder
        self._show(None, lambda: Case(opened, view, before_saving=lambda: self.refreshes.stop(folder)))

    def _do_what_is_due(self) -> None:
        self._follow_job()
        self.problem = next(filter(None, self.refreshes.collect()), self.problem)
        if self.case and not self.case.nodes.complete():
            self.close()
            self.notice = _("A part of the exam was deleted from the scene, so it was closed. Its edits are saved.")
        if case := self.case:
            before = case.session.revisions.total(), case.save_problem
            case.poll()
            if (case.session.revisions.total(), case.save_problem) != before:
                self.problem = ""
            if (export := self._export) and export.revision != case.session.revisions.total():
                self.notice = export.outdated() if self.notice == export.written() else self.notice
        self.campaign.poll()
        self.predicting.poll()

    def _state(self) -> tuple[Any, ...]:
        work = id(self.job), self.progress, bool(self.refreshes), self.predicting.running
        return *work, self.problem, self.notice, self.case and self.case.state(), self.campaign.state()

    def _clear(self, refresh: bool = True) -> None:
        """Edits that cannot be saved raise an error here, and the exam stays open."""
        if case := self.case:
            case.settle()
            # Nobody waits for the report of each exam of a campaign, and making it would slow the next one.
            wanted = refresh and (case.session.revisions or case.predicted) and not self.campaign.reading
            if wanted and not dependencies.missing(self.requirements()):
                # The edits are safe. An engine that cannot start must not keep the exam from closing.
                with suppress(InputError, OSError):
                    self.save()
        self._drop()
        self.problem = self.notice = ""

    def _drop(self) -> None:
        export, self._export = self._export, None
        if export and export.job is self.job and not self.job.cancelled:
            self.refreshes.start(export.output, self.job, lambda: setattr(self, "notice", export.written()))
        elif self.job:
            self._kill_job()
        if reading := self.campaign.reading:
            self.refreshes.stop(reading.folder)
        self.job = self.progress = None
        self._after_job = lambda done: None
        self.campaign.leave()
        self._show(None, None)

    def _kill_job(self) -> None:
        self.job.kill()

    def _show(self, preview: Callable[[], Preview] | None, case: Callable[[], Case] | None) -> None:
        shown, self.preview, self.case = self.preview or self.case, None, None
        self.predicting.forget()
        if shown:
            self.on_change()
            shown.close()
        del shown
        if preview or case:
            remove_orphans()
        self.preview, self.case = preview and preview(), case and case()

    def _run(self, arguments: list[Any], message: str, ended: Callable[[bool], Any]) -> None:
        job, self.problem, self.notice = self.job_of(arguments), "", ""
        self._follow(job, Progress("start", message, 0), ended)

    def _follow(self, job: Job | Loading, progress: Progress, ended: Callable[[bool], Any]) -> None:
        self.job, self.progress, self._after_job = job, progress, ended
        self.on_change()

    def _follow_job(self) -> None:
        if (job := self.job) is None:
            return
        running = job.running()
        for event in job.events():
            self.progress = event
            if event.file and self.preview and running and not job.cancelled:
                self.preview.arrived(Path(event.file))
        if not running:
            # What waited for the job may hold an exam's images.
            ended, self._after_job = self._after_job, lambda done: None
            self.job = self.progress = None
            failure = job.failure()
            if failure and job.cancelled:
                self.notice = _("Cancelled.")
            elif failure:
                self.problem = failure
            ended(failure is None)
