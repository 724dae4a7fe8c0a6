"""The images that exported objects refer to, known from a result's ``origin`` without the images themselves."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
from highdicom import PatientSexValues
from highdicom.sr import CodedConcept
from pydicom import Dataset, uid
from pydicom.datadict import keyword_dict
from pydicom.sr.codedict import codes
from pydicom.valuerep import DA, TM

from breast_dce import __version__
from breast_dce.core.grid import Grid
from breast_dce.io.dicom.writing import derived_uid

EQUIPMENT: dict[str, Any] = {
    "manufacturer": "BreastDCE",
    "manufacturer_model_name": "breast-dce",
    "software_versions": __version__,
    "device_serial_number": "none",
}
_PARSED: dict[str, Callable[[str], object]] = {
    "StudyDate": DA,
    "StudyTime": TM,
    "PatientBirthDate": DA,
    "PatientSex": PatientSexValues,
}
_ESSENTIAL = {*_PARSED, "StudyInstanceUID"}


def _conforming(text: str, parse: Callable[[str], object]) -> str:
    """Anonymisers and old scanners write values that highdicom refuses. These attributes may be empty instead."""
    text = text.replace(".", "") if parse is DA else text.replace(":", "")
    try:
        parse(text)
    except ValueError:
        return ""
    return text


@dataclass(frozen=True)
class SourceImage:
    """``frame`` counts from 1, and is None for a classic image."""

    series_uid: str
    class_uid: str
    instance_uid: str
    frame: int | None

    def reference(self) -> Dataset:
        item = Dataset()
        item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = self.class_uid, self.instance_uid
        return item

    def frame_reference(self, same_pixels: bool) -> Dataset:
        """Returns an item of a Source Image Sequence."""
        item, purpose = self.reference(), codes.DCM.SourceImageForImageProcessingOperation
        item.PurposeOfReferenceCodeSequence = [CodedConcept.from_code(purpose)]
        item.SpatialLocationsPreserved = "YES" if same_pixels else "NO"
        if self.frame:
            item.ReferencedFrameNumber = self.frame
        return item


@dataclass(frozen=True, eq=False)
class Source:
    """``study`` holds the attributes of patient and study by keyword. ``slices`` has the images at each z of ``grid``.

    Where breasts were stored apart, a slice can have two images or none. ``modules`` are the source's own
    patient and study attributes, other than those in ``study``.
    """

    grid: Grid
    study: dict[str, Any]
    slices: list[list[SourceImage]]
    modules: Dataset = field(default_factory=Dataset)
    created: datetime = field(default_factory=datetime.now)

    @classmethod
    def of_origin(cls, origin: Mapping[str, Any], grid: Grid, modules: Dataset | None = None) -> Source:
        slices: list[list[SourceImage]] = [[] for _ in range(grid.shape[0])]
        for image in origin["images"]:
            classic = image["SOPClassUID"] in (uid.MRImageStorage, "")
            z = int(np.clip(np.rint(grid.to_index(image["position_lps_mm"])[0]), 0, len(slices) - 1))
            slices[z].append(
                SourceImage(
                    image["SeriesInstanceUID"],
                    image["SOPClassUID"] or uid.MRImageStorage,
                    image["SOPInstanceUID"],
                    None if classic else image["frame"],
                )
            )
        study = {keyword: value for keyword, value in origin.items() if keyword in keyword_dict and value}
        if origin.get("laterality") in ("R", "L"):
            study["Laterality"] = origin["laterality"]
        if modules:
            study |= {keyword: str(modules.get(keyword) or "") for keyword in _PARSED}
        elif study.get("PatientIdentityRemoved") == "YES":
            # A method is required. The source may name its own by codes, which a result does not keep.
            study.setdefault("DeidentificationMethod", "As in the source images")
        # Some anonymisers remove even these.
        for keyword in ("StudyInstanceUID", "FrameOfReferenceUID"):
            study[keyword] = study.get(keyword) or derived_uid(keyword, origin["images"][0])
        for keyword in study.keys() & _PARSED.keys():
            study[keyword] = _conforming(study[keyword], _PARSED[keyword])
        others = {element.tag: element for element in modules or () if element.keyword not in _ESSENTIAL}
        return cls(grid, study, slices, Dataset({**others}))

    @classmethod
    def of_images(cls, images: Iterable[Dataset], study: dict[str, Any], grid: Grid) -> Source:
        slices = [[SourceImage(one.SeriesInstanceUID, one.SOPClassUID, one.SOPInstanceUID, None)] for one in images]
        return cls(grid, study, slices)

    def complete(self, dataset: Dataset) -> Dataset:
        """Gives a new object the source's patient and study modules and its own dates, and returns it."""
        dataset.SpecificCharacterSet = "ISO_IR 192"
        dataset.update(self.modules)
        for kind in ("InstanceCreation", "Series", "Content"):
            # QuantitativeReporting sorts reports by series time, and cannot parse fractions of a second.
            setattr(dataset, f"{kind}Date", f"{self.created:%Y%m%d}")
            setattr(dataset, f"{kind}Time", f"{self.created:%H%M%S}")
        return dataset

    def referenced_series(self) -> list[Dataset]:
        """Returns the items of a Referenced Series Sequence that lists every source image."""
        items = []
        for series_uid, files in self.files_by_series().items():
            items.append(item := Dataset())
            item.SeriesInstanceUID = series_uid
            item.ReferencedInstanceSequence = [file.reference() for file in files]
        return items

    def files_by_series(self) -> dict[str, list[SourceImage]]:
        """One image of each file."""
        series: dict[str, dict[str, SourceImage]] = {}
        for images in self.slices:
            for image in images:
                series.setdefault(image.series_uid, {})[image.instance_uid] = image
        return {series_uid: list(files.values()) for series_uid, files in series.items()}
