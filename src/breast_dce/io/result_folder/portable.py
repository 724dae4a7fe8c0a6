"""Taking a result elsewhere, as in a Slicer scene: its small files as they are, and its images as arrays."""

from __future__ import annotations

import hashlib
import shutil
from pathlib import Path, PureWindowsPath

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array, Volume
from breast_dce.core.orientation import Reorientation
from breast_dce.io.nifti import read_volume, write_volume
from breast_dce.io.result_folder import layout
from breast_dce.io.staging import staged

_SMALL_FILES = (
    layout.RECORD,
    "body.nii.gz",
    "breast-otsu.nii.gz",
    "thorax-otsu.nii.gz",
    *(f"heatmap-{name}.nii.gz" for name in ("resnet", "yolo", "fused")),
    *(f"{layout.AUTOMATIC}/{layout.edit_names(name)[0]}" for name in (*layout.EDITABLE_MASKS, "nipples")),
    *(file for name in layout.EDITS for file in layout.edit_names(name)),
    layout.PREDICTIONS,
)


def small_files(folder: Path) -> dict[str, bytes]:
    """All that a result consists of, but for its phases and for what ``measure`` makes anew."""
    return {name: (folder / name).read_bytes() for name in _SMALL_FILES if (folder / name).is_file()}


def working_copy(folder: Path, parent: Path) -> Path:
    """A copy that can be edited. The same result gives the same copy, with the edits made there before."""
    files = small_files(folder)
    copy = parent / f"copy-{_digest(files)}"
    if not copy.exists():
        with staged(copy) as stage:
            (stage / layout.AUTOMATIC).mkdir()
            for name in {*files, *layout.own_files(folder)}:
                shutil.copyfile(folder / name, stage / name)
    return copy


def scene_folder(first: Path, files: dict[str, bytes], parent: Path) -> Path:
    """Where a scene's review of the folder ``first`` goes. The same scene gives the same folder."""
    # The scene may have been saved on Windows, whose paths take either separator.
    return parent / f"{PureWindowsPath(first).name.partition('-scene-')[0]}-scene-{_digest(files)}"


def rebuild(folder: Path, files: dict[str, bytes], images: dict[str, Array]) -> None:
    """Make a new result folder. ``images`` maps "phase-0", "raw-1" and so on to arrays in standard order."""
    with staged(folder) as stage:
        (stage / layout.AUTOMATIC).mkdir()
        for name in files.keys() & _SMALL_FILES:
            (stage / name).write_bytes(files[name])
        grid = read_volume(stage / "body.nii.gz").grid
        turn = Reorientation.to_standard(grid).inverse()
        for name, array in images.items():
            if turn.array(array).shape != grid.shape:
                raise InputError("The phases were cropped or resampled, and no longer fit the masks.")
            write_volume(stage / f"{name}.nii", Volume(turn.array(array), grid))


def _digest(files: dict[str, bytes]) -> str:
    return hashlib.sha256(b"".join(files.values())).hexdigest()[:12]
