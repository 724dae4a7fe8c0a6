"""A reader at work on a campaign: one exam after another, with the next one loaded ahead."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from slicer.i18n import tr as _

from breast_dce.core.errors import InputError
from BreastDCELib import dependencies
from BreastDCELib.loading import Loading

if TYPE_CHECKING:
    from breast_dce.workflows.campaign.folder import Campaign
    from breast_dce.workflows.campaign.reading import Reading
    from breast_dce.workflows.campaign.worklist import Order, Worklist
    from BreastDCELib.desk import Desk
    from BreastDCELib.scene.opened import Opened

IDLE_S = 120.0
"""The clock stops this long after the reader last moved the pointer, a view or an outline."""
DRAWN_S = 0.5
"""The next exam is loaded only once this one has had the time to be drawn."""
GLANCE_S = 2.0
"""Nobody reads an exam in this time."""
AHEAD_BYTES = 2**31
"""While an exam with more phases than fit in this is open, no second one is loaded."""


class Campaigning:
    """``current`` is the exam on show, or the one that failed to open. ``reading`` is its session."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self.worklist: Worklist | None = None
        self.current: str | None = None
        self.reading: Reading | None = None
        self.last = self.conflict = ""
        self._ahead: dict[str, Loading] = {}
        self._ahead_at: float | None = None
        self._left: list[Reading | None] = []
        self._activity: Any = None
        self._shown_at = self._active_at = self._counted_at = 0.0

    @property
    def is_loading_ahead(self) -> bool:
        return self._ahead_at is not None or any(loading.running() for loading in self._ahead.values())

    def open(self, folder: str | os.PathLike[str], reader: str, order: Order = "listed") -> None:
        """Go to the reader's first exam that is neither reviewed nor skipped."""
        dependencies.ensure(dependencies.VIEWER)
        from breast_dce.workflows.campaign.folder import open_campaign

        self._start(partial(open_campaign, Path(folder)), reader, order)

    def create(self, results: str, folder: str, reader: str, order: Order = "listed", **rules: bool) -> None:
        """As ``breast-dce campaign`` does, and then ``open``."""
        dependencies.ensure(dependencies.VIEWER)
        from breast_dce.workflows.campaign.folder import create_campaign

        self._start(partial(create_campaign, Path(results), Path(folder), **rules), reader, order)

    def close(self) -> None:
        if self.current:
            self._desk.close()
        self._load_ahead(None)
        self.worklist = self.current = None
        self.last = self.conflict = ""

    def sort(self, order: Order) -> None:
        self.worklist.sort(order)
        if self.reading:
            self._load_ahead(self.worklist.next_after(self.current))

    def go(self, exam_id: str | None) -> None:
        desk, left = self._desk, self.reading
        desk.begin(dependencies.VIEWER)
        self.current, loading = exam_id, self._ahead.pop(exam_id, None)
        self._load_ahead(None)
        if exam_id is None:
            desk.notice = _("Every exam of the worklist is reviewed or skipped.")
            return
        if loading and not loading.running():
            if not loading.failure() and loading.result().session.ledger.holds:
                # Giving its memory back takes a tenth of a second, which the thread can spend later.
                self._left.append(left)
                self._show(loading.result())
                return
            loading = None
        desk.load(loading or self._loading(exam_id), _("Opening {exam}").format(exam=exam_id), self._show)

    def finish_if_seen(self) -> None:
        """For the button and its key, whose double stroke would take the next exam for one without a lesion."""
        if self.reading and not self.reading.revisions and time.monotonic() - self._shown_at < GLANCE_S:
            raise InputError(
                _("{exam} has only just opened, and was not marked as reviewed.").format(exam=self.current)
            )
        self.finish()

    def finish(self) -> None:
        """Vouch for the exam on show, and go to the next."""
        if self.reading is None:
            raise InputError(_("No exam of a campaign is open."))
        case = self._desk.case
        case.settle()
        if not self.worklist.campaign.grades_only and (pending := self.reading.pending_lesions()):
            case.select(pending[0])
        self._end(self.reading.finish)

    def skip(self, reason: str) -> None:
        if self.reading:
            self._desk.case.settle()
            self._end(partial(self.reading.skip, reason))
        elif self.current and not self._desk.job:
            self._end(partial(self.worklist.skip_unopened, self.current, reason))

    def poll(self) -> None:
        if (reading := self.reading) is None:
            return
        if reading.overtaken:
            self.go(self.current)
            return
        now = time.monotonic()
        reading.seconds += max(min(now, self._active_at + IDLE_S) - self._counted_at, 0)
        self._counted_at = now
        if (activity := self._desk.case.activity()) != self._activity:
            self._activity, self._active_at = activity, now
        self.worklist.note(reading)
        if self._ahead_at is not None and now >= self._ahead_at:
            left, self._left, self._ahead_at = self._left, [], None
            Loading(left.clear)
            self._load_ahead(self.worklist.next_after(self.current))
        for loading in self._ahead.values():
            loading.running()

    def leave(self) -> None:
        """The exam on show is being closed."""
        reading, self.reading, self.current = self.reading, None, None
        self._left, self._ahead_at = [], None
        if reading:
            if reading.overtaken:
                self.conflict = _(
                    "{exam} was changed meanwhile under your name, on another computer or in another window. That "
                    "version stands. Yours, with your last edit, is kept in {folder}."
                ).format(exam=reading.exam_id, folder=reading.folder)
            reading.leave()
            self.worklist.note(reading)

    def state(self) -> tuple[Any, ...]:
        return id(self.worklist), self.current, self.reading and self.reading.ledger.sheet, self.conflict

    def _start(self, campaign: Callable[[], Campaign], reader: str, order: Order) -> None:
        from breast_dce.workflows.campaign.folder import reader_name
        from breast_dce.workflows.campaign.worklist import Worklist

        def begin(worklist: Worklist) -> None:
            self.worklist = worklist
            worklist.sort("listed" if worklist.campaign.blind else order)
            is_new = not worklist.sheets
            self.go(worklist.next_after(None))
            if is_new:
                notice = _("You start as a new reader, '{name}'. To go on with earlier work, join under that name.")
                self._desk.notice = notice.format(name=name)

        name = reader_name(reader)
        self._desk.close()
        self.close()
        self._desk.load(Loading(lambda: Worklist(campaign(), name)), _("Opening the campaign"), begin)

    def _end(self, ending: Callable[[], None]) -> None:
        from breast_dce.io.result_folder.sheet import Overtaken

        exam_id, reading = self.current, self.reading
        if reading:
            self._desk.refreshes.stop(reading.folder)
        try:
            ending()
        except Overtaken as error:
            self.conflict = _("{error} It is shown as it stands now.").format(error=error)
            self.go(exam_id)
            return
        if reading:
            self.worklist.note(reading)
        self.last, self.conflict = f"{exam_id}: {self.worklist.sheet(exam_id)}", ""
        self.go(self.worklist.next_after(exam_id))

    def _show(self, opened: Opened) -> None:
        self._desk.show_result(opened)
        reading = opened.session
        self.reading, self.current = reading, reading.exam_id
        self._shown_at = self._active_at = self._counted_at = time.monotonic()
        self._ahead_at = self._active_at + DRAWN_S
        self.worklist.note(reading)

    def _load_ahead(self, exam_id: str | None) -> None:
        for other in self._ahead.keys() - {exam_id}:
            self._ahead.pop(other).cancel()
        if exam_id and not self._ahead:
            phases = self.reading.stored.exam.phases
            if len(phases) * phases[0].array.nbytes <= AHEAD_BYTES:
                self._ahead[exam_id] = self._loading(exam_id)

    def _loading(self, exam_id: str) -> Loading:
        return Loading.of_session(partial(self.worklist.open, exam_id))
