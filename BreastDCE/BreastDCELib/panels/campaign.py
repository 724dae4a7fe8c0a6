"""The campaign's tab with its worklist, and the bar that stays in sight above every step."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import qt
from slicer.i18n import tr as _

from BreastDCELib.panels.base import Step, choose, fill, say, set_rows

if TYPE_CHECKING:
    from breast_dce.workflows.campaign.worklist import Worklist
    from BreastDCELib.panels.main import MainPanel

PAGE_ROWS = 100
_PATHOLOGY, _OTHERS = 3, 4


class CampaignStep(Step):
    """The reader's name is never remembered: on a shared computer, the next reader would work under it."""

    def __init__(self, main: MainPanel) -> None:
        super().__init__(main, "BreastDCECampaign")
        ui, bar, campaign = self.ui, main.ui, self.logic.campaign
        self._rows: list[tuple[str, ...]] = []
        self._drawn: Any = None
        orders = {"listed": _("As listed"), "doubt": _("Least certain first"), "suspicion": _("Most suspicious first")}
        fill(ui.orderCombo, orders)
        bar.skipCombo.addItems([_("Poor image quality"), _("No contrast"), _("Wrong or missing series")])
        bar.skipCombo.setEditText("")
        bar.skipCombo.lineEdit().placeholderText = _("Reason for skipping")
        self.on_click(ui.openCampaignButton, self._open)
        self.on_click(ui.newCampaignButton, self._create)
        self.on_click(ui.leaveCampaignButton, campaign.close)
        self.on_click(bar.doneButton, campaign.finish_if_seen)
        self.on_click(bar.skipButton, self._skip)
        self.on_choice(ui.orderCombo, campaign.sort)
        main.connect(ui.findEdit, "textEdited(QString)", lambda text: None)
        main.connect(ui.worklistTable, "cellClicked(int,int)", self._go_to_row)

    def refresh(self) -> None:
        ui, bar, campaign = self.ui, self.main.ui, self.logic.campaign
        worklist = campaign.worklist
        ui.joinBox.visible = worklist is None
        ui.worklistBox.visible = bar.campaignBar.visible = worklist is not None
        if worklist is None:
            self._drawn = None
            return
        counts = worklist.counts()
        bar.campaignProgress.maximum = len(worklist.ids)
        bar.campaignProgress.value = counts["reviewed"] + counts["skipped"]
        bar.campaignProgress.format = _("{reviewed} of {total} reviewed, {skipped} skipped").format(
            reviewed=counts["reviewed"], total=len(worklist.ids), skipped=counts["skipped"]
        )
        bar.doneButton.enabled = campaign.reading is not None
        bar.skipButton.enabled = bar.skipCombo.enabled = bool(campaign.current) and self.logic.job is None
        say(bar.lastLabel, campaign.last and _("Last: {exam}").format(exam=campaign.last))
        # A long worklist is drawn only when it is in sight and has changed.
        state = campaign.state(), campaign.last, worklist.order, ui.findEdit.text
        if self.main.step is self and state != self._drawn:
            self._drawn = state
            self._refresh_worklist(worklist, campaign.current)

    def title(self) -> str:
        """Of the exam on show."""
        campaign = self.logic.campaign
        worklist, exam_id = campaign.worklist, campaign.current
        known = worklist.campaign.exams[exam_id].pathology
        parts = [exam_id, worklist.reader, str(worklist.sheet(exam_id))]
        return " · ".join(parts + [_("blind")] * worklist.campaign.blind + [known] * bool(known))

    def _refresh_worklist(self, worklist: Worklist, current: str | None) -> None:
        ui, campaign, wanted = self.ui, worklist.campaign, self.ui.findEdit.text.strip().casefold()
        modes = [_("blind")] * campaign.blind + [_("grades only")] * campaign.grades_only
        ui.campaignLabel.text = " · ".join([campaign.folder.name, worklist.reader, *modes])
        choose(ui.orderCombo, worklist.order)
        ui.orderCombo.enabled = ui.orderCombo.visible = not campaign.blind
        ids = [one for one in worklist.ids if not wanted or wanted in f"{one} {worklist.sheet(one)}".casefold()]
        first = max(ids.index(current) - PAGE_ROWS // 2, 0) if current in ids and len(ids) > PAGE_ROWS else 0
        page = ids[first : first + PAGE_ROWS]
        self._rows = [_cells(worklist, exam_id) for exam_id in page]
        set_rows(ui.worklistTable, self._rows, most=14)
        for column in (_PATHOLOGY, _OTHERS):
            ui.worklistTable.setColumnHidden(column, not any(row[column] for row in self._rows))
        ui.worklistTable.setCurrentCell(page.index(current) if current in page else -1, 0)
        more = _("{shown} of {total} exams are listed. Type above to find the others.")
        say(ui.pageLabel, more.format(shown=len(page), total=len(ids)) if len(page) < len(ids) else "")

    def _go_to_row(self, row: int) -> None:
        self._drawn = None
        self.logic.campaign.go(self._rows[row][0])

    def _skip(self) -> None:
        combo = self.main.ui.skipCombo
        self.logic.campaign.skip(combo.currentText)
        combo.setEditText("")

    def _open(self) -> None:
        if folder := self._ask(_("Open a campaign's folder")):
            self.logic.campaign.open(folder, self.ui.readerEdit.text)

    def _create(self) -> None:
        ui = self.ui
        results = self._ask(_("Choose the folder of a batch's results"))
        if results and (folder := self._ask(_("Choose a new, empty folder for the campaign"))):
            rules = {"blind": ui.blindCheck.checked, "grades_only": ui.gradesOnlyCheck.checked}
            self.logic.campaign.create(results, folder, ui.readerEdit.text, **rules)

    def _ask(self, title: str) -> str:
        if not self.ui.readerEdit.text.strip():
            self.logic.problem = _("Type your name first. Your work is kept under it.")
            return ""
        return qt.QFileDialog.getExistingDirectory(self.widget, title)


def _cells(worklist: Worklist, exam_id: str) -> tuple[str, ...]:
    sheet = worklist.sheet(exam_id)
    others = [f"{name}: {own[exam_id]}" for name, own in worklist.others.items() if exam_id in own]
    time = "{}:{:02}".format(*divmod(round(sheet.seconds), 60)) if sheet.seconds else ""
    return exam_id, str(sheet), time, worklist.campaign.exams[exam_id].pathology, "; ".join(others)
