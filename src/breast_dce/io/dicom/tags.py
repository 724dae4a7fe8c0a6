"""The few attributes that loading needs, read from their raw bytes.

pydicom splits a file into elements. Its conversion of each value would take longer than all the rest of loading.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Iterator
from functools import lru_cache
from math import isfinite

from pydicom import Dataset
from pydicom.datadict import keyword_dict
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.tag import BaseTag, Tag

_KEYWORDS = """
    ImageType SOPClassUID SOPInstanceUID StudyDate AcquisitionDateTime StudyTime SeriesTime AcquisitionTime ContentTime
    AccessionNumber Modality Manufacturer StudyDescription SeriesDescription FrameType ComplexImageComponent PatientID
    ContrastBolusAgent ScanningSequence ScanOptions SliceThickness RepetitionTime EchoTime EchoNumbers TriggerTime
    FlipAngle EchoPlanarPulseSequence SpectrallySelectedSuppression FrameAcquisitionDateTime EffectiveEchoTime
    StudyInstanceUID SeriesInstanceUID StudyID SeriesNumber AcquisitionNumber InstanceNumber ImagePositionPatient
    ImageOrientationPatient FrameOfReferenceUID TemporalPositionIdentifier TemporalPositionIndex SamplesPerPixel
    NumberOfFrames Rows Columns PixelSpacing BitsAllocated BitsStored PixelRepresentation RescaleIntercept RescaleSlope
    NumberOfTemporalPositions ContrastBolusStartTime ContrastBolusAgentSequence
    IssuerOfPatientID PatientIdentityRemoved DeidentificationMethod
    Laterality SpecificCharacterSet SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence
"""
_PRIVATE = {
    "GEImageComponent": 0x0043102F,
    "PhilipsScaleIntercept": 0x2005100D,
    "PhilipsScaleSlope": 0x2005100E,
    "PhilipsDynamicScanBeginTime": 0x200510A0,
}
_PHILIPS_FRAME_SEQUENCE = 0x2005140F
_NAMES = {keyword_dict[keyword]: keyword for keyword in _KEYWORDS.split()} | {tag: n for n, tag in _PRIVATE.items()}
_MACROS = [
    Tag(f"{name}Sequence")
    for name in (
        "MREcho",
        "MRImageFrameType",
        "MRModifier",
        "MRTimingAndRelatedParameters",
        "FrameContent",
        "PixelMeasures",
        "PixelValueTransformation",
        "PlaneOrientation",
        "PlanePosition",
    )
]
_CLOCK = re.compile(r"([01]\d|2[0-3]):?([0-5]\d):?([0-6]\d(?:\.\d*)?)")

Element = RawDataElement | DataElement
WANTED: list[BaseTag | int] = list(_NAMES)


class Tags:
    """Attributes by keyword. One that is absent, empty or malformed reads as "", () or None."""

    def __init__(self, raw: dict[str, bytes], byte_order: str) -> None:
        self._raw = raw
        self.byte_order = byte_order

    @classmethod
    def of(cls, elements: Iterable[Element], byte_order: str) -> Tags:
        return cls(_raw_values(elements), byte_order)

    def with_groups(self, groups: Dataset) -> Tags:
        """These attributes, overridden by an item of a multi-frame file's functional groups."""
        raw = dict(self._raw)
        for item in _first_items(groups, [Tag(_PHILIPS_FRAME_SEQUENCE)]):
            raw |= {
                name: value for name, value in _raw_values(item.values()).items() if name in (*_PRIVATE, "ImageType")
            }
        for item in _first_items(groups, _MACROS):
            raw |= _raw_values(item.values())
        return Tags(raw, self.byte_order)

    def with_injection(self, agents: Iterable[Dataset]) -> Tags:
        """Add the start of the first injection that a multi-frame file's contrast agents record."""
        profiles = [Tag("ContrastAdministrationProfileSequence")]
        first = next((item for agent in agents for item in _first_items(agent, profiles)), Dataset())
        return Tags(self._raw | _raw_values(first.values()), self.byte_order)

    def raw(self, keyword: str) -> bytes:
        return self._raw.get(keyword, b"")

    def text(self, keyword: str) -> str:
        """For codes and UIDs, which are ASCII."""
        return self.raw(keyword).decode("latin-1").strip("\0 ")

    def words(self, keyword: str) -> tuple[str, ...]:
        return _words(self.raw(keyword))

    def numbers(self, keyword: str) -> tuple[float, ...]:
        return _numbers(self.raw(keyword))

    def number(self, keyword: str) -> float | None:
        return next(iter(self.numbers(keyword)), None)

    def binary(self, keyword: str, code: str) -> float | None:
        """A value with the given ``struct`` code."""
        raw, layout = self.raw(keyword), self.byte_order + code
        value = struct.unpack(layout, raw)[0] if len(raw) == struct.calcsize(layout) else None
        return value if value is not None and isfinite(value) else None

    def time_of_day_s(self, keyword: str) -> float | None:
        match = _CLOCK.match(self.text(keyword), 8 if keyword.endswith("DateTime") else 0)
        return 3600 * int(match[1]) + 60 * int(match[2]) + float(match[3]) if match else None


def _raw_values(elements: Iterable[Element]) -> dict[str, bytes]:
    values = ((_NAMES.get(int(element.tag)), element.value) for element in elements)
    return {name: value for name, value in values if name and value and isinstance(value, bytes)}


def _first_items(groups: Dataset, sequences: list[BaseTag]) -> Iterator[Dataset]:
    for tag in sequences:
        if tag in groups and groups[tag].VR == "SQ":
            yield from groups[tag].value[:1]


@lru_cache(maxsize=256)
def _words(raw: bytes) -> tuple[str, ...]:
    return tuple(word.strip("\0 ").upper() for word in raw.decode("latin-1").split("\\")) if raw else ()


@lru_cache(maxsize=4096)
def _numbers(raw: bytes) -> tuple[float, ...]:
    try:
        numbers = tuple(float(part) for part in raw.strip(b"\0 ").split(b"\\"))
    except ValueError:
        return ()
    # Larger numbers are damage, and would overflow in float32.
    return numbers if all(abs(number) < 1e15 for number in numbers) else ()
