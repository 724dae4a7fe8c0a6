"""Every number, map and page that follows from an analysis and its masks."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from breast_dce.core.events import OnProgress
from breast_dce.core.findings import Findings
from breast_dce.core.result import Analysis
from breast_dce.core.threads import background
from breast_dce.io.nifti import read_volume
from breast_dce.io.result_folder.borrowed import is_borrowed
from breast_dce.io.result_folder.edits import edited_files
from breast_dce.io.result_folder.layout import check_fixed_masks
from breast_dce.io.result_folder.predictions import write_predictions
from breast_dce.io.result_folder.reading import read_lean
from breast_dce.io.result_folder.writing import ResultWriter, result_writer
from breast_dce.measure.findings import measure_findings
from breast_dce.measure.kinetics import kinetic_maps
from breast_dce.reports.html import render_report
from breast_dce.workflows.predict import refresh_predictions
from breast_dce.workflows.stages import Stages


def remeasure(
    folder: str | PathLike[str],
    *,
    models: Sequence[str | Path] = (),
    device: str = "auto",
    on_progress: OnProgress | None = None,
) -> Findings:
    """Refresh a result folder's numbers, kinetic map and report from its masks, which are left as they are.

    The malignancy model and graders that were used are asked again. ``models`` add to them, or replace them.
    """
    folder, stages = Path(folder), Stages(on_progress)
    stages.begin("load", "Reading the result", 0)
    check_fixed_masks(folder)
    analysis = read_lean(folder)
    analysis = replace(analysis, predictions=refresh_predictions(analysis, device, models))
    with result_writer(folder, read_volume(folder / "body.nii.gz").grid, stages.written) as writer:
        findings = write_findings(analysis, writer, edited_files(folder), stages, maps=not is_borrowed(folder))
    stages.begin("done", "Done", 1)
    return findings


def write_findings(
    analysis: Analysis, writer: ResultWriter, edited: Collection[str], stages: Stages, *, maps: bool = True
) -> Findings:
    """A reading in a campaign is kept small, and gets no ``maps``."""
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
    writer.summary(findings, report, edited, stages.timings_s())
    return findings
