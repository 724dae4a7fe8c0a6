"""Opening a result folder."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.core.exam import Arrays, DceExam, Phase, Voxels
from breast_dce.core.grid import Array, Grid, Volume
from breast_dce.core.masks import Masks
from breast_dce.core.orientation import Reorientation, standardized
from breast_dce.core.result import Analysis, Contrast, ModelInfo, Motion, YoloBox
from breast_dce.core.threads import background
from breast_dce.io.nifti import read_volume
from breast_dce.io.result_folder.borrowed import record_and_images
from breast_dce.io.result_folder.candidates import recorded_candidates
from breast_dce.io.result_folder.choice import recorded_timing
from breast_dce.io.result_folder.edited_masks import read_nipples, with_edits
from breast_dce.io.result_folder.edits import edited_files, file_warnings, missing_files, unused_masks
from breast_dce.io.result_folder.identity import check_record_unchanged, record_sha256
from breast_dce.io.result_folder.layout import AUTOMATIC, NIPPLES, PLAIN_T1, has_lesion_proposal
from breast_dce.io.result_folder.predictions import read_predictions
from breast_dce.io.shelf import is_large
from breast_dce.measure.review import apply_review

_READERS = 4


def read_analysis(folder: str | Path) -> Analysis:
    """Everything in a result folder, with the reader's edits and decisions, in standard axis order."""
    return apply_review(read_as_edited(Path(folder))[0])


def read_lean(folder: Path) -> Analysis:
    """The same for a job that ends soon: a large exam's phases stay in the folder, and are mapped when used."""
    return apply_review(read_as_edited(folder, lean=True)[0])


def read_as_edited(folder: Path, *, lean: bool = False) -> tuple[Analysis, Grid, list[str]]:
    """The same with what the reader rejected still in place.

    Also returns the grid in the files' own axis order, and the notes that say what each edited segment became.
    """
    before = record_sha256(folder)
    try:
        automatic, native_grid = _read_automatic(folder, lean)
        analysis, notes = with_edits(automatic, edited_files(folder))
    finally:
        # If another analysis went in meanwhile, the files were partly its own, and may have caused an error.
        check_record_unchanged(folder, before)
    return analysis, native_grid, notes


def _read_automatic(folder: Path, lean: bool) -> tuple[Analysis, Grid]:
    record, images = record_and_images(folder)
    motions = tuple(Motion(**motion) if motion else None for motion in record["motion"])
    posts = [f"phase-{index}.nii" for index in range(1, len(record["phases"]))]
    raws = [f"raw-{index}.nii" for index, motion in enumerate(motions, start=1) if motion and motion.applied]
    names = ["phase-0.nii", "body.nii.gz", "breast-otsu.nii.gz", "thorax-otsu.nii.gz"]
    names += [f"{AUTOMATIC}/{name}.nii.gz" for name in ("breast", "fgt")]
    if has_lesion_proposal(record):
        names.append(f"{AUTOMATIC}/lesions.nii.gz")
    if listed := record.get("candidates"):
        names.append("candidates.nii.gz")
    names += [f"heatmap-{name}.nii.gz" for name in record["heatmaps"]]
    if not (lean and is_large(_read(images / "phase-0.nii", mapped=True)[1].shape, 1 + len(posts))):
        names = posts + raws + names

    def path(name: str) -> Path:
        return (images if name.startswith(("phase-", "raw-")) else folder) / name

    with background(_READERS) as pool:
        files = dict(zip(names, pool.map(_read, map(path, names)), strict=True))
    pre, native_grid = files["phase-0.nii"]

    def on_grid(name: str) -> Array:
        volume, _ = files.get(name) or _read(path(name), mapped=True)
        if not volume.grid.matches(pre.grid):
            raise InputError(f"{path(name)} does not lie on the voxels of phase-0. Analyse the exam again.")
        return volume.array

    def image(name: str) -> Array:
        return on_grid(name) if name in raws else on_grid(name).astype(np.float32, copy=False)

    voxels: dict[str, Voxels] = {name: image(name) if name in files else partial(image, name) for name in posts + raws}
    phases = tuple(
        Phase(voxels.get(f"phase-{index}.nii", pre.array), phase["time_s"], phase["source"], recorded_timing(record))
        for index, phase in enumerate(record["phases"])
    )
    raw_posts = Arrays(voxels.get(f"raw-{index}.nii", phases[index].voxels) for index in range(1, len(phases)))
    masks = Masks(
        grid=pre.grid,
        body=on_grid("body.nii.gz"),
        breast=on_grid(f"{AUTOMATIC}/breast.nii.gz"),
        fgt=on_grid(f"{AUTOMATIC}/fgt.nii.gz"),
        lesions=on_grid(f"{AUTOMATIC}/lesions.nii.gz") if has_lesion_proposal(record) else None,
        nipples_lps_mm=read_nipples(folder / AUTOMATIC / NIPPLES),
        doubt=record.get("mask_doubt"),
        checked={"breast", "fgt"} <= record.get("given", {}).keys(),
    )
    candidates = None if listed is None else ()
    automatic = Analysis(
        exam=DceExam(pre.grid, phases, _plain_t1(images), tuple(record["exam_warnings"]), record["origin"]),
        raw_posts=raw_posts,
        motion=motions,
        contrast=Contrast(**record["contrast"]),
        masks=masks,
        otsu=on_grid("breast-otsu.nii.gz") + 2 * on_grid("thorax-otsu.nii.gz"),
        heatmaps={name: files[f"heatmap-{name}.nii.gz"][0] for name in record["heatmaps"]},
        boxes=tuple(YoloBox((tuple(box[:3]), tuple(box[3:6])), box[6]) for box in record["yolo_boxes"]),
        models=tuple(ModelInfo(**model) for model in record["models"]),
        warnings=(*record["warnings"], *file_warnings(missing_files(folder), unused_masks(folder))),
        predictions=read_predictions(folder),
        candidates=recorded_candidates(listed, on_grid("candidates.nii.gz"), pre.grid) if listed else candidates,
        doubtful={int(lesion_id): key for lesion_id, key in record.get("doubtful_marks", {}).items()},
        gains=None if record.get("gains") is None else tuple(record["gains"]),
    )
    return automatic, native_grid


def read_automatic_mask(folder: Path, name: str) -> Array:
    return _read(folder / AUTOMATIC / f"{name}.nii.gz")[0].array


def _plain_t1(folder: Path) -> Volume | None:
    if not (folder / PLAIN_T1).is_file():
        return None
    volume = read_volume(folder / PLAIN_T1)
    return Volume(volume.array.astype(np.float32), volume.grid)


def _read(path: Path, mapped: bool = False) -> tuple[Volume, Grid]:
    if not path.is_file():
        raise InputError(f"The result folder lacks {path}. Restore the file, or analyse the exam again.")
    volume = read_volume(path, mapped=mapped)
    if mapped:
        turn = Reorientation.to_standard(volume.grid)
        return Volume(turn.array(volume.array), turn.grid(volume.grid)), volume.grid
    return standardized(volume), volume.grid
