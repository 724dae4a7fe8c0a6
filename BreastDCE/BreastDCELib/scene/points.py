"""Points in the views: the nipples, which can be dragged, the lesions' numbers on the MIP, and a candidate."""

from __future__ import annotations

from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from breast_dce.core.findings import Dismissed, Node
from breast_dce.core.grid import Array
from breast_dce.workflows import corrections
from breast_dce.workflows.session import Session
from BreastDCELib.scene.layout import LINKED, MIP, view_ids
from BreastDCELib.scene.nodes import Nodes, flipped


class Nipples:
    def __init__(self, nodes: Nodes, session: Session) -> None:
        self.node = _points(nodes, _("Nipples"), LINKED)
        self.node.GetDisplayNode().SetSelectedColor(1.0, 0.8, 0.25)
        self.node.GetDisplayNode().SetGlyphScale(2.5)
        # A nipple in another slice shows faintly, so that it can be found.
        self.node.GetDisplayNode().SetSliceProjection(True)
        self.node.GetDisplayNode().SetPointLabelsVisibility(False)
        self.shown = False
        self._session = session
        self._pushed: dict[Any, Any] | None = None
        self.touched = self._dragging = False
        nodes.observe(self.node, self.node.PointModifiedEvent, lambda: setattr(self, "touched", True))
        nodes.observe(self.node, self.node.PointStartInteractionEvent, lambda: setattr(self, "_dragging", True))
        nodes.observe(self.node, self.node.PointEndInteractionEvent, lambda: setattr(self, "_dragging", False))

    def push(self) -> None:
        nipples = self._session.nipples_lps_mm
        if nipples != self._pushed:
            names = {"right": _("Right nipple"), "left": _("Left nipple")}
            _place(self.node, {names[side]: np.array(point) for side, point in nipples.items()})
            self._pushed, self.touched = nipples, False

    def pull(self) -> None:
        if self.touched and not self._dragging and self._pushed:
            self.touched = False
            points = [np.round(flipped(ras), 2) for ras in slicer.util.arrayFromMarkupsControlPoints(self.node)]
            before, self._pushed = self._pushed, None
            try:
                for (side, was), point in zip(before.items(), points, strict=True):
                    if not np.allclose(point, was, atol=0.01):
                        corrections.move_nipple(self._session, side, point)
            finally:
                # A nipple that was dragged to the other breast goes back.
                self.push()


class Marks:
    """A number beside each lesion that is not rejected, where it hides nothing of it."""

    def __init__(self, nodes: Nodes) -> None:
        self.node = _points(nodes, _("Lesion numbers"), (MIP,))
        self.node.SetLocked(True)
        display = self.node.GetDisplayNode()
        display.SetGlyphType(display.Vertex2D)
        display.SetGlyphScale(0.1)
        display.SetTextScale(4.0)
        display.SetColor(0.0, 0.9, 1.0)
        display.SetSelectedColor(1.0, 1.0, 0.3)

    def push(self, session: Session, selected: int | None, mip_view: Any) -> None:
        """``mip_view`` is the slice node in whose plane the numbers are put."""
        rejected = session.review.rejected_lesions
        to_ras = slicer.util.arrayFromVTKMatrix(mip_view.GetSliceToRAS())
        right, up, normal, origin = map(flipped, to_ras.T)
        corners = {
            str(lesion_id): region.center_lps_mm + 5.5 * np.cbrt(region.volume_ml) * (right + up)
            for lesion_id, region in session.regions.items()
            if lesion_id not in rejected
        }
        _place(self.node, {name: at - normal * ((at - origin) @ normal) for name, at in corners.items()})
        for index, name in enumerate(corners):
            self.node.SetNthControlPointSelected(index, name == str(selected))


class ShownCandidate:
    """A ring on the lymph node or dismissed candidate that the reader asked to see. ``id`` is None if there is none."""

    def __init__(self, nodes: Nodes) -> None:
        self.id: int | None = None
        self.node = _points(nodes, _("Candidate"), LINKED)
        self.node.SetLocked(True)
        display = self.node.GetDisplayNode()
        display.SetGlyphType(display.Circle2D)
        display.SetGlyphScale(6.0)
        display.SetSelectedColor(0.5, 0.9, 0.65)

    def show(self, candidate: Node | Dismissed | None) -> None:
        self.id = candidate.id if candidate else None
        _place(self.node, {f"C{candidate.id}": np.array(candidate.center_lps_mm)} if candidate else {})


def _points(nodes: Nodes, name: str, views: tuple[str, ...]) -> Any:
    node = nodes.add("vtkMRMLMarkupsFiducialNode", name)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetViewNodeIDs(view_ids(*views))
    return node


def _place(node: Any, points_lps_mm: dict[str, Array]) -> None:
    with slicer.util.NodeModify(node):
        node.SetFixedNumberOfControlPoints(False)
        node.RemoveAllControlPoints()
        for name, point in points_lps_mm.items():
            node.AddControlPoint(flipped(point).tolist(), name)
        node.SetFixedNumberOfControlPoints(True)
