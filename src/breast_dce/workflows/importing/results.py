"""Result folders that a reader has settled or graded. A proposal that nobody looked at is never a label."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress, Progress
from breast_dce.core.grid import Volume
from breast_dce.core.orientation import Reorientation
from breast_dce.io.cohort import SUMMARY, free_id
from breast_dce.io.nifti import write_volume
from breast_dce.io.result_folder import layout
from breast_dce.io.result_folder.borrowed import IMAGES_CHANGED, record_and_images
from breast_dce.io.result_folder.edits import edited_files
from breast_dce.io.result_folder.identity import batch_columns
from breast_dce.io.result_folder.sheet import SHEET, Sheet, read_sheet
from breast_dce.io.staging import settle
from breast_dce.io.table import read_table
from breast_dce.workflows.campaign.folder import CARRIED
from breast_dce.workflows.importing.table import Entry, LeftOut, Made
from breast_dce.workflows.session import Session

_NOT_REVIEWED = "no reader has judged or edited its lesions, or given a BI-RADS category."


def result_entries(root: Path, on_progress: OnProgress) -> Iterator[Entry]:
    folders = list(_result_folders(root.resolve()))
    if not folders:
        raise InputError(f"There is no result folder under {root}. Give the folder that 'batch' or 'analyze' wrote.")
    if len(readers := sorted({folder.parent for folder in folders if (folder / SHEET).is_file()})) > 1:
        raise InputError(
            f"{root} holds the work of several readers, and an exam can have one set of labels. Give one reader's "
            f"folder, such as {readers[0]}, or the consensus that 'breast-dce agreement' makes."
        )
    summaries = {parent: _summary(parent) for parent in {folder.parent for folder in folders}}
    taken: set[str] = set()
    for index, folder in enumerate(folders):
        on_progress(Progress("import", f"Result {index + 1} of {len(folders)}", index / len(folders)))
        try:
            yield _row(folder, free_id(folder.name, taken), summaries[folder.parent].get(folder.name))
        except InputError as error:
            yield LeftOut(str(folder), str(error))


def _row(folder: Path, exam_id: str, summary: dict[str, str] | None) -> dict[str, object]:
    settle(folder)
    if (sheet := read_sheet(folder)) and sheet.status != "reviewed":
        raise InputError(f"its status is '{sheet}'.")
    record, images = record_and_images(folder)
    if not (sheet or edited_files(folder)):
        raise InputError(_NOT_REVIEWED)
    session = Session(folder, lean=True)
    exam, review = session.stored.exam, session.review
    unsettled = _why_unsettled(session, sheet)
    standing = None if unsettled else session.regions.keys() - review.rejected_lesions
    # The summary may be of a later run, in which this id was another exam's and failed.
    summary = batch_columns(folder) or summary or {}
    given = {name: summary.get(name) for name in CARRIED} | (sheet.columns if sheet else {})
    if unsettled and not review.is_graded:
        raise InputError(unsettled)
    names = [f"phase-{index}.nii" for index in range(len(exam.phases))]
    for index, phase in enumerate(exam.phases):
        if phase.source in review.rejected_phases and (images / f"raw-{index}.nii").exists():
            names[index] = f"raw-{index}.nii"
    times_s = [f"{phase.time_s:g}" for phase in exam.posts if phase.time_s is not None]
    warnings = [f"Grades only, since {unsettled}"] * bool(unsettled and not sheet)
    return {
        "id": exam_id,
        "patient": given.pop("patient") or exam.origin.get("PatientID") or folder.name,
        "exam": Made(f"{exam_id}/phases", partial(_link_phases, [images / name for name in names])),
        "lesions": None if unsettled else Made(f"{exam_id}/lesions.nii.gz", partial(_write_lesions, session)),
        **review.as_cells(standing),
        "use_times": ",".join(times_s) if len(times_s) == len(exam.posts) else None,
        "use_injection": exam.timing.injection_s,
        **given,
        "reader": sheet and sheet.reader,
        "result": folder,
        "import_warnings": " ".join(warnings + [IMAGES_CHANGED] * (IMAGES_CHANGED in record["warnings"])),
    }


def _why_unsettled(session: Session, sheet: Sheet | None) -> str | None:
    """None where the lesions are the reader's word."""
    if sheet:
        return "its lesions are not settled." if sheet.lesion_count is None else None
    if "lesions" not in session.masks:
        return "lesions could not be looked for in this exam."
    edits, review = edited_files(session.folder), session.review
    # A copy of a blind reading starts with an empty mask, which nobody has drawn.
    drawn = "lesions" in edits and (session.regions or not session.blind)
    if not (drawn or review.lesions or any(breast.birads for breast in review.breasts.values())):
        return _NOT_REVIEWED
    # Other editors cannot record a decision, so there the saved mask is the decision.
    if "review" in edits and (pending := session.pending_lesions()):
        return f"lesion {', '.join(map(str, pending))} is neither accepted, rejected nor redrawn."
    return None


def _write_lesions(session: Session, path: Path) -> None:
    labels, grid = session.masks["lesions"], session.native_grid
    labels = labels * ~np.isin(labels, session.review.rejected_lesions)
    write_volume(path, Volume(Reorientation.to_standard(grid).inverse().array(labels), grid))


def _link_phases(phases: list[Path], folder: Path) -> None:
    """A hard link takes no room, and keeps these images when the result is analysed again."""
    folder.mkdir()
    for index, phase in enumerate(phases):
        try:
            os.link(phase, folder / f"phase-{index}.nii")
        except OSError:
            shutil.copyfile(phase, folder / f"phase-{index}.nii")


def _result_folders(root: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(root):
        is_result = layout.RECORD in names or SHEET in names
        folders[:] = [] if is_result else sorted(name for name in folders if not name.startswith("."))
        if is_result:
            yield Path(parent)


def _summary(folder: Path) -> dict[str, dict[str, str]]:
    """A batch's summary knows whose exam each result is, which a split by patient depends on."""
    if not (folder / SUMMARY).is_file():
        return {}
    return dict(read_table(folder / SUMMARY, ("id", "patient"), lambda _, columns: (columns["id"], columns)))
