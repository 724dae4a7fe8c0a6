"""Keeping the phases of a large exam on disk, so that memory does not grow with their number."""

from __future__ import annotations

import mmap
import tempfile
import threading
import weakref
from collections.abc import Sequence
from math import prod

import numpy as np

from breast_dce.core.exam import Voxels
from breast_dce.core.grid import Array

_FEW_PHASES = 5
_HELD_MIB, _HELD_MIB_OF_MANY = 640, 128


def is_large(shape: Sequence[int], phases: int) -> bool:
    """Whether an exam is worth the time that it takes to put it on a shelf."""
    return 4 * prod(shape) * phases > 2**20 * (_HELD_MIB if phases <= _FEW_PHASES else _HELD_MIB_OF_MANY)


class Shelf:
    """A nameless temporary file. The system deletes it when its last array is gone, or the process is."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def put(self, array: Array) -> Voxels:
        """Each call of the result maps the array anew. Only what is looked at takes memory, and only until dropped."""
        shape, dtype, size = array.shape, array.dtype, array.nbytes
        with self._lock:
            offset = -(-self._file.tell() // mmap.ALLOCATIONGRANULARITY) * mmap.ALLOCATIONGRANULARITY
            self._file.seek(offset)
            for plane in array:
                self._file.write(np.ascontiguousarray(plane).data)
            self._file.flush()

        def mapped() -> Array:
            pages = mmap.mmap(self._file.fileno(), size, offset=offset, access=mmap.ACCESS_COPY)
            return np.frombuffer(pages, dtype).reshape(shape)

        return mapped
