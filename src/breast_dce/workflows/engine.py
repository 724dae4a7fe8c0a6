"""The stages of an analysis that need torch, in order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

import torch

from breast_dce.anatomy.masks import Anatomy
from breast_dce.anatomy.segmenter import Segmenter
from breast_dce.anatomy.vessels import without_vessels
from breast_dce.core.candidates import candidate_labels
from breast_dce.core.exam import Arrays, DceExam, Phase
from breast_dce.core.grid import Array, Volume
from breast_dce.core.masks import OTSU_BREAST, OTSU_THORAX, Masks
from breast_dce.core.result import Analysis, Motion
from breast_dce.core.threads import background
from breast_dce.detection.search import LesionSearch
from breast_dce.imaging.contrast import check_contrast
from breast_dce.imaging.gain import divided, estimate_gains
from breast_dce.imaging.otsu import otsu_mask
from breast_dce.imaging.registration.phases import Method, check_alignment, register_phases
from breast_dce.io.shelf import Shelf, is_large
from breast_dce.measure.candidates import mark_key
from breast_dce.measure.regions import lesion_regions
from breast_dce.measure.scores import lesion_scores
from breast_dce.networks.fallback import within_memory
from breast_dce.workflows.given_masks import anatomy_with, given_warnings
from breast_dce.workflows.stages import Stages

if TYPE_CHECKING:
    from breast_dce.io.masks.given import GivenMasks


class Sink(Protocol):
    def phase(self, index: int, array: Array) -> None: ...

    def raw_phase(self, index: int, array: Array) -> None: ...

    def volume(self, name: str, array: Array) -> None: ...

    def tissues(self, labels: Volume) -> None: ...

    def heatmaps(self, heatmaps: dict[str, Volume]) -> None: ...


@torch.inference_mode()
def run_engine(
    scanned: DceExam,
    method: Method | None,
    segmenter: Segmenter,
    search: Callable[[], LesionSearch | None],
    device: torch.device,
    writer: Sink,
    stages: Stages,
    given: GivenMasks | None = None,
) -> Analysis:
    """Analyse an exam in standard order. Each result goes to the writer as soon as it is final.

    ``search`` is called while the breasts are being found. If it gives None, lesions are not looked for.
    Nor are they if they are among the ``given`` masks, each of which takes the place of the automatic one.
    """
    given = given or {}
    stages.begin("masks", "Finding the breasts", 0.2)
    writer.phase(0, scanned.phases[0].array)
    with background(1) as pool:
        # Much of that keeps only one core busy.
        loading = pool.submit(search)
        masking = pool.submit(otsu_mask, scanned.pre.array)
        anatomy = anatomy_with(given, scanned, segmenter)
        gains = estimate_gains(scanned, anatomy.tissues)
        loaded, otsu = loading.result(), masking.result()
    writer.volume("body", anatomy.body)
    writer.tissues(anatomy.tissues)
    writer.volume("breast-otsu", otsu == OTSU_BREAST)
    writer.volume("thorax-otsu", otsu == OTSU_THORAX)

    scanned = divided(scanned, gains)
    exam, motions, fallback = _registered(scanned, anatomy.breast, method, device, writer, stages)
    warnings = given_warnings(given) + anatomy.warnings + gains.warnings + fallback
    warnings += check_alignment(exam, anatomy.breast, motions)
    contrast = check_contrast(exam, anatomy.body)
    fgt = anatomy.fgt if "fgt" in given else without_vessels(anatomy.fgt, exam)
    lesions = given["lesions"].labels if "lesions" in given else None
    nipples, doubt = anatomy.nipples_lps_mm, anatomy.doubt
    masks = Masks(
        exam.grid, anatomy.body, anatomy.breast, fgt, lesions, nipples, doubt, {"breast", "fgt"} <= given.keys()
    )
    raw_posts = Arrays(phase.voxels for phase in scanned.posts)
    analysis = Analysis(exam, raw_posts, motions, contrast, masks, otsu, warnings=warnings, gains=gains.factors)
    if lesions is None and contrast.arrived and loaded is not None:
        analysis = _searched(analysis, anatomy, loaded, writer, stages)
    if analysis.masks.lesions is not None and "fgt" not in given:
        for lesion_id, region in lesion_regions(analysis.masks.lesions, exam.grid).items():
            if lesion_id not in analysis.doubtful:
                fgt[region.box][region.mask] = 0
    return replace(analysis, models=(*analysis.models, segmenter.info))


def _searched(analysis: Analysis, anatomy: Anatomy, search: LesionSearch, writer: Sink, stages: Stages) -> Analysis:
    """Add the heatmaps, the marks and the other candidates."""

    def on_heatmaps(heatmaps: dict[str, Volume]) -> None:
        writer.heatmaps(heatmaps)
        stages.begin("lesions", "Outlining lesions", 0.8)

    stages.begin("heatmaps", "Running the detectors", 0.62)
    detection, marks = search.run(analysis.exam, anatomy, analysis.otsu, on_heatmaps)
    masks = replace(analysis.masks, lesions=marks.lesions)
    writer.volume("candidates", candidate_labels(marks.candidates, masks.grid))
    regions = lesion_regions(marks.lesions, masks.grid)
    return replace(
        analysis,
        masks=masks,
        heatmaps=detection.heatmaps,
        boxes=detection.boxes,
        scores=lesion_scores(masks, detection.heatmaps["fused"]),
        models=search.models,
        warnings=analysis.warnings + detection.warnings + marks.warnings,
        candidates=marks.candidates,
        doubtful={lesion_id: mark_key(regions[lesion_id]) for lesion_id in marks.doubtful},
    )


def _registered(
    exam: DceExam, breast: Array, method: Method | None, device: torch.device, writer: Sink, stages: Stages
) -> tuple[DceExam, tuple[Motion | None, ...], tuple[str, ...]]:
    """The exam, each phase's motion, and a warning if the GPU had too little memory."""
    shelf = Shelf() if is_large(exam.grid.shape, len(exam.phases)) else None
    phases, motions = [exam.phases[0]], list[Motion | None]()

    def register_the_rest(device: torch.device, _: int) -> None:
        rest = replace(exam, phases=(exam.phases[0], *exam.phases[len(phases) :]))
        outcomes = register_phases(rest, breast, method, device) if method else None
        for index, phase in enumerate(rest.posts, start=len(phases)):
            if outcomes:
                share = (index - 1) / len(exam.posts)
                stages.begin("register", f"Registering phase {index} of {len(exam.posts)}", 0.3 + 0.3 * share)
            array, motion = next(outcomes) if outcomes else (phase.array, None)
            writer.phase(index, array)
            if motion and motion.applied:
                writer.raw_phase(index, phase.array)
                phase = Phase(shelf.put(array) if shelf else array, phase.time_s, phase.source)
            phases.append(phase)
            motions.append(motion)

    _, warnings = within_memory(register_the_rest, device, 1, "registration")
    return replace(exam, phases=tuple(phases)), tuple(motions), warnings
