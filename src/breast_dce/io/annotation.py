"""Named segments in other programs' formats: DICOM SEG and Slicer's ``.seg.nrrd``."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import count, product, takewhile
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array, Grid, Volume, bounding_box
from breast_dce.io.files import is_volume_name
from breast_dce.io.limits import MAX_EXAM_VOXELS
from breast_dce.io.nifti import VolumeFile, read_volume_file

Piece = tuple[str, Volume]
_MAX_SEGMENTS = 100


def read_annotation(path: str | Path, grid: Grid, *, unnamed: bool = False) -> dict[str, Array]:
    """A boolean mask on the grid for each segment name, placed by position. Segments that share a name are merged.

    With ``unnamed``, a plain label map is read too, and each of its labels is a segment.
    """
    masks: dict[str, Array] = {}
    drawn, path = False, Path(path)
    for name, piece in _volume_pieces(path, unnamed) if is_volume_name(path.name) else _seg_pieces(path):
        if name not in masks:
            if len(masks) == _MAX_SEGMENTS:
                raise InputError(f"{path.name} has more than {_MAX_SEGMENTS} segments, the limit. Save fewer.")
            masks[name] = np.zeros(grid.shape, bool)
        if piece.array.any():
            drawn = True
            _paint(piece, Volume(masks[name], grid))
    if drawn and not any(mask.any() for mask in masks.values()):
        raise InputError(f"The segments of {path.name} lie outside the images. Check that they belong to this exam.")
    return masks


def write_seg_nrrd(path: Path, labels: Volume, names: Mapping[int, str]) -> None:
    """A label map that Slicer opens as a segmentation, with a named segment for each given label."""
    import SimpleITK

    grid = labels.grid
    image = SimpleITK.GetImageFromArray(np.ascontiguousarray(labels.array))
    image.SetOrigin(grid.affine[:3, 3].tolist())
    image.SetSpacing(grid.spacing_mm[::-1].tolist())
    image.SetDirection((grid.affine[:3, :3] / grid.spacing_mm)[:, ::-1].ravel().tolist())
    image.SetMetaData("Segmentation_MasterRepresentation", "Binary labelmap")
    image.SetMetaData("Segmentation_ContainedRepresentationNames", "Binary labelmap|")
    for index, (label, name) in enumerate(names.items()):
        extent = " ".join(f"{part.start} {part.stop - 1}" for part in bounding_box(labels.array == label)[::-1])
        fields = {"ID": f"Segment_{label}", "Name": name, "LabelValue": label, "Layer": 0, "Extent": extent}
        for key, value in (fields | {"Color": "0.9 0.24 0.2"}).items():
            image.SetMetaData(f"Segment{index}_{key}", str(value))
    SimpleITK.WriteImage(image, path, useCompression=True)


def _paint(piece: Volume, onto: Volume) -> None:
    """Set the voxels whose centres lie in a voxel of the piece."""
    box = bounding_box(piece.array)
    corners = list(product(*((part.start - 0.5, part.stop - 0.5) for part in box)))
    reach = onto.grid.to_index(piece.grid.to_lps(corners))
    start, stop = (np.clip(edge, 0, onto.grid.shape).astype(int) for edge in (reach.min(0), reach.max(0) + 1))
    for z in range(start[0], stop[0]):
        target = np.mgrid[z : z + 1, start[1] : stop[1], start[2] : stop[2]].reshape(3, -1).T
        # The small offset gives a centre that lies on a boundary to exactly one side.
        index = np.floor(piece.grid.to_index(onto.grid.to_lps(target)) + 0.501).astype(int)
        inside = ((index >= 0) & (index < piece.grid.shape)).all(axis=1)
        onto.array[*target[inside].T] |= piece.array[*index[inside].T]


def _volume_pieces(path: Path, unnamed: bool) -> Iterator[Piece]:
    file = read_volume_file(path)
    prefixes = list(takewhile(lambda prefix: f"{prefix}ID" in file.fields, (f"Segment{n}_" for n in count())))
    if not prefixes and unnamed:
        yield from _label_pieces(path, file)
    elif not prefixes:
        raise InputError(f"{path.name} names no segments. Give a DICOM SEG, or a .seg.nrrd as Slicer saves it.")
    for index, prefix in enumerate(prefixes):
        try:
            # Before layers were introduced, each segment had a volume of its own.
            layer = file.array[int(file.fields.get(f"{prefix}Layer", index))]
            mask = layer == int(file.fields.get(f"{prefix}LabelValue", 1))
        except (ValueError, IndexError) as error:
            raise InputError(f"Segment {index} of {path.name} has no valid layer or label. Save it again.") from error
        yield file.fields.get(f"{prefix}Name", file.fields[f"{prefix}ID"]), Volume(mask, file.grid)


def _label_pieces(path: Path, file: VolumeFile) -> Iterator[Piece]:
    box = bounding_box(file.array[0])
    used = file.array[0][box]
    labels = np.unique(used[used != 0])
    if len(file.array) > 1 or len(labels) > _MAX_SEGMENTS or not np.all((labels > 0) & (labels == np.rint(labels))):
        raise InputError(f"{path.name} is no 3D label map. Give 0 outside lesions, and whole numbers inside them.")
    yield from ((f"{label:g}", Volume(used == label, file.grid.cropped(box))) for label in labels)


def _seg_pieces(path: Path) -> Iterator[Piece]:
    try:
        seg = pydicom.dcmread(path)
        names = {
            item.SegmentNumber: item.get("SegmentLabel") or str(item.SegmentNumber) for item in seg.SegmentSequence
        }
        frames = seg.PerFrameFunctionalGroupsSequence
        if len(frames) * seg.Rows * seg.Columns > MAX_EXAM_VOXELS:
            raise InputError(f"{path.name} claims more than {MAX_EXAM_VOXELS:,} pixels, the limit. Export it again.")
        planes = seg.pixel_array.reshape(len(frames), 1, seg.Rows, seg.Columns)
        for groups, plane in zip(frames, planes, strict=True):
            grid = _frame_grid(seg, groups)
            if seg.SegmentationType == "LABELMAP":
                yield from ((names[label], Volume(plane == label, grid)) for label in np.unique(plane[plane > 0]))
            else:
                number = _macro(seg, groups, "SegmentIdentificationSequence").ReferencedSegmentNumber
                yield names[number], Volume(plane > seg.get("MaximumFractionalValue", 1) / 2, grid)
    except (OSError, pydicom.errors.InvalidDicomError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{path.name} is not a whole DICOM SEG with positions ({error}). Give such a file, or a .seg.nrrd."
        ) from error


def _macro(seg: Dataset, groups: Dataset, keyword: str) -> Dataset:
    return (groups if keyword in groups else seg.SharedFunctionalGroupsSequence[0])[keyword][0]


def _frame_grid(seg: Dataset, groups: Dataset) -> Grid:
    cosines = _macro(seg, groups, "PlaneOrientationSequence").ImageOrientationPatient
    along_row, along_column = np.array(cosines, float).reshape(2, 3)
    measures = _macro(seg, groups, "PixelMeasuresSequence")
    thickness_mm = abs(float(measures.get("SpacingBetweenSlices") or measures.SliceThickness))
    affine = np.eye(4)
    affine[:3, :3] = np.column_stack([np.cross(along_row, along_column), along_column, along_row])
    affine[:3, :3] *= (thickness_mm, *map(float, measures.PixelSpacing))
    affine[:3, 3] = _macro(seg, groups, "PlanePositionSequence").ImagePositionPatient
    if not np.isfinite(affine).all() or not np.linalg.det(affine):
        raise ValueError("a frame has no size")
    return Grid((1, seg.Rows, seg.Columns), affine)
