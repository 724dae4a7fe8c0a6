"""From images and masks to every figure in the result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal

from breast_dce.core.findings import Bpe, Density, Findings, Lesion, PhaseInfo
from breast_dce.core.masks import SIDE_LABELS, Side
from breast_dce.core.result import Analysis
from breast_dce.measure.candidates import measure_candidates
from breast_dce.measure.lesion import measure_lesion
from breast_dce.measure.location import Locator
from breast_dce.measure.parenchyma import MIN_FGT_ML, Parenchyma, asymmetry, is_symmetric
from breast_dce.measure.predictions import graded, refusal_warnings, tissue_key
from breast_dce.measure.regions import Region, lesion_regions
from breast_dce.measure.timing import early_and_late_of, seconds_since_injection_of

NO_POSTS = "The exam has no post-contrast phase."
NO_CONTRAST = "Contrast agent was not seen to arrive."
NO_BREAST = "The breast mask is empty."
LITTLE_GLAND = f"The breast has under {MIN_FGT_ML} ml of fibroglandular tissue to measure."
MOSTLY_TUMOUR = "Lesions fill most of the fibroglandular tissue, so no background is left to measure."
UNKNOWN_GAIN = "A change of the receiver's gain between the phases was not measured, or could not be."
NIPPLE_REACH_MM = 15.0


def measure_findings(analysis: Analysis, locator: Locator | None = None) -> Findings:
    """Measure an analysis, whose masks may have been edited in any way. Its ``locator``, if at hand, saves time."""
    exam, masks = analysis.exam, analysis.masks
    unreadable = NO_POSTS if not exam.posts else NO_CONTRAST if analysis.contrast.arrived is False else None
    regions = {} if masks.lesions is None else lesion_regions(masks.lesions, masks.grid)
    parenchyma = Parenchyma.of(analysis, regions)
    unknown = {}

    lesions = None
    if unreadable or masks.lesions is None:
        unknown["lesions"] = unreadable or "Lesions were not looked for."
    else:
        lesions = _ranked_lesions(analysis, regions, locator)

    nodes = dismissed = None
    if lesions is None or analysis.candidates is None:
        unknown["nodes"] = unknown["dismissed"] = unknown.get("lesions", "This analysis did not look for them.")
    else:
        nodes, dismissed = measure_candidates(analysis)
    if exam.posts and analysis.gains is None:
        unknown["gain"] = UNKNOWN_GAIN

    doubt = None if masks.checked else masks.doubt
    density = parenchyma.density() or None
    if density is None:
        unknown["density"] = NO_BREAST
    elif doubt:
        density = dict.fromkeys(density, Density(None, None, "estimate", None, None, None))
        unknown |= {f"density.{side}": doubt for side in density}

    bpe = symmetric = None
    if unreadable or density is None:
        unknown["bpe"] = unreadable or NO_BREAST
    else:
        early, _ = early_and_late_of(exam.phases)
        bpe = parenchyma.bpe(exam.phases[0].array, exam.phases[early].array, density)
        if doubt:
            bpe = dict.fromkeys(bpe, Bpe(None, None, "estimate", None, None, None))
        symmetric = is_symmetric(bpe)
        for side in (side for side, grade in bpe.items() if grade.percent is None):
            unknown[f"bpe.{side}"] = doubt or (MOSTLY_TUMOUR if parenchyma.is_mostly_tumour(side) else LITTLE_GLAND)
    if symmetric is None:
        reason = unknown.get("bpe", "BPE was not measured in both breasts.")
        unknown["bpe_symmetric"] = unknown["bpe_asymmetry_points"] = reason
    if asymmetry(density) is None:
        unknown["fgt_asymmetry_points"] = unknown.get("density", doubt or "FGT was measured in one breast only.")

    phases = _phase_infos(analysis)
    own_warnings = [] if density else [NO_BREAST]
    if masks.doubt:
        unmeasured = "Density, BPE and distances are" if doubt else "Distances are"
        own_warnings.append(f"{masks.doubt} {unmeasured} not measured, and lesions may be missed.")
    if unreadable == NO_CONTRAST:
        own_warnings.append("Without contrast agent, the exam can neither show nor exclude a lesion.")
    if not unreadable:
        own_warnings += [*_timing_warnings(phases), *_outline_warnings(analysis, lesions or (), regions)]
        own_warnings += _background_warnings(bpe or {}, lesions or ())
    elif regions:
        own_warnings.append("The outlines in the lesion mask are kept, but cannot be measured without enhancement.")
    key = tissue_key(analysis, density, bpe)
    own_warnings += refusal_warnings(analysis, key)
    warnings = tuple(dict.fromkeys([*exam.warnings, *analysis.warnings, *own_warnings]))
    bpe, density = graded(bpe, "bpe", analysis, key), graded(density, "density", analysis, key)
    models = analysis.models + analysis.predictions.models
    return Findings(
        phases,
        analysis.contrast,
        lesions,
        bpe,
        symmetric,
        density,
        models,
        unknown,
        warnings,
        analysis.review,
        asymmetry(bpe),
        asymmetry(density),
        nodes,
        dismissed,
    )


def _ranked_lesions(analysis: Analysis, regions: dict[int, Region], locator: Locator | None) -> tuple[Lesion, ...]:
    """By falling score, then those without one by falling volume."""
    if not regions:
        return ()
    locator = locator or Locator(analysis.masks)
    lesions = [measure_lesion(analysis, lesion_id, region, locator) for lesion_id, region in regions.items()]
    return tuple(sorted(lesions, key=lambda lesion: (lesion.score is None, -(lesion.score or 0), -lesion.volume_ml)))


def _phase_infos(analysis: Analysis) -> tuple[PhaseInfo, ...]:
    phases = analysis.exam.phases
    middles_s = seconds_since_injection_of(phases)
    roles: dict[int | None, Literal["pre", "early", "late"]] = {0: "pre"}
    if analysis.exam.posts:
        early, late = early_and_late_of(phases)
        roles |= {early: "early", late: "late"}
    gains = dict(enumerate((1.0, *(analysis.gains or ()))))
    motions = dict(enumerate(analysis.motion, start=1))
    return tuple(
        PhaseInfo(
            time_s=phase.time_s,
            since_injection_s=middles_s[index - 1] if middles_s and index else None,
            role=roles.get(index),
            source=phase.source,
            motion=motions.get(index),
            gain=gains.get(index),
        )
        for index, phase in enumerate(phases)
    )


def _timing_warnings(phases: Sequence[PhaseInfo]) -> Iterator[str]:
    roles = {phase.role: index for index, phase in enumerate(phases)}
    if len(phases) == 2:
        yield (
            "There is one post-contrast phase, so there are no curve types or Baum scores. It was taken to be an "
            "early one: a later phase overstates the initial rise and BPE."
        )
    elif phases[1].since_injection_s is None:
        yield (
            f"The phase times are unknown. Curve types, Baum scores and BPE take phase {roles['early']} to be early "
            f"and phase {roles['late']} to be late."
        )
    elif "late" not in roles:
        yield "The series ends within a minute of its early phase, so there are no curve types or Baum scores."


def _background_warnings(bpe: dict[Side, Bpe], lesions: Sequence[Lesion]) -> Iterator[str]:
    if any(
        lesion.side and lesion.side in bpe and bpe[lesion.side].category in ("moderate", "marked") for lesion in lesions
    ):
        yield "Background enhancement is strong. It can be marked as a lesion, swell an outline, or hide a lesion."


def _outline_warnings(analysis: Analysis, lesions: Sequence[Lesion], regions: dict[int, Region]) -> Iterator[str]:
    masks = analysis.masks
    for side, nipple in masks.nipples_lps_mm.items():
        index, reach = masks.grid.to_index(nipple), NIPPLE_REACH_MM / masks.grid.spacing_mm
        near = tuple(slice(max(int(i - r), 0), max(int(i + r) + 1, 0)) for i, r in zip(index, reach, strict=True))
        if lesions and not (masks.breast[near] == SIDE_LABELS[side]).any():
            yield f"The {side} nipple is far from the {side} breast, so positions there are wrong. Give it in LPS."
    for lesion in lesions:
        region = regions[lesion.id]
        if lesion.pieces > 1:
            yield f"Lesion {lesion.id} is in {lesion.pieces} separate pieces, and its diameters span them all."
        if not analysis.masks.breast[region.box][region.mask].any():
            yield f"Lesion {lesion.id} lies outside the breast mask."
        if any(part.start == 0 or part.stop == size for part, size in zip(region.box, region.grid.shape, strict=True)):
            yield f"Lesion {lesion.id} touches the edge of the scan, and may be larger than measured."
