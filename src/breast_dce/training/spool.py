"""Arrays that lie on disk, so that memory does not grow with the cohort."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable

import numpy as np

from breast_dce.core.grid import Array

_ALIGNMENT = 64


def on_disk(arrays: Iterable[Array]) -> list[Array]:
    """The same arrays, mapped from one temporary file, which goes when the last of them does. Give a generator."""
    places = []
    with tempfile.TemporaryFile() as file:
        for array in arrays:
            places.append((array.shape, array.dtype, file.tell()))
            file.write(array.tobytes() + bytes(_ALIGNMENT - array.nbytes % _ALIGNMENT))
        if not places:
            return []
        file.flush()
        mapped = np.memmap(file, mode="r+")
    return [np.ndarray(shape, dtype, mapped, offset) for shape, dtype, offset in places]
