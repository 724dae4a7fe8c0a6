"""Taking a result elsewhere, as in a Slicer scene: its small files as they are, and its images as arrays."""

from __future__ import annotations

import hashlib
import shutil
from pathlib import Path, PureWindowsPath
from typing import Any

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array, Volume
from breast_dce.core.orientation import Reorientation
from breast_dce.io.nifti import read_volume, write_volume
from breast_dce.io.result_folder import layout
from breast_dce.io.result_folder.borrowed import borrowing_record, is_borrowed
from breast_dce.io.staging import staged

_SMALL_FILES = (
    layout.RECORD,
    "body.nii.gz",
    "tissues.nii.gz",
    "candidates.nii.gz",
    "breast-otsu.nii.gz",
    "thorax-otsu.nii.gz",
    *(f"heatmap-{name}.nii.gz" for name in ("resnet", "yolo", "fused")),
    *(f"{layout.AUTOMATIC}/{layout.edit_names(name)[0]}" for name in (*layout.EDITABLE_MASKS, "nipples")),
)
_EDITS = frozenset(file for name in layout.EDITS for file in layout.edit_names(name))


def small_files(folder: Path) -> dict[str, bytes]:
    """All that a result consists of, but for its phases and for what ``measure`` makes anew."""
    edits = [path.name for paths in layout.saved_files(folder).values() for path in paths]
    names = (*_SMALL_FILES, *edits, layout.PREDICTIONS)
    return {name: (folder / name).read_bytes() for name in names if (folder / name).is_file()}


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    """Any name that ``small_files`` could not have given is passed over, since a scene may be anybody's."""
    (folder / layout.AUTOMATIC).mkdir(parents=True)
    for name, content in files.items():
        if name in (*_SMALL_FILES, layout.PREDICTIONS) or name.lower() in _EDITS:
            (folder / name).write_bytes(content)


def unedited(files: dict[str, bytes]) -> dict[str, bytes]:
    """The small files as the analysis wrote them."""
    proposals = {name: files[path] for name in _EDITS if (path := f"{layout.AUTOMATIC}/{name}") in files}
    return {name: content for name, content in files.items() if name.lower() not in _EDITS} | proposals


def without_proposal(record: dict[str, Any], files: dict[str, bytes]) -> tuple[dict[str, Any], dict[str, bytes]]:
    """A record and small files without anything that a model said. Warnings go too, as some count candidates."""
    emptied: dict[str, Any] = {key: [] for key in ("heatmaps", "models", "yolo_boxes", "warnings")}
    emptied |= {"candidates": None, "doubtful_marks": {}}
    emptied["given"] = {name: mask for name, mask in record.get("given", {}).items() if name != "lesions"}
    told = ("heatmap-", "candidates.", "lesions.", f"{layout.AUTOMATIC}/lesions.", layout.PREDICTIONS)
    return record | emptied, {name: content for name, content in files.items() if not name.startswith(told)}


def working_copy(folder: Path, parent: Path) -> Path:
    """A copy that can be edited. The same result gives the same copy, with the edits made there before."""
    files = small_files(folder)
    copy = parent / f"copy-{_digest(files)}"
    if not copy.exists():
        with staged(copy) as stage:
            write_files(stage, files)
            for name in layout.own_files(folder) - files.keys():
                shutil.copyfile(folder / name, stage / name)
            if is_borrowed(folder):
                layout.write_json(stage / layout.RECORD, borrowing_record(folder, copy))
    return copy


def scene_folder(first: Path, files: dict[str, bytes], parent: Path) -> Path:
    """Where a scene's review of the folder ``first`` goes. The same scene gives the same folder."""
    # The scene may have been saved on Windows, whose paths take either separator.
    return parent / f"{PureWindowsPath(first).name.partition('-scene-')[0]}-scene-{_digest(files)}"


def rebuild(folder: Path, files: dict[str, bytes], images: dict[str, Array]) -> None:
    """Make a new result folder. ``images`` maps "phase-0", "raw-1" and so on to arrays in standard order."""
    with staged(folder) as stage:
        write_files(stage, files)
        grid = read_volume(stage / "body.nii.gz").grid
        turn = Reorientation.to_standard(grid).inverse()
        for name, array in images.items():
            if turn.array(array).shape != grid.shape:
                raise InputError("The phases were cropped or resampled, and no longer fit the masks.")
            write_volume(stage / f"{name}.nii", Volume(turn.array(array), grid))


def _digest(files: dict[str, bytes]) -> str:
    return hashlib.sha256(b"".join(files.values())).hexdigest()[:12]
