"""What a worker does for one exam: as little as brings its result folder up to date."""

from __future__ import annotations

import gc
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from breast_dce import __version__
from breast_dce.core.errors import InputError
from breast_dce.io.masks.paths import MaskPaths
from breast_dce.io.patients import patient_key
from breast_dce.io.result_folder import layout
from breast_dce.io.result_folder.identity import AnotherExam
from breast_dce.io.result_folder.saving import report_is_current
from breast_dce.io.selection import Selection
from breast_dce.io.staging import remove_abandoned, stages_within
from breast_dce.reports.cohort import THUMBNAIL, thumbnail
from breast_dce.workflows.batch.stamp import (
    input_digests,
    is_current,
    read_stamp,
    replace_file,
    result_identity,
    write_stamp,
)

if TYPE_CHECKING:
    from breast_dce.workflows.models import Models

_loaded = threading.local()


@dataclass(frozen=True)
class Settings:
    """``models`` are absolute folders or starters' names, and ``models_sha256`` covers the starters too."""

    register: Literal["fast", "ants", "none"]
    models: tuple[str, ...]
    models_sha256: str
    device: str
    version: str = __version__


@dataclass(frozen=True)
class Request:
    """One row's work. The table's ``cells`` are kept with the result, since the next run may be of other exams."""

    exam: Path
    folder: Path
    selection: Selection
    masks: MaskPaths
    cells: dict[str, str]


@dataclass(frozen=True)
class Outcome:
    """``reason`` says why an exam failed."""

    action: Literal["analysed", "measured", "kept", "failed"]
    reason: str = ""


class SettingsRefused(InputError):
    """No exam can be analysed with these settings, so the batch ends."""


def update_result(request: Request, settings: Settings) -> Outcome:
    try:
        return Outcome(_update(request, settings))
    except SettingsRefused:
        raise
    except (InputError, OSError) as error:
        return Outcome("failed", str(error))
    except Exception as error:
        return Outcome("failed", f"{type(error).__name__}: {error}. 'breast-dce analyze' on this exam shows more.")


def _update(request: Request, settings: Settings) -> Literal["analysed", "measured", "kept"]:
    if settings.version != __version__:
        raise SettingsRefused(f"A worker has BreastDCE {__version__}. Install {settings.version} on every worker.")
    folder, earlier = request.folder, read_stamp(request.folder)
    request.masks.check()
    contents, statuses = input_digests(request.exam, request.masks, earlier)
    basis = {
        "version": __version__,
        "register": settings.register,
        "models_sha256": settings.models_sha256,
        "selection": repr(request.selection),
        "segments": request.masks.roles,
        "content_sha256": contents,
    }
    action: Literal["analysed", "measured", "kept"] = "kept"
    if not is_current(folder, earlier, basis):
        _analyse(request, settings, earlier)
        action = "analysed"
    elif not report_is_current(folder):
        from breast_dce.workflows.measure import remeasure

        remeasure(folder, device=settings.device)
        action = "measured"
    identity = result_identity(folder) if action == "analysed" else earlier
    if action != "kept" or _changed_ns(folder / THUMBNAIL) < _changed_ns(folder / layout.REPORT):
        _write_thumbnail(folder)
    write_stamp(folder, identity | basis | {"status_sha256": statuses, "columns": request.cells})
    remove_abandoned(stages_within(folder))
    return action


def _analyse(request: Request, settings: Settings, earlier: dict[str, Any]) -> None:
    """The table decides which exam an id stands for, but an id that passes to another patient is a mistake."""
    from breast_dce.workflows.analyze import analyze

    patient, masks = request.cells["patient"], request.masks
    try:
        analyze(
            request.exam,
            request.folder,
            register=settings.register,
            models=_models(settings),
            device=settings.device,
            selection=request.selection,
            lesions=masks.lesions,
            breast=masks.breast,
            fgt=masks.fgt,
            segments=masks.roles,
            overwrite=patient_key(earlier.get("columns", {}).get("patient", patient)) == patient_key(patient),
        )
    except AnotherExam as error:
        raise InputError(
            f"{request.folder} holds the result of another patient. Give this row another id, or delete that folder."
        ) from error


def _models(settings: Settings) -> Models:
    """Loaded once for each thread that runs exams, since a YOLO keeps state while it runs."""
    if getattr(_loaded, "settings", None) != settings:
        from breast_dce.workflows.analyze import tune_torch

        tune_torch()
        from breast_dce.imaging.registration.ants import require_ants
        from breast_dce.networks.device import choose_device
        from breast_dce.workflows.models import load_models

        try:
            if settings.register == "ants":
                require_ants()
            _loaded.models = load_models(settings.models, choose_device(settings.device))
        except InputError as error:
            raise SettingsRefused(str(error)) from None
        _loaded.settings = settings
        # The libraries' million lasting objects need not be searched for garbage with every exam.
        gc.freeze()
    return _loaded.models


def _write_thumbnail(folder: Path) -> None:
    if picture := thumbnail((folder / layout.REPORT).read_text(encoding="utf-8")):
        replace_file(folder / THUMBNAIL, picture)
    else:
        (folder / THUMBNAIL).unlink(missing_ok=True)


def _changed_ns(path: Path) -> int:
    return path.stat().st_mtime_ns if path.exists() else 0
