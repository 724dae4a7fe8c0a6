"""Masks as a DICOM Segmentation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import highdicom
import numpy as np
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from breast_dce import __version__
from breast_dce.core.grid import Array
from breast_dce.core.masks import Side
from breast_dce.io.dicom.writing import derived_uid, mr_images
from breast_dce.reports.dicom_source import EQUIPMENT, Source

_BREASTS: dict[Side | None, Code] = {
    "right": codes.SCT.RightBreast,
    "left": codes.SCT.LeftBreast,
    None: codes.SCT.Breast,
}
AlgorithmType = Literal["AUTOMATIC", "SEMIAUTOMATIC", "MANUAL"]
Kind = tuple[Code, Code]
LESION: Kind = codes.SCT.MorphologicallyAbnormalStructure, codes.SCT.Lesion
BREAST: Kind = codes.SCT.AnatomicalStructure, codes.SCT.Breast
GLAND: Kind = codes.SCT.Tissue, codes.SCT.Parenchyma
_COLOURS_RGB = {LESION: (230, 60, 50), BREAST: (110, 170, 230), GLAND: (240, 210, 90)}


@dataclass(frozen=True, eq=False)
class Segment:
    """The voxels of ``labels``, an array on the source's grid, that equal ``value``. ``kind`` is category and type."""

    name: str
    labels: Array
    value: int
    kind: Kind
    side: Side | None
    algorithm_type: AlgorithmType


def tracking_uid(source: Source, name: str) -> uid.UID:
    """The same in SEG and SR, and in every export of an exam."""
    return derived_uid(source.study["StudyInstanceUID"], name)


def segmentation(source: Source, segments: Sequence[Segment], title: str, series_number: int) -> Dataset:
    """Segments are numbered from 1 in the order given, and may overlap."""
    # highdicom wants one series with an image a slice. Stand-ins give it that, whatever the source really was.
    stand_ins = mr_images(source.grid, source.study | {"SeriesInstanceUID": uid.generate_uid()})
    pixels = np.empty((*source.grid.shape, len(segments)), bool)
    for index, segment in enumerate(segments):
        pixels[..., index] = segment.labels == segment.value
    seg = highdicom.seg.Segmentation(
        source_images=stand_ins,
        pixel_array=pixels,
        segmentation_type="BINARY",
        segment_descriptions=[_description(source, number, one) for number, one in enumerate(segments, start=1)],
        series_instance_uid=uid.generate_uid(),
        series_number=series_number,
        series_description=f"BreastDCE {title}",
        sop_instance_uid=uid.generate_uid(),
        instance_number=1,
        content_label=title.upper(),
        content_description="Research software, not a medical device",
        **EQUIPMENT,
    )
    _refer_to_source(seg, source, {image.SOPInstanceUID: z for z, image in enumerate(stand_ins)})
    return source.complete(seg)


def _description(source: Source, number: int, segment: Segment) -> highdicom.seg.SegmentDescription:
    algorithm = highdicom.AlgorithmIdentificationSequence("BreastDCE", codes.DCM.ArtificialIntelligence, __version__)
    return highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=segment.name,
        segmented_property_category=segment.kind[0],
        segmented_property_type=segment.kind[1],
        algorithm_type=segment.algorithm_type,
        algorithm_identification=None if segment.algorithm_type == "MANUAL" else algorithm,
        tracking_id=segment.name,
        tracking_uid=tracking_uid(source, segment.name),
        anatomic_regions=[_BREASTS[segment.side]],
        display_color=highdicom.color.CIELabColor.from_rgb(*_COLOURS_RGB[segment.kind]),
    )


def _refer_to_source(seg: Dataset, source: Source, stand_in_slices: dict[str, int]) -> None:
    for groups in seg.PerFrameFunctionalGroupsSequence:
        (derivation,) = groups.DerivationImageSequence
        (stand_in,) = derivation.SourceImageSequence
        images = source.slices[stand_in_slices[stand_in.ReferencedSOPInstanceUID]]
        derivation.SourceImageSequence = [image.frame_reference(len(images) == 1) for image in images]
    seg.ReferencedSeriesSequence = source.referenced_series()
    seg.SourceImageSequence = [file.reference() for files in source.files_by_series().values() for file in files]
