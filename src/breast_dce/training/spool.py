"""Arrays that lie on disk, so that memory does not grow with the cohort."""

from __future__ import annotations

import os
import sys
import tempfile
import weakref
from collections.abc import Iterable
from multiprocessing import reduction
from typing import IO, Any

import numpy as np

from breast_dce.core.grid import Array

_ALIGNMENT = 64
_Place = tuple[tuple[int, ...], np.dtype, int]
"""An array's shape, type and offset in the file."""


class DiskArrays(list[Array]):
    """Arrays mapped from one temporary file. A worker process that is given this list maps the file, too."""

    def __init__(self, file: IO[bytes], places: list[_Place]) -> None:
        self._file, self._places = file, places
        weakref.finalize(self, file.close)
        mapped = np.memmap(file, mode="r+") if places else None
        super().__init__(np.ndarray(shape, dtype, mapped, offset) for shape, dtype, offset in places)

    def __reduce__(self) -> tuple[Any, ...]:
        # Only on Windows does a temporary file have a name.
        handle = self._file.name if sys.platform == "win32" else reduction.DupFd(self._file.fileno())
        return _reopened, (handle, self._places)


def _reopened(handle: Any, places: list[_Place]) -> DiskArrays:
    if sys.platform == "win32":
        descriptor = os.open(handle, os.O_RDWR | os.O_BINARY | os.O_TEMPORARY)
    else:
        descriptor = handle.detach()
    return DiskArrays(os.fdopen(descriptor, "r+b"), places)


def on_disk(arrays: Iterable[Array]) -> DiskArrays:
    """Returns the same arrays, mapped from a file that goes when the last of them does. Give a generator."""
    places, file = [], tempfile.TemporaryFile()  # noqa: SIM115
    try:
        for array in arrays:
            places.append((array.shape, array.dtype, file.tell()))
            file.write(array.tobytes() + bytes(_ALIGNMENT - array.nbytes % _ALIGNMENT))
        file.flush()
    except BaseException:
        file.close()
        raise
    return DiskArrays(file, places)
