"""The scans of one DICOM study."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from pydicom.uid import UID

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array
from breast_dce.io.dicom.attributes import stamp_values
from breast_dce.io.dicom.header import Header
from breast_dce.io.dicom.pixels import read_frames
from breast_dce.io.dicom.series import Series, series_of
from breast_dce.io.dicom.stacks import Stack
from breast_dce.io.dicom.timing import stamps_of, time_points
from breast_dce.io.limits import MAX_FILES, check_size
from breast_dce.io.scan import Notes, Scan

_ORIGIN_KEYWORDS = (
    "PatientID",
    "IssuerOfPatientID",
    "PatientIdentityRemoved",
    "DeidentificationMethod",
    "StudyInstanceUID",
    "StudyID",
    "StudyDate",
    "StudyTime",
    "AccessionNumber",
    "FrameOfReferenceUID",
)


def study_scans(headers: Sequence[Header], study: int | None, notes: Notes) -> list[Scan]:
    """Every volume of the only study, or of the one with the given number. Labels are unique."""
    images = _one_study([header for header in headers if header.frames], study)
    if sum(len(header.frames) for header in images) > MAX_FILES:
        raise InputError(f"The study has more than {MAX_FILES:,} images, the limit. Give only the dynamic series.")
    others = [header for header in headers if not header.frames]
    all_series = series_of(images)
    scans = [scan for series in all_series for scan in _series_scans(series, others)]
    _note_unused_files(headers, images, all_series, notes)

    totals, seen = Counter(scan.label for scan in scans), Counter[str]()
    for place, scan in enumerate(scans):
        seen[scan.label] += 1
        label = f"{scan.label}:{seen[scan.label]}" if totals[scan.label] > 1 else scan.label
        scans[place] = replace(scan, label=label, place=(scan.place[0], place))
    return scans


def why_no_image(header: Header) -> str:
    if header.damaged:
        return "truncated or damaged"
    if header.tags.text("Modality") == "MR":
        return "not a grey MR image with a position, an orientation and a pixel size"
    kind = UID(header.tags.text("SOPClassUID"))
    return f"not an MR image ({kind.name})" if kind.keyword else "not an MR image"


def _one_study(images: list[Header], wanted: int | None) -> list[Header]:
    groups = defaultdict(list)
    for header in images:
        groups[header.tags.raw("PatientID").strip(), header.tags.text("StudyInstanceUID")].append(header)
    keys = sorted(groups, key=lambda key: (key[0], groups[key][0].tags.text("StudyDate"), key[1]))
    if (wanted is None and len(keys) == 1) or (wanted is not None and 1 <= wanted <= len(keys)):
        return groups[keys[(wanted or 1) - 1]]
    patients = sorted({patient for patient, _ in keys})
    lines = []
    for number, key in enumerate(keys, start=1):
        first = groups[key][0]
        facts = (f"patient {patients.index(key[0]) + 1}", first.prose("StudyDate"), first.prose("StudyDescription"))
        lines.append(
            f"  {number}: {', '.join(filter(None, facts))}, {len(groups[key])} files such as {first.file.name}"
        )
    found = f"The files hold {len(keys)} studies of {len(patients)} patient(s)"
    problem = found if wanted is None else f"There is no study {wanted}. {found}"
    raise InputError("\n".join([f"{problem}:", *lines, "Pick one with --study NUMBER, or give its folder alone."]))


def _series_scans(series: Series, others: list[Header]) -> Iterator[Scan]:
    number, frames, stacks = series.number, series.frames, series.stacks
    folder = PurePosixPath(frames[0].header.file.name).parent
    points = time_points(stacks)
    instances, positions = (
        stamp_values([frame.tags for frame in frames], name) or [0] for name in ("InstanceNumber", "TemporalPosition")
    )
    damaged = [other for other in others if other.damaged]
    lost = [header for header in damaged if _is_lost_from(header, series)]
    neighbours = [header.file.name for header in damaged if PurePosixPath(header.file.name).parent == folder]
    for stack in stacks:
        check_size(f"Series {number:g}", stack.grid.shape)
        broken = [frame.header for frame in stack.frames if frame.header.damaged] + lost
        tags, stamps = stack.frames[0].tags, stamps_of(stack)
        yield Scan(
            label=f"{number:.0f}",
            description=stack.frames[0].header.prose("SeriesDescription"),
            series=f"{number} {series.uids[0]}",
            place=(number, 0),
            grid=stack.grid,
            read=partial(_read, stack),
            protocol=stack.protocol,
            stamps={stamp: min(values) for stamp, values in stamps.items()},
            drifts={stamp: max(values) - min(values) for stamp, values in stamps.items()},
            fault=f"has a truncated or damaged file, {broken[0].file.name}" if broken else stack.fault,
            damaged_neighbour=neighbours[0] if neighbours and not broken else None,
            unsorted=stack.unsorted,
            starts_late=min(instances) == len(stack.frames) + 1 or min(positions) == 2,
            time_point=points.get(stack),
            planned_time_points=int(tags.number("NumberOfTemporalPositions") or 0) or None,
            injected_at_s=tags.time_of_day_s("ContrastBolusStartTime"),
            from_dicom=True,
            origin=partial(_origin, stack),
        )


def _is_lost_from(damaged: Header, series: Series) -> bool:
    """Whether a file that was cut within its header belongs to the series, and no whole copy of it is there."""
    instance = damaged.tags.raw("SOPInstanceUID")
    return damaged.tags.text("SeriesInstanceUID") in series.uids and not any(
        frame.tags.raw("SOPInstanceUID") == instance for stack in series.stacks for frame in stack.frames
    )


def _read(stack: Stack, slices: Sequence[int]) -> Array:
    return read_frames([stack.frames[z] for z in slices])


def _origin(stack: Stack) -> dict[str, Any]:
    """Enough to file new objects in the study and to point at these images. The patient's name is left behind."""
    study = {keyword: stack.frames[0].header.prose(keyword) for keyword in _ORIGIN_KEYWORDS}
    return study | {
        "laterality": stack.frames[0].tags.text("Laterality").upper(),
        "images": [
            {
                "SeriesInstanceUID": frame.tags.text("SeriesInstanceUID"),
                "SOPClassUID": frame.header.tags.text("SOPClassUID"),
                "SOPInstanceUID": frame.header.tags.text("SOPInstanceUID"),
                "frame": frame.index + 1,
                "position_lps_mm": list(frame.tags.numbers("ImagePositionPatient")),
            }
            for frame in stack.frames
        ],
    }


def _note_unused_files(headers: Sequence[Header], images: list[Header], series: list[Series], notes: Notes) -> None:
    """List the series of the study that hold no image, and by name each other file that no volume uses."""
    used = {frame.header for one in series for stack in one.stacks for frame in stack.frames}
    unsorted = {frame.header for one in series if any(stack.unsorted for stack in one.stacks) for frame in one.frames}
    in_study, study_uid = set(images), images[0].tags.text("StudyInstanceUID")
    image_series = {uid for one in series for uid in one.uids}
    other_series = set()
    for header in headers:
        if header in used or header in unsorted:
            continue
        if header.frames:
            why = "it repeats another file" if header in in_study else "it belongs to another study"
            notes.unused_files[header.file.name] = why
        elif header.tags.text("StudyInstanceUID") == study_uid and (
            header.tags.text("SeriesInstanceUID") not in image_series
        ):
            other_series.add((header.prose("SeriesNumber"), header.prose("SeriesDescription"), why_no_image(header)))
        else:
            notes.unused_files[header.file.name] = f"it is {why_no_image(header)}"
    notes.ignored += [{"label": label, "description": text, "reason": why} for label, text, why in sorted(other_series)]
    if damaged := [header.file.name for header in headers if header.damaged and not header.frames]:
        notes.warnings.append(
            f"{len(damaged)} DICOM file(s) are truncated or damaged, such as {damaged[0]}. "
            "Check that no phase is missing."
        )
