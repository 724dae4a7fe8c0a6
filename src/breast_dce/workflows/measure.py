"""Every number, map and page that follows from an analysis and its masks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress
from breast_dce.core.findings import Findings
from breast_dce.core.result import Analysis
from breast_dce.core.threads import background
from breast_dce.io.result_folder.borrowed import is_borrowed
from breast_dce.io.result_folder.identity import check_record_unchanged, present_edits_sha256, record_sha256
from breast_dce.io.result_folder.layout import check_fixed_masks
from breast_dce.io.result_folder.predictions import write_predictions
from breast_dce.io.result_folder.reading import read_as_edited
from breast_dce.io.result_folder.writing import MaskSources, ResultWriter, result_writer
from breast_dce.measure.findings import measure_findings
from breast_dce.measure.kinetics import kinetic_maps
from breast_dce.measure.review import apply_review
from breast_dce.reports.html import render_report
from breast_dce.workflows import corrections
from breast_dce.workflows.predict import refresh_predictions
from breast_dce.workflows.session import Session
from breast_dce.workflows.stages import Stages


def remeasure(
    folder: str | PathLike[str],
    *,
    models: Sequence[str | Path] = (),
    restore: Sequence[int] = (),
    device: str = "auto",
    on_progress: OnProgress | None = None,
) -> Findings:
    """Refresh a result folder's numbers, kinetic map and report from its masks, which are left as they are.

    The malignancy model and graders that were used are asked again. ``models`` add to them, or replace them.
    ``restore`` has the ids of dismissed candidates or lymph nodes, which become accepted lesions first.
    """
    folder, stages = Path(folder), Stages(on_progress)
    stages.begin("load", "Reading the result", 0)
    if restore:
        session = Session(folder, lean=True)
        for candidate_id in dict.fromkeys(restore):
            corrections.restore(session, candidate_id)
        session.save_edits()
    record = record_sha256(folder)
    check_fixed_masks(folder)
    sources = MaskSources.of_folder(folder)
    analysis, native_grid, notes = read_as_edited(folder, lean=True)
    analysis = apply_review(analysis)
    analysis = replace(analysis, predictions=refresh_predictions(analysis, device, models))

    def check_unchanged(_: ResultWriter) -> None:
        check_record_unchanged(folder, record)
        if present_edits_sha256(folder) != sources.edits_sha256:
            raise InputError(f"{folder} was edited while it was being measured. Measure it again.")

    with result_writer(folder, native_grid, stages.written, check_unchanged) as writer:
        findings, report = measure_and_render(analysis, writer, stages, maps=not is_borrowed(folder))
        writer.summary(findings, report, replace(sources, mask_notes=sources.mask_notes + notes), stages.timings_s())
    stages.begin("done", "Done", 1)
    return findings


def measure_and_render(
    analysis: Analysis, writer: ResultWriter, stages: Stages, *, maps: bool = True
) -> tuple[Findings, str]:
    """Give the findings and the report, once every volume is written. A reading in a campaign gets no ``maps``."""
    stages.begin("measure", "Measuring", 0.85)
    with background(1) as pool:
        measuring = pool.submit(measure_findings, analysis)
        for name, volume in kinetic_maps(analysis).items() if maps else ():
            writer.volume(name, volume.array)
        findings = measuring.result()
    stages.begin("report", "Writing the report", 0.92)
    report = render_report(analysis, findings)
    writer.wait()
    if analysis.predictions.models:
        write_predictions(writer.stage, analysis.predictions)
    return findings, report
