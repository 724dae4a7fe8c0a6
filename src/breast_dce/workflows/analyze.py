"""One exam, from its files to a result folder."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress
from breast_dce.core.findings import Findings
from breast_dce.core.threads import background
from breast_dce.io.load import AnyPath, exam_paths, load_standard
from breast_dce.io.masks.given import read_given_masks
from breast_dce.io.masks.paths import MaskPaths
from breast_dce.io.masks.roles import Role, parse_roles
from breast_dce.io.result_folder import layout
from breast_dce.io.result_folder.edited_masks import with_edits
from breast_dce.io.result_folder.edits import file_warnings, kept_files, unused_masks
from breast_dce.io.result_folder.identity import edits_sha256, file_digests
from breast_dce.io.result_folder.replacing import check_may_replace, check_output
from breast_dce.io.result_folder.writing import MaskSources, ResultWriter, result_writer
from breast_dce.io.selection import Selection
from breast_dce.io.staging import remove_on_commit
from breast_dce.measure.review import apply_review
from breast_dce.workflows.measure import measure_and_render
from breast_dce.workflows.predict import predict
from breast_dce.workflows.stages import Stages

if TYPE_CHECKING:
    from breast_dce.workflows.models import Models


def analyze(
    exam: AnyPath | Sequence[AnyPath],
    output: AnyPath,
    *,
    register: Literal["fast", "ants", "none"] = "fast",
    models: AnyPath | Sequence[AnyPath] | Models = (),
    device: str = "auto",
    selection: Selection | None = None,
    lesions: AnyPath | None = None,
    breast: AnyPath | None = None,
    fgt: AnyPath | None = None,
    segments: Mapping[str, Role] | None = None,
    overwrite: bool = False,
    discard_edits: bool = False,
    on_progress: OnProgress | None = None,
) -> Findings:
    """Analyse a DICOM folder or zip, a 4D file, or 3D files in time order, and write the result folder ``output``.

    ``models`` are a tissue segmenter, detectors, a candidate classifier, a malignancy model, graders and scales. They
    may be loaded already, on ``device``.
    ``lesions``, ``breast`` and ``fgt`` are mask files on any grid, which take the place of the automatic masks.
    ``segments`` says what a segment is where its name does not, as in ``{"Spot A": "lesion", "Clip": "ignore"}``.

    Masks that were edited in an earlier result of the same exam are kept and measured, unless ``discard_edits``.
    The result of another exam is replaced only with ``overwrite`` or, if it was edited, with ``discard_edits``.
    Input that cannot be used raises ``InputError``, and leaves ``output`` as it was.
    """
    if register not in ("fast", "ants", "none"):
        raise InputError(f"There is no registration method '{register}'. Choose fast, ants or none.")
    paths, folder, stages = exam_paths(exam), Path(output), Stages(on_progress)
    roles = parse_roles(f"{name}={role}" for name, role in (segments or {}).items())
    masks = MaskPaths(_path(lesions), _path(breast), _path(fgt), roles)
    masks.check()
    check_output(folder, [*paths, *masks.present().values()])

    stages.begin("load", "Reading the exam", 0)
    tune_torch()
    with background(1) as pool:
        # Importing torch takes as long as reading an exam, so both happen at once.
        loading = pool.submit(load_standard, paths, selection)
        from breast_dce.imaging.registration.ants import require_ants
        from breast_dce.networks.device import choose_device
        from breast_dce.workflows.engine import run_engine
        from breast_dce.workflows.models import Models, checked_models, load_models, model_names, named_segmenter

        scanned, native_grid = loading.result()
    if register == "ants":
        require_ants()
    given = read_given_masks(masks, scanned)
    if not discard_edits:
        check_may_replace(folder, scanned, given, overwrite)
    chosen = choose_device(device)
    segmenter = models.segmenter if isinstance(models, Models) else named_segmenter(model_names(models), chosen)

    @cache
    def loaded() -> Models:
        """Load the other models. The engine calls this while it finds the breasts."""
        ready = models if isinstance(models, Models) else load_models(model_names(models), chosen, segmenter)
        return checked_models(ready, scanned)

    def keep_edits(writer: ResultWriter) -> None:
        """A reader may have saved a mask in the meantime, or another run its result."""
        if not discard_edits:
            check_may_replace(folder, scanned, given, overwrite)
        kept = {} if discard_edits else kept_files(folder)
        writer.working_copies(kept)
        if folder.exists():
            saved = {path.name for path in layout.saved_files(folder)["nipples"]}
            stale = {*layout.own_files(folder), *saved} - {path.name for path in kept.values()}
            remove_on_commit(writer.stage, sorted(stale))

    with result_writer(folder, native_grid, stages.written, keep_edits) as writer:
        method = None if register == "none" else register
        analysis = run_engine(scanned, method, segmenter, lambda: loaded().search, chosen, writer, stages, given)
        writer.proposal(analysis.masks)
        edits, unused = {} if discard_edits else kept_files(folder), unused_masks(folder)
        digests = file_digests(edits)
        edited, notes = with_edits(analysis, edits) if edits else (analysis, [])
        edited = apply_review(replace(edited, warnings=edited.warnings + file_warnings([], unused)))
        if assessors := loaded().assessors:
            stages.begin("assess", "Running the other models", 0.82)
            if scanned.plain_t1 and any(assessor.needs_plain_t1 for assessor in assessors):
                writer.plain_t1(scanned.plain_t1)
            edited = replace(edited, predictions=predict(edited, assessors))
        notes = [*(note for mask in given.values() for note in mask.notes), *notes]
        findings, report = measure_and_render(edited, writer, stages)
        digest = edits_sha256(digests, writer.stage / layout.AUTOMATIC, unused)
        sources = MaskSources(sorted(edits), sorted(given), notes, unused, digest)
        writer.summary(findings, report, sources, stages.timings_s())
        writer.record(analysis, given)
    stages.begin("done", "Done", 1)
    return findings


def tune_torch() -> None:
    """torch reads these when it is imported. A user's own values stand."""
    # By default its threads spin while they wait, which is ten times slower when the cores have other work.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Huge pages make a fresh volume several times quicker to fill, as numpy's already are.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def _path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)
