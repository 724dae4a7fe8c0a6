"""The names of a result folder's files, and its record of how the analysis went."""

from __future__ import annotations

import json
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array
from breast_dce.io.masks import MASK_SUFFIXES
from breast_dce.io.staging import settle

FORMAT_VERSION = 2
"""Version 2 adds candidates, tissue labels, doubts and gains. A folder of version 1 is read as having none."""
RESULT, REPORT, RECORD, NIPPLES = "result.json", "report.html", "analysis.json", "nipples.json"
REVIEW, KINETICS, PREDICTIONS = "review.json", "kinetics.nii.gz", "predictions.json"
PLAIN_T1 = "plain-t1.nii"
BATCH_STAMP = "batch.json"
"""Says from which files and settings a batch made the result, and in ``columns`` whose exam it is."""
AUTOMATIC = "automatic"
"""The subfolder that keeps the automatic proposal, or the given mask, of everything that a reader may edit."""
EDITABLE_MASKS = ("breast", "fgt", "lesions")
EDITS = (*EDITABLE_MASKS, "otsu", "nipples", "review")
_VOLUME = re.compile(
    r"((phase|raw)-\d+|pe|ser|plain-t1)\.nii|"
    r"(heatmap-(resnet|yolo|fused)|kinetics|body|tissues|candidates|(breast|thorax)-otsu)\.nii\.gz"
)


def edit_names(name: str) -> list[str]:
    """The files in which one of ``EDITS`` may be saved. We write the first."""
    if name in EDITABLE_MASKS:
        return [name + suffix for suffix in MASK_SUFFIXES]
    return [{"otsu": "breast-otsu-edited.nii.gz", "nipples": NIPPLES, "review": REVIEW}[name]]


def saved_files(folder: Path) -> dict[str, list[Path]]:
    """List the files of each of ``EDITS`` that are there, in any letter case: editors save ``Lesions.nii.gz`` too."""
    files = sorted(path for path in folder.glob("*") if path.is_file())
    return {name: [path for file in edit_names(name) for path in files if path.name.lower() == file] for name in EDITS}


def own_files(folder: Path) -> list[str]:
    """The volumes, review and predictions that are there, as relative paths. Any other volume is the user's."""
    saved = [path.name for name, paths in saved_files(folder).items() if name != "nipples" for path in paths]
    others = [*(f"{AUTOMATIC}/{name}.nii.gz" for name in EDITABLE_MASKS), PREDICTIONS]
    computed = [path.name for path in folder.iterdir() if _VOLUME.fullmatch(path.name)]
    return computed + saved + [name for name in others if (folder / name).exists()]


def has_lesion_proposal(record: dict[str, Any]) -> bool:
    """Tell whether ``automatic`` has a lesion mask: the detectors', or one that was given."""
    return bool(record["heatmaps"]) or "lesions" in record.get("given", {})


def read_record(folder: Path) -> dict[str, Any]:
    settle(folder)
    if not (folder / RECORD).is_file():
        found = f"has no {RECORD}" if folder.is_dir() else "is not a folder"
        raise InputError(f"{folder} {found}, so it is not a result. Give a folder that 'breast-dce analyze' wrote.")
    record = read_json(folder / RECORD)
    if record.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{folder} has format version {record.get('format_version')}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade BreastDCE."
        )
    return record


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} ({error}). Mend or restore the file.") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} does not hold a JSON object. Mend or restore the file.")
    return content


def write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def fixed_mask_checksums(folder: Path) -> dict[str, int]:
    """Of the masks that are not meant to be edited, but that an editor will open all the same."""
    paths = (folder / f"{name}.nii.gz" for name in ("body", "breast-otsu", "thorax-otsu", "candidates"))
    return {path.name: zlib.crc32(path.read_bytes()) for path in paths if path.is_file()}


def check_fixed_masks(folder: Path) -> None:
    """A change to one would be measured with no record of it, and then be lost in the next analysis."""
    written = read_record(folder)["checksums"]
    for name, checksum in fixed_mask_checksums(folder).items():
        if written.get(name, checksum) != checksum:
            raise InputError(
                f"{folder / name} was changed, but is not one of the masks that can be edited. Make the change in "
                "breast.nii.gz. Then delete the changed file, and analyse the exam again."
            )


def fingerprint(pre: Array) -> int:
    """Tells one exam's pre-contrast image, in standard order, from another's."""
    return zlib.crc32(np.ascontiguousarray(pre[::3, ::3, ::3]).data)
