"""Finding a reader's changes to a result folder: whatever differs from the automatic proposal."""

from __future__ import annotations

import re
from pathlib import Path

from breast_dce.core.errors import InputError
from breast_dce.io.masks import MASK_SUFFIXES
from breast_dce.io.result_folder.layout import AUTOMATIC, EDITS, edit_names, own_files, saved_files
from breast_dce.io.result_folder.review import read_review

_NAMED_LIKE_A_MASK = re.compile(r"lesion|tumou?r|breast|fgt|seg|mask|label|roi|untitled", re.IGNORECASE)


def edited_files(folder: Path) -> dict[str, Path]:
    """Give the edited file of each of ``EDITS`` that has one."""
    edits = {}
    for name, paths in saved_files(folder).items():
        changed = [path for path in paths if not _is_proposal(path)]
        if len(changed) > 1:
            raise InputError(
                f"{folder} holds {' and '.join(path.name for path in changed)}, and each differs from the automatic "
                "one. Move away the one that should not count."
            )
        if changed:
            edits[name] = changed[0]
    return edits


def kept_files(folder: Path) -> dict[str, Path]:
    """Give what a new analysis must keep: the edits, and outlines that a reader has judged, since ids could change."""
    kept = edited_files(folder)
    if "review" in kept and read_review(kept["review"]).lesions and (outlines := saved_files(folder)["lesions"]):
        kept.setdefault("lesions", outlines[0])
    return kept


def missing_files(folder: Path) -> list[str]:
    """Name the editable files that were deleted, and have nothing in their place."""
    saved, names = saved_files(folder), {name: edit_names(name)[0] for name in EDITS}
    return [file for name, file in names.items() if not saved[name] and (folder / AUTOMATIC / file).is_file()]


def unused_masks(folder: Path) -> list[str]:
    """Name the files that look like an edit that was saved under another name, such as ``lesions (1).nii.gz``."""
    if not folder.is_dir():
        return []
    names = {path.name for path in folder.glob("[!.]*")} - set(own_files(folder))
    return sorted(name for name in names if name.lower().endswith(MASK_SUFFIXES) and _NAMED_LIKE_A_MASK.search(name))


def file_warnings(missing: list[str], unused: list[str]) -> tuple[str, ...]:
    """The unused files are not named, since a report is shared and a file's name may be a patient's."""
    warnings = [
        f"{name} is missing, so the version in {AUTOMATIC}/ is measured. To mark nothing, save an empty one."
        for name in missing
    ]
    if unused:
        warnings.append(
            f"The result folder holds {len(unused)} other mask file(s), which are not measured. An edit counts only "
            "under the name lesions, breast or fgt."
        )
    return tuple(warnings)


def _is_proposal(path: Path) -> bool:
    proposal = path.parent / AUTOMATIC / path.name.lower()
    return proposal.is_file() and proposal.read_bytes() == path.read_bytes()
