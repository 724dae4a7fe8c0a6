"""Telling whether the files of an exam or a mask are still the same."""

from __future__ import annotations

import hashlib
from contextlib import ExitStack
from pathlib import Path

from breast_dce.io.files import list_files

_COMPANIONS = (".json", ".raw", ".raw.gz", ".zraw")
"""A sidecar with the phase times, and the voxels of a detached header."""


def content_sha256(path: Path) -> str:
    """Give a digest of every file's content, and of its name within a folder. All the files are read."""
    digest = hashlib.sha256()
    for file in _files(path):
        with file.open("rb") as stream:
            name = file.relative_to(path).as_posix() if path.is_dir() else ""
            digest.update(ascii([name, hashlib.file_digest(stream, "sha256").hexdigest()]).encode())
    return digest.hexdigest()


def status_sha256(path: Path) -> str:
    """Give a digest that changes when a file is written, replaced, copied or moved. No file is read.

    While it is the same, so is the content. A copy can keep a file's size and modification time, but not its inode
    and the time of that inode's last change.
    """
    statuses = ((file, file.stat()) for file in _files(path.resolve()))
    facts = [(str(file), own.st_size, own.st_mtime_ns, own.st_ctime_ns, own.st_ino) for file, own in statuses]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def _files(path: Path) -> list[Path]:
    if path.is_file() and path.name.upper() != "DICOMDIR":
        stem = Path(path.name.removesuffix(".gz")).stem
        return [path, *(file for suffix in _COMPANIONS if (file := path.with_name(stem + suffix)).is_file())]
    with ExitStack() as closing:
        return [file.path for file in list_files([path], closing) if file.path]
