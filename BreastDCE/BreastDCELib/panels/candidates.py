"""The list of lymph nodes and dismissed candidates, from which a reader can show and restore each."""

from __future__ import annotations

from typing import TYPE_CHECKING

from slicer.i18n import tr as _

from breast_dce.core.findings import Dismissed, Node
from breast_dce.reports import wording
from BreastDCELib.panels.base import set_rows

if TYPE_CHECKING:
    from BreastDCELib.panels.lesions import LesionsStep


class CandidatesFold:
    def __init__(self, step: LesionsStep) -> None:
        self._ui, self._logic = step.ui, step.logic
        self._listed: list[Node | Dismissed] = []
        step.on_click(self._ui.restoreButton, self._restore)
        for signal in ("cellClicked(int,int)", "currentCellChanged(int,int,int,int)"):
            step.main.connect(self._ui.candidateTable, signal, self._show_row)

    def refresh(self) -> None:
        ui, case = self._ui, self._logic.case
        nodes, dismissed = (case.findings.nodes or (), case.findings.dismissed or ()) if case else ((), ())
        self._listed = [*nodes, *dismissed]
        ui.candidatesFold.visible = bool(self._listed)
        title = _("Lymph nodes ({nodes}) and dismissed candidates ({dismissed})")
        ui.candidatesFold.text = title.format(nodes=len(nodes), dismissed=len(dismissed))
        set_rows(ui.candidateTable, [_cells(one) for one in self._listed], most=6)
        ids, shown = [one.id for one in self._listed], case.candidate.id if case else None
        ui.candidateTable.setCurrentCell(ids.index(shown) if shown in ids else -1, 0)
        ui.restoreButton.enabled = shown in ids

    def _show_row(self, row: int) -> None:
        if row >= 0:
            self._logic.case.show_candidate(self._listed[row])

    def _restore(self) -> None:
        from breast_dce.workflows.corrections import restore

        case = self._logic.case
        case.select(case.act(restore, case.candidate.id))


def _cells(one: Node | Dismissed) -> tuple[str, ...]:
    name, side = f"C{one.id}", {"right": _("R"), "left": _("L")}[one.side]
    if isinstance(one, Node):
        return name, side, _("{place} node").format(place=one.place), wording.node_size(one), ""
    return name, side, one.kind, wording.volume(one.volume_ml), wording.probability(one.lesion_probability)
