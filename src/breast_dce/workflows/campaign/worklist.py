"""A reader's way through a campaign."""

from __future__ import annotations

import hashlib
from collections import Counter
from contextlib import suppress
from typing import Literal

from breast_dce.core.errors import InputError
from breast_dce.io.result_folder.sheet import Sheet
from breast_dce.workflows.campaign.folder import Campaign, reader_name
from breast_dce.workflows.campaign.reading import Reading, ledger_of, skipped

Order = Literal["listed", "doubt", "suspicion"]


class Worklist:
    """``ids`` are in the order of reading. ``others`` has the other readers' sheets, and is empty when blind."""

    def __init__(self, campaign: Campaign, reader: str) -> None:
        self.campaign, self.reader = campaign, reader_name(reader)
        self.sheets = campaign.sheets(self.reader)
        self.others: dict[str, dict[str, Sheet]] = {}
        for name in [] if campaign.blind else sorted(set(campaign.readers()) - {self.reader}):
            # Another reader's damaged or private files must not keep this one from working.
            with suppress(InputError, OSError):
                self.others[name] = campaign.sheets(name)
        self.sort("listed")

    def sort(self, order: Order) -> None:
        exams = self.campaign.exams
        if self.campaign.blind and order != "listed":
            raise InputError("A blind campaign cannot be put in the model's order.")
        self.order, self.ids = order, list(exams)
        if self.campaign.blind:
            # Tables are often sorted by diagnosis.
            self.ids.sort(key=lambda exam_id: hashlib.sha256(f"{self.reader}/{exam_id}".encode()).digest())
        elif order != "listed":
            self.ids.sort(key=lambda exam_id: -getattr(exams[exam_id], order))

    def sheet(self, exam_id: str) -> Sheet:
        return self.sheets.get(exam_id) or Sheet(self.reader)

    def counts(self) -> Counter[str]:
        """Of the statuses, among the exams that the reader has come to."""
        return Counter(sheet.status for sheet in self.sheets.values())

    def next_after(self, exam_id: str | None) -> str | None:
        """The next other exam that is neither reviewed nor skipped. After the last comes the first."""
        place = self.ids.index(exam_id) if exam_id else -1
        ahead = self.ids[place + 1 :] + self.ids[: max(place, 0)]
        return next((other for other in ahead if not self.sheet(other).is_ended), None)

    def open(self, exam_id: str) -> Reading:
        """Changes nothing here, so it may run in another thread. Tell ``note`` how the reading stands."""
        if exam_id not in self.campaign.exams:
            raise InputError(f"The campaign has no exam '{exam_id}'. Choose one from the worklist.")
        return Reading(self.campaign, self.reader, exam_id)

    def note(self, reading: Reading) -> None:
        self.sheets[reading.exam_id] = reading.ledger.sheet

    def skip_unopened(self, exam_id: str, reason: str) -> None:
        """For an exam that cannot be opened. One that has been reviewed stays so."""
        ledger = ledger_of(self.campaign, self.reader, exam_id)
        if ledger.sheet.status != "reviewed":
            ledger.record(skipped(ledger.sheet, reason))
        self.sheets[exam_id] = ledger.sheet
