"""Step 3: go through the lesions, correct them and assess them."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import qt
import slicer
from slicer.i18n import tr as _

from breast_dce.core.findings import Lesion
from breast_dce.core.review import LESION_TERMS, Review
from breast_dce.reports import wording
from BreastDCELib.panels.base import Step, choose, fill, say, set_rows
from BreastDCELib.panels.candidates import CandidatesFold

if TYPE_CHECKING:
    from BreastDCELib.panels.main import MainPanel

_PENDING = "…"


class LesionsStep(Step):
    def __init__(self, main: MainPanel) -> None:
        super().__init__(main, "BreastDCELesions")
        ui, logic = self.ui, self.logic
        self._ids: list[int] = []
        self._candidates = CandidatesFold(self)
        self._tools = {"grow": ui.growButton, "split": ui.splitButton, "merge": ui.mergeButton}
        self._terms = {name: getattr(ui, f"{name}Combo") for name in LESION_TERMS if name != "status"}
        for tool, button in self._tools.items():
            self.on_tool(button, tool)
        for name, combo in self._terms.items():
            fill(combo, {"": ""} | {term: term for term in LESION_TERMS[name]})
            self.on_choice(combo, partial(self._assess, name))
        self.on_click(ui.previousButton, lambda: logic.case.step(-1))
        self.on_click(ui.nextButton, lambda: logic.case.step(1))
        self.on_click(ui.acceptButton, lambda: logic.case.tools.judge("accepted"))
        self.on_click(ui.rejectButton, lambda: logic.case.tools.judge("rejected"))
        self.on_click(ui.editButton, lambda: main.editor.toggle("lesions"))
        self.on_click(ui.drawButton, self._draw_new)
        self.on_click(ui.importButton, self._import)
        main.connect(ui.noteEdit, "textEdited(QString)", lambda text: self._assess("note", text))
        main.connect(ui.thresholdSlider, "valueChanged(int)", lambda n: logic.case.tools.move_threshold(n / 100))
        main.connect(ui.lesionTable, "cellClicked(int,int)", self._select_row)
        # For the arrow keys. The click above also leads back to a lesion that is selected already.
        main.connect(ui.lesionTable, "currentCellChanged(int,int,int,int)", self._select_row)

    def press(self, button: Any) -> None:
        if self.main.step is self:
            button.click()

    def refresh(self) -> None:
        ui, case = self.ui, self.logic.case
        self._candidates.refresh()
        if case is None:
            ui.lesionTable.rowCount = 0
            ui.headlineLabel.text = ui.detailsLabel.text = ui.noteEdit.text = ""
            return
        review, selected = case.session.review, case.selected
        self._ids = list(case.lesions)
        ui.headlineLabel.text = wording.headline(case.findings)
        rows = [
            (str(i), *(_cells(lesion) if case.measured else [_PENDING] * 4), _status(lesion, review))
            for i, lesion in case.lesions.items()
        ]
        set_rows(ui.lesionTable, rows, most=6)
        ui.lesionTable.setCurrentCell(self._ids.index(selected) if selected in self._ids else -1, 0)
        lesion = case.lesions.get(selected)
        # The text stays, greyed, until it has been measured anew. Without it the slider below would jump.
        lines = _details(lesion) if lesion else []
        lines += self._scores(lesion, case) if lesion and not case.session.blind else []
        ui.detailsLabel.text, ui.detailsLabel.enabled = "\n".join(lines), case.measured
        ui.pathologyCombo.enabled = not case.session.blind

        outlined = selected in case.session.regions
        ui.correctBox.enabled = case.findings.lesions is not None
        ui.previousButton.enabled = ui.nextButton.enabled = bool(rows)
        for widget in (ui.acceptButton, ui.rejectButton, ui.assessFold, ui.splitButton):
            widget.enabled = outlined
        ui.mergeButton.enabled = outlined and len(rows) > 1
        ui.editButton.enabled = selected is not None or self.main.editor.editing("lesions")
        ui.editButton.checked = self.main.editor.editing("lesions")
        for tool, button in self._tools.items():
            button.checked = case.tools.tool == tool
        say(ui.hintLabel, _hint(case.tools.tool, selected))
        self._refresh_threshold(case)
        said = review.lesion(selected)
        for name, combo in self._terms.items():
            choose(combo, getattr(said, name))
        if ui.noteEdit.text != said.note:
            ui.noteEdit.text = said.note

    def _refresh_threshold(self, case: Any) -> None:
        ui, threshold = self.ui, case.tools.threshold()
        ui.thresholdSlider.enabled = threshold is not None
        ui.thresholdLabel.text = _("{share:.0%} of peak").format(share=threshold.share) if threshold else ""
        if threshold:
            ui.thresholdSlider.value = round(100 * threshold.share)

    def _scores(self, lesion: Lesion, case: Any) -> list[str]:
        malignancy, stored, lines = lesion.malignancy, case.session.stored, []
        if lesion.score is not None:
            names = _(" and ").join(model.name for model in stored.models if model.kind in stored.heatmaps)
            lines.append(
                _("Score {score:.2f} from {names}: not a probability.").format(score=lesion.score, names=names)
            )
        if malignancy.baum_score is None:
            lines.append(_("No Baum score. {reason}").format(reason=lesion.unknown.get("baum_score", "")))
        else:
            lines.append(_("Baum score {n} of 8: a fixed rule, not a diagnosis.").format(n=malignancy.baum_score))
        model = next((model for model in stored.predictions.models if model.kind == "malignancy"), None)
        if model is None or lesion.id in case.session.review.rejected_lesions:
            return lines
        if case.measured and malignancy.probability is not None:
            said = _("Probability of malignancy {figures} (the folds' spread), from {name}, trained on {population}.")
            population = model.trained_on.rstrip(".")
            return [*lines, said.format(figures=wording.malignancy(lesion), name=model.name, population=population)]
        waiting = self.logic.predicting.running or case.busy
        reason = _("Asking {name}…").format(name=model.name) if waiting else lesion.unknown["probability"]
        return [*lines, _("No probability of malignancy. {reason}").format(reason=reason)]

    def _import(self) -> None:
        kinds = _("Outlines") + " (*.dcm *.nrrd *.nii *.nii.gz *.mha *.mhd);;" + _("All files") + " (*)"
        notes = []
        for file in qt.QFileDialog.getOpenFileNames(self.widget, _("Import outlines"), "", kinds):
            notes.append(self._import_asking(Path(file)))
            self.logic.notice = "\n".join(notes)

    def _import_asking(self, path: Path) -> str:
        from breast_dce.io.masks.reading import UnclearSegments

        roles = {}
        question = _("Is this segment a lesion? OK imports it, and Cancel leaves it out.\n\n{name}")
        while True:
            try:
                return self.logic.case.tools.import_outlines(path, roles)
            except UnclearSegments as unclear:
                for name in unclear.names:
                    is_lesion = slicer.util.confirmOkCancelDisplay(question.format(name=name), _("Import outlines"))
                    roles[name] = "lesion" if is_lesion else "ignore"

    def _select_row(self, row: int) -> None:
        if row >= 0:
            self.logic.case.select(self._ids[row])

    def _assess(self, name: str, value: str | None) -> None:
        from breast_dce.workflows.corrections import assess_lesion

        self.logic.case.act(assess_lesion, self.logic.case.selected, **{name: value})

    def _draw_new(self) -> None:
        self.logic.case.tools.add_blank()
        if not self.main.editor.editing("lesions"):
            self.main.editor.toggle("lesions")
        else:
            self.main.editor.widget.setActiveEffectByName("Paint")


def _hint(tool: str, selected: int | None) -> str:
    return {
        "grow": _("Click inside the enhancement, in any view."),
        "split": _("Click inside the part to split off."),
        "merge": _("Click inside the lesion that should join lesion {id}.").format(id=selected),
    }.get(tool, "")


def _status(lesion: Lesion, review: Review) -> str:
    names = {"unreviewed": _("doubtful") * lesion.doubtful, "accepted": _("accepted"), "rejected": _("rejected")}
    return names[review.lesion(lesion.id).status]


def _cells(lesion: Lesion) -> tuple[str, ...]:
    side = {"right": _("R"), "left": _("L"), None: "?"}[lesion.side]
    hour = lesion.location.clock_hour
    return (
        _("{side} {hour} o'clock").format(side=side, hour=hour) if hour else f"{side} {lesion.location.quadrant or ''}",
        f"{max(lesion.diameters_mm[0], 1):.0f} mm",
        (lesion.kinetics and lesion.kinetics.worst.type) or "–",
        "–" if lesion.score is None else f"{lesion.score:.2f}",
    )


def _details(lesion: Lesion) -> list[str]:
    location, kinetics = lesion.location, lesion.kinetics
    lines = [
        f"{wording.position(lesion).capitalize()}.",
        f"{wording.size(lesion)}, {wording.volume(lesion.volume_ml)}; {wording.appearance(lesion)}.",
    ]
    lines += [wording.DOUBTFUL] * lesion.doubtful
    gaps = {_("nipple"): location.nipple_mm, _("skin"): location.skin_mm, _("chest wall"): location.chest_wall_mm}
    if known := [f"{name} {wording.gap(mm)}" for name, mm in gaps.items() if mm is not None]:
        lines.append(_("From its edge: {gaps}.").format(gaps=", ".join(known)))
    if kinetics:
        lines.append(_("Worst curve: {course}.").format(course=wording.course(kinetics.worst)))
        if kinetics.shares_percent:
            lines.append(", ".join(f"{share:.0f}% {kind}" for kind, share in kinetics.shares_percent.items()) + ".")
    if lesion.functional_volume_ml is not None:
        lines.append(_("Functional volume (I-SPY): {ml}.").format(ml=wording.volume(lesion.functional_volume_ml)))
    return lines
