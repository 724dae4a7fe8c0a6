"""Computed volumes as derived MR series."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from pydicom import Dataset, uid

from breast_dce import __version__
from breast_dce.core.grid import Volume
from breast_dce.io.dicom.writing import decimals, mr_images
from breast_dce.reports.dicom_source import Source

_MAX_STORED = 2**15 - 1
_MIN_STORED_PEAK = 100


@dataclass(frozen=True, eq=False)
class Derived:
    """A computed volume. ``kind`` is the third value of Image Type, and ``derivation`` says how it was computed."""

    volume: Volume
    kind: str
    title: str
    derivation: str


def derived_series(source: Source, derived: Derived, number: int) -> list[Dataset]:
    """Returns an image for each slice, which refers to the source's pre-contrast images at that position.

    Values are rounded, on a scale of their own where they need one.
    """
    volume = derived.volume
    peak = float(np.abs(volume.array).max())
    slope = 1.0 if not peak or _MIN_STORED_PEAK <= peak <= _MAX_STORED else peak / _MAX_STORED
    white = max(float(np.quantile(volume.array[::2, ::4, ::4], 0.9999)), peak / 4, slope)
    attributes = {
        "SeriesInstanceUID": uid.generate_uid(),
        "SeriesNumber": number,
        "SeriesDescription": f"BreastDCE {derived.title}",
        "SoftwareVersions": __version__,
        "ImageType": ["DERIVED", "SECONDARY", derived.kind],
        "DerivationDescription": derived.derivation,
        "ScanningSequence": "RM",
        "SequenceVariant": "NONE",
        "WindowCenter": decimals(white / 2),
        "WindowWidth": decimals(white),
        "VOILUTFunction": "LINEAR_EXACT",
    }
    if slope != 1:
        attributes |= {"RescaleSlope": decimals(slope), "RescaleIntercept": 0, "RescaleType": "US"}
    images = mr_images(volume.grid, source.study | attributes, np.rint(volume.array / slope).astype(np.int16))
    for image, under in zip(images, source.slices, strict=True):
        if under:
            image.SourceImageSequence = [one.frame_reference(len(under) == 1) for one in under]
            image.ReferencedSeriesSequence = replace(source, slices=[under]).referenced_series()
    return [source.complete(image) for image in images]
