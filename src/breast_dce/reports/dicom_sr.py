"""The findings as a DICOM structured report (TID 1500), with a tracked group for each lesion and each breast."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from highdicom import sr
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from breast_dce.core.findings import Findings, Lesion
from breast_dce.core.masks import Side
from breast_dce.io.dicom.writing import derived_uid
from breast_dce.reports.dicom_seg import BREAST, LESION, Kind, tracking_uid
from breast_dce.reports.dicom_source import EQUIPMENT, Source

_Group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations
_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
_SCHEME = "99BREASTDCE"
"""For what the standard has no code for. ``docs/export.md`` lists these."""
_SCORE = Code("SCORE", _SCHEME, "Detection score")
_SECOND_DIAMETER = Code("DIAMETER2", _SCHEME, "Second diameter")
_THIRD_DIAMETER = Code("DIAMETER3", _SCHEME, "Third diameter")
_EARLY_RISE = Code("PE", _SCHEME, "Early enhancement of the worst curve")
_LATE_CHANGE = Code("LATE", _SCHEME, "Late change of the worst curve")
_CURVE = Code("CURVE", _SCHEME, "Type of the worst curve")
_FUNCTIONAL_VOLUME = Code("FTV", _SCHEME, "Functional tumour volume")
_BAUM = Code("BAUM", _SCHEME, "Baum score")
_BPE = Code("BPE", _SCHEME, "Enhancing share of fibroglandular tissue")
_MM, _ML, _PERCENT, _NONE = codes.UCUM.Millimeter, codes.UCUM.CubicCentimeter, codes.UCUM.Percent, codes.UCUM.NoUnits
_CURVES = {
    "persistent": codes.DCM.PersistentDelayedPhaseType1Curve,
    "plateau": codes.DCM.PlateauDelayedPhaseType2Curve,
    "washout": codes.DCM.WashoutDelayedPhaseType3Curve,
}


def measurement_report(source: Source, findings: Findings, segs: Sequence[Dataset], series_number: int) -> Dataset:
    """``segs`` must hold a segment for each lesion and breast of the findings, under its usual name."""
    groups = [_lesion_group(source, segs, lesion) for lesion in findings.lesions or ()]
    groups += [_breast_group(source, segs, findings, side) for side in findings.density or ()]
    device = sr.DeviceObserverIdentifyingAttributes(derived_uid("BreastDCE"), name="BreastDCE")
    report = sr.MeasurementReport(
        observation_context=sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device)),
        procedure_reported=codes.LN.MRIUnspecifiedBodyRegion,
        imaging_measurements=groups,
        title=codes.DCM.ImagingMeasurementReport,
    )
    report[0].ContentSequence.append(_comments(findings))
    document = sr.Comprehensive3DSR(
        evidence=[*segs, *_source_evidence(source)],
        content=report,
        series_instance_uid=uid.generate_uid(),
        series_number=series_number,
        series_description="BreastDCE measurements",
        sop_instance_uid=uid.generate_uid(),
        instance_number=1,
        is_complete=True,
        **EQUIPMENT,
    )
    document.SpecificCharacterSet = "ISO_IR 192"
    scheme = Dataset()
    scheme.CodingSchemeDesignator, scheme.CodingSchemeName = _SCHEME, "BreastDCE"
    document.CodingSchemeIdentificationSequence = [scheme]
    return document


def _lesion_group(source: Source, segs: Sequence[Dataset], lesion: Lesion) -> _Group:
    place, worst = lesion.location, lesion.kinetics.worst if lesion.kinetics else None
    numbers = [
        (codes.SCT.Volume, lesion.volume_ml, _ML),
        (codes.SCT.LongAxis, lesion.diameters_mm[0], _MM),
        (_SECOND_DIAMETER, lesion.diameters_mm[1], _MM),
        (_THIRD_DIAMETER, lesion.diameters_mm[2], _MM),
        (codes.DCM.DistanceFromNipple, place.center_to_nipple_mm, _MM),
        (codes.DCM.DistanceFromSkin, place.skin_mm, _MM),
        (codes.DCM.DistanceFromChestWall, place.chest_wall_mm, _MM),
        (_EARLY_RISE, worst.early_percent if worst else None, _PERCENT),
        (_LATE_CHANGE, worst.late_change_percent if worst else None, _PERCENT),
        (_FUNCTIONAL_VOLUME, lesion.functional_volume_ml, _ML),
        (_BAUM, lesion.malignancy.baum_score, _NONE),
        (_SCORE, lesion.score, _NONE),
    ]
    terms = []
    if place.clock_hour:
        terms.append((codes.DCM.ClockfaceOrRegion, getattr(codes.SCT, f"_{place.clock_hour}OClockPosition")))
    if worst and worst.type:
        terms.append((_CURVE, _CURVES[worst.type]))
    return _group(source, segs, f"Lesion {lesion.id}", LESION, lesion.side, numbers, terms)


def _breast_group(source: Source, segs: Sequence[Dataset], findings: Findings, side: Side) -> _Group:
    """Without the categories: a coded one would be read as a radiologist's grade, and they are estimates."""
    density, bpe = (findings.density or {})[side], (findings.bpe or {}).get(side)
    numbers = [
        (codes.SCT.Volume, density.breast_ml, _ML),
        (codes.DCM.VolumeOfParenchymalTissue, density.fgt_ml, _ML),
        (codes.DCM.PercentFibroglandularTissue, density.percent, _PERCENT),
        (_BPE, bpe.percent if bpe else None, _PERCENT),
    ]
    return _group(source, segs, f"{side.capitalize()} breast", BREAST, side, numbers, [])


def _group(
    source: Source,
    segs: Sequence[Dataset],
    name: str,
    kind: Kind,
    side: Side | None,
    numbers: Iterable[tuple[Code, float | None, Code]],
    terms: Iterable[tuple[Code, Code]],
) -> _Group:
    seg, number = next(
        (seg, item.SegmentNumber) for seg in segs for item in seg.SegmentSequence if item.SegmentLabel == name
    )
    series = sr.SourceSeriesForSegmentation(next(iter(source.files_by_series())))
    return _Group(
        tracking_identifier=sr.TrackingIdentifier(tracking_uid(source, name), name),
        referenced_segment=sr.ReferencedSegment(seg.SOPClassUID, seg.SOPInstanceUID, number, source_series=series),
        finding_category=kind[0],
        finding_type=kind[1],
        finding_sites=[sr.FindingSite(codes.SCT.Breast, getattr(codes.SCT, side.capitalize()) if side else None)],
        measurements=[
            sr.Measurement(code, round(value, 4), unit) for code, value, unit in numbers if value is not None
        ],
        qualitative_evaluations=[sr.QualitativeEvaluation(code, value) for code, value in terms],
    )


def _comments(findings: Findings) -> sr.ContainerContentItem:
    """Without these, an exam that could not be searched for lesions would read as one that has none."""
    texts = ["Made by research software, not a medical device."]
    if findings.lesions is None:
        texts.append(f"Lesions are unknown. {findings.unknown['lesions']}")
    elif not findings.lesions:
        texts.append("Lesions were looked for, and none is marked.")
    container = sr.ContainerContentItem(_EVALUATIONS, False, relationship_type="CONTAINS")
    container.ContentSequence = sr.ContentSequence(
        [sr.TextContentItem(codes.DCM.Comment, text, "CONTAINS") for text in (*texts, *findings.warnings)]
    )
    return container


def _source_evidence(source: Source) -> Iterable[Dataset]:
    for series_uid, files in source.files_by_series().items():
        for file in files:
            item = Dataset()
            item.StudyInstanceUID, item.SeriesInstanceUID = source.study["StudyInstanceUID"], series_uid
            item.SOPClassUID, item.SOPInstanceUID = file.class_uid, file.instance_uid
            yield item
