"""One reader's work on one exam: a result folder with its own copy of the proposal, and the batch's images."""

from __future__ import annotations

import uuid
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Volume
from breast_dce.io.nifti import read_volume, write_volume
from breast_dce.io.result_folder import layout
from breast_dce.io.result_folder.borrowed import borrowing_record
from breast_dce.io.result_folder.portable import small_files, unedited, without_proposal, write_files
from breast_dce.io.result_folder.sheet import Ledger, Overtaken, Sheet
from breast_dce.io.staging import staged
from breast_dce.workflows.campaign.folder import Campaign
from breast_dce.workflows.session import Session


class Reading(Session):
    """Add to ``seconds`` while the reader works. An edit after ``finish`` or ``skip`` makes it "started" again."""

    def __init__(self, campaign: Campaign, reader: str, exam_id: str) -> None:
        self.exam_id, self._grades_only = exam_id, campaign.grades_only
        self.ledger = ledger_of(campaign, reader, exam_id)
        if not (self.ledger.folder / layout.RECORD).is_file():
            _begin(campaign.results / exam_id, self.ledger, campaign.blind)
        super().__init__(self.ledger.folder)
        self.seconds = self.ledger.sheet.seconds

    def finish(self) -> None:
        """Save, and vouch for the reading. With no lesion left, it is "reviewed, no lesion"."""
        judged = not self._grades_only and self.findings.lesions is not None
        if judged and (pending := self.pending_lesions()):
            raise InputError(f"Accept, reject or redraw lesion {', '.join(map(str, pending))} first.")
        if not judged and not self.review.is_graded:
            raise InputError("Grade BPE or FGT in step 4 first, or skip the exam.")
        self.save()
        count = len(self.findings.lesions or ()) if judged else None
        self.ledger.record(self._sheet(status="reviewed", lesion_count=count, ended_utc=_now()))

    def skip(self, reason: str) -> None:
        """The edits stay, and become no labels."""
        self.save_edits()
        self.ledger.record(skipped(self._sheet(), reason))

    @property
    def overtaken(self) -> bool:
        """Whether an edit came too late. ``folder`` is then a result of its own, inside the reading."""
        return self.folder != self.ledger.folder

    def leave(self) -> None:
        """Save the time spent. That is not worth keeping a reader from closing the exam."""
        if round(self.seconds, 1) != self.ledger.sheet.seconds:
            with suppress(InputError, OSError):
                self.ledger.record(replace(self.ledger.sheet, seconds=round(self.seconds, 1)))

    def save_edits(self) -> None:
        try:
            super().save_edits()
        except Overtaken:
            aside = self.folder / f"conflict-{uuid.uuid4().hex[:8]}"
            with staged(aside) as stage:
                write_files(stage, unedited(small_files(self.folder)))
                layout.write_json(stage / layout.RECORD, borrowing_record(self.folder, aside))
            with staged(aside) as stage:
                self._stage_edits(stage, {*self.masks, "nipples"})
            self.folder, self._saved = aside, self.revisions.copy()

    def _changing(self) -> AbstractContextManager[Path]:
        return super()._changing() if self.overtaken else self.ledger.changing(self._sheet(status="started"))

    def _sheet(self, **changes: Any) -> Sheet:
        cleared = replace(self.ledger.sheet, lesion_count=None, skip_reason="", ended_utc=None)
        return replace(cleared, seconds=round(self.seconds, 1), **changes)


def ledger_of(campaign: Campaign, reader: str, exam_id: str) -> Ledger:
    return Ledger(campaign.reading(reader, exam_id), Sheet(reader, columns=campaign.exams[exam_id].columns))


def skipped(sheet: Sheet, reason: str) -> Sheet:
    if not reason.strip():
        raise InputError("Give a reason for skipping this exam.")
    return replace(sheet, status="skipped", lesion_count=None, skip_reason=reason.strip(), ended_utc=_now())


def _begin(result: Path, ledger: Ledger, blind: bool) -> None:
    """A blind reading is not given the proposal at all, so no view or report can give it away."""
    record, files = borrowing_record(result, ledger.folder), unedited(small_files(result))
    if borrowing_record(result, ledger.folder) != record:
        raise InputError(f"{result} is being analysed again just now. Open the exam once more.")
    predicted = layout.read_json(result / layout.PREDICTIONS)["models"] if layout.PREDICTIONS in files else []
    with ledger.changing(replace(ledger.sheet, models=[*record["models"], *predicted])) as stage:
        if blind:
            if layout.has_lesion_proposal(record):
                body = read_volume(result / "body.nii.gz")
                write_volume(stage / "lesions.nii.gz", Volume(np.zeros_like(body.array), body.grid))
            record, files = without_proposal(record | {"blind": True}, files)
        write_files(stage, files)
        layout.write_json(stage / layout.RECORD, record)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
