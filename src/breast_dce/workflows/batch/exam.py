"""What a worker does for one exam: as little as brings its result folder up to date."""

from __future__ import annotations

import gc
import hashlib
import json
import shutil
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from breast_dce import __version__
from breast_dce.core.errors import InputError
from breast_dce.io.files import list_files
from breast_dce.io.result_folder import layout
from breast_dce.io.result_folder.edits import edited_files, kept_files
from breast_dce.io.selection import Selection
from breast_dce.io.staging import stages_of
from breast_dce.reports.cohort import THUMBNAIL, main_figures, thumbnail

if TYPE_CHECKING:
    from breast_dce.workflows.models import Models

STAMP = "batch.json"
"""Says from which files and settings the result beside it was made, and in ``columns`` whose exam it is."""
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
class Outcome:
    """``reason`` says why an exam failed."""

    action: Literal["analysed", "measured", "kept", "failed"]
    reason: str = ""


class SettingsRefused(InputError):
    """No exam can be analysed with these settings, so the batch ends."""


def update_result(exam: Path, folder: Path, selection: Selection, settings: Settings, cells: dict[str, str]) -> Outcome:
    """The table's ``cells`` are kept with the result, since the next run's summary may be of other exams."""
    try:
        action = _update(exam, folder, selection, settings)
        if (stamp := layout.read_json(folder / STAMP)).get("columns") != cells:
            _replace(folder / STAMP, json.dumps(stamp | {"columns": cells}, indent=2).encode())
        return Outcome(action)
    except SettingsRefused:
        raise
    except (InputError, OSError) as error:
        return Outcome("failed", str(error))
    except Exception as error:
        return Outcome("failed", f"{type(error).__name__}: {error}. 'breast-dce analyze' on this exam shows more.")


def _update(
    exam: Path, folder: Path, selection: Selection, settings: Settings
) -> Literal["analysed", "measured", "kept"]:
    if settings.version != __version__:
        raise SettingsRefused(f"A worker has BreastDCE {__version__}. Install {settings.version} on every worker.")
    stamp = {
        "version": __version__,
        "register": settings.register,
        "models_sha256": settings.models_sha256,
        "selection": repr(selection),
        "files_sha256": _files_sha256(exam),
    }
    if not _is_current(folder, stamp):
        _analyse(exam, folder, selection, settings)
        _write_thumbnail(folder)
        layout.write_json(folder / STAMP, stamp)
        return "analysed"
    edited = _has_unmeasured_edits(folder)
    if edited:
        from breast_dce.workflows.measure import remeasure

        remeasure(folder, device=settings.device)
    if _changed_ns(folder / THUMBNAIL) < _changed_ns(folder / layout.REPORT):
        _write_thumbnail(folder)
    return "measured" if edited else "kept"


def _analyse(exam: Path, folder: Path, selection: Selection, settings: Settings) -> None:
    from breast_dce.workflows.analyze import analyze

    models = _models(settings)
    _discard_killed_runs(folder)
    if (folder / layout.RECORD).exists():
        # If this run is killed just after its files went in, the old stamp must not vouch for them.
        (folder / STAMP).unlink(missing_ok=True)
    analyze(exam, folder, register=settings.register, models=models, device=settings.device, selection=selection)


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


def _files_sha256(exam: Path) -> str:
    """Of names, sizes and times, as reading every exam again would take hours."""
    with ExitStack() as closing:
        files = list_files([exam], closing)
    facts = [(file.name, file.size, _changed_ns(file.path or exam)) for file in files]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def _is_current(folder: Path, stamp: dict[str, str]) -> bool:
    try:
        record = layout.read_record(folder)
        main_figures(layout.read_json(folder / layout.RESULT))
        masks = ["breast", "fgt", *["lesions"] * bool(record["heatmaps"])]
        needed = [[layout.REPORT], *map(layout.edit_names, masks)]
        needed += [[f"phase-{index}.nii"] for index in range(len(record["phases"]))]
        needed += [[f"heatmap-{name}.nii.gz"] for name in record["heatmaps"]]
        whole = all(any((folder / name).is_file() for name in names) for names in needed)
        return whole and layout.read_json(folder / STAMP).items() >= stamp.items()
    except (InputError, LookupError, TypeError):
        return False


def _has_unmeasured_edits(folder: Path) -> bool:
    edits, measured = edited_files(folder), set(layout.read_json(folder / layout.RESULT)["edited"])
    newer = any(_changed_ns(path) > _changed_ns(folder / layout.RESULT) for path in edits.values())
    return newer or not set(edits) <= measured <= set(kept_files(folder))


def _discard_killed_runs(folder: Path) -> None:
    for stage in stages_of(folder):
        # A stage inside the folder that has no phases is a reader's, who is saving.
        if stage.parent != folder or (stage / "phase-0.nii").exists():
            with suppress(OSError):
                # Once it is renamed, a run that still lives cannot put half of it in place.
                shutil.rmtree(stage.rename(stage.with_name(f"{stage.name}x")))


def _write_thumbnail(folder: Path) -> None:
    if picture := thumbnail((folder / layout.REPORT).read_text(encoding="utf-8")):
        _replace(folder / THUMBNAIL, picture)
    else:
        (folder / THUMBNAIL).unlink(missing_ok=True)


def _replace(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}")
    partial.write_bytes(content)
    partial.replace(path)


def _changed_ns(path: Path) -> int:
    return path.stat().st_mtime_ns if path.exists() else 0
