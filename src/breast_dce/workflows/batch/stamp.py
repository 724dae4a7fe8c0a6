"""``batch.json``: what a result was made from, so that the next run can tell whether it still holds."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from breast_dce.core.errors import InputError
from breast_dce.io.digests import content_sha256, status_sha256
from breast_dce.io.masks.paths import MaskPaths
from breast_dce.io.result_folder import layout
from breast_dce.io.result_folder.identity import record_sha256
from breast_dce.reports.cohort import main_figures


def read_stamp(folder: Path) -> dict[str, Any]:
    """Empty if there is none, or it is damaged."""
    with suppress(InputError):
        return layout.read_json(folder / layout.BATCH_STAMP)
    return {}


def write_stamp(folder: Path, stamp: dict[str, Any]) -> None:
    if stamp != read_stamp(folder):
        replace_file(folder / layout.BATCH_STAMP, json.dumps(stamp, indent=2).encode())


def input_digests(exam: Path, masks: MaskPaths, earlier: dict[str, Any]) -> tuple[dict[str, str], dict[str, str]]:
    """Give the digests of the inputs' content, and of their files' status.

    Reading every exam again would take hours, so one whose status is as in the ``earlier`` stamp is not read.
    """
    contents, statuses = {}, {}
    for name, path in {"exam": exam, **masks.present()}.items():
        statuses[name] = status_sha256(path)
        unchanged = earlier.get("status_sha256", {}).get(name) == statuses[name]
        contents[name] = (unchanged and earlier.get("content_sha256", {}).get(name)) or content_sha256(path)
    return contents, statuses


def result_identity(folder: Path) -> dict[str, Any]:
    """Give the part of a stamp that ties it to one analysis, so that it never vouches for a later one."""
    return {"fingerprint": layout.read_record(folder)["fingerprint"], "record_sha256": record_sha256(folder)}


def is_current(folder: Path, stamp: dict[str, Any], basis: dict[str, Any]) -> bool:
    """Tell whether the folder holds the whole of the result that was made from ``basis``."""
    try:
        record, saved = layout.read_record(folder), layout.saved_files(folder)
        masks = ["breast", "fgt", "lesions"] if layout.has_lesion_proposal(record) else ["breast", "fgt"]
        needed = [f"phase-{index}.nii" for index in range(len(record["phases"]))]
        needed += [f"heatmap-{name}.nii.gz" for name in record["heatmaps"]]
        if (folder / layout.RESULT).exists():
            main_figures(layout.read_json(folder / layout.RESULT))
        whole = all(saved[name] for name in masks) and all((folder / name).is_file() for name in needed)
        return whole and stamp.items() >= (basis | result_identity(folder)).items()
    except (InputError, LookupError, TypeError):
        return False


def replace_file(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}")
    partial.write_bytes(content)
    partial.replace(path)
