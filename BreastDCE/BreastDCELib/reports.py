"""Bringing the reports of edited results up to date, in the background."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from slicer.i18n import tr as _

from breast_dce.io.staging import stages_of
from BreastDCELib.engine import Job


@dataclass(frozen=True)
class Export:
    """``revision`` counts the edits that it includes."""

    job: Job
    output: Path
    revision: int
    from_dicom: bool
    names_patient: bool

    def written(self) -> str:
        text = _("DICOM SEG and SR were written to {folder}.").format(folder=self.output)
        if self.names_patient:
            text += " " + _("They hold the patient's details, as the images do.")
        elif self.from_dicom:
            text += " " + _("They lack the patient's name. For an archive, open the exam's images and export again.")
        return text

    def outdated(self) -> str:
        return _("The export in {folder} lacks your last edits. Export again.").format(folder=self.output)


class Refreshes:
    """Jobs that outlast the exam being open, at most one a folder: ``breast-dce measure``, and an unfinished export."""

    def __init__(self) -> None:
        self.jobs: dict[Path, tuple[Job, Callable[[], None] | None]] = {}

    def __bool__(self) -> bool:
        return bool(self.jobs)

    def start(self, folder: Path, job: Job, then: Callable[[], None] | None) -> None:
        self.jobs[folder] = job, then

    def stop(self, folder: Path) -> Callable[[], None] | None:
        """Call before writing to the folder, or the job's older figures could land on top. Gives what waited for it."""
        job, then = self.jobs.pop(folder, (None, None))
        if job:
            job.kill()
            remove_stages(folder)
        return then

    def collect(self) -> list[str | None]:
        """For each job that has ended, why it failed, or None."""
        failures = []
        for folder in [folder for folder, (job, _then) in self.jobs.items() if not job.running()]:
            job, then = self.jobs.pop(folder)
            failures.append(job.failure())
            if then and not failures[-1]:
                then()
        return failures


def remove_stages(folder: Path) -> None:
    """What a killed engine has left half written, in the folder or beside it."""
    for stage in stages_of(folder):
        shutil.rmtree(stage, ignore_errors=True)
