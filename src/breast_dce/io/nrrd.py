"""Reading NRRD files, as specified at teem.sourceforge.net/nrrd/format.html.

ITK decodes the voxels. The geometry is read here, since ITK takes every space that it does not know to be LPS.
"""

from __future__ import annotations

import re
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array, Grid
from breast_dce.io.volume_file import NotAnImage, VolumeFile, checked_shape, kept_arrays

_SIGNS_TO_LPS = {
    **dict.fromkeys(("lps", "leftposteriorsuperior"), (1, 1, 1)),
    **dict.fromkeys(("ras", "rightanteriorsuperior"), (-1, -1, 1)),
    **dict.fromkeys(("las", "leftanteriorsuperior"), (1, -1, 1)),
}
_MM_PER_UNIT = {
    **dict.fromkeys(("", "mm", "millimeter", "millimetre"), 1.0),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 10.0),
    **dict.fromkeys(("m", "meter", "metre"), 1000.0),
    **dict.fromkeys(("um", "µm", "micron", "micrometer", "micrometre"), 0.001),
}
_SECONDS_PER_UNIT = {
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), 0.001),
    **dict.fromkeys(("min", "minute", "minutes"), 60.0),
}
_ONLY_SECONDS = (20.0, 900.0)
"""In no other unit is a number in this range a time between phases."""


def read_nrrd(path: Path) -> VolumeFile:
    """Read a 3D or 4D file, whichever of its axes holds the volumes."""
    import SimpleITK

    header = _header(path)
    sizes = [int(size) for size in header["sizes"].split()]
    if any(re.search("color|complex", kind) for kind in header.get("kinds", "").lower().split()):
        raise NotAnImage(path, "holds colour or complex voxels", "Give magnitude images.")
    signs = _signs_to_lps(path, header)
    steps = _vectors(header.get("spacedirections", ""))
    if len(steps) != len(sizes):
        raise InputError(f"{path.name} has no direction for each of its axes. Convert it again from DICOM.")
    spatial = [axis for axis, step in enumerate(steps) if step[:3].any()]
    others = [axis for axis in range(len(sizes)) if axis not in spatial]
    if len(spatial) != 3:
        raise NotAnImage(path, f"has {len(spatial)} axes with a direction in space", "Give a 3D or 4D image.")
    shape, count = checked_shape(path, tuple(sizes[axis] for axis in spatial + others))

    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("NrrdImageIO")
    reader.SetFileName(str(path))
    try:
        array = SimpleITK.GetArrayFromImage(reader.Execute())
    except RuntimeError as error:
        if "dimension of space" not in str(error):
            raise
        raise InputError(
            f"The axes of {path.name} do not fit its space. Give the axis of the phases the kind 'list' in the "
            "header, or save the exam as NIfTI."
        ) from error
    if reader.GetNumberOfComponents() > 1:
        array = np.moveaxis(array, -1, 0)
    elif array.ndim == len(sizes):
        array = array.transpose([len(sizes) - 1 - axis for axis in others + spatial[::-1]])

    origin = (_vectors(header.get("spaceorigin", "")) or [np.zeros(3)])[0]
    affine = np.eye(4)
    affine[:3] = np.column_stack([*(steps[axis][:3] for axis in spatial[::-1]), origin[:3]])
    affine[:3] *= (signs * _mm_per_unit(path, header))[:, None]
    fields = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
    axis = max(others, key=sizes.__getitem__, default=0)
    listed_s, step_s = (_listed_times_s(header, fields, axis), _step_s(header, axis)) if count > 1 else (None, None)
    arrays = kept_arrays(array.reshape(count, *shape), shape, count)
    return VolumeFile(arrays, Grid(shape, affine), listed_s, fields, step_s)


def data_file_name(path: Path) -> str | None:
    """Return the name of the file in which a detached header keeps its voxels."""
    return _header(path).get("datafile")


def _header(path: Path) -> dict[str, str]:
    """The standard fields, by their names in lower case and without spaces."""
    header = {}
    with path.open("rb") as file:
        if not file.readline(16).startswith(b"NRRD"):
            raise ValueError("it is not a NRRD file")
        while line := file.readline(2**20).decode(errors="replace").strip():
            if match := re.fullmatch(r"([A-Za-z ]+): (.*)", line):
                header[match[1].lower().replace(" ", "")] = match[2].strip()
    return header


def _signs_to_lps(path: Path, header: dict[str, str]) -> Array:
    space = re.sub(r"[^a-z0-9]", "", header.get("space", "").lower())
    # ITK names no space when it writes four dimensions, and always means LPS.
    if not space and header.get("spacedimension") == "4":
        space = "lps"
    if not (signs := _SIGNS_TO_LPS.get(re.sub("(time|t)$", "", space))):
        raise InputError(
            f"{path.name} names no anatomical space, so left cannot be told from right. Convert it again from DICOM."
        )
    return np.array(signs, float)


def _vectors(text: str) -> list[Array]:
    """An axis that has no direction gets zeros."""
    found = re.findall(r"\(([^)]*)\)|none", text)
    return [np.array(numbers.split(","), float) if numbers else np.zeros(3) for numbers in found]


def _quoted(header: dict[str, str], field: str, index: int) -> str:
    words = re.findall(r'"([^"]*)"', header.get(field, ""))
    return words[index].strip().lower() if index < len(words) else ""


def _mm_per_unit(path: Path, header: dict[str, str]) -> Array:
    units = [_quoted(header, "spaceunits", index).removesuffix("s") for index in range(3)]
    if unknown := [unit for unit in units if unit not in _MM_PER_UNIT]:
        raise InputError(f"{path.name} gives its positions in {unknown[0]!r}. Save it in millimetres.")
    return np.array([_MM_PER_UNIT[unit] for unit in units])


def _listed_times_s(header: dict[str, str], fields: dict[str, str], axis: int) -> tuple[float, ...] | None:
    """The times of Slicer's MultiVolumes and sequences."""
    if "MultiVolume.FrameLabels" in fields:
        labels = fields["MultiVolume.FrameLabels"].split(",")
        unit = fields.get("MultiVolume.FrameIdentifyingDICOMTagUnits", "")
    else:
        labels = [unquote(label) for label in fields.get(f"axis {axis} index values", "").split()]
        # Some versions of Slicer save no unit. That of an index called "time" is then its default, seconds.
        unit = _quoted(header, "units", axis) or ("s" if _quoted(header, "labels", axis) == "time" else "")
    try:
        values = [float(label) for label in labels]
    except ValueError:
        return None
    # 0, 1, 2... is what a sequence has when nobody gave it times.
    if unit not in _SECONDS_PER_UNIT or values == list(range(len(values))):
        return None
    return tuple(_SECONDS_PER_UNIT[unit] * value for value in values)


def _step_s(header: dict[str, str], axis: int) -> float | None:
    """The even step of a time axis."""
    direction = _vectors(header["spacedirections"])[axis]
    if len(direction) > 3:
        step, unit = float(direction[3]), _quoted(header, "spaceunits", 3)
        if not unit and _ONLY_SECONDS[0] <= step <= _ONLY_SECONDS[1]:
            unit = "s"
    elif "spacings" in header:
        step, unit = float(header["spacings"].split()[axis]), _quoted(header, "units", axis)
    else:
        return None
    return step * _SECONDS_PER_UNIT[unit] if unit in _SECONDS_PER_UNIT and step > 0 and step != 1 else None
