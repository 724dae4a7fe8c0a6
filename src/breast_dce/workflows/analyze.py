"""One exam, from its files to a result folder."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress
from breast_dce.core.exam import DceExam
from breast_dce.core.findings import Findings
from breast_dce.core.threads import background
from breast_dce.io.load import AnyPath, exam_paths, load_standard
from breast_dce.io.result_folder import layout
from breast_dce.io.result_folder.edits import edited_files, kept_files, with_edits
from breast_dce.io.result_folder.writing import result_writer
from breast_dce.io.selection import Selection
from breast_dce.io.staging import is_empty, remove_on_commit, settle
from breast_dce.measure.review import apply_review
from breast_dce.workflows.measure import write_findings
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
    discard_edits: bool = False,
    on_progress: OnProgress | None = None,
) -> Findings:
    """Analyse a DICOM folder or zip, a 4D file, or 3D files in time order, and write the result folder ``output``.

    ``models`` are detectors, a malignancy model, graders and scales. They may be loaded already, on ``device``.
    Masks that were edited in an earlier result of the same exam are kept and measured, unless ``discard_edits``.
    Input that cannot be used raises ``InputError``, and leaves ``output`` as it was.
    """
    if register not in ("fast", "ants", "none"):
        raise InputError(f"There is no registration method '{register}'. Choose fast, ants or none.")
    paths, folder, stages = exam_paths(exam), Path(output), Stages(on_progress)
    _check_output(folder, paths)

    stages.begin("load", "Reading the exam", 0)
    tune_torch()
    with background(1) as pool:
        # Importing torch takes as long as reading an exam, so both happen at once.
        loading = pool.submit(load_standard, paths, selection)
        from breast_dce.imaging.registration.ants import require_ants
        from breast_dce.networks.device import choose_device
        from breast_dce.workflows.engine import run_engine
        from breast_dce.workflows.models import exam_models

        scanned, native_grid = loading.result()
    if register == "ants":
        require_ants()
    if not discard_edits:
        _check_edits_fit(folder, scanned)
    chosen = choose_device(device)
    # Loading waits for the engine, which does it while it finds the breasts.
    loaded = cache(partial(exam_models, models, scanned, chosen))

    with result_writer(folder, native_grid, stages.written) as writer:
        method = None if register == "none" else register
        analysis = run_engine(scanned, method, lambda: loaded().detectors, chosen, writer, stages)
        writer.proposal(analysis.masks)
        edits = {} if discard_edits else kept_files(folder)
        edited = apply_review(with_edits(analysis, edits)) if edits else analysis
        if assessors := loaded().assessors:
            stages.begin("assess", "Running the other models", 0.82)
            if scanned.plain_t1 and any(assessor.needs_plain_t1 for assessor in assessors):
                writer.plain_t1(scanned.plain_t1)
            edited = replace(edited, predictions=predict(edited, assessors))
        findings = write_findings(edited, writer, edits, stages)
        writer.record(analysis)
        # A reader may have saved a mask in the meantime.
        kept = {} if discard_edits else kept_files(folder)
        writer.working_copies(kept)
        if folder.exists():
            stale = set(layout.own_files(folder)) - {path.name for path in kept.values()}
            remove_on_commit(writer.stage, sorted(stale))
    stages.begin("done", "Done", 1)
    return findings


def tune_torch() -> None:
    """torch reads these when it is imported. A user's own values stand."""
    # By default its threads spin while they wait, which is ten times slower when the cores have other work.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Huge pages make a fresh volume several times quicker to fill, as numpy's already are.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def _check_output(folder: Path, paths: Sequence[Path]) -> None:
    if not folder.exists():
        return
    settle(folder)
    if not folder.is_dir() or not (is_empty(folder) or (folder / layout.RECORD).exists()):
        raise InputError(f"{folder} exists, and is not a result folder. Give a new or empty folder.")
    if not is_empty(folder):
        layout.read_record(folder)
    own = {(folder / name).resolve() for name in (".", *layout.own_files(folder))}
    if inside := [path for path in paths if path.resolve() in own]:
        raise InputError(f"{inside[0]} would be replaced by the result. Give another output folder.")


def _check_edits_fit(folder: Path, exam: DceExam) -> None:
    if (folder / layout.RECORD).exists():
        layout.check_fixed_masks(folder)
    edits = edited_files(folder)
    if edits and layout.read_record(folder)["fingerprint"] != layout.fingerprint(exam.phases[0].array):
        names = ", ".join(path.name for path in edits.values())
        raise InputError(
            f"{folder} holds edited masks ({names}) of another exam, or of another pre-contrast image. "
            "Give another output folder, or add --discard-edits to delete them."
        )
