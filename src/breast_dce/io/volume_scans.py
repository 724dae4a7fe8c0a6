"""NIfTI and NRRD files as scans, with the times and parameters of their JSON sidecars."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.core.exam import Voxels, array_of
from breast_dce.core.grid import Array
from breast_dce.io.choice.names import stem
from breast_dce.io.limits import MAX_PHASES, check_size
from breast_dce.io.nifti import read_volume_file
from breast_dce.io.nrrd import data_file_name
from breast_dce.io.scan import Notes, Scan
from breast_dce.io.shelf import Shelf, is_large
from breast_dce.io.sidecar import Sidecar
from breast_dce.io.volume_file import NotAnImage

_STAGES = {0: "pre|precontrast|native|baseline", 1: "early", 3: "late|delay|delayed"}
_MAX_LABEL = 16


def by_name(paths: Sequence[Path]) -> list[Path]:
    """As a person would sort them: "pre" and "early" before "post", "late" after it, and "phase9" before "phase10"."""

    def key(path: Path) -> tuple[int, list[tuple[int, str]]]:
        name = path.name.lower()
        parts = re.findall(r"([0-9]+)|([^0-9]+)", stem(name))
        stage = next((rank for rank, words in _STAGES.items() if re.search(rf"(?<![a-z])({words})(?![a-z])", name)), 2)
        return stage, [(int(digits) if digits else -1, text) for digits, text in parts]

    return sorted(paths, key=key)


def without_shared_words(names: Sequence[str]) -> dict[str, str]:
    """What tells each file from the others. The rest of the names is where a patient's name would be."""
    words = {name: re.findall(r"[^\W\d_]+|\d+", stem(name)) for name in names}
    shared = set.intersection(*map(set, words.values()))
    short = {name: " ".join(word for word in own if word not in shared) for name, own in words.items()}
    return {name: f"file {text}".strip() for name, text in short.items()}


def volume_scans(paths: Sequence[Path], notes: Notes, *, in_folder: bool) -> list[Scan]:
    """Read the volumes of the files, in the order given. Their labels are the files' names.

    Files that were found ``in_folder``, and not named by the user, are left out if they hold no grey image.
    """
    if len(paths) > MAX_PHASES:
        raise InputError(f"{len(paths)} volume files are more than the limit of {MAX_PHASES}. Give one exam's files.")
    names = [path.name for path in paths]
    scans: list[Scan] = []
    shelf: Shelf | None = None
    for number, path in enumerate(paths):
        name = path.name if names.count(path.name) == 1 else f"{path.name}#{number + 1}"
        try:
            file = read_volume_file(path)
        except NotAnImage as error:
            if not in_folder or len(paths) == 1:
                raise
            notes.unused_files[name] = f"it {error.fact}"
            continue
        check_size(path.name, file.grid.shape, len(scans) + len(file.array))
        if in_folder and _holds_labels(file.array):
            notes.ignored.append({"label": name, "description": "", "reason": "it holds labels, not an image"})
            continue
        sidecar = Sidecar(path)
        _note_as_used([sidecar.path.name, data_file_name(path) if path.suffix.lower() == ".nhdr" else None], notes)
        all_stamps, doubt = sidecar.stamps(file)
        for index, stamps in enumerate(all_stamps):
            label = f"{name}:{index + 1}" if len(file.array) > 1 else name
            voxels = file.array.voxels[index]
            if not callable(voxels) and is_large(file.grid.shape, len(paths)):
                voxels = (shelf := shelf or Shelf()).put(voxels)
            scan = Scan(label, "", name, (number, index), file.grid, partial(_slices, voxels), sidecar.protocol, stamps)
            scans.append(replace(scan, injected_at_s=sidecar.time_of_day_s("ContrastBolusStartTime"), time_doubt=doubt))
    if not scans:
        raise InputError(f"The volumes in {paths[0].parent} hold labels, not images. Give the exam's own files.")
    return scans


def _note_as_used(file_names: list[str | None], notes: Notes) -> None:
    for name in [name for name in notes.unused_files if name.rpartition("/")[2] in file_names]:
        del notes.unused_files[name]


def _holds_labels(arrays: Sequence[Array]) -> bool:
    small = all(array.dtype.kind in "iu" and array.max() <= _MAX_LABEL for array in arrays)
    return small and any(array.max() > 0 for array in arrays)


def _slices(voxels: Voxels, slices: Sequence[int]) -> Array:
    array = array_of(voxels)
    return array.astype(np.float32) if slices == range(len(array)) else array[list(slices)].astype(np.float32)
