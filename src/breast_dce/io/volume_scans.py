"""NIfTI and NRRD files as scans, with the times and parameters of their JSON sidecars."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from functools import partial
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.core.exam import Voxels, array_of
from breast_dce.core.grid import Array
from breast_dce.io.limits import MAX_PHASES, check_size
from breast_dce.io.nifti import VolumeFile, read_volume_file
from breast_dce.io.scan import Notes, Protocol, Scan, Stamp, component_of
from breast_dce.io.shelf import Shelf, is_large

_STAGES = {0: "pre|precontrast|native|baseline", 1: "early", 3: "late|delay|delayed"}
_TIME_LISTS = ("VolumeTiming", "FrameTimesStart", "FrameReferenceTime")
_CLOCK = re.compile(r"(?:.*T)?(\d\d?):(\d\d?):(\d\d?(?:\.\d*)?)")
_MAX_LABEL = 16


def by_name(paths: Sequence[Path]) -> list[Path]:
    """As a person would sort them: "pre" and "early" before "post", "late" after it, and "phase9" before "phase10"."""

    def key(path: Path) -> tuple[int, list[tuple[int, str]]]:
        name = path.name.lower()
        parts = re.findall(r"([0-9]+)|([^0-9]+)", _stem(name))
        stage = next((rank for rank, words in _STAGES.items() if re.search(rf"(?<![a-z])({words})(?![a-z])", name)), 2)
        return stage, [(int(digits) if digits else -1, text) for digits, text in parts]

    return sorted(paths, key=key)


def without_shared_words(names: Sequence[str]) -> dict[str, str]:
    """What tells each file from the others. The rest of the names is where a patient's name would be."""
    words = {name: re.findall(r"[^\W\d_]+|\d+", _stem(name)) for name in names}
    shared = set.intersection(*map(set, words.values()))
    short = {name: " ".join(word for word in own if word not in shared) for name, own in words.items()}
    return {name: f"file {text}".strip() for name, text in short.items()}


def volume_scans(paths: Sequence[Path], notes: Notes, *, skip_masks: bool) -> list[Scan]:
    """The volumes of the files, in the order given. Their labels are the files' names."""
    if len(paths) > MAX_PHASES:
        raise InputError(f"{len(paths)} volume files are more than the limit of {MAX_PHASES}. Give one exam's files.")
    names = [path.name for path in paths]
    scans: list[Scan] = []
    shelf: Shelf | None = None
    for number, path in enumerate(paths):
        file = read_volume_file(path)
        check_size(path.name, file.grid.shape, len(scans) + len(file.array))
        name = path.name if names.count(path.name) == 1 else f"{path.name}#{number + 1}"
        if skip_masks and _holds_labels(file.array):
            notes.ignored.append({"label": name, "description": "", "reason": "it holds labels, not an image"})
            continue
        sidecar = _sidecar(path)
        protocol = _protocol(sidecar)
        for index, stamps in enumerate(_stamps(file, sidecar, path)):
            label = f"{name}:{index + 1}" if len(file.array) > 1 else name
            voxels = file.array.voxels[index]
            if not callable(voxels) and is_large(file.grid.shape, len(paths)):
                voxels = (shelf := shelf or Shelf()).put(voxels)
            read = partial(_slices, voxels)
            scans.append(Scan(label, "", name, (number, index), file.grid, read, protocol, stamps))
    if not scans:
        raise InputError(f"The volumes in {paths[0].parent} hold labels, not images. Give the exam's own files.")
    return scans


def _stem(name: str) -> str:
    return re.sub(r"(?i)\.(nii(\.gz)?|nrrd|nhdr)$", "", name)


def _holds_labels(arrays: Sequence[Array]) -> bool:
    small = all(array.dtype.kind in "iu" and array.max() <= _MAX_LABEL for array in arrays)
    return small and any(array.max() > 0 for array in arrays)


def _slices(voxels: Voxels, slices: Sequence[int]) -> Array:
    array = array_of(voxels)
    return array.astype(np.float32) if slices == range(len(array)) else array[list(slices)].astype(np.float32)


def _sidecar(path: Path) -> dict[str, Any]:
    sidecar = path.with_name(f"{_stem(path.name)}.json")
    if not sidecar.is_file():
        return {}
    try:
        fields = json.loads(sidecar.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"The sidecar {sidecar.name} is not valid JSON ({error}). Repair or remove it.") from error
    if not isinstance(fields, dict):
        raise InputError(f"The sidecar {sidecar.name} holds no JSON object. Repair or remove it.")
    return fields


def _number(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and abs(value) < 1e15 and isfinite(value) else None


def _protocol(sidecar: dict[str, Any]) -> Protocol:
    """Repetition Time is left out: for a 4D file it is the time between volumes."""
    echo_s, image_type = _number(sidecar.get("EchoTime")), sidecar.get("ImageType")
    words = tuple(map(str, image_type)) if isinstance(image_type, list) else ()
    return Protocol(
        image_type=words,
        component=component_of(words[2:]),
        echo_ms=1000 * echo_s if echo_s else None,
        flip_deg=_number(sidecar.get("FlipAngle")),
    )


def _stamps(file: VolumeFile, sidecar: dict[str, Any], path: Path) -> list[dict[Stamp, float]]:
    count = len(file.array)
    if count == 1:
        stamps: dict[Stamp, float] = {}
        if clock := _CLOCK.match(str(sidecar.get("AcquisitionTime"))):
            stamps["AcquisitionTime"] = 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3])
        if (trigger_ms := _number(sidecar.get("TriggerDelayTime"))) is not None:
            stamps["TriggerTime"] = trigger_ms / 1000
        return [stamps]
    times_s: Sequence[float] = file.times_s or ()
    if key := next((key for key in _TIME_LISTS if sidecar.get(key) is not None), None):
        times_s = (
            [time for time in map(_number, sidecar[key]) if time is not None] if type(sidecar[key]) is list else []
        )
        if len(times_s) != count:
            raise InputError(
                f"{key} in the sidecar of {path.name} is not a list of {count} numbers, one a volume in seconds. "
                "Repair or remove it."
            )
    elif (step_s := _number(sidecar.get("RepetitionTime")) or 0) > 1:
        times_s = [step_s * index for index in range(count)]
    return [{"file header": times_s[index]} if len(times_s) == count else {} for index in range(count)]
