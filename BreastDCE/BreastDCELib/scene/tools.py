"""What a click in a view does, and the corrections that work on the selected lesion."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from slicer.i18n import tr as _

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array
from breast_dce.core.review import Status
from breast_dce.workflows import corrections
from BreastDCELib.scene.layout import MIP

if TYPE_CHECKING:
    from breast_dce.io.masks.roles import Role
    from BreastDCELib.scene.case import Case

Tool = Literal["", "grow", "split", "merge", "right", "left", "editor"]
"""A side places that nipple. With "editor", clicks are the Segment Editor's. Without a tool, a click selects."""


class Tools:
    def __init__(self, case: Case) -> None:
        self.tool: Tool = ""
        self._case = case
        self.pending: tuple[str, Array] | None = None
        self._threshold: corrections.Threshold | None = None

    def click(self, view: str, lps_mm: Array) -> None:
        """Noted for ``run_click``. Slicer is still handling the event, and could not show an error from here."""
        self.pending = view, lps_mm

    def run_click(self) -> None:
        if self.pending is None:
            return
        (view, clicked), self.pending, case = self.pending, None, self._case
        lps_mm = case.images.behind_mip(clicked) if view == MIP else clicked
        if lps_mm is None:
            return
        if view == MIP:
            case.hanging.jump(lps_mm)
        if self.tool == "editor":
            return
        case.sync()
        there = corrections.lesion_at(case.session, lps_mm)
        if self.tool in ("right", "left"):
            case.act(corrections.move_nipple, self.tool, lps_mm)
        elif self.tool == "merge":
            case.act(corrections.merge, case.selected, there)
        elif self.tool:
            case.select(case.act(corrections.grow if self.tool == "grow" else corrections.split, lps_mm), jump=False)
        elif there:
            case.select(there, jump=False)
        self.tool = ""

    def judge(self, status: Status) -> None:
        """Accept or reject the selected lesion, and go on to the next one that has not been reviewed."""
        case = self._case
        case.act(corrections.assess_lesion, self._selected(), status=status)
        ids = list(case.lesions)
        later = ids[ids.index(case.selected) + 1 :] if case.selected in ids else []
        waiting = [i for i in later if case.session.review.lesion(i).status == "unreviewed"]
        if waiting:
            case.select(waiting[0])

    def add_blank(self) -> None:
        """Select a new lesion that has no voxels yet, for the Segment Editor to draw."""
        case = self._case
        case.outlines.blank = case.act(corrections.new_lesion_id)
        case.outlines.push()
        case.select(case.outlines.blank)

    def import_outlines(self, path: Path, roles: Mapping[str, Role] | None = None) -> str:
        """Take lesions from a mask file, and say what became of each segment. ``roles`` says what unclear ones are."""
        from breast_dce.io.masks.lesions import read_lesions
        from breast_dce.io.masks.reading import Target

        case = self._case
        imported = read_lesions(path, Target(case.session.grid, case.session.stored.exam.origin, roles or {}))
        if not imported.sources:
            raise InputError(_("{name} holds no outline.").format(name=path.name))
        ids, moved = case.act(corrections.take_outlines, imported)
        case.select(next(iter(ids.values())))
        became = _("{name}: {segment} became lesion {id}.")
        notes = [became.format(name=path.name, segment=imported.sources[own], id=ids[own]) for own in ids]
        notes += [_("The earlier lesion {old} is now lesion {new}.").format(old=old, new=moved[old]) for old in moved]
        return "\n".join([*notes, *imported.warnings])

    def threshold(self) -> corrections.Threshold | None:
        """That of the selected lesion, where it has an outline and enhances."""
        case, held = self._case, self._threshold
        if held is None or not held.holds or held.lesion_id != case.selected:
            outlined = case.selected in case.session.regions and case.findings.lesions is not None
            held = corrections.Threshold(case.session, case.selected) if outlined else None
        self._threshold = held
        return held if held and held.share is not None else None

    def move_threshold(self, share: float) -> None:
        self._case.sync()
        if threshold := self.threshold():
            threshold.move(share)
            self._case.sync()

    def _selected(self) -> int:
        if self._case.selected not in self._case.session.regions:
            raise InputError(_("Select a lesion first."))
        return self._case.selected
