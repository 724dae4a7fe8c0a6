"""A result folder without phases of its own, such as a reading in a campaign. Its record says where they are."""

from __future__ import annotations

import zlib
from pathlib import Path
from typing import Any

from breast_dce.core.errors import InputError
from breast_dce.io.files import path_from
from breast_dce.io.result_folder.layout import RECORD, read_record

IMAGES, _SAMPLES = "images", "image_samples"
IMAGES_CHANGED = (
    "The exam was analysed again, with other phases or another registration, after this reading began. "
    "Check the outlines against the new images."
)
_OF_THE_IMAGES = ("phases", "motion", "contrast", "exam_warnings", "gains")
_SAMPLE_PLACES, _SAMPLE_BYTES = 13, 2**15


def is_borrowed(folder: Path) -> bool:
    # One that was made again from a saved scene has the same record, and its own phases.
    return not (folder / "phase-0.nii").exists() and IMAGES in read_record(folder)


def record_and_images(folder: Path) -> tuple[dict[str, Any], Path]:
    """The record as it holds for the phases as they are now, and the folder of the phases."""
    record = read_record(folder)
    if not is_borrowed(folder):
        return record, folder
    images = (folder.resolve() / record[IMAGES]).resolve()
    if not (images / RECORD).is_file():
        raise InputError(f"The images of {folder} were in {images}, which is gone. Put that result folder back.")
    present = read_record(images)
    if present["fingerprint"] != record["fingerprint"]:
        raise InputError(
            f"{images} now holds another exam, or another pre-contrast image, than {folder} was drawn on. "
            "Analyse the first exam into it again."
        )
    if any(present[key] != record[key] for key in ("phases", "motion")) or record[_SAMPLES] != _samples(images):
        record["warnings"] = [*record["warnings"], IMAGES_CHANGED]
    return record | {key: present.get(key) for key in _OF_THE_IMAGES}, images


def borrowing_record(source: Path, folder: Path) -> dict[str, Any]:
    """The record for a new ``folder`` that uses the same phases as ``source``."""
    images = record_and_images(source)[1].resolve()
    return {_SAMPLES: _samples(images)} | read_record(source) | {IMAGES: path_from(folder.resolve(), images)}


def _samples(images: Path) -> dict[str, int]:
    """A checksum of a few parts of each phase. Reading them whole would take seconds."""
    checksums = {}
    for path in sorted(images.glob("phase-*.nii")):
        size, checksums[path.name] = path.stat().st_size, 0
        with path.open("rb") as file:
            for place in range(_SAMPLE_PLACES):
                file.seek(size * place // _SAMPLE_PLACES)
                checksums[path.name] = zlib.crc32(file.read(_SAMPLE_BYTES), checksums[path.name])
    return checksums
