"""Where an exam looks like a lesion, according to a ResNet, a YOLO and both together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from scipy import ndimage

from breast_dce.core.errors import InputError
from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Array, Box, Volume, bounding_box
from breast_dce.core.orientation import slice_axis
from breast_dce.core.result import ModelInfo, YoloBox
from breast_dce.imaging.otsu import otsu_mask
from breast_dce.imaging.resample import as_tensor, resample
from breast_dce.inference.planes import Plane
from breast_dce.inference.slice_heat import CELL_PX, SliceDetector, fuse
from breast_dce.measure.timing import early_and_late_of
from breast_dce.networks.fallback import within_memory
from breast_dce.networks.inputs import PIXEL_MM, tissue_level
from breast_dce.networks.model_folder import STUDY_RESNET, STUDY_YOLO, load_model, model_task

if TYPE_CHECKING:
    from breast_dce.inference.study_detectors import StudyDetector

CELL_MM = CELL_PX * PIXEL_MM
"""The side of a heatmap's voxels, and so the step between the slices that the networks see."""
_MARGIN_MM = 8.0
_SEARCHED_MARGIN_CELLS = 2
_LEVEL_SAMPLE_STEP = 7
_SLICES_PER_BATCH = 4
_FAINT = 0.1
"""Less heat than this is not worth a look in a second plane. Up to twice as much is faded in."""
_Found = tuple[Array, tuple[YoloBox, ...]]


@dataclass(frozen=True, eq=False)
class Detectors:
    """Both networks, ready on their device."""

    resnet: SliceDetector | StudyDetector
    yolo: SliceDetector | StudyDetector
    models: tuple[ModelInfo, ...]
    threshold: float
    device: torch.device


@dataclass(frozen=True, eq=False)
class Detection:
    """``heatmaps`` maps "resnet", "yolo" and "fused" to volumes from 0 to 1 on one grid around the breasts.

    A peak of the fused heatmap above ``threshold`` is a candidate of any shape. A small mass needs less.
    """

    heatmaps: dict[str, Volume]
    boxes: tuple[YoloBox, ...]
    models: tuple[ModelInfo, ...]
    threshold: float
    warnings: tuple[str, ...] = ()


def load_detectors(models: Sequence[str | Path], device: torch.device) -> Detectors:
    """The starter models, each replaced by a given model of its kind."""
    given: dict[str, _Loaded] = {}
    for name in models:
        model = _load(name, device)
        if (other := given.setdefault(model.info.kind, model)).info.sha256 != model.info.sha256:
            raise InputError(
                f"'{other.info.name}' and '{model.info.name}' are both {model.info.kind} detectors. "
                "Give at most one ResNet and one YOLO."
            )
    resnet, yolo = (given.get(kind) or _load(f"starter-{kind}", device) for kind in ("resnet", "yolo"))
    threshold = fuse(resnet.threshold, yolo.threshold)
    return Detectors(resnet.detector, yolo.detector, (resnet.info, yolo.info), threshold, device)


class _Loaded(NamedTuple):
    detector: SliceDetector | StudyDetector
    info: ModelInfo
    threshold: float


def _load(name: str | Path, device: torch.device) -> _Loaded:
    if model_task(name) in (STUDY_RESNET, STUDY_YOLO):
        from breast_dce.inference.study_detectors import load_study_detector

        study = load_study_detector(name, device)
        return _Loaded(study, study.info, study.threshold)
    model = load_model(name)
    detector = SliceDetector(model.network, model.info.kind, device)
    detector.warm_up()
    return _Loaded(detector, model.info, model.card.threshold)


def detect(exam: DceExam, breast: Array, detectors: Detectors, otsu: Array | None = None) -> Detection:
    """Heatmaps of a registered exam in standard axis order. ``breast`` is non-zero in the breasts, on its grid.

    A detector of the study needs the exam's Otsu labels, which are made here unless they are given.
    """
    if not breast.any():
        raise InputError("The breast mask is empty, so no lesion can be looked for. Check that this is a breast exam.")
    box = bounding_box(breast, _MARGIN_MM / exam.grid.spacing_mm)
    source = exam.grid.cropped(box)
    grid = source.respaced(CELL_MM)
    inside = resample(Volume(breast[box], source), grid, labels=True) != 0
    searched = ndimage.binary_dilation(inside, iterations=_SEARCHED_MARGIN_CELLS)

    found: dict[str, _Found] = {}
    own: dict[str, SliceDetector] = {}
    for kind, detector in (("resnet", detectors.resnet), ("yolo", detectors.yolo)):
        if isinstance(detector, SliceDetector):
            own[kind] = detector
        else:
            otsu = otsu_mask(exam.pre.array) if otsu is None else otsu
            fine, boxes = detector.heat(exam, otsu)
            found[kind] = resample(fine, grid).clip(0, 1) * searched, boxes
    run = partial(_scan, exam, breast, box, Volume(searched, grid), own)
    scanned, warnings = within_memory(run, detectors.device, _SLICES_PER_BATCH, "the detectors")
    found |= scanned

    (resnet, _), (yolo, boxes) = found["resnet"], found["yolo"]
    heat = {"resnet": resnet, "yolo": yolo, "fused": fuse(resnet, yolo)}
    heatmaps = {name: Volume(np.ascontiguousarray(values), grid) for name, values in heat.items()}
    return Detection(heatmaps, boxes, detectors.models, detectors.threshold, warnings)


def _scan(
    exam: DceExam,
    breast: Array,
    box: Box,
    area: Volume,
    detectors: dict[str, SliceDetector],
    device: torch.device,
    batch: int,
) -> dict[str, _Found]:
    """What each detector finds in the mask ``area``, whose grid covers the exam's ``box``."""
    early, late = early_and_late_of(exam.phases)
    arrays = [exam.phases[index].array[box] for index in (0, early, late or early)]
    level = tissue_level(arrays[0][breast[box] != 0][::_LEVEL_SAMPLE_STEP])
    phases = [as_tensor(array, device) for array in arrays]
    cut = partial(Plane, phases, level, exam.grid.cropped(box), area.grid, area.array)

    scanned = slice_axis(exam.grid)
    plane = cut(scanned)
    found: dict[str, _Found] = {}
    if "yolo" in detectors:
        heat, boxes = plane.scan(detectors["yolo"].on(device), area.array, batch)
        # A lesion goes on from slice to slice, and a chance finding does not.
        found["yolo"] = ndimage.convolve1d(heat, [0.25, 0.5, 0.25], axis=scanned) * area.array, tuple(boxes)
    if "resnet" in detectors:
        resnet = detectors["resnet"].on(device)
        first, _ = plane.scan(resnet, area.array, batch)
        # A vessel that crosses one plane looks like a small mass there, but like a line in another.
        second, _ = cut(2 if scanned == 0 else 0).scan(resnet, first > _FAINT, batch)
        found["resnet"] = np.sqrt(first * second) * (first / _FAINT - 1).clip(0, 1), ()
    return found
