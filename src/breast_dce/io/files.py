"""The files under the paths that a user gave. A zip is read in place, so nothing is ever unpacked."""

from __future__ import annotations

import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO

from breast_dce.core.errors import InputError
from breast_dce.io.limits import MAX_FILES, MAX_ZIP_BYTES

READ_ERRORS = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
NIFTI_SUFFIXES = (".nii", ".nii.gz")
BROKEN_LINK = "it is a broken link, or no ordinary file"
_HIDDEN = "it is hidden"


@dataclass(frozen=True, eq=False)
class SourceFile:
    """``name`` is relative to the path given. ``path`` is None inside a zip."""

    name: str
    size: int
    open: Callable[[], IO[bytes]]
    path: Path | None = None


def is_volume_name(name: str) -> bool:
    return name.lower().endswith((*NIFTI_SUFFIXES, ".nrrd", ".nhdr"))


def list_files(paths: Sequence[Path], closing: ExitStack, skipped: dict[str, str] | None = None) -> list[SourceFile]:
    """List every file but hidden ones, in a fixed order. They can be opened until ``closing`` ends.

    The name of whatever is passed over is added to ``skipped``, with the reason.
    """
    skipped = {} if skipped is None else skipped
    files = list(islice((file for path in paths for file in _files_at(path, closing, skipped)), MAX_FILES + 1))
    if len(files) > MAX_FILES:
        raise InputError(f"{paths[0]} holds more than {MAX_FILES:,} files, the limit. Give the folder of one study.")
    return sorted(files, key=lambda file: file.name)


def _files_at(path: Path, closing: ExitStack, skipped: dict[str, str]) -> Iterator[SourceFile]:
    if path.is_dir():
        yield from _walk(path, "", set(), skipped)
    elif not path.is_file():
        raise InputError(f"There is no file or folder {path}. Check the path.")
    elif path.name.upper() == "DICOMDIR":
        yield from _walk(path.parent, "", set(), skipped)
    elif path.suffix.lower() == ".zip":
        yield from _zip_entries(path, closing, skipped)
    else:
        yield _on_disk(path, path.name)


def _walk(folder: Path, prefix: str, seen: set[Path], skipped: dict[str, str]) -> Iterator[SourceFile]:
    """Links are followed, since studies are often put together from them, but never in a circle."""
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    try:
        entries = list(folder.iterdir())
    except OSError as error:
        raise InputError(f"The folder {folder} cannot be read ({error.strerror}). Check its permissions.") from error
    for entry in entries:
        if entry.name.startswith("."):
            skipped[prefix + entry.name] = _HIDDEN
        elif entry.is_file():
            yield _on_disk(entry, prefix + entry.name)
        elif entry.is_dir():
            yield from _walk(entry, f"{prefix}{entry.name}/", seen, skipped)
        else:
            skipped[prefix + entry.name] = BROKEN_LINK


def _on_disk(path: Path, name: str) -> SourceFile:
    return SourceFile(name, path.stat().st_size, lambda: path.open("rb"), path)


def _zip_entries(path: Path, closing: ExitStack, skipped: dict[str, str]) -> Iterator[SourceFile]:
    try:
        archive = closing.enter_context(zipfile.ZipFile(path))
    except (*READ_ERRORS, NotImplementedError, ValueError) as error:
        raise InputError(f"{path.name} is truncated or not a zip file ({error}). Copy it again.") from error
    entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    size = sum(entry.file_size for entry in entries)
    if size > MAX_ZIP_BYTES:
        raise InputError(
            f"{path.name} claims to hold {size / 2**30:.0f} GiB. The limit is {MAX_ZIP_BYTES // 2**30} GiB. "
            "Give a zip of one study."
        )
    for entry in entries:
        # Python bounds the memory that a read takes for these two methods only.
        if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{path.name} has a password or an unusual compression. Unpack it and give the folder.")
        if PurePosixPath(entry.filename).name.startswith("."):
            skipped[entry.filename] = _HIDDEN
        else:
            yield SourceFile(entry.filename, entry.file_size, partial(archive.open, entry))


def path_from(folder: Path, path: Path) -> str:
    """Relative, so that it holds wherever a shared disk is mounted. None such leads to another Windows drive."""
    return Path(os.path.relpath(path, folder) if path.drive == folder.drive else path).as_posix()
