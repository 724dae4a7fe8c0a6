"""Handing the source's patient and study attributes to an export."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from breast_dce.core.errors import InputError
from breast_dce.io.dicom.patient_modules import read_patient_modules, write_patient_modules
from BreastDCELib import application
from BreastDCELib.source import Source


def write_patient_file(origin: Mapping[str, Any], source: Source | None, scratch: Path) -> Path | None:
    """Returns a file for ``export --patient-from``, or None unless the study is open or in the DICOM database.

    The exam's own paths would not do: they may be temporary, and an export goes on after the exam is closed.
    """
    database = application.dicom_database()
    indexed = database.filesForSeries(origin["images"][0]["SeriesInstanceUID"]) if database else ()
    for paths in filter(None, ([*map(Path, indexed[:1])], source.paths if source else ())):
        with suppress(InputError):
            path = scratch / f"{uuid.uuid4().hex}.dcm"
            write_patient_modules(path, read_patient_modules(paths, origin), origin)
            return path
    return None
