"""Files that were compressed whole, unpacked in memory."""

from __future__ import annotations

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from io import BytesIO
from typing import IO

from breast_dce.core.errors import InputError
from breast_dce.io.files import SourceFile
from breast_dce.io.limits import MAX_UNPACKED_FILE_BYTES

_OPENERS: dict[bytes, Callable[..., IO[bytes]]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}  # type: ignore[dict-item]
_CHUNK_BYTES = 2**16


def decompressor(start: bytes) -> Callable[[IO[bytes]], IO[bytes]] | None:
    """Return what unpacks a gzip, bzip2 or xz stream with these first bytes, or None for any other stream."""
    return next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), None)


def decompressed(file: SourceFile, opener: Callable[[IO[bytes]], IO[bytes]]) -> SourceFile:
    """Return the content of a file that ``opener`` unpacks."""

    def chunks() -> Iterator[bytes]:
        with file.open() as packed, opener(packed) as stream:
            yield from iter(partial(stream.read, _CHUNK_BYTES), b"")

    return _unpacked(file, chunks)


def inflated(file: SourceFile, body_at: int) -> SourceFile:
    """Return the content of a file that is a raw deflate stream from ``body_at`` on."""

    def chunks() -> Iterator[bytes]:
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        with file.open() as stream:
            yield stream.read(body_at)
            yield from map(inflater.decompress, iter(partial(stream.read, _CHUNK_BYTES), b""))

    return _unpacked(file, chunks)


def _unpacked(file: SourceFile, chunks: Callable[[], Iterator[bytes]]) -> SourceFile:
    size = 0
    for chunk in chunks():
        if (size := size + len(chunk)) > MAX_UNPACKED_FILE_BYTES:
            raise InputError(
                f"{file.name} is too large to unpack in memory. The limit is {MAX_UNPACKED_FILE_BYTES // 2**30} GiB. "
                "Export the study again, uncompressed."
            )
    return replace(file, size=size, open=lambda: BytesIO(b"".join(chunks())))
