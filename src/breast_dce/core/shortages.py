"""Telling a lack of memory or disk space from other errors. Each library reports them in its own way."""

from __future__ import annotations

import errno
import re
import tempfile

_NO_MEMORY = re.compile(r"can't allocate memory|not enough memory|Failed to allocate memory|bad_alloc|out of memory")
_NO_GPU_MEMORY = re.compile(r"(CUDA|MPS|HIP)\b.*out of memory|(CUBLAS|CUDNN)_STATUS_\w*ALLOC\w*_FAILED")
_NO_SPACE = re.compile(
    r"No space left on device|Disk quota exceeded|not enough space on the disk|\d+ requested and \d+"
)


def shortage_message(error: BaseException | None) -> str | None:
    """Returns what ran out and what to do about it, or None if neither the error nor its cause is such a lack."""
    if error is None:
        return None
    number, text = getattr(error, "errno", None), str(error)
    if isinstance(error, RuntimeError) and _NO_GPU_MEMORY.search(text):
        return "The GPU ran out of memory. Close other programs that use it, use smaller batches, or add --device cpu."
    if isinstance(error, MemoryError) or number == errno.ENOMEM or _NO_MEMORY.search(text):
        return "The computer ran out of memory. Close other programs, or use a computer with more."
    if number in (errno.ENOSPC, errno.EDQUOT) or _NO_SPACE.search(text):
        return (
            "The disk is full, or its quota is used up. Free some space for the output, and in the temporary folder "
            f"{tempfile.gettempdir()} (TMPDIR chooses another)."
        )
    return shortage_message(error.__cause__)
