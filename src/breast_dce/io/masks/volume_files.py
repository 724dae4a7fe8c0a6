"""Reading a label map (NIfTI, NRRD or MetaImage; 3D or 4D), or a segmentation that Slicer saved."""

from __future__ import annotations

from itertools import count, takewhile
from pathlib import Path

import numpy as np
from scipy import ndimage

from breast_dce.core.errors import InputError
from breast_dce.core.exam import Arrays
from breast_dce.core.grid import Array, Grid, Volume, bounding_box
from breast_dce.io.limits import check_size
from breast_dce.io.masks.segment import MaskFile, Segment, check_not_inverted, check_segment_count
from breast_dce.io.nifti import VolumeFile, read_volume_file

METAIMAGE_SUFFIXES = (".mha", ".mhd")
_ROUNDING = 0.02
"""A NIfTI file that scales its values gives whole numbers back only nearly."""


def read_label_volume(path: Path) -> MaskFile:
    """Read every label. The volumes of a 4D file are layers or time points, and a label is the union over them."""
    file = _read_metaimage(path) if path.suffix.lower() in METAIMAGE_SUFFIXES else read_volume_file(path)
    named = _named_segments(file, path.name)
    unnamed: dict[int, Segment] = {}
    for layer, array in enumerate(file.array):
        if layer == 0 and not named and _is_background_channel(file.array):
            continue
        used = _whole_numbers(Volume(array, file.grid), path.name, check_inverted=not named)
        boxes = ndimage.find_objects(used.array) if used.array.size else []
        check_segment_count(sum(box is not None for box in boxes), path.name)
        for label, box in enumerate(boxes, start=1):
            if box is not None:
                segment = named.get((layer, label)) or unnamed.setdefault(label, Segment(label))
                segment.add(used.array[box] == label, used.grid.cropped(box))
    segments = [*named.values(), *(unnamed[label] for label in sorted(unnamed))]
    check_segment_count(len(segments), path.name)
    return MaskFile(path.name, segments, file.grid)


def _is_background_channel(volumes: Arrays) -> bool:
    """Tell whether the first volume marks what no other does, as in a network's one-hot output."""
    if len(volumes) == 1 or not volumes[0][0, 0, 0]:
        return False
    return np.array_equal(volumes[0] == 0, np.any([volume != 0 for volume in volumes[1:]], axis=0))


def _whole_numbers(volume: Volume, name: str, check_inverted: bool) -> Volume:
    """Give the labels as integers, cropped to those that are not 0."""
    array = volume.array
    if array.dtype.kind == "f":
        # Some programs fill the background with NaN.
        array = array if np.isnan(array).all() else np.where(np.isnan(array) | (abs(array) < _ROUNDING), 0, array)
    used = array[box := bounding_box(array)]
    if used.size and (used.dtype.kind != "u" or used.itemsize > 2):
        rounded = np.rint(used) if used.dtype.kind == "f" else used
        if not (rounded.min() >= 0 and rounded.max() < 2**16 and np.abs(used - rounded).max() < _ROUNDING):
            raise InputError(
                f"{name} is no label map: its values are not whole numbers from 0 to 65535. If it is a probability "
                "map, or was interpolated, apply a threshold and save the result."
            )
        used = rounded.astype(np.uint16)
    if check_inverted:
        check_not_inverted(array, name)
    return Volume(used, volume.grid.cropped(box))


def _named_segments(file: VolumeFile, name: str) -> dict[tuple[int, int], Segment]:
    """Give the segments of a Slicer header, still without voxels, by their layer and label."""
    fields, segments = file.fields, {}
    prefixes = takewhile(
        lambda prefix: {f"{prefix}ID", f"{prefix}Name"} & fields.keys(), map("Segment{}_".format, count())
    )
    for index, prefix in enumerate(prefixes):
        try:
            # Before Slicer had layers, each segment had a volume of its own.
            layer = int(fields.get(f"{prefix}Layer", index if len(file.array) > 1 else 0))
            label = int(fields.get(f"{prefix}LabelValue", 1))
        except ValueError as error:
            raise InputError(f"Segment {index} of {name} has no valid layer or label. Save it again.") from error
        if not 0 <= layer < len(file.array) or (layer, label) in segments:
            raise InputError(f"Segment {index} of {name} has no layer or label of its own. Save it again.")
        title = fields.get(f"{prefix}Name") or fields.get(f"{prefix}ID", "")
        segments[layer, label] = Segment(label, title, _coded_type(fields.get(f"{prefix}Tags", "")))
    return segments


def _coded_type(tags: str) -> str:
    """Read the type from ``TerminologyEntry:context~category~scheme^code^meaning~...``."""
    parts = tags.partition("TerminologyEntry:")[2].split("~")
    return parts[2].rpartition("^")[2] if len(parts) > 2 else ""


def _read_metaimage(path: Path) -> VolumeFile:
    import SimpleITK

    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        sizes, axes, components = reader.GetSize(), reader.GetDimension(), reader.GetNumberOfComponents()
        if axes < 3 or (axes > 3 and components > 1):
            raise InputError(f"{path.name} has {axes} axes and {components} channel(s). Give a 3D or 4D mask.")
        shape = sizes[2::-1]
        check_size(path.name, shape, components * int(np.prod(sizes[3:])))
        array: Array = SimpleITK.GetArrayFromImage(reader.Execute())
    except RuntimeError as error:
        raise InputError(f"{path.name} is truncated or damaged, or lacks its data file. Copy it again.") from error
    affine = np.eye(4)
    affine[:3, :3] = (np.reshape(reader.GetDirection(), (axes, axes)) * reader.GetSpacing())[:3, 2::-1]
    affine[:3, 3] = reader.GetOrigin()[:3]
    if not np.isfinite(affine).all() or not np.linalg.det(affine):
        raise InputError(f"{path.name} has a voxel size of zero or no valid position. Save it again.")
    volumes = np.moveaxis(array, -1, 0) if components > 1 else array.reshape(-1, *shape)
    return VolumeFile(Arrays(volumes), Grid(shape, affine))
