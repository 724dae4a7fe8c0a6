"""Reading a DICOM Segmentation: binary, fractional or label map."""

from __future__ import annotations

import gzip
import zlib
from io import BytesIO
from math import remainder
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array, Grid
from breast_dce.io.limits import MAX_EXAM_VOXELS
from breast_dce.io.masks.segment import MaskFile, Segment, check_not_inverted, check_segment_count

_IDENTIFIERS = ("PatientID", "StudyInstanceUID", "FrameOfReferenceUID")
_SAME_PLANE_MM = 0.05
_MAX_SPACING_MM = 6.0
_DAMAGE = (OSError, EOFError, zlib.error, AttributeError, LookupError, TypeError, ValueError, RuntimeError)


def read_dicom_seg(path: Path, exam_grid: Grid) -> MaskFile:
    """Read every segment. ``exam_grid`` supplies the slice spacing where the file does not settle it."""
    try:
        seg = _dataset(path)
        segments = {int(item.SegmentNumber): _described(item) for item in seg.SegmentSequence}
        check_segment_count(len({segment.key for segment in segments.values()}), path.name)
        frames = seg.PerFrameFunctionalGroupsSequence
        if len(frames) * seg.Rows * seg.Columns > MAX_EXAM_VOXELS:
            raise InputError(f"{path.name} claims more than {MAX_EXAM_VOXELS:,} pixels, the limit. Export it again.")
        planes = seg.pixel_array.reshape(len(frames), seg.Rows, seg.Columns)
        grids = _frame_grids(seg, exam_grid)
        if seg.SegmentationType == "LABELMAP":
            background = int(seg.get("PixelPaddingValue", 0))
            segments.pop(background, None)
            for plane, grid in zip(planes, grids, strict=True):
                for label in set(np.unique(plane).tolist()) - {background}:
                    segments[label].add(plane[None] == label, grid)
        else:
            numbers = [_macro(seg, frame, "SegmentIdentificationSequence").ReferencedSegmentNumber for frame in frames]
            for number in set(numbers):
                own = np.flatnonzero(np.equal(numbers, number))
                for index, marked in zip(own, _marked(planes[own], seg, path.name), strict=True):
                    segments[number].add(marked[None], grids[index])
    except (pydicom.errors.InvalidDicomError, *_DAMAGE) as error:
        raise InputError(
            f"{path.name} is not a whole DICOM SEG with positions. Give such a file, a .seg.nrrd, or a label map as "
            "NIfTI, NRRD or MetaImage."
        ) from error
    identifiers = {keyword: str(seg.get(keyword) or "") for keyword in _IDENTIFIERS}
    return MaskFile(path.name, list(segments.values()), identifiers=identifiers)


def _dataset(path: Path) -> Dataset:
    if path.suffix.lower() != ".gz":
        return pydicom.dcmread(path)
    with gzip.open(path) as file:
        return pydicom.dcmread(BytesIO(file.read(MAX_EXAM_VOXELS)))


def _described(item: Dataset) -> Segment:
    coded_type = next(iter(item.get("SegmentedPropertyTypeCodeSequence") or ()), Dataset()).get("CodeMeaning")
    number = int(item.SegmentNumber)
    return Segment(number, str(item.get("SegmentLabel") or f"Segment {number}"), str(coded_type or ""))


def _marked(values: Array, seg: Dataset, name: str) -> Array:
    """Turn one segment's frames into booleans. A fraction counts above one half."""
    check_not_inverted(values, name)
    marked, highest = values != 0, int(values.max())
    # Many programs store a binary mask as fractions of 0 and 1, and still state a maximum of 255.
    if (values[marked] == highest).all():
        return marked
    if highest <= (full := int(seg.get("MaximumFractionalValue") or 255)) / 2:
        raise InputError(
            f"A segment of {name} holds several values up to {highest}, and none is above half of its maximum, {full}. "
            "They may be flags or labels, and not fractions. Save it as a binary mask."
        )
    return np.asarray(values > full / 2)


def _macro(seg: Dataset, frame: Dataset, keyword: str) -> Dataset:
    return (frame if keyword in frame else seg.SharedFunctionalGroupsSequence[0])[keyword][0]


def _frame_grids(seg: Dataset, exam_grid: Grid) -> list[Grid]:
    frames = seg.PerFrameFunctionalGroupsSequence
    positions = np.array([_macro(seg, frame, "PlanePositionSequence").ImagePositionPatient for frame in frames], float)
    grids = []
    for frame, position in zip(frames, positions, strict=True):
        cosines = _macro(seg, frame, "PlaneOrientationSequence").ImageOrientationPatient
        along_row, along_column = np.array(cosines, float).reshape(2, 3)
        normal, measures = np.cross(along_row, along_column), _macro(seg, frame, "PixelMeasuresSequence")
        affine = np.eye(4)
        affine[:3] = np.column_stack([normal, along_column, along_row, position])
        affine[:3, :3] *= (
            _slice_spacing_mm(measures, positions, normal, exam_grid),
            *map(float, measures.PixelSpacing),
        )
        if not np.isfinite(affine).all() or not np.linalg.det(affine):
            raise ValueError("a frame has no size")
        grids.append(Grid((1, seg.Rows, seg.Columns), affine))
    return grids


def _slice_spacing_mm(measures: Dataset, positions: Array, normal: Array, exam_grid: Grid) -> float:
    """Find how far apart the frames' slices are. Thickness does not say: slices may overlap, or have gaps.

    Empty frames are usually left out, so the smallest step between frames can be a multiple of the spacing.
    """
    steps_mm = np.diff(np.sort(positions @ normal))
    step_mm = float(steps_mm[steps_mm > _SAME_PLANE_MM].min(initial=np.inf))
    spacing_mm, thickness_mm = (
        abs(float(measures.get(key) or 0)) for key in ("SpacingBetweenSlices", "SliceThickness")
    )
    axis = int(np.abs(normal @ exam_grid.affine[:3, :3] / exam_grid.spacing_mm).argmax())
    exam_mm = abs(float(normal @ exam_grid.affine[:3, axis]))
    slices = exam_grid.to_index(positions)[:, axis]
    on_exam_slices = np.abs(slices - np.rint(slices)).max() < 0.1

    if spacing_mm and (np.isinf(step_mm) or abs(remainder(step_mm, spacing_mm)) < 0.05 * spacing_mm):
        return spacing_mm
    # Frames on every second slice of the exam, and twice as thick, were drawn on a coarser series.
    contiguous = abs(thickness_mm - step_mm) < 0.05 * thickness_mm
    if on_exam_slices and not contiguous:
        return exam_mm
    return step_mm if step_mm <= (2.5 * thickness_mm or _MAX_SPACING_MM) else thickness_mm or exam_mm
