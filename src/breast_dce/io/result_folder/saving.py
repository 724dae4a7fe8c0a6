"""Saving a reader's work into a result folder. Each save goes in whole or not at all."""

from __future__ import annotations

from pathlib import Path

from breast_dce.core.findings import Findings
from breast_dce.core.grid import Array, Grid, Volume
from breast_dce.core.masks import Side
from breast_dce.core.orientation import Reorientation
from breast_dce.core.review import Review
from breast_dce.io.nifti import write_volume
from breast_dce.io.result_folder import layout
from breast_dce.io.result_folder.edits import edited_files
from breast_dce.io.result_folder.review import write_review
from breast_dce.io.result_folder.writing import write_result
from breast_dce.io.staging import remove_on_commit, staged

_OUTDATED_REPORT = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Report out of date</title>
<p>This exam was edited after its report was made. To make a new one, choose "Open report" in 3D Slicer,
or run <code>breast-dce measure</code> on this folder.</p></html>
"""


def stage_edits(
    stage: Path,
    native_grid: Grid,
    masks: dict[str, Array],
    nipples_lps_mm: dict[Side, tuple[float, float, float]] | None,
    review: Review,
) -> None:
    """Write the given masks (in standard order), the nipples if given, and the review.

    The figures and the report that went with the old ones go, so that nobody reads them beside the new.
    """
    turn = Reorientation.to_standard(native_grid).inverse()
    obsolete = [layout.RESULT, layout.KINETICS]
    for name, array in masks.items():
        saved, *other_formats = layout.edit_names(name)
        write_volume(stage / saved, Volume(turn.array(array), native_grid))
        obsolete += other_formats
    if nipples_lps_mm is not None:
        layout.write_json(stage / layout.NIPPLES, {side: list(point) for side, point in nipples_lps_mm.items()})
    if review == Review():
        obsolete.append(layout.REVIEW)
    else:
        write_review(stage / layout.REVIEW, review)
    (stage / layout.REPORT).write_text(_OUTDATED_REPORT, encoding="utf-8")
    remove_on_commit(stage, obsolete)


def save_findings(folder: Path, findings: Findings) -> None:
    """The report is marked as out of date."""
    edited = edited_files(folder)
    with staged(folder) as stage:
        write_result(stage / layout.RESULT, findings, edited, {})
        (stage / layout.REPORT).write_text(_OUTDATED_REPORT, encoding="utf-8")


def report_is_current(folder: Path) -> bool:
    """False too where another program has changed a mask since."""
    report = folder / layout.REPORT
    if not report.is_file() or report.read_text(encoding="utf-8") == _OUTDATED_REPORT:
        return False
    return all(path.stat().st_mtime <= report.stat().st_mtime for path in edited_files(folder).values())
