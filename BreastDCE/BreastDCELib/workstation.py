"""One exam at a time: opening it from files, the scene or a saved scene, and analysing it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer
from slicer.i18n import tr as _

from breast_dce.core.errors import InputError
from BreastDCELib import dependencies
from BreastDCELib.desk import Desk
from BreastDCELib.loading import Loading
from BreastDCELib.reports import remove_stages
from BreastDCELib.scene import bundle
from BreastDCELib.source import Source

if TYPE_CHECKING:
    from BreastDCELib.scene.opened import Opened


class Workstation(Desk):
    def __init__(self) -> None:
        super().__init__()
        self._scene_imported = True
        scene = slicer.mrmlScene
        self._observers = [
            scene.AddObserver(scene.StartCloseEvent, self._on_scene_closing),
            scene.AddObserver(scene.EndImportEvent, self._on_scene_imported),
        ]

    def open(self, *paths: str | os.PathLike[str], background: bool = False) -> None:
        """A result folder, which is open on return unless ``background``, or an exam as ``analyze`` takes it."""
        absolute = tuple(Path(path).resolve() for path in paths)
        if (absolute[0] / "analysis.json").is_file():
            self.begin(dependencies.VIEWER)
            self._open_result(absolute[0])
            while self.job and not background:
                self._follow_job()
            self.on_change()
            if self.problem:
                raise InputError(self.problem)
        elif (absolute[0] / "campaign.json").is_file():
            raise InputError(_("That is a campaign's folder. Open it in the Campaign tab, under your name."))
        elif (absolute[0] / "summary.csv").is_file() and any(absolute[0].glob("*/analysis.json")):
            raise InputError(_("That folder holds a batch's results. Open one of them, or make a campaign of them."))
        else:
            self.begin(self.requirements())
            name = (absolute[0] if len(absolute) == 1 else absolute[0].parent).name
            self._look_at(Source(name, absolute, stem=name.lstrip(".")))

    def open_phantom(self) -> None:
        self.begin(self.requirements())
        source = Source("phantom", (self._folders.of_exam("source"),), stem="phantom")
        self._run(["phantom", "-o", *source.paths], _("Making the phantom"), lambda ok: ok and self._look_at(source))

    def open_nodes(self, nodes: Sequence[Any]) -> None:
        """One sequence of volumes, or volumes in time order."""
        from BreastDCELib.scene.sources import write_nodes

        self.begin(self.requirements())
        self._look_at(write_nodes(nodes, self._folders.of_exam("source")))

    def open_study(self, study_uid: str) -> None:
        """A study in Slicer's DICOM database."""
        from BreastDCELib.scene.sources import gather_study

        self.begin(self.requirements())
        self._look_at(gather_study(study_uid, self._folders.of_exam("source")))

    def choose(self, **choice: Any) -> None:
        """Read the exam again with another ``study``, ``phases`` or ``times_s``."""
        source = replace(self._source(), found={}, **choice)
        self._clear()
        self._look_at(source, resume=False)

    def analyse(self, register: str | None = None) -> None:
        """Edits in an earlier result of this exam are kept."""
        source, settings = self._source(), self.settings
        if not source.found or self.job:
            raise InputError(_("The exam's phases have not been read yet."))
        register = register or settings.register
        dependencies.ensure(self.requirements() + [dependencies.ANTS] * (register == "ants" and not settings.python))
        folder, reviewed = self._folder_of(source), self.case is not None
        self._clear(refresh=False)
        self.refreshes.stop(folder)
        self._show_preview()
        options = [f"--register={register}", f"--device={settings.device}", *(f"--model={m}" for m in settings.models)]

        def ended(done: bool) -> None:
            remove_stages(folder)
            if done or reviewed:
                self._open_result(folder)
            else:
                self._show_preview()

        self._run(["analyze", *source.arguments(), "-o", folder, "--json-progress", *options], _("Starting"), ended)

    def begin(self, requirements: list[str]) -> None:
        super().begin(requirements)
        self._scene_imported = False

    def dispose(self) -> None:
        for observer in self._observers:
            slicer.mrmlScene.RemoveObserver(observer)
        self._on_scene_closing()
        self.campaign.close()
        self._folders.remove()

    def _do_what_is_due(self) -> None:
        if self._scene_imported and not slicer.mrmlScene.IsBatchProcessing():
            self._scene_imported = False
            self._resume_scene()
        super()._do_what_is_due()

    def _kill_job(self) -> None:
        super()._kill_job()
        if self.source and self.source.found:
            remove_stages(self._folder_of(self.source))

    def _source(self) -> Source:
        if self.source is None:
            raise InputError(_("Open the exam's images first. This result and its edits will be found again."))
        return self.source

    def _folder_of(self, source: Source) -> Path:
        return self._folders.result_of(source, self.settings.results_folder)

    def _look_at(self, source: Source, resume: bool = True, earlier: Path | None = None) -> None:
        """``earlier`` is the result whose choice of phases and times the source has been given."""
        from breast_dce.io.result_folder.choice import present_choice, recorded_choice
        from breast_dce.io.result_folder.layout import RECORD, read_json, read_record

        self.source, scratch = source, self._folders.of_exam("preview")

        def ended(done: bool) -> None:
            if not done:
                return
            self.source = replace(source, found=read_json(scratch / "preview.json"))
            folder, found = earlier or self._folder_of(self.source), self.source.found
            if not resume or not (folder / RECORD).is_file():
                self._show_preview()
            elif earlier or (choice := recorded_choice(read_record(folder), found)) == present_choice(found):
                self._open_result(folder)
                self.notice = _("This exam has been analysed before. Its phases, result and edits are shown.")
            else:
                self._look_at(replace(source, phases=choice[0], times_s=choice[1]), earlier=folder)

        self._run(["preview", *source.arguments(), "-o", scratch], _("Reading the exam"), ended)

    def _show_preview(self) -> None:
        from BreastDCELib.scene.preview import Preview

        self._show(lambda: Preview(self._folders.of_exam("preview"), self._source().found), None)

    def _open_result(self, folder: Path, view: dict[str, Any] | None = None) -> None:
        from breast_dce.io.result_folder.sheet import SHEET
        from breast_dce.workflows.session import Session

        def show(opened: Opened) -> None:
            if (copy := opened.session.folder) != folder:
                self.refreshes.stop(copy)
                notice = _("{exam} is read-only, so your edits go into a copy: {copy}.")
                if (folder / SHEET).exists():
                    notice = _(
                        "{exam} belongs to a campaign. Edits made here do NOT count for it, and go into a copy: "
                        "{copy}. To go on reading, use the Campaign tab."
                    )
                self.notice = notice.format(exam=folder.name, copy=copy)
            self.show_result(opened, view)

        results = self.settings.results_folder
        self.refreshes.stop(folder)
        loading = Loading.of_session(lambda: Session(self._folders.for_review(folder, results)))
        self.load(loading, _("Opening the result"), show)

    def _resume_scene(self) -> None:
        saved = bundle.find()
        if saved is None:
            return
        self.begin(dependencies.VIEWER)
        folder, view, notice = bundle.unpack(saved, self.settings.results_folder)
        self._open_result(folder, view)
        self.notice = notice

    def _on_scene_imported(self, *_event: Any) -> None:
        self._scene_imported = True

    def _on_scene_closing(self, *_event: Any) -> None:
        try:
            self.close()
        except (InputError, OSError) as error:
            self._drop()
            self.source, self.problem = None, _("The last edits were not saved: {error}").format(error=error)
            self.on_change()
