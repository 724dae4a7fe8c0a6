"""Everything about one outlined lesion."""

from __future__ import annotations

import math
from dataclasses import asdict

from breast_dce.core.findings import Kinetics, Lesion, Morphology
from breast_dce.core.masks import CHEST
from breast_dce.core.result import Analysis
from breast_dce.measure.baum import baum_assessment
from breast_dce.measure.candidates import is_doubtful
from breast_dce.measure.curves import ENHANCING_PERCENT, lesion_kinetics
from breast_dce.measure.kinetics import functional_tumour_volume
from breast_dce.measure.location import Locator
from breast_dce.measure.morphology import describe_morphology
from breast_dce.measure.predictions import with_probability
from breast_dce.measure.regions import Region, as_triple
from breast_dce.measure.size import diameters_mm
from breast_dce.measure.timing import early_and_late_of, seconds_since_injection_of

FTV_MARGIN_MM = 5.0
NO_LATE_PHASE = "No phase follows the early one by a minute or more."


def measure_lesion(analysis: Analysis, lesion_id: int, region: Region, locator: Locator) -> Lesion:
    exam = analysis.exam
    early, late = early_and_late_of(exam.phases)
    side = locator.side(region)
    location, unknown = locator.locate(region, side)
    main_piece, pieces = region.largest_piece()
    morphology = describe_morphology(main_piece, exam.phases[0].array, exam.phases[early].array)
    kinetics = lesion_kinetics(exam, region)
    middles_s = seconds_since_injection_of(exam.phases)
    malignancy = baum_assessment(morphology, kinetics.worst if kinetics else None, middles_s)
    functional_ml = _functional_volume_ml(analysis, region)
    score = analysis.scores.get(lesion_id)
    if score is not None and not math.isfinite(score):
        score = None

    unknown |= _morphology_gaps(morphology) | _kinetic_gaps(kinetics, has_late_phase=late is not None)
    if score is None:
        unknown["score"] = "No detector scored this outline."
    if side is None:
        unknown["side"] = unknown["quadrant"]
    if functional_ml is None:
        unknown["functional_volume_ml"] = NO_LATE_PHASE
    missing = [name.replace("_", " ") for name, points in asdict(malignancy.baum_parts).items() if points is None]
    if missing:
        unknown["baum_score"] = f"The score needs all five parts, and lacks: {', '.join(missing)}."
    lesion = Lesion(
        id=lesion_id,
        score=score,
        side=side,
        center_lps_mm=as_triple(region.center_lps_mm),
        volume_ml=region.volume_ml,
        diameters_mm=diameters_mm(region),
        pieces=pieces,
        location=location,
        morphology=morphology,
        kinetics=kinetics,
        functional_volume_ml=functional_ml,
        malignancy=malignancy,
        unknown=unknown,
        doubtful=is_doubtful(analysis, lesion_id, region),
    )
    return with_probability(lesion, analysis, region)


def _functional_volume_ml(analysis: Analysis, region: Region) -> float | None:
    """In a box around the lesion, as a trial's reader would draw it: without the chest or other marks."""
    box, mask = region.widened(FTV_MARGIN_MM)
    masks = analysis.masks
    foreign = masks.body[box] == CHEST
    if masks.lesions is not None:
        foreign |= masks.lesions[box] != 0
    if analysis.rejected_voxels is not None:
        foreign |= analysis.rejected_voxels[box]
    return functional_tumour_volume(analysis.exam, box, left_out=foreign & ~mask)


def _morphology_gaps(morphology: Morphology | None) -> dict[str, str]:
    if morphology is None:
        return {"morphology": "The lesion is too small, at this resolution, to show a shape, margin or pattern."}
    reason = "The lesion does not stand out in the subtraction."
    return {name: reason for name in ("margin", "pattern") if getattr(morphology, name) is None}


def _kinetic_gaps(kinetics: Kinetics | None, has_late_phase: bool) -> dict[str, str]:
    if kinetics is None:
        return {"kinetics": "The outline holds no signal before contrast."}
    if not has_late_phase:
        return dict.fromkeys(("type", "shares_percent"), NO_LATE_PHASE)
    gaps = {}
    if kinetics.mean.type is None or kinetics.worst.type is None:
        gaps["type"] = "The outline holds no signal in the early phase."
    if kinetics.shares_percent is None:
        gaps["shares_percent"] = f"No voxel enhances by more than {ENHANCING_PERCENT:.0f}%."
    return gaps
