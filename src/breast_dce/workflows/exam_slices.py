"""An exam's labelled slices and lesion crops, as the files of a cache folder."""

from __future__ import annotations

import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Array, Volume, bounding_box
from breast_dce.core.orientation import slice_axis
from breast_dce.core.result import Analysis
from breast_dce.imaging.resample import resample
from breast_dce.inference.lesion_crops import crop_pixel_mm, lesion_crops, phase_step_s
from breast_dce.io.cohort import ExamRow
from breast_dce.io.slice_table import SliceRow
from breast_dce.measure.regions import Region, label_map
from breast_dce.measure.timing import early_and_late_of
from breast_dce.networks.inputs import tissue_level
from breast_dce.workflows.prepare import analyse_row

_INDEX = "index.json"
_FIRST_POSTS = 3


def are_boxes(lesions: list[Region]) -> bool:
    """Boxes tell where lesions are, but not their outlines."""
    return bool(lesions) and all(lesion.mask.all() for lesion in lesions)


def write_slices(row: ExamRow, folder: Path, device: torch.device, background_share: float, as_scanned: bool) -> None:
    """Whole slices with square pixels, in units of the tissue level that inference uses."""
    analysis, lesions = _labelled(row, folder, device)
    exam, breast = analysis.exam, analysis.masks.breast
    early, late = early_and_late_of(exam.phases)
    phases = {"pre": 0, "early": early, "late": late or early}
    phases |= {f"post{index}": index for index in range(1, min(_FIRST_POSTS, len(exam.posts)) + 1)}
    volumes = {f"phase{index}": exam.phases[index].array for index in phases.values()}
    masks = {"otsu": analysis.otsu, "breast": breast, "lesion": label_map(lesions, exam.grid)}
    level = tissue_level(exam.pre.array[breast != 0][::7])

    axis = slice_axis(exam.grid) if as_scanned else 0
    mm_per_px = float(np.delete(exam.grid.spacing_mm, axis).min())
    entries = []
    for index in _chosen(masks["lesion"], breast, axis, background_share):
        plane = tuple(slice(index, index + 1) if one == axis else slice(None) for one in range(3))
        source = exam.grid.cropped(plane)
        grid = source.respaced(np.where(np.arange(3) == axis, source.spacing_mm, mm_per_px))
        images = {}
        for name, volume in (volumes | masks).items():
            image = volume[plane]
            if grid.shape != source.shape:
                image = resample(Volume(image, source), grid, labels=name in masks)
            images[name] = (image if name in masks else (image / level).astype(np.float16)).squeeze(axis)
            np.save(folder / f"{index}-{name}.npy", images[name])
        names = {name: f"phase{phase}" for name, phase in phases.items()} | {name: name for name in masks}
        if are_boxes(lesions):
            del names["lesion"]
        files = {channel: f"{index}-{name}.npy" for channel, name in names.items()}
        entries.append({"slice": index, "images": files, "boxes": _boxes(images["lesion"])})
    _write_index(folder, entries, mm_per_px, analysis)


def write_crops(row: ExamRow, folder: Path, device: torch.device) -> None:
    """Those of the largest lesion, which is taken to be the one that the exam's label speaks of."""
    analysis, lesions = _labelled(row, folder, device)
    exam, entries = analysis.exam, []
    for index, crop in enumerate(lesion_crops(exam, lesions[0], len(exam.posts)) if lesions else ()):
        files = {f"sub{phase}": f"{index}-sub{phase}.npy" for phase in range(1, len(crop) + 1)}
        for name, image in zip(files.values(), crop, strict=True):
            np.save(folder / name, image)
        entries.append({"slice": index, "images": files, "boxes": []})
    _write_index(folder, entries, crop_pixel_mm(exam.grid), analysis)


def read_slices(row: ExamRow, folder: Path) -> list[SliceRow]:
    """What either function wrote."""
    index = json.loads((folder / _INDEX).read_bytes())
    blank = SliceRow(row.number, row.patient, "", {}, index["mm_per_px"], (), row.columns, row.id, index["step_s"])
    boxed = row.has_boxes
    return [
        replace(
            blank,
            slice=f"{row.id}/{entry['slice']}",
            images={
                channel: folder / name for channel, name in entry["images"].items() if channel != "lesion" or not boxed
            },
            boxes_px=tuple(map(tuple, entry["boxes"])),
        )
        for entry in index["slices"]
    ]


def _labelled(row: ExamRow, folder: Path, device: torch.device) -> tuple[Analysis, list[Region]]:
    assert row.lesions is not None
    analysis, lesions = analyse_row(row, folder, device)
    if not analysis.exam.posts:
        raise InputError("the exam has no post-contrast phase")
    if not analysis.masks.breast.any():
        raise InputError("no breast was found in the exam")
    return analysis, lesions


def _chosen(lesions: Array, breast: Array, axis: int, background_share: float) -> list[int]:
    """Every slice with a lesion, and others spread evenly through the breasts, amounting to a share of the volume."""
    others = tuple(one for one in range(3) if one != axis)
    marked = lesions.any(axis=others)
    free = np.flatnonzero(~marked & (breast.any(axis=others) | (background_share >= 1)))
    count = min(math.ceil(background_share * lesions.shape[axis]), len(free))
    spread = free[((np.arange(count) + 0.5) * len(free) / max(count, 1)).astype(int)]
    return sorted([*np.flatnonzero(marked).tolist(), *spread.tolist()])


def _boxes(labels: Array) -> list[tuple[int, ...]]:
    boxes = (bounding_box(labels[None] == label) for label in np.unique(labels[labels > 0]))
    return [(x.start, y.start, x.stop, y.stop) for _, y, x in boxes]


def _write_index(folder: Path, entries: list[dict[str, object]], mm_per_px: float, analysis: Analysis) -> None:
    index = {"mm_per_px": mm_per_px, "step_s": phase_step_s(analysis.exam), "slices": entries}
    (folder / _INDEX).write_text(json.dumps(index), encoding="utf-8")
