"""Asking the malignancy model and the graders again after an edit, in a child process."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from slicer.i18n import tr as _

from breast_dce.core.errors import InputError
from BreastDCELib import dependencies
from BreastDCELib.engine import Job

if TYPE_CHECKING:
    from BreastDCELib.desk import Desk
    from BreastDCELib.scene.case import Case


class Predicting:
    """Its job is one of the desk's ``refreshes``, so the next save ends it. It is then started again."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self.forget()

    @property
    def running(self) -> bool:
        return self._job is not None

    def forget(self) -> None:
        self._job: Job | None = None
        self._models: Sequence[str] = ()
        self._was_refreshing = False
        # The lesions as measured stand for the state of the masks: a note or a category leaves them the same object.
        self._asked: Any = None
        self._answered: Any = None

    def apply(self) -> None:
        """Use the settings' malignancy model, graders and scales on the open result."""
        desk = self._desk
        if desk.open_case().session.blind:
            raise InputError(_("No model is used in a blind reading."))
        dependencies.ensure(desk.requirements())
        if self._job:
            desk.refreshes.stop(desk.case.session.folder)
        self._models = desk.settings.models
        self.poll()

    def poll(self) -> None:
        desk, case = self._desk, self._desk.case
        if case is None:
            return
        if case.session.folder in desk.refreshes.jobs:
            self._was_refreshing = True
            return
        if self._was_refreshing:
            self._take(case)
        if not case.busy and (self._models or (self._answered is not case.lesions and _lacks_answers(case))):
            self._start(case)

    def _start(self, case: Case) -> None:
        desk, folder = self._desk, case.session.folder
        # Should the engine not start, that is said once.
        models, self._models = self._models, ()
        self._asked = self._answered = case.lesions
        if not dependencies.missing(desk.requirements()):
            options = [f"--device={desk.settings.device}", *(f"--model={model}" for model in models)]
            self._job = desk.job_of(["predict", folder, *options])
            desk.refreshes.start(folder, self._job, None)
            self._models, self._answered, self._was_refreshing = models, None, True

    def _take(self, case: Case) -> None:
        """``measure`` asks the models too, and has then written the figures itself."""
        job, self._job, self._was_refreshing = self._job, None, False
        answered, unchanged = job is not None and not job.cancelled, self._asked is case.lesions
        case.take_predictions(write_figures=answered)
        if answered:
            self._models, self._answered = (), case.lesions if unchanged else None


def _lacks_answers(case: Case) -> bool:
    findings, kinds = case.findings, case.session.stored.predictions.folders
    scored = [lesion.malignancy.probability for lesion in findings.lesions or () if "malignancy" in kinds]
    subjects = (getattr(findings, name) or {} for name in ("bpe", "density") if f"{name}-grader" in kinds)
    return None in [*scored, *(grade.probabilities for grades in subjects for grade in grades.values())]
