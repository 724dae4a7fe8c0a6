"""A result under review: the session, and all that shows it."""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np
import vtk
from slicer.i18n import tr as _

from breast_dce.core.errors import InputError
from breast_dce.core.findings import Dismissed, Node
from breast_dce.core.grid import bounding_box
from breast_dce.io.result_folder.saving import save_findings
from BreastDCELib.scene.bundle import Bundle
from BreastDCELib.scene.curves import Curves
from BreastDCELib.scene.hanging import Hanging
from BreastDCELib.scene.images import Images
from BreastDCELib.scene.layout import MIP
from BreastDCELib.scene.makers import overlay_makers
from BreastDCELib.scene.nodes import Nodes
from BreastDCELib.scene.opened import Opened
from BreastDCELib.scene.outlines import Outlines
from BreastDCELib.scene.overlays import Overlays
from BreastDCELib.scene.points import Marks, Nipples, ShownCandidate
from BreastDCELib.scene.tools import Tools

QUIET_S = 0.2
"""Measuring and saving wait for a pause this long, so that they do not hold up a slider or a brush."""
MAX_UNSAVED_S = 2.0
RETRY_S = 3.0
FRAME_MARGIN_MM = 20.0


class Case:
    """``findings`` and ``lesions`` are those last measured. They are out of date unless ``measured``.

    ``predicted`` counts the models' new answers.
    """

    def __init__(self, opened: Opened, view: dict[str, Any] | None, before_saving: Callable[[], Any]) -> None:
        self.session = session = opened.session
        analysis = session.analysis
        self.findings, self.lesions = session.measure()
        self.selected: int | None = None
        self.save_problem, self.predicted = "", 0
        self._before_saving = before_saving
        self._seen = self._measured = 0
        self._unsaved_since = self._retry_at = 0.0
        self._projected = self._mip_basis()

        times_s = [phase.time_s for phase in analysis.exam.phases]
        self.nodes = nodes = Nodes(uuid.uuid4().hex)
        self.tools = Tools(self)
        self.hanging = Hanging(nodes, session.grid, self.tools.click)
        if len(sides := list(self.findings.density or ())) == 1:
            # Nothing in a sagittal image tells which breast it is.
            self.hanging.subject = " · " + {"right": _("Right breast"), "left": _("Left breast")}[sides[0]]
        phases = {index: phase.array for index, phase in enumerate(analysis.exam.phases)}
        self.images = Images(
            nodes, self.hanging, session.grid, phases, times_s, analysis.exam.timing, opened.subtraction
        )
        self.overlays = Overlays(nodes, self.hanging)
        self.overlays.makers = overlay_makers(session)
        self.outlines = Outlines(nodes, session, self.images.subtraction)
        self.nipples, self.marks, self.candidate = Nipples(nodes, session), Marks(nodes), ShownCandidate(nodes)
        self.curves = Curves(nodes, self.images, times_s, analysis.exam.timing)
        self.bundle = Bundle(nodes, session, self.images)
        self._push()
        self.images.project(session.projected_masks(), set_windows=True, ready=opened.mip)
        if mip := self.hanging.views.get(MIP):
            nodes.observe(mip.logic.GetSliceNode(), vtk.vtkCommand.ModifiedEvent, self._push_marks)
        self._start(view)
        self._changed_at = time.monotonic()

    @property
    def measured(self) -> bool:
        return self._measured == self.session.revisions.total()

    @property
    def busy(self) -> bool:
        """Whether a click or an edit has yet to be taken in, measured or saved."""
        touched = self.nipples.touched or any(layer.touched for layer in self.outlines.layers.values())
        return bool(self.tools.pending or touched or self._unsaved_since or not self.measured)

    def act(self, action: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Call ``action(session, ...)``, such as one of ``corrections``, and show what it changed."""
        self.sync()
        result = action(self.session, *arguments, **options)
        self.sync()
        return result

    def select(self, lesion_id: int | None, jump: bool = True) -> None:
        self.selected = lesion_id
        self.candidate.show(None)
        if jump and (region := self.session.regions.get(lesion_id or 0)):
            # The centre of a ring or of several pieces is no part of the lesion.
            voxels_lps_mm = region.grid.cropped(region.box).to_lps(np.argwhere(region.mask))
            self.hanging.jump(voxels_lps_mm[np.linalg.norm(voxels_lps_mm - region.center_lps_mm, axis=1).argmin()])
        self.curves.show_lesion(self.lesions.get(lesion_id or 0))
        self.draw()

    def show_candidate(self, candidate: Node | Dismissed) -> None:
        self.candidate.show(candidate)
        self.hanging.jump(np.array(candidate.center_lps_mm))

    def step(self, step: int) -> None:
        """Select the next (1) or previous (-1) lesion in the ranking. The ends do not wrap round."""
        self.sync()
        if ids := list(self.session.lesions):
            place = ids.index(self.selected) + step if self.selected in ids else 0
            self.select(ids[min(max(place, 0), len(ids) - 1)])

    def hide_overlays(self, hidden: bool) -> None:
        self.overlays.hidden = hidden
        self.overlays.show()
        self.draw()

    def show_masks(self, masks: set[str], nipples: bool) -> None:
        """Draw these of "breast", "otsu" and "fgt" besides the lesions."""
        if (masks | {"lesions"}, nipples) != (self.outlines.shown, self.nipples.shown):
            self.outlines.shown, self.nipples.shown = masks | {"lesions"}, nipples
            self.draw()

    def draw(self) -> None:
        hidden = self.overlays.hidden
        self.outlines.draw(self.selected, hidden)
        self.nipples.node.GetDisplayNode().SetVisibility(self.nipples.shown and not hidden)
        for points in (self.marks, self.candidate):
            points.node.GetDisplayNode().SetVisibility(not hidden)
        self._push_marks()

    def sync(self) -> None:
        """Take in what was edited in the scene, and show what was edited in the session."""
        self.outlines.pull()
        self.nipples.pull()
        if self._seen != self.session.revisions.total():
            self._seen, self._changed_at = self.session.revisions.total(), time.monotonic()
            self._unsaved_since = self._unsaved_since or self._changed_at
            self._push()
            if self.session.is_measured:
                self.measure()

    def poll(self) -> None:
        """Do one piece of the work that is due, so that the window is drawn in between."""
        self.tools.run_click()
        self.sync()
        # Slicer gives no warning before it writes a scene bundle.
        self.bundle.remember(self._view())
        now = time.monotonic()
        quiet = now - self._changed_at >= QUIET_S
        if self._unsaved_since and now >= max(self._retry_at, self._unsaved_since + MAX_UNSAVED_S):
            self._save(with_figures=self.measured)
        elif not self.measured and quiet:
            self.measure()
        elif self._unsaved_since and now >= self._retry_at and quiet:
            self._save()
        elif quiet and not self.overlays.prepare_one():
            self.images.prepare_one()

    def settle(self) -> None:
        """Measure and save now."""
        self.sync()
        self.bundle.remember(self._view())
        if self._unsaved_since:
            self._save()
        if self.save_problem:
            raise InputError(self.save_problem)
        self.measure()

    def measure(self) -> None:
        self.sync()
        if not self.measured:
            anew = self.lesions is not self.session.lesions
            self.findings, self.lesions = self.session.measure()
            self._measured = self.session.revisions.total()
            if anew:
                self.curves.show_lesion(self.lesions.get(self.selected or 0))
                self._project()
                self.overlays.outdate_measured()

    def take_predictions(self, write_figures: bool) -> None:
        """Show what the models have just said."""
        if self.session.take_predictions():
            self.predicted += 1
            self.bundle.hold_files()
            # Otherwise an edit is about to be measured and saved.
            if self.measured:
                self.findings, self.lesions = self.session.measure()
            if write_figures and not self.busy:
                save_findings(self.session.folder, self.findings, self.session.fingerprint)

    def activity(self) -> tuple[Any, ...]:
        """Changes whenever the reader does anything."""
        views = (view.logic.GetSliceNode().GetMTime() for view in self.hanging.views.values())
        return self.state(), self.curves.pointer, *views

    def state(self) -> tuple[Any, ...]:
        """Changes whenever a panel has something new to show."""
        progress = self._seen, self._measured, self.predicted, self.session.is_saved, self.save_problem
        return id(self), *progress, self.selected, self.candidate.id, self.tools.tool, self.images.phase

    def close(self) -> None:
        self.hanging.close()
        self.nodes.remove()
        # The parts refer to one another, and would keep gigabytes until the next garbage collection.
        vars(self).clear()

    def _start(self, view: dict[str, Any] | None) -> None:
        if view is None:
            box = bounding_box(self.session.masks["breast"], FRAME_MARGIN_MM / self.session.grid.spacing_mm)
            self.hanging.frame(self.session.grid.cropped(box) if box[0].stop else self.session.grid)
            self.overlays.show("fused")
            self.select(next(iter(self.lesions), None))
        else:
            self.images.show_phase(view["phase"])
            for node, window in zip(self._windowed(), view["windows"], strict=True):
                node.GetDisplayNode().SetWindowLevel(*window)
            self.overlays.show(*view["overlay"])
            self.select(view["lesion"], jump=False)
        self.bundle.remember(self._view())

    def _view(self) -> dict[str, Any]:
        displays = [node.GetDisplayNode() for node in self._windowed()]
        return {
            "phase": self.images.phase,
            "lesion": self.selected,
            "overlay": [self.overlays.name, self.overlays.threshold, self.overlays.opacity],
            "windows": [[display.GetWindow(), display.GetLevel()] for display in displays],
        }

    def _windowed(self) -> tuple[Any, ...]:
        return self.images.post, self.images.subtraction, self.images.mip

    def _push(self) -> None:
        session = self.session
        for phase, (array, raw) in enumerate(session.posts_in_use(), start=1):
            self.images.replace_phase(phase, array, raw)
        self.bundle.hold_spare_phases()
        self.outlines.push()
        self.nipples.push()
        if self.selected not in (*session.regions, self.outlines.blank):
            self.selected = None
        self.draw()

    def _push_marks(self) -> None:
        if mip := self.hanging.views.get(MIP):
            self.marks.push(self.session, self.selected, mip.logic.GetSliceNode())

    def _mip_basis(self) -> tuple[Any, ...]:
        return self.session.review.rejected_phases, self.session.revisions["breast"]

    def _project(self) -> None:
        if (basis := self._mip_basis()) != self._projected:
            self._projected = basis
            self.images.project(self.session.projected_masks())

    def _save(self, with_figures: bool = True) -> None:
        self._before_saving()
        try:
            self.session.save_edits()
            self.bundle.hold_files()
            if with_figures:
                self.session.save()
        except (InputError, OSError) as error:
            self._retry_at = time.monotonic() + RETRY_S
            self.save_problem = _(
                "Your edits are NOT saved: {error}\nSaving is tried again every few seconds. "
                "To give the edits up, close the scene."
            ).format(error=error)
        else:
            self._unsaved_since, self.save_problem = 0.0 if with_figures else time.monotonic(), ""
