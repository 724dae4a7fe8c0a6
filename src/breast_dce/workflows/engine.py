"""The stages of an analysis that need torch, in order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import torch

from breast_dce.core.exam import Arrays, DceExam, Phase
from breast_dce.core.grid import Array, Volume
from breast_dce.core.masks import OTSU_BREAST, OTSU_THORAX, Masks
from breast_dce.core.result import Analysis, Motion
from breast_dce.core.threads import background
from breast_dce.imaging.contrast import check_contrast
from breast_dce.imaging.otsu import otsu_mask
from breast_dce.imaging.registration.phases import Method, check_alignment, register_phases
from breast_dce.inference.candidates import find_lesions
from breast_dce.inference.heatmaps import Detectors, detect
from breast_dce.io.masks.given import GivenMasks
from breast_dce.io.shelf import Shelf, is_large
from breast_dce.measure.regions import voxel_indices
from breast_dce.measure.scores import lesion_scores
from breast_dce.networks.fallback import within_memory
from breast_dce.workflows.given_masks import anatomy_with, given_warnings, tissue_with
from breast_dce.workflows.stages import Stages


class Sink(Protocol):
    def phase(self, index: int, array: Array) -> None: ...

    def raw_phase(self, index: int, array: Array) -> None: ...

    def volume(self, name: str, array: Array) -> None: ...

    def heatmaps(self, heatmaps: dict[str, Volume]) -> None: ...


@torch.inference_mode()
def run_engine(
    scanned: DceExam,
    method: Method | None,
    detectors: Callable[[], Detectors | None],
    device: torch.device,
    writer: Sink,
    stages: Stages,
    given: GivenMasks | None = None,
) -> Analysis:
    """Analyse an exam in standard order. Each result goes to the writer as soon as it is final.

    ``detectors`` is called while the breasts are being found. If it gives None, lesions are not looked for.
    Nor are they if they are among the ``given`` masks, each of which takes the place of the automatic one.
    """
    given = given or {}
    stages.begin("masks", "Finding the breasts", 0.2)
    writer.phase(0, scanned.phases[0].array)
    with background(1) as pool:
        # Finding the breasts keeps only one core busy.
        loading = pool.submit(detectors)
        masking = pool.submit(otsu_mask, scanned.pre.array)
        anatomy = anatomy_with(given, scanned)
        loaded, otsu = loading.result(), masking.result()
    writer.volume("body", anatomy.body)
    writer.volume("breast-otsu", otsu == OTSU_BREAST)
    writer.volume("thorax-otsu", otsu == OTSU_THORAX)

    exam, motions, fallback = _registered(scanned, anatomy.breast, method, device, writer, stages)
    warnings = given_warnings(given) + anatomy.warnings + fallback + check_alignment(exam, anatomy.breast, motions)

    stages.begin("masks", "Finding fibroglandular tissue", 0.6)
    with background(1) as pool:
        # Much of it keeps only one core busy, and so does much of the search for lesions.
        segmenting = pool.submit(tissue_with, given, exam, anatomy)
        contrast, detection, lesions = check_contrast(exam, anatomy.body), None, None
        if "lesions" in given:
            lesions = given["lesions"].labels
        elif contrast.arrived and loaded is not None:
            stages.begin("heatmaps", "Running the detectors", 0.65)
            detection = detect(exam, anatomy.breast, loaded, otsu)
            writer.heatmaps(detection.heatmaps)
            stages.begin("lesions", "Outlining lesions", 0.8)
            lesions, left_out = find_lesions(exam, anatomy, detection.heatmaps["fused"], detection.threshold)
            warnings += detection.warnings + left_out
        tissue = segmenting.result()
    masks = Masks(exam.grid, anatomy.body, tissue.breast, tissue.fgt, lesions, anatomy.nipples_lps_mm)
    raw_posts = Arrays(phase.voxels for phase in scanned.posts)
    analysis = Analysis(exam, raw_posts, motions, contrast, masks, otsu, warnings=warnings + tissue.warnings)
    if lesions is None:
        return analysis
    # Lesions are sought in a more generous mask than is measured in. One that lies beyond still has its side.
    marked = voxel_indices(lesions)
    masks.breast[marked] = anatomy.breast[marked]
    if "fgt" not in given:
        masks.fgt[marked] = 0
    if detection is None:
        return analysis
    scores = lesion_scores(masks, detection.heatmaps["fused"])
    return replace(analysis, heatmaps=detection.heatmaps, boxes=detection.boxes, scores=scores, models=detection.models)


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
