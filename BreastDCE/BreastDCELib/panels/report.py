"""Step 4: BPE and density, the reader's own grades, and the report."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import qt
from slicer.i18n import tr as _

from breast_dce.core.findings import Findings, Grade
from breast_dce.core.masks import SIDE_LABELS, Side
from breast_dce.core.review import BREAST_TERMS
from breast_dce.reports import wording
from breast_dce.reports.text import report_text
from BreastDCELib.panels.base import Step, choose, fill, say
from BreastDCELib.panels.slabs import SlabPictures

if TYPE_CHECKING:
    from BreastDCELib.panels.main import MainPanel


class ReportStep(Step):
    def __init__(self, main: MainPanel) -> None:
        super().__init__(main, "BreastDCEReport")
        ui = self.ui
        self._slabs = SlabPictures(self)
        self._combos = {
            (side, name): getattr(ui, f"{side}{name.capitalize()}Combo")
            for side in SIDE_LABELS
            for name in BREAST_TERMS
        }
        for (side, name), combo in self._combos.items():
            names = {term: f"{term}, {text}" for term, text in wording.FGT_NAMES.items()}
            fill(combo, {"": ""} | {term: names.get(term, term) for term in BREAST_TERMS[name]})
            self.on_choice(combo, partial(self._assess, side, name))
        self.on_click(ui.copyButton, self._copy)
        self.on_click(ui.reportButton, self._open_report)
        self.on_click(ui.saveButton, self.logic.save)
        self.on_click(ui.exportButton, self._export)
        self.on_click(ui.closeButton, self.logic.close)

    def refresh(self) -> None:
        ui, case = self.ui, self.logic.case
        findings = case and case.findings
        sighted = bool(case) and not case.session.blind
        text = report_text(findings) if sighted else ""
        if ui.reportText.plainText != text:
            ui.reportText.plainText = text
        ui.reportText.enabled = bool(case and case.measured)
        ui.folderEdit.text = str(case.session.folder) if case else ""
        ui.reportText.visible = ui.copyButton.enabled = ui.reportButton.enabled = sighted
        ui.exportButton.enabled = sighted and self.logic.job is None
        say(ui.tissueLabel, _tissue_notes(findings) if sighted else "")
        ui.tissueLabel.enabled = ui.reportText.enabled
        self._slabs.refresh()
        for (side, name), combo in self._combos.items():
            grades = (findings and getattr(findings, "density" if name == "birads" else name)) or {}
            combo.enabled = side in grades
            choose(combo, case and getattr(case.session.review.breast(side), name))
            if name != "birads":
                label = getattr(ui, f"{side}{name.capitalize()}Label")
                label.text = _grade(grades.get(side)) if sighted else ""
                label.enabled = ui.reportText.enabled

    def _assess(self, side: Side, name: str, value: str | None) -> None:
        from breast_dce.workflows.corrections import assess_breast

        self.logic.case.act(assess_breast, side, **{name: value})

    def _copy(self) -> None:
        self.logic.case.measure()
        qt.QApplication.clipboard().setText(report_text(self.logic.case.findings))

    def _open_report(self) -> None:
        url = qt.QUrl.fromLocalFile(str(self.logic.case.session.folder / "report.html"))
        self.logic.save(then=lambda: qt.QDesktopServices.openUrl(url))

    def _export(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.widget, _("Export DICOM SEG and SR to")):
            self.logic.export(Path(folder, f"{self.logic.case.session.folder.name}-export"))


def _grade(grade: Grade | None) -> str:
    if grade is None or grade.category is None:
        return _("not assessed")
    measured = "" if grade.percent is None else f"{grade.percent:.1f}%: "
    said = f"{measured}{wording.category(grade)}, {wording.GRADE_SOURCES[grade.source]}"
    shares = wording.class_probabilities(grade)
    return _("{grade}\nGrader: {shares}").format(grade=said, shares=shares) if shares else said


def _tissue_notes(findings: Findings) -> str:
    points = {_("FGT"): findings.fgt_asymmetry_points, _("BPE"): findings.bpe_asymmetry_points}
    lines = [f"{name}: {wording.asymmetry(value)}." for name, value in points.items() if value is not None]
    lines += [wording.grade_origin(findings, name, getattr(findings, name)) for name in ("density", "bpe")]
    return "\n".join(filter(None, lines))
