"""The module's panel: progress, messages, view controls and undo, above four steps and the campaign."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from breast_dce.core.errors import InputError
from BreastDCELib.panels.base import Step, load, say
from BreastDCELib.panels.campaign import CampaignStep
from BreastDCELib.panels.editor import Editor
from BreastDCELib.panels.lesions import LesionsStep
from BreastDCELib.panels.opening import OpenStep
from BreastDCELib.panels.quality import QualityStep
from BreastDCELib.panels.report import ReportStep
from BreastDCELib.panels.viewing import ViewControls
from BreastDCELib.workstation import Workstation

POLL_MS = 30
OPEN, QUALITY, LESIONS, REPORT, CAMPAIGN = range(5)


class MainPanel:
    def __init__(self, logic: Workstation) -> None:
        self.logic = logic
        self.widget, self.ui = load("BreastDCE")
        self._refreshing, self._busy = True, False
        self._shown_case: Any = None
        self._shortcuts: list[Any] = []
        self.view, self.editor = ViewControls(self), Editor(self)
        self.opening, self.quality = OpenStep(self), QualityStep(self)
        self.lesions, self.report = LesionsStep(self), ReportStep(self)
        self.campaign = CampaignStep(self)
        self.steps = (self.opening, self.quality, self.lesions, self.report, self.campaign)
        titles = (_("1 Open"), _("2 Quality"), _("3 Lesions"), _("4 Report"), _("Campaign"))
        for step, title in zip(self.steps, titles, strict=True):
            self.ui.steps.addTab(step.widget, title)
        self.connect(self.ui.steps, "currentChanged(int)", lambda index: self._put_tool_down())
        self.ui.cancelButton.connect("clicked()", lambda: self.run(logic.cancel))
        self.ui.undoButton.connect("clicked()", lambda: self.run(self._undo))
        self.ui.redoButton.connect("clicked()", lambda: self.run(self._redo))
        # It runs while another module is in front too: an edit made there must be saved as well.
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self._poll)
        self._timer.start(POLL_MS)
        logic.on_change, self._refreshing = self.refresh, False
        self.refresh()

    @property
    def step(self) -> Step:
        return self.steps[self.ui.steps.currentIndex]

    def run(self, action: Callable[[], Any]) -> None:
        """Do what the reader asked for, and show how it went."""
        if self._refreshing or self._busy:
            return
        self._busy, self.logic.problem = True, ""
        try:
            action()
        except (InputError, OSError) as error:
            self.logic.problem = str(error)
        finally:
            self._busy = False
            self.refresh()

    def connect(self, widget: Any, signal: str, action: Callable[[Any], Any]) -> None:
        """``run`` the action with the signal's first argument."""
        widget.connect(signal, lambda value: self.run(lambda: action(value)))

    def open_paths(self, paths: list[Path]) -> None:
        if paths:
            self.run(lambda: self.logic.open(*paths, background=True))

    def toggle_tool(self, tool: str) -> None:
        tools = self.logic.case.tools
        tools.tool = "" if tools.tool == tool else tool

    def enter(self) -> None:
        def on_case(action: Callable[[], Any], step: int | None = None) -> Callable[[], None]:
            def act() -> None:
                if self.logic.case:
                    self.ui.steps.currentIndex = self.ui.steps.currentIndex if step is None else step
                    self.run(action)

            return act

        keys = {
            "N": on_case(lambda: self.logic.case.step(1), LESIONS),
            "P": on_case(lambda: self.logic.case.step(-1), LESIONS),
            # A decision is taken only where the reader sees the list.
            "A": lambda: self.lesions.press(self.lesions.ui.acceptButton),
            "X": lambda: self.lesions.press(self.lesions.ui.rejectButton),
            "G": on_case(lambda: self.toggle_tool("grow"), LESIONS),
            "D": lambda: self.ui.doneButton.click() if self.logic.campaign.reading else None,
            "H": lambda: self.ui.hideCheck.click(),
            "M": lambda: self.ui.scannedCheck.click(),
            ",": lambda: self.run(lambda: self.view.step_phase(-1)),
            ".": lambda: self.run(lambda: self.view.step_phase(1)),
            "Esc": on_case(self._put_tool_down),
            "Ctrl+Z": on_case(self._undo),
            "Ctrl+Y": on_case(self._redo),
        }
        self._remove_shortcuts()
        for key, action in keys.items():
            shortcut = qt.QShortcut(slicer.util.mainWindow() or self.widget)
            shortcut.setKey(qt.QKeySequence(key))
            # Held down, it would vouch for exams that nobody has seen.
            shortcut.autoRepeat = key != "D"
            shortcut.connect("activated()", action)
            self._shortcuts.append(shortcut)
        if shown := self.logic.case or self.logic.preview:
            shown.hanging.restore()
        self.run(self.opening.list_sources)

    def exit(self) -> None:
        self._remove_shortcuts()
        self.run(self._put_tool_down)

    def cleanup(self) -> None:
        self._timer.stop()
        self._remove_shortcuts()
        self.logic.dispose()

    def refresh(self) -> None:
        if self._refreshing:
            return
        self._refreshing = True
        try:
            self._refresh()
        finally:
            self._refreshing = False

    def _refresh(self) -> None:
        ui, logic, case = self.ui, self.logic, self.logic.case
        if case is not self._shown_case:
            self._shown_case = case
            ui.steps.currentIndex = self._first_step()
        for index, step in enumerate(self.steps):
            ui.steps.setTabEnabled(index, index in (OPEN, CAMPAIGN) or case is not None)
            step.refresh()
        self.view.refresh()
        self.editor.refresh()

        name = logic.source.name if logic.source else case.session.folder.name if case else ""
        say(ui.examLabel, self.campaign.title() if logic.campaign.current else name)
        ui.progressRow.visible = logic.progress is not None
        if logic.progress:
            ui.progressBar.value, ui.progressBar.format = round(100 * logic.progress.fraction), logic.progress.message
        say(ui.problemLabel, (case and case.save_problem) or logic.problem or logic.campaign.conflict)
        say(ui.noticeLabel, "\n".join(filter(None, [logic.notice, *self._warnings()])))
        ui.undoButton.enabled = bool(case and case.session.history.undoing)
        ui.redoButton.enabled = bool(case and case.session.history.redoing)
        ui.savedLabel.text = self._saved_text()

    def _first_step(self) -> int:
        case, campaign = self.logic.case, self.logic.campaign
        if case is None:
            return CAMPAIGN if campaign.worklist and not self.logic.source else OPEN
        if campaign.reading and campaign.worklist.campaign.grades_only:
            return REPORT
        return QUALITY if case.findings.lesions is None else LESIONS

    def _warnings(self) -> tuple[str, ...]:
        if case := self.logic.case:
            stored = case.session.stored
            # The warnings about lesions and background tell of the BPE estimate.
            hidden = case.session.blind and case.findings.lesions is not None
            return (*stored.exam.warnings, *stored.warnings) if hidden else case.findings.warnings
        return tuple(self.logic.source.found.get("warnings", ())) if self.logic.source else ()

    def _saved_text(self) -> str:
        case = self.logic.case
        if case is None:
            return ""
        if not case.session.is_saved:
            return _("Not saved") if case.save_problem else _("Saving…")
        if self.logic.predicting.running:
            return _("Asking the models…")
        return _("Writing the report…") if self.logic.refreshes else _("Saved")

    def _poll(self) -> None:
        # A dialog inside an action keeps the timer running.
        if not self._busy:
            self._busy = True
            try:
                self.logic.poll()
            finally:
                self._busy = False

    def _undo(self) -> None:
        self.logic.case.act(lambda session: session.undo())

    def _redo(self) -> None:
        self.logic.case.act(lambda session: session.redo())

    def _put_tool_down(self) -> None:
        if self.logic.case:
            self.logic.case.tools.tool = ""

    def _remove_shortcuts(self) -> None:
        while self._shortcuts:
            shortcut = self._shortcuts.pop()
            shortcut.enabled = False
            shortcut.deleteLater()
