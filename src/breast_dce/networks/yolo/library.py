"""Keeping ultralytics offline, silent and out of the user's home."""

from __future__ import annotations

import contextlib
import functools
import os
import tempfile
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from PIL import Image

_VARIABLES_THAT_IT_SETS = (
    "LD_LIBRARY_PATH",
    "NUMEXPR_MAX_THREADS",
    "TF_CPP_MIN_LOG_LEVEL",
    "TORCH_CPP_LOG_LEVEL",
    "KINETO_LOG_LEVEL",
    "CUBLAS_WORKSPACE_CONFIG",
    "PYTHONHASHSEED",
    "NO_ALBUMENTATIONS_UPDATE",
)
_LOCK = threading.RLock()


@functools.cache
def import_ultralytics() -> Any:
    with contained():
        import ultralytics.nn.tasks

    return ultralytics


@contextlib.contextmanager
def contained() -> Iterator[None]:
    """Give ultralytics private settings, and afterwards undo what it sets for the process."""
    with _LOCK, tempfile.TemporaryDirectory() as settings, np.printoptions():
        save, open_image = torch.save, Image.open
        printing = vars(torch._tensor_str.PRINT_OPTS).copy()
        private = {
            "YOLO_OFFLINE": "1",
            "YOLO_AUTOINSTALL": "0",
            "YOLO_VERBOSE": "0",
            "YOLO_CONFIG_DIR": settings,
            "ULTRALYTICS_API_KEY": "",
            # Where this is unset ultralytics makes it 1, which torch would pick up in another thread.
            "OMP_NUM_THREADS": str(torch.get_num_threads()),
        }
        before = {name: os.environ.get(name) for name in (*private, *_VARIABLES_THAT_IT_SETS)}
        os.environ.update(private)
        try:
            yield
        finally:
            torch.save, Image.open = save, open_image
            vars(torch._tensor_str.PRINT_OPTS).update(printing)
            for name, value in before.items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value
