"""What makes a saved scene whole: with it, the result folder can be made again on any computer."""

from __future__ import annotations

import base64
import json
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer
from slicer.i18n import tr as _

from breast_dce.core.errors import InputError
from BreastDCELib.scene.nodes import OWNER, ROLE, Nodes, array_of, image_of, remove_nodes, set_volume

if TYPE_CHECKING:
    from breast_dce.workflows.session import Session
    from BreastDCELib.scene.images import Images

_in_use: weakref.WeakSet[Any] = weakref.WeakSet()
"""The panel and a script may each have a review open, and neither must take the other's for a saved one."""


class Bundle:
    """The sequence has the phases in use. This holds the other version of each, and the folder's small files."""

    def __init__(self, nodes: Nodes, session: Session, images: Images) -> None:
        self.node = nodes.add("vtkMRMLScriptedModuleNode", "BreastDCE", "review")
        _in_use.add(self.node)
        self.node.SetParameter("folder", _encoded(str(session.folder).encode()))
        self._files = nodes.add("vtkMRMLTextNode", _("Result files"), "files")
        self._files.SetForceCreateStorageNode(self._files.CreateStorageNodeAlways)
        self._session, self._images = session, images
        self._spares = {
            phase: nodes.add_volume(_("Post {number}, the version not in use").format(number=phase))
            for phase, motion in enumerate(session.stored.motion, start=1)
            if motion and motion.applied
        }
        self.hold_files()

    def hold_files(self) -> None:
        from breast_dce.io.result_folder.portable import small_files

        files = small_files(self._session.folder)
        self._files.SetText(json.dumps({name: _encoded(content) for name, content in files.items()}))

    def hold_spare_phases(self) -> None:
        stored = self._session.stored
        for phase, node in self._spares.items():
            role = f"raw-{phase}" if phase in self._images.raws else f"phase-{phase}"
            if node.GetAttribute(ROLE) != role:
                node.SetAttribute(ROLE, role)
                array = self._images.raws.get(phase, stored.exam.phases[phase].array)
                set_volume(node, image_of(array), stored.exam.grid)

    def remember(self, view: dict[str, Any]) -> None:
        self.node.SetParameter("view", _encoded(json.dumps(view).encode()))


def find() -> Any:
    """The node of a review that came with a scene."""
    nodes = slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode")
    return next((node for node in nodes if node.GetAttribute(ROLE) == "review" and node not in _in_use), None)


def unpack(saved: Any, results: Path) -> tuple[Path, dict[str, Any], str]:
    """Take a saved review out of the scene. Gives its folder, its view, and what the reader should know.

    A folder that has changed since is left alone, so that neither the scene's edits nor the later ones are lost.
    """
    from breast_dce.io.result_folder.portable import rebuild, scene_folder, small_files
    from breast_dce.io.result_folder.sheet import SHEET

    owner = saved.GetAttribute(OWNER)
    nodes = [node for node in slicer.util.getNodesByClass("vtkMRMLNode") if node.GetAttribute(OWNER) == owner]
    by_role = {node.GetAttribute(ROLE) or "": node for node in nodes}
    try:
        folder = first = Path(base64.b64decode(saved.GetParameter("folder")).decode())
        view = json.loads(base64.b64decode(saved.GetParameter("view")))
        files = {name: base64.b64decode(text) for name, text in json.loads(by_role["files"].GetText()).items()}
        if not _same(files, small_files(first)):
            folder = scene_folder(first, files, results)
            if not folder.exists():
                rebuild(folder, files, _images(by_role, len(json.loads(files["analysis.json"])["phases"])))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(_("A part of the review is missing from this scene. Open its result folder.")) from error
    remove_nodes(nodes)
    if folder == first:
        return folder, view, ""
    notes = [_("The scene's review is now in {folder}.").format(folder=folder)]
    if not _same(files, small_files(folder)):
        notes.append(_("It is shown with the edits that were made there since."))
    if (first / "analysis.json").is_file():
        notes.append(_("Its first folder, {folder}, holds newer edits, which are not shown.").format(folder=first))
    else:
        notes.append(_("Its first folder is gone."))
    if (first / SHEET).is_file():
        notes.append(_("Edits made here do NOT count for its campaign. To go on reading, use the Campaign tab."))
    return folder, view, " ".join(notes)


def _same(files: dict[str, bytes], others: dict[str, bytes]) -> bool:
    """The models may have answered after the scene was saved, which is no edit."""
    return all(files.get(name) == others.get(name) for name in (files | others).keys() - {"predictions.json"})


def _images(by_role: dict[str, Any], count: int) -> dict[str, Any]:
    images = {}
    for phase in range(count):
        used = f"raw-{phase}" if f"phase-{phase}" in by_role else f"phase-{phase}"
        images[used] = array_of(by_role["phases"].GetNthDataNode(phase).GetImageData())
        for role in by_role.keys() & {f"raw-{phase}", f"phase-{phase}"}:
            images[role] = array_of(by_role[role].GetImageData())
    return images


def _encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()
