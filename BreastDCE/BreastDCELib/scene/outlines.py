"""The masks and the lesions as outlines, kept the same in the scene and in the session."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from breast_dce.core.errors import InputError
from breast_dce.workflows import corrections
from breast_dce.workflows.session import Session
from BreastDCELib.scene.labels import Labels, Look
from BreastDCELib.scene.nodes import Nodes

STATUS_COLOURS = {"unreviewed": (0.0, 0.9, 1.0), "accepted": (0.45, 1.0, 0.45), "rejected": (0.55, 0.55, 0.55)}


def mask_titles() -> dict[str, str]:
    return {
        "lesions": _("Lesions"),
        "breast": _("Anatomical breast mask"),
        "otsu": _("Otsu breast mask"),
        "fgt": _("Fibroglandular tissue"),
    }


class Outlines:
    """``shown`` names the masks to draw. ``blank`` is a new lesion that waits for its first stroke."""

    def __init__(self, nodes: Nodes, session: Session, reference: Any) -> None:
        # The Segment Editor module starts on the scene's first segmentation, which should be the lesions.
        titles = {name: title for name, title in mask_titles().items() if name in session.masks}
        if session.blind:
            # It has holes where the detectors marked lesions.
            del titles["fgt"]
        self.layers = {name: Labels(nodes, title, session.grid, reference) for name, title in titles.items()}
        self.shown = {"lesions"}
        self.blank: int | None = None
        self._session = session
        self._revisions: dict[str, int] = {}

    def push(self) -> None:
        """From the session to the scene."""
        for name, layer in self.layers.items():
            looks = self._looks(name)
            revision = self._session.revisions[name]
            if self._revisions.get(name) != revision or looks.keys() != layer.segment_ids.keys():
                layer.show(self._session.masks[name], looks)
                self._revisions[name] = revision
            else:
                layer.restyle(looks)

    def pull(self) -> None:
        """From the scene to the session. An edit that the session refuses is taken back."""
        session = self._session
        for name, layer in self.layers.items():
            if not layer.touched or layer.node.GetScene() is None:
                continue
            # In the other masks, a new segment has a spare label only until it is folded in.
            new_label = partial(corrections.new_lesion_id, session) if name == "lesions" else lambda: 0
            try:
                box, labels = layer.read(new_label)
                corrections.redraw(session, name, box, labels)
            except InputError:
                _remove_strangers(layer)
                layer.show(session.masks[name], self._looks(name))
                raise
            if name != "lesions":
                looks = self._looks(name)
                if looks.keys() != layer.segment_ids.keys() or not np.array_equal(session.masks[name][box], labels):
                    layer.show(session.masks[name], looks)
            self._revisions[name] = session.revisions[name]

    def draw(self, selected: int | None, hidden: bool) -> None:
        for name, layer in self.layers.items():
            layer.display.SetVisibility(name in self.shown and not hidden)
        if layer := self.layers.get("lesions"):
            layer.display.SetSliceIntersectionThickness(2)
            for label, segment_id in layer.segment_ids.items():
                layer.display.SetSegmentOpacity2DOutline(segment_id, 1.0 if label == selected else 0.55)

    def _looks(self, name: str) -> dict[int, Look]:
        if name == "lesions":
            ids = sorted({*self._session.regions, *filter(None, [self.blank])})
            colours = [STATUS_COLOURS[self._session.review.lesion(lesion_id).status] for lesion_id in ids]
            return {i: Look(_("Lesion {id}").format(id=i), colour) for i, colour in zip(ids, colours, strict=True)}
        return {
            "breast": {1: Look(_("Right breast"), (1.0, 0.8, 0.25)), 2: Look(_("Left breast"), (1.0, 0.55, 0.2))},
            "otsu": {1: Look(mask_titles()["otsu"], (0.35, 0.5, 1.0))},
            "fgt": {1: Look(mask_titles()["fgt"], (1.0, 0.37, 0.82))},
        }[name]


def _remove_strangers(layer: Labels) -> None:
    segmentation = layer.node.GetSegmentation()
    for segment_id in set(segmentation.GetSegmentIDs()) - set(layer.segment_ids.values()):
        segmentation.RemoveSegment(segment_id)
