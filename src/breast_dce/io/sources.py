"""Telling what kind of exam the paths hold. The library for a format is imported only when the format turns up."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from breast_dce.core.errors import InputError
from breast_dce.io.files import BROKEN_LINK, SourceFile, is_volume_name, list_files
from breast_dce.io.scan import Notes, Scan

if TYPE_CHECKING:
    from breast_dce.io.dicom.header import Header

_ARCHIVE = "it is an archive that cannot be read here: unpack it"
_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".bz2", ".xz", ".7z", ".rar", ".zst")
_OTHER_FORMATS = (".mha", ".mhd", ".hdr", ".img", ".par", ".rec", ".mnc", ".png", ".jpg", ".jpeg", ".tif", ".tiff")
_EXPECTED = "Give a DICOM folder or zip, a 4D NIfTI or NRRD file, or 3D files in time order."


def find_scans(paths: Sequence[Path], study: int | None, notes: Notes, closing: ExitStack) -> tuple[list[Scan], bool]:
    """All volumes at the paths, and whether the user listed them as the phases, one by one or as a 4D file."""
    if not paths:
        raise InputError(f"No exam was given. {_EXPECTED}")
    listed = [path for path in paths if is_volume_name(path.name) and not path.is_dir()]
    if listed and len(listed) < len(paths):
        raise InputError(f"{listed[0].name} was given together with paths of another kind. {_EXPECTED}")
    if listed:
        return _listed_scans(listed, notes), True

    files = list_files(paths, closing, notes.unused_files)
    volumes = [file for file in files if is_volume_name(file.name)]
    others = [file for file in files if not is_volume_name(file.name)]
    headers = _dicom_headers(others, notes, closing) if others else []
    _warn_of_unread_files(notes)
    if any(header.frames for header in headers):
        from breast_dce.io.dicom.study import study_scans

        notes.unused_files |= {file.name: why_not_dicom(file.name) for file in volumes}
        return study_scans(headers, study, notes), False
    if not files:
        raise InputError(f"{paths[0]} is empty. {_EXPECTED}")
    unusable = _why_no_images(headers)
    if volumes:
        notes.unused_files |= {name: f"it is {why}" for name, why in unusable.items()}
        return _folder_scans(volumes, notes), False
    counts = "".join(f"; {count} DICOM: {why}" for why, count in Counter(unusable.values()).items())
    raise InputError(
        f"No MR image was found in {paths[0]} ({len(files)} file(s) such as {files[0].name}{counts}). {_EXPECTED}"
    )


def why_not_dicom(name: str) -> str:
    """Say what a file is, by its name, that turned out not to be DICOM."""
    if is_volume_name(name):
        return "it is a NIfTI or NRRD file, not DICOM"
    if name.lower().endswith(_ARCHIVE_SUFFIXES):
        return _ARCHIVE
    return "it is in a format that is not read" if name.lower().endswith(_OTHER_FORMATS) else "it is not DICOM"


def _dicom_headers(files: list[SourceFile], notes: Notes, closing: ExitStack) -> list[Header]:
    """Zips in a folder are read too, since archives hand out a zip for each series."""
    from breast_dce.io.dicom.header import read_header

    # pydicom warns of every oddity in a header. Those that matter become messages of our own.
    # ``catch_warnings`` would not do: an exam is loaded while another thread imports libraries.
    warnings.filterwarnings("ignore", module=r"pydicom\.")

    def read(files: list[SourceFile]) -> list[Header]:
        found = [(file, read_header(file)) for file in files]
        notes.unused_files |= {file.name: why_not_dicom(file.name) for file, header in found if not header}
        return [header for _, header in found if header]

    headers = read(files)
    studies = {header.tags.text("StudyInstanceUID") for header in headers if header.frames}
    for file in files:
        if not (file.path and file.name.lower().endswith(".zip")):
            continue
        try:
            entries = list_files([file.path], closing)
        except InputError:
            continue
        notes.unused_files.pop(file.name, None)
        for header in read([replace(entry, name=f"{file.name}/{entry.name}") for entry in entries]):
            if not studies or header.tags.text("StudyInstanceUID") in studies:
                headers.append(header)
            else:
                notes.unused_files[header.file.name] = "it belongs to another study"
    return headers


def _why_no_images(headers: list[Header]) -> dict[str, str]:
    if not headers:
        return {}
    from breast_dce.io.dicom.study import why_no_image

    return {header.file.name: why_no_image(header) for header in headers}


def _warn_of_unread_files(notes: Notes) -> None:
    if unread := [name for name, why in notes.unused_files.items() if why in (_ARCHIVE, BROKEN_LINK)]:
        notes.warnings.append(
            f"{len(unread)} file(s) are archives that could not be read, or broken links. `breast-dce inspect` lists "
            "them. Check that they hold no phase."
        )


def _listed_scans(paths: list[Path], notes: Notes) -> list[Scan]:
    from breast_dce.io.volume_scans import by_name, volume_scans

    # A shell expands phase*.nii letter by letter, which nobody means. Locales differ in what they skip when sorting.
    names = [path.name for path in paths]
    spelled = ["".join(filter(str.isalnum, name.lower())) for name in names]
    expanded = len({path.parent for path in paths}) == 1 and (names == sorted(names) or spelled == sorted(spelled))
    if expanded and by_name(paths) != paths:
        paths = by_name(paths)
        notes.warnings.append(
            f"The files came in alphabetical order, and are read as {', '.join(path.name for path in paths)}."
        )
    notes.evidence.append("The phases are the volumes given, in their order.")
    return volume_scans(paths, notes, in_folder=False)


def _folder_scans(files: list[SourceFile], notes: Notes) -> list[Scan]:
    from breast_dce.io.volume_scans import by_name, volume_scans

    paths = [file.path for file in files if file.path]
    if len(paths) < len(files):
        raise InputError(f"The zip holds NIfTI or NRRD files such as {files[0].name}. Unpack it and give the files.")
    if len({path.parent for path in paths}) > 1:
        raise InputError(
            f"Volumes lie in several folders, from {files[0].name} to {files[-1].name}, and may be several exams. "
            "Give one exam's folder, or its files in time order."
        )
    return volume_scans(by_name(paths), notes, in_folder=True)
