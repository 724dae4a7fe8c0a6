"""A result folder as files for an archive and for other programs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from pydicom import Dataset

from breast_dce.core.errors import InputError
from breast_dce.core.findings import Findings
from breast_dce.core.grid import Grid, Volume
from breast_dce.core.orientation import Reorientation
from breast_dce.core.result import Analysis
from breast_dce.io.annotation import write_seg_nrrd
from breast_dce.io.dicom.patient_modules import read_patient_modules
from breast_dce.io.dicom.writing import derived_uid
from breast_dce.io.load import AnyPath
from breast_dce.io.nifti import read_volume
from breast_dce.io.result_folder import layout, read_analysis
from breast_dce.io.staging import is_empty, remove_on_commit, staged
from breast_dce.io.table import csv_writer
from breast_dce.measure.findings import measure_findings
from breast_dce.reports.dicom_images import Derived, derived_series
from breast_dce.reports.dicom_seg import Segment, segmentation
from breast_dce.reports.dicom_source import Source
from breast_dce.reports.dicom_sr import measurement_report
from breast_dce.reports.lesion_table import LESION_COLUMNS, lesion_row
from breast_dce.workflows.export_segments import anatomy_segments, lesion_segments

_REPORT, _BREAST_REPORT = "measurements.dcm", "breast-measurements.dcm"
_OWN_FILES = ("lesions.dcm", "lesions.csv", "lesions.seg.nrrd", "masks.dcm", _REPORT, _BREAST_REPORT)
_OWN_SERIES = ("pre-contrast", "subtraction", "heatmap")
_FIRST_SERIES_NUMBER = 9000


def export(folder: AnyPath, output: AnyPath, *, images: bool = False, patient_from: AnyPath | None = None) -> list[str]:
    """Write a result's masks, edits included, and fresh measurements of them. Returns the names written in ``output``.

    ``images`` adds the subtractions and the fused heatmap as series. ``patient_from`` is the exam's DICOM folder or
    zip, or one file of it. Its patient and study modules, which include the patient's name, are copied.
    """
    folder, output = Path(folder), Path(output)
    if output.exists() and not (output.is_dir() and (is_empty(output) or (output / _REPORT).exists())):
        raise InputError(f"{output} exists, and is not an earlier export. Give a new or empty folder.")
    analysis = read_analysis(folder)
    findings = measure_findings(analysis)
    if findings.density is None:
        raise InputError(f"The breast mask of {folder} is empty, so there is nothing to export. Correct the mask.")
    grid = read_volume(folder / "body.nii.gz").grid
    turn = Reorientation.to_standard(grid).inverse()
    masks = analysis.masks.reoriented(turn)
    anatomy = anatomy_segments(folder, analysis, turn)
    lesions = lesion_segments(folder, analysis, findings, turn)

    with staged(output) as stage:
        source = _source(analysis, grid, turn, Path(patient_from) if patient_from else None, stage)
        for name, dataset in _segs_and_reports(source, findings, anatomy, lesions):
            dataset.save_as(stage / name, enforce_file_format=True)
        if findings.lesions is not None and masks.lesions is not None:
            with csv_writer(stage / "lesions.csv", LESION_COLUMNS) as write:
                for lesion in findings.as_json()["lesions"]:
                    write(lesion_row(lesion))
            names = {segment.value: segment.name for segment in lesions}
            write_seg_nrrd(stage / "lesions.seg.nrrd", Volume(masks.lesions, grid), names)
        if images:
            for number, (name, derived) in enumerate(_computed(analysis, grid, turn), start=_FIRST_SERIES_NUMBER + 10):
                _write_series(stage / name, derived_series(source, derived, number))
        written = sorted(path.name for path in stage.iterdir())
        earlier = [path for name in _OWN_SERIES for path in output.glob(f"{name}*/[0-9][0-9][0-9][0-9].dcm")]
        if output.exists():
            remove_on_commit(stage, [*_OWN_FILES, *(path.relative_to(output).as_posix() for path in earlier)])
    return written


def _source(analysis: Analysis, grid: Grid, turn: Reorientation, patient_from: Path | None, stage: Path) -> Source:
    if origin := analysis.exam.origin:
        return Source.of_origin(origin, grid, read_patient_modules([patient_from], origin) if patient_from else None)
    if patient_from:
        raise InputError("The exam did not come from DICOM, so no file belongs to its study. Leave out --patient-from.")
    # A SEG must refer to DICOM images, so an exam that came without any gets a study of its own.
    pre = analysis.exam.phases[0].array
    identity = layout.fingerprint(pre), grid.affine.round(2).tolist()
    study: dict[str, str] = {key: derived_uid(key, identity) for key in ("StudyInstanceUID", "FrameOfReferenceUID")}
    # An archive would file all exams without a patient ID under one patient.
    study["PatientID"] = f"BreastDCE-{study['StudyInstanceUID'][-12:]}"
    converted = Derived(Volume(turn.array(pre), grid), "OTHER", "pre-contrast", "Converted from NIfTI or NRRD")
    series = derived_series(Source(grid, study, [[] for _ in range(grid.shape[0])]), converted, _FIRST_SERIES_NUMBER)
    _write_series(stage / "pre-contrast", series)
    return Source.of_images(series, study, grid)


def _segs_and_reports(
    source: Source, findings: Findings, anatomy: Sequence[Segment], lesions: Sequence[Segment]
) -> Iterator[tuple[str, Dataset]]:
    """Yields each SEG and its report, with their file names."""
    parts = [("masks", anatomy, _BREAST_REPORT if lesions else _REPORT), ("lesions", lesions, _REPORT)]
    for number, (title, segments, report) in enumerate(parts, start=_FIRST_SERIES_NUMBER + 1):
        if segments:
            seg = segmentation(source, segments, title, number)
            yield f"{title}.dcm", seg
            yield report, measurement_report(source, findings, seg, segments, number + len(parts))


def _computed(analysis: Analysis, grid: Grid, turn: Reorientation) -> Iterator[tuple[str, Derived]]:
    """Yields the folder name and content of each derived series, on the source's grid."""
    exam = analysis.exam
    for index, (post, motion) in enumerate(zip(exam.posts, analysis.motion, strict=True), start=1):
        difference = Volume(turn.array(post.array - exam.phases[0].array), grid)
        state = "motion-corrected" if motion and motion.applied else "as scanned"
        derivation = f"Post-contrast phase {index} ({state}) minus the pre-contrast phase"
        yield f"subtraction-{index}", Derived(difference, "SUBTRACTION", f"subtraction {index}", derivation)
    if "fused" in analysis.heatmaps:
        from breast_dce.imaging.resample import resample

        scores = Volume(turn.array(resample(analysis.heatmaps["fused"], exam.grid)), grid)
        yield "heatmap", Derived(scores, "HEATMAP", "fused heatmap", "Lesion detection score, from 0 to 1")


def _write_series(folder: Path, images: list[Dataset]) -> None:
    folder.mkdir()
    for image in images:
        image.save_as(folder / f"{image.InstanceNumber:04}.dcm", enforce_file_format=True)
