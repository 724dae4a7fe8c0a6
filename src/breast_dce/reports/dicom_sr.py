"""The measurements of one SEG as a DICOM structured report (TID 1500), with a group for each lesion or breast.

Slicer's QuantitativeReporting shows a report as a table. It takes the columns from the first group, fills each row
by position, and pairs the groups with the segments by position too. So a report covers one SEG, its groups are in
the order of the segments, and all have the same items.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from highdicom import sr
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from breast_dce.core.findings import Findings, Lesion
from breast_dce.core.masks import Side
from breast_dce.core.review import LesionReview
from breast_dce.io.dicom.writing import derived_uid
from breast_dce.reports.dicom_seg import BREAST, LESION, Segment, tracking_uid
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
_STATUS = Code("STATUS", _SCHEME, "Reader's decision")
_READER_BPE = Code("READERBPE", _SCHEME, "Reader's BPE category")
_READER_DENSITY = Code("READERFGT", _SCHEME, "Reader's category of fibroglandular tissue")
_MM, _ML, _PERCENT, _NONE = codes.UCUM.Millimeter, codes.UCUM.CubicCentimeter, codes.UCUM.Percent, codes.UCUM.NoUnits
_CURVES = {
    "persistent": codes.DCM.PersistentDelayedPhaseType1Curve,
    "plateau": codes.DCM.PlateauDelayedPhaseType2Curve,
    "washout": codes.DCM.WashoutDelayedPhaseType3Curve,
}


@dataclass(frozen=True)
class _Row:
    """What is reported of one segment. A value of None is unknown."""

    numbers: list[tuple[Code, float | None, Code]]
    terms: list[tuple[Code, Code | None]]


def measurement_report(
    source: Source, findings: Findings, seg: Dataset, segments: Sequence[Segment], series_number: int
) -> Dataset:
    """Returns the report on ``seg``, which was made of ``segments``."""
    lesions = {lesion.id: lesion for lesion in findings.lesions or ()}
    rows = {}
    for number, segment in enumerate(segments, start=1):
        if segment.kind == LESION:
            rows[number] = _lesion_row(lesions[segment.value], findings.review.lesion(segment.value))
        elif segment.kind == BREAST and segment.side:
            rows[number] = _breast_row(findings, segment.side)
    groups = [_group(source, seg, number, segments[number - 1], row, [*rows.values()]) for number, row in rows.items()]
    device = sr.DeviceObserverIdentifyingAttributes(derived_uid("BreastDCE"), name="BreastDCE")
    report = sr.MeasurementReport(
        observation_context=sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device)),
        procedure_reported=codes.LN.MRIUnspecifiedBodyRegion,
        imaging_measurements=groups,
        title=codes.DCM.ImagingMeasurementReport,
    )
    report[0].ContentSequence.append(_comments(findings))
    document = sr.Comprehensive3DSR(
        evidence=[seg, *_source_evidence(source)],
        content=report,
        series_instance_uid=uid.generate_uid(),
        series_number=series_number,
        series_description=f"{seg.SeriesDescription}, measurements",
        sop_instance_uid=uid.generate_uid(),
        instance_number=1,
        is_complete=True,
        **EQUIPMENT,
    )
    scheme = Dataset()
    scheme.CodingSchemeDesignator, scheme.CodingSchemeName = _SCHEME, "BreastDCE"
    document.CodingSchemeIdentificationSequence = [scheme]
    return source.complete(document)


def _lesion_row(lesion: Lesion, review: LesionReview) -> _Row:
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
    clock = getattr(codes.SCT, f"_{place.clock_hour}OClockPosition") if place.clock_hour else None
    terms = [
        (codes.DCM.ClockfaceOrRegion, clock),
        (_CURVE, _CURVES[worst.type] if worst and worst.type else None),
        (_STATUS, _term("", review.status)),
        (codes.DCM.AssessmentCategory, _term("BI-RADS", review.birads)),
    ]
    return _Row(numbers, terms)


def _breast_row(findings: Findings, side: Side) -> _Row:
    """Only a reader's categories are reported, because an estimated one would be taken for a radiologist's."""
    density, bpe = (findings.density or {})[side], (findings.bpe or {}).get(side)
    numbers = [
        (codes.SCT.Volume, density.breast_ml, _ML),
        (codes.DCM.VolumeOfParenchymalTissue, density.fgt_ml, _ML),
        (codes.DCM.PercentFibroglandularTissue, density.percent, _PERCENT),
        (_BPE, bpe.percent if bpe else None, _PERCENT),
    ]
    review = findings.review.breast(side)
    terms = [
        (codes.DCM.AssessmentCategory, _term("BI-RADS", review.birads)),
        (_READER_BPE, _term("BPE", review.bpe)),
        (_READER_DENSITY, _term("FGT", review.density)),
    ]
    return _Row(numbers, terms)


def _term(scale: str, value: str | None) -> Code | None:
    meaning = f"{scale} {value}".strip()
    return Code(meaning.upper().replace(" ", "-"), _SCHEME, meaning) if value else None


def _group(source: Source, seg: Dataset, number: int, segment: Segment, row: _Row, rows: Sequence[_Row]) -> _Group:
    side = getattr(codes.SCT, segment.side.capitalize()) if segment.side else None
    series = sr.SourceSeriesForSegmentation(next(iter(source.files_by_series())))
    group = _Group(
        tracking_identifier=sr.TrackingIdentifier(tracking_uid(source, segment.name), segment.name),
        referenced_segment=sr.ReferencedSegment(seg.SOPClassUID, seg.SOPInstanceUID, number, source_series=series),
        finding_category=segment.kind[0],
        finding_type=segment.kind[1],
        finding_sites=[sr.FindingSite(codes.SCT.Breast, side)],
    )
    group[0].ContentSequence.extend(_items(row, rows))
    return group


def _items(row: _Row, rows: Sequence[_Row]) -> Iterator[sr.ContentItem]:
    """Yields the items that any of ``rows`` has a value for.

    A measurement that only some rows have is text in all of them. The standard allows a number without a value,
    but highdicom, and so QuantitativeReporting, cannot open a report that has one.
    """
    texts = []
    for place, (name, value, unit) in enumerate(row.numbers):
        known = [other.numbers[place][1] is not None for other in rows]
        if value is not None and all(known):
            yield from sr.Measurement(name, round(value, 4), unit)
        elif any(known):
            text = "unknown" if value is None else str(round(value, 4)) + ("" if unit == _NONE else f" {unit.value}")
            texts.append(sr.TextContentItem(name, text, "CONTAINS"))
    for place, (name, term) in enumerate(row.terms):
        if any(other.terms[place][1] for other in rows):
            yield from sr.QualitativeEvaluation(name, term or codes.SCT.Unknown)
    yield from texts


def _comments(findings: Findings) -> sr.ContainerContentItem:
    """Without these, an exam that could not be searched for lesions would read as one that has none."""
    texts = ["Made by research software, not a medical device."]
    if findings.lesions is None:
        texts.append(f"Lesions are unknown. {findings.unknown['lesions']}")
    elif not findings.lesions:
        texts.append("Lesions were looked for, and none is marked.")
    if rejected := findings.review.rejected_lesions:
        texts.append(f"The reader rejected {len(rejected)} lesion(s), which are not exported.")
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
