"""Step 2: did contrast arrive, how much did the patient move, and are the masks right?"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import qt
from slicer.i18n import tr as _

from breast_dce.reports import wording
from BreastDCELib.panels.base import Step, choose, fill, set_rows

if TYPE_CHECKING:
    from BreastDCELib.panels.main import MainPanel


class QualityStep(Step):
    def __init__(self, main: MainPanel) -> None:
        super().__init__(main, "BreastDCEQuality")
        ui = self.ui
        self._checks = {"breast": ui.breastCheck, "otsu": ui.otsuCheck, "fgt": ui.fgtCheck}
        self._edit_buttons = {"breast": ui.editBreastButton, "otsu": ui.editOtsuButton, "fgt": ui.editFgtButton}
        for check in (ui.breastCheck, ui.fgtCheck, ui.nipplesCheck):
            check.checked = True
        for check in (*self._checks.values(), ui.nipplesCheck):
            self.on_click(check, lambda: None)
        for mask, button in self._edit_buttons.items():
            self.on_click(button, partial(main.editor.toggle, mask))
        self.on_tool(ui.rightNippleButton, "right")
        self.on_tool(ui.leftNippleButton, "left")
        fill(ui.maskCombo, {"anatomical": _("Anatomical mask"), "otsu": _("Otsu mask")})
        self.on_choice(ui.maskCombo, self._choose_mask)
        self.on_click(ui.antsButton, lambda: self.logic.analyse(register="ants"))
        main.connect(ui.motionTable, "cellChanged(int,int)", self._judge_phase)
        main.connect(ui.motionTable, "cellClicked(int,int)", lambda row: self.logic.case.images.show_phase(row + 1))

    def refresh(self) -> None:
        ui, case = self.ui, self.logic.case
        if case is None:
            ui.contrastLabel.text, ui.motionTable.rowCount = "", 0
            return
        contrast = case.findings.contrast
        verdicts = {True: _("Contrast agent arrived."), False: _("Contrast agent was NOT seen to arrive."), None: ""}
        ui.contrastLabel.text = f"{verdicts[contrast.arrived]} {contrast.evidence}".strip()
        self._refresh_motion(case)
        ui.antsButton.enabled = self.logic.campaign.reading is None
        ui.fgtCheck.enabled = ui.editFgtButton.enabled = "fgt" in case.outlines.layers
        choose(ui.maskCombo, case.session.review.breast_mask)
        for mask, button in self._edit_buttons.items():
            button.checked = self.main.editor.editing(mask)
            self._checks[mask].checked |= button.checked
        ui.rightNippleButton.checked, ui.leftNippleButton.checked = (case.tools.tool == s for s in ("right", "left"))
        ui.nipplesCheck.checked |= case.tools.tool in ("right", "left")
        # The masks are drawn during this step only. Later they would clutter the lesions.
        here = self.main.step is self
        case.show_masks(
            {mask for mask, check in self._checks.items() if here and check.checked}, here and ui.nipplesCheck.checked
        )

    def _refresh_motion(self, case: Any) -> None:
        table, motions = self.ui.motionTable, case.session.stored.motion
        set_rows(table, [(case.images.phase_name(i), *_motion_texts(m)) for i, m in enumerate(motions, 1)], most=6)
        self.ui.registrationBox.visible = bool(motions)
        for row, motion in enumerate(motions):
            item = table.item(row, 0)
            item.setCheckState(qt.Qt.Checked if row + 1 in case.images.raws else qt.Qt.Unchecked)
            usable = qt.Qt.ItemIsEnabled | qt.Qt.ItemIsSelectable | qt.Qt.ItemIsUserCheckable
            item.setFlags(usable if motion and motion.applied else qt.Qt.ItemIsSelectable)
        table.resizeColumnToContents(0)
        table.setCurrentCell(case.images.phase - 1, 1)

    def _judge_phase(self, row: int) -> None:
        from breast_dce.workflows.corrections import accept_registration

        accepted = self.ui.motionTable.item(row, 0).checkState() == qt.Qt.Checked
        self.logic.case.act(accept_registration, row + 1, accepted)

    def _choose_mask(self, mask: str) -> None:
        from breast_dce.workflows.corrections import choose_breast_mask

        self.logic.case.act(choose_breast_mask, mask)
        self._checks["otsu" if mask == "otsu" else "breast"].checked = True


def _motion_texts(motion: Any) -> tuple[str, str]:
    if motion is None:
        return "", _("not registered")
    moved = f"{motion.mean_mm:.1f} / {motion.max_mm:.1f} mm"
    if not motion.applied:
        return moved, _("did not help")
    change = 100 * (motion.residue_after / motion.residue_before - 1) if motion.residue_before else 0
    return moved, f"{wording.signed(change)} ({motion.method})"
