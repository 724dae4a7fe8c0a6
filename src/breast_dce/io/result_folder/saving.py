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
from breast_dce.io.result_folder.identity import check_same_exam, present_edits_sha256
from breast_dce.io.result_folder.review import write_review
from breast_dce.io.result_folder.writing import MaskSources, write_result
from breast_dce.io.staging import remove_on_commit, staged

_OUTDATED_REPORT = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Report out of date</title>
<p>This exam was edited after its report was made. To make a new one, choose "Open report" in 3D Slicer,
or run <code>breast-dce measure</code> on this folder.</p></html>
"""


def stage_edits(
    stage: Path,
    folder: Path,
    native_grid: Grid,
    masks: dict[str, Array],
    nipples_lps_mm: dict[Side, tuple[float, float, float]] | None,
    review: Review,
) -> None:
    """Write the given masks (in standard order), the nipples if given, and the review.

    The figures and the report that went with the old ones go, so that nobody reads them beside the new.
    """
    turn = Reorientation.to_standard(native_grid).inverse()
    replaced = {*masks, "review"} if nipples_lps_mm is None else {*masks, "review", "nipples"}
    saved = [path.name for name, paths in layout.saved_files(folder).items() if name in replaced for path in paths]
    # The files that we write replace theirs in one step, and must never be missing for a moment.
    ours = [layout.edit_names(name)[0] for name in replaced]
    obsolete = [layout.RESULT, layout.KINETICS, *(name for name in saved if name not in ours)]
    for name, array in masks.items():
        write_volume(stage / layout.edit_names(name)[0], Volume(turn.array(array), native_grid))
    if nipples_lps_mm is not None:
        layout.write_json(stage / layout.NIPPLES, {side: list(point) for side, point in nipples_lps_mm.items()})
    if review == Review():
        obsolete.append(layout.REVIEW)
    else:
        write_review(stage / layout.REVIEW, review)
    (stage / layout.REPORT).write_text(_OUTDATED_REPORT, encoding="utf-8")
    remove_on_commit(stage, obsolete)


def save_findings(folder: Path, findings: Findings, fingerprint: int) -> None:
    """Write the measurements of the exam with this fingerprint. The report is marked as out of date."""
    sources = MaskSources.of_folder(folder)
    with staged(folder, lambda _: check_same_exam(folder, fingerprint)) as stage:
        write_result(stage / layout.RESULT, findings, sources, {})
        (stage / layout.REPORT).write_text(_OUTDATED_REPORT, encoding="utf-8")


def report_is_current(folder: Path) -> bool:
    """Tell whether the report and ``result.json`` were made from the masks as they are now."""
    report, result = folder / layout.REPORT, folder / layout.RESULT
    if not (report.is_file() and result.is_file()):
        return False
    if report.stat().st_size < 2 * len(_OUTDATED_REPORT) and report.read_text(encoding="utf-8") == _OUTDATED_REPORT:
        return False
    return layout.read_json(result).get("edits_sha256") == present_edits_sha256(folder)
