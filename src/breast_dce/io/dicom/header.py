"""One file's header, as a list of the 2D images in it."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from typing import IO, BinaryIO, cast

from pydicom import Dataset, config, uid
from pydicom.charset import convert_encodings, decode_bytes
from pydicom.filereader import data_element_generator
from pydicom.tag import BaseTag

from breast_dce.core.errors import InputError
from breast_dce.io.compression import decompressed, decompressor, inflated
from breast_dce.io.dicom.tags import WANTED, Element, Tags
from breast_dce.io.files import SourceFile
from breast_dce.io.limits import MAX_FILES, check_size

_STORED_CLASS, _SYNTAX, _PIXEL_DATA = 0x00020002, 0x00020010, 0x7FE00010
_PER_FRAME_GROUPS = BaseTag(0x52009230)
_USUAL_HEADER_BYTES = 2**15
_UNDEFINED_LENGTH = 0xFFFFFFFF
_SEQUENCE_END = b"\xfe\xff\xdd\xe0"
_MAX_HEADER_VALUE_BYTES = 2**29
_MR_CLASSES = (uid.MRImageStorage, uid.EnhancedMRImageStorage, uid.LegacyConvertedEnhancedMRImageStorage)


@dataclass(frozen=True, eq=False)
class Header:
    """``frames`` has the attributes of each MR image that has a place in the patient, and is empty for other files.

    The value of Pixel Data starts at ``pixels_at``.
    """

    file: SourceFile
    tags: Tags
    syntax: uid.UID = uid.ImplicitVRLittleEndian
    frames: tuple[Tags, ...] = ()
    pixels_at: int = 0
    damaged: bool = False

    def prose(self, keyword: str) -> str:
        """Free text, without the control characters that would drive a terminal."""
        text = decode_bytes(
            self.tags.raw(keyword), convert_encodings([*self.tags.words("SpecificCharacterSet")]), set()
        )
        return "".join(letter for letter in text if letter.isprintable()).strip()

    @property
    def plane_shape(self) -> tuple[int, int]:
        return int(self.tags.binary("Rows", "H") or 0), int(self.tags.binary("Columns", "H") or 0)

    @property
    def pixel_bytes(self) -> int:
        return int(self.tags.binary("BitsAllocated", "H") or 0) // 8


@dataclass(frozen=True, eq=False)
class Frame:
    """The image number ``index`` of a file."""

    header: Header
    index: int
    tags: Tags


@dataclass(frozen=True)
class _Elements:
    """What comes before Pixel Data, and the position and length of its value if the stream reaches it."""

    meta: dict[int, str]
    wanted: dict[BaseTag, Element]
    pixels: tuple[int, int] | None
    deflated_at: int | None = None


def read_header(file: SourceFile) -> Header | None:
    """Read the header of a DICOM file, which may be gzipped or deflated. Returns None for any other file."""
    try:
        with file.open() as stream:
            start = stream.read(_USUAL_HEADER_BYTES)
            if (offset := _first_element_at(start)) is None:
                return _packed_header(file, start)
            elements = None
            # Parsing from memory is twice as fast, and most headers fit.
            with suppress(Exception):
                elements = _elements(BytesIO(start), offset, file.size)
            if not elements or not elements.pixels:
                elements = _elements(stream, offset, file.size)
            if elements.deflated_at is None:
                return _header(file, elements, stream)
        file = inflated(file, elements.deflated_at)
        with file.open() as stream:
            return _header(file, _elements(stream, offset, file.size, is_inflated=True), stream)
    except InputError:
        raise
    except Exception:  # pydicom raises errors of a dozen types on broken bytes.
        return Header(file, Tags({}, "<"), damaged=True)


def _first_element_at(start: bytes) -> int | None:
    if start[128:132] == b"DICM":
        return 132
    # Old archives leave out the preamble, and start with group 2 or 8.
    return 0 if start[:2] in (b"\x02\x00", b"\x08\x00") else None


def _packed_header(file: SourceFile, start: bytes) -> Header | None:
    if not (opener := decompressor(start)):
        return None
    with file.open() as packed, opener(packed) as stream:
        if _first_element_at(stream.read(132)) is None:
            return None
    return read_header(decompressed(file, opener))


def _elements(stream: IO[bytes], offset: int, size: int, *, is_inflated: bool = False) -> _Elements:
    """pydicom's ``dcmread`` takes three times as long, and would inflate a deflated file whatever its size."""
    pixels = None
    longest = min(size, _MAX_HEADER_VALUE_BYTES)

    def at_end(tag: BaseTag, _vr: str | None, length: int) -> bool:
        nonlocal pixels
        if int(tag) == _PIXEL_DATA:
            pixels = stream.tell(), length
        return pixels is not None or longest < length < _UNDEFINED_LENGTH

    binary = cast(BinaryIO, stream)
    stream.seek(offset)
    group = data_element_generator(binary, False, True, lambda tag, _vr, length: tag >> 16 != 2 or length > 2**16)
    meta = {int(element.tag): (element.value or b"").decode("latin-1").strip("\0 ") for element in group}
    if meta.get(_SYNTAX) == uid.DeflatedExplicitVRLittleEndian:
        if not is_inflated:
            return _Elements(meta, {}, None, deflated_at=stream.tell())
        meta[_SYNTAX] = uid.ExplicitVRLittleEndian
    body_at = stream.tell()
    # Files that name the wrong one of implicit and explicit VR are common enough to look instead.
    implicit = not re.fullmatch(rb"[A-Z]{2}", stream.read(6)[4:])
    stream.seek(body_at)
    little_endian = meta.get(_SYNTAX) != uid.ExplicitVRBigEndian
    body = data_element_generator(binary, implicit, little_endian, at_end, specific_tags=WANTED)
    wanted = {element.tag: element for element in body}
    return _Elements(meta, wanted, pixels)


def _header(file: SourceFile, elements: _Elements, stream: IO[bytes]) -> Header:
    syntax = uid.UID(elements.meta.get(_SYNTAX) or uid.ImplicitVRLittleEndian, config.IGNORE)
    tags = Tags.of(elements.wanted.values(), ">" if syntax == uid.ExplicitVRBigEndian else "<")
    plain = Header(file, tags, syntax)
    kind = tags.text("SOPClassUID") or elements.meta.get(_STORED_CLASS)
    if not elements.pixels:
        return Header(file, tags, syntax, damaged=not kind or kind in _MR_CLASSES)
    if kind not in _MR_CLASSES and tags.text("Modality") != "MR":
        return plain
    if (tags.binary("SamplesPerPixel", "H") or 1) != 1 or plain.pixel_bytes not in (1, 2, 4):
        return plain

    count = int(tags.number("NumberOfFrames") or 1)
    if count > MAX_FILES:
        raise InputError(f"{file.name} claims {count:,} frames. The limit is {MAX_FILES:,}. Export the study again.")
    check_size(file.name, (1, *plain.plane_shape))
    frames = _frames(elements.wanted, tags)
    if len(frames) != count or not all(plain.plane_shape) or not all(map(_has_geometry, frames)):
        return plain
    pixels_at, length = elements.pixels
    if length == _UNDEFINED_LENGTH:
        stream.seek(max(pixels_at, file.size - 4096))
        whole = _SEQUENCE_END in stream.read()
    else:
        rows, columns = plain.plane_shape
        whole = count * rows * columns * plain.pixel_bytes <= min(length, file.size - pixels_at)
    return Header(file, tags, syntax, frames, pixels_at, damaged=not whole)


def _frames(elements: dict[BaseTag, Element], tags: Tags) -> tuple[Tags, ...]:
    if _PER_FRAME_GROUPS not in elements:
        return (tags,)
    dataset = Dataset(elements)
    tags = tags.with_injection(dataset.get("ContrastBolusAgentSequence", ()))
    for shared in dataset.get("SharedFunctionalGroupsSequence", ()):
        tags = tags.with_groups(shared)
    return tuple(tags.with_groups(groups) for groups in dataset.PerFrameFunctionalGroupsSequence)


def _has_geometry(tags: Tags) -> bool:
    cosines, spacing_mm = tags.numbers("ImageOrientationPatient"), tags.numbers("PixelSpacing")
    if len(tags.numbers("ImagePositionPatient")) != 3 or len(cosines) != 6 or len(spacing_mm) != 2:
        return False
    a, b, c, d, e, f = cosines
    errors = (a * a + b * b + c * c - 1, d * d + e * e + f * f - 1, a * d + b * e + c * f)
    return min(spacing_mm) > 0.01 and max(map(abs, errors)) < 0.02
