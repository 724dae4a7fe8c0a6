"""Step 1: open an exam, check its phases, and analyse it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import qt
import slicer
from slicer.i18n import tr as _

from BreastDCELib.panels.advanced import Advanced
from BreastDCELib.panels.base import Step, fill, say
from BreastDCELib.panels.phases import PhaseTable
from BreastDCELib.scene.sources import database_studies, scene_candidates

if TYPE_CHECKING:
    from BreastDCELib.panels.main import MainPanel


class OpenStep(Step):
    def __init__(self, main: MainPanel) -> None:
        super().__init__(main, "BreastDCEOpen")
        ui, logic = self.ui, self.logic
        self.advanced, self.phases = Advanced(self), PhaseTable(main, ui.phaseTable)
        self._node_ids: list[str] = []
        self.on_click(ui.folderButton, lambda: self._open_folder(_("Open a DICOM study"), ""))
        self.on_click(
            ui.resultButton, lambda: self._open_folder(_("Open a result folder"), str(logic.settings.results_folder))
        )
        self.on_click(ui.filesButton, self._open_files)
        self.on_click(ui.phantomButton, logic.open_phantom)
        self.on_click(ui.studyButton, lambda: logic.open_study(ui.studyCombo.itemData(ui.studyCombo.currentIndex)))
        self.on_click(ui.nodesButton, lambda: logic.open_nodes(self._ticked_nodes()))
        self.on_click(ui.pickStudyButton, lambda: logic.choose(study=ui.studySpin.value, phases=(), times_s=()))
        self.on_click(ui.applyButton, lambda: logic.choose(**self.phases.choice()))
        self.on_click(ui.analyseButton, logic.analyse)
        main.connect(ui.slicerFold, "contentsCollapsed(bool)", lambda collapsed: self.list_sources())

    def list_sources(self) -> None:
        ui = self.ui
        if ui.slicerFold.collapsed:
            return
        fill(ui.studyCombo, database_studies())
        ui.studyButton.enabled = ui.studyCombo.count > 0
        nodes = scene_candidates()
        self._node_ids = [node.GetID() for node in nodes]
        ui.nodeList.clear()
        for row, node in enumerate(nodes):
            sequence = node.IsA("vtkMRMLSequenceNode")
            ui.nodeList.addItem(_("{name} (sequence)").format(name=node.GetName()) if sequence else node.GetName())
            ui.nodeList.item(row).setCheckState(qt.Qt.Unchecked)

    def refresh(self) -> None:
        ui, logic, source = self.ui, self.logic, self.logic.source
        self.advanced.refresh()
        self.phases.refresh()
        idle = logic.job is None
        say(ui.evidenceLabel, " ".join(source.found.get("evidence", ())) if source else "")
        ui.studyRow.visible = source is not None and (source.study is not None or "--study" in logic.problem)
        ui.phaseTable.enabled = idle
        ui.applyButton.enabled = idle and self.phases.changed
        ui.analyseButton.enabled = idle and bool(source and source.found) and not self.phases.changed

    def _open_folder(self, title: str, start: str) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.widget, title, start):
            self.logic.open(folder, background=True)

    def _open_files(self) -> None:
        kinds = _("Exams") + " (*.nii *.nii.gz *.nrrd *.nhdr *.zip)"
        if files := qt.QFileDialog.getOpenFileNames(self.widget, _("Open an exam"), "", kinds):
            self.logic.open(*sorted(files))

    def _ticked_nodes(self) -> list[Any]:
        ticks = [self.ui.nodeList.item(row).checkState() == qt.Qt.Checked for row in range(len(self._node_ids))]
        nodes = [slicer.mrmlScene.GetNodeByID(key) for key, ticked in zip(self._node_ids, ticks, strict=True) if ticked]
        if None in nodes:
            self.list_sources()
            return []
        return nodes
