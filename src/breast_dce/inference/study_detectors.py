"""The lesion study's heatmaps: a ResNet's sliding window, and a YOLO's boxes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from skimage.transform import resize

from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Array, Volume
from breast_dce.core.result import ModelInfo, YoloBox
from breast_dce.inference.study_slices import Field, StudySlice, Windows, check_exam, cut, exam_slices
from breast_dce.networks.patch_resnet import POSITIVE, PatchResNet, class_logits, resized
from breast_dce.networks.study_models import StudyDetectorCard, read_detector
from breast_dce.networks.yolo import find_boxes

_DOME = 1e-4
_FAINT_BOX = 0.1


@dataclass(frozen=True, eq=False)
class Found:
    """A slice's y-x heat, and the windows or boxes that it is made of, as rows of x0, y0, x1, y1 and score.

    A ResNet's heat is cut off at its best window's score. ``spline`` is not, and so shows where the peaks lie.
    """

    heat: Array
    predictions: Array
    spline: Array | None = None

    def peaked(self) -> Array:
        """The heat, with its flat tops domed just enough to have a peak."""
        assert self.spline is not None
        return self.heat * (1 + _DOME * (self.spline - self.heat - 1))


@dataclass(frozen=True, eq=False)
class SliceSearch:
    """``network`` is a PatchResNet or a YOLO, on the device."""

    network: Any
    field: Field
    input_px: int
    device: torch.device

    def __call__(self, one: StudySlice) -> Found:
        return self._slide(one) if isinstance(self.network, PatchResNet) else self._boxes(one)

    def _slide(self, one: StudySlice) -> Found:
        windows = Windows.sliding(one, self.field)
        counted = windows.in_breast(one.tissue)
        rows, columns = np.nonzero(counted)
        tops, lefts = windows.tops[rows], windows.lefts[columns]
        scores = np.zeros(counted.shape)
        if counted.any():
            patches = [cut(one.image, top, left, windows.side) for top, left in zip(tops, lefts, strict=True)]
            scores[counted] = class_logits(self.network, patches, self.input_px).double().softmax(dim=1)[:, POSITIVE]
        spline = resize(scores, one.tissue.shape, order=2, clip=False)
        predictions = np.column_stack([lefts, tops, lefts + windows.side, tops + windows.side, scores[counted]])
        return Found(spline.clip(scores.min(), scores.max()), predictions, spline)

    @torch.no_grad()
    def _boxes(self, one: StudySlice) -> Found:
        size_px = self.field.yolo_size_px(one, self.input_px)
        boxes = find_boxes(self.network, resized([one.image], size_px, self.device))[0]
        boxes[:, :4] *= np.tile(np.divide(one.tissue.shape, size_px)[::-1], 2)
        heat = np.zeros(one.tissue.shape)
        for *corners, confidence in boxes[::-1]:
            heat[box_pixels(corners)] = confidence
        return Found(heat, boxes)


def box_pixels(box: Any) -> tuple[slice, slice]:
    """The rows and columns of the pixels whose centres lie in x0, y0, x1, y1, and at least one."""
    left, top, right, bottom = (max(math.ceil(edge - 0.5), 0) for edge in box)
    return slice(top, max(bottom, top + 1)), slice(left, max(right, left + 1))


@dataclass(frozen=True, eq=False)
class StudyDetector:
    search: SliceSearch
    card: StudyDetectorCard
    info: ModelInfo

    @property
    def threshold(self) -> float:
        return self.card.threshold

    def check(self, exam: DceExam) -> None:
        check_exam(exam, self.card.fewest_phases, self.info.name)

    def heat(self, exam: DceExam, otsu: Array) -> tuple[Volume, tuple[YoloBox, ...]]:
        """Of a registered exam in standard axis order, with its Otsu labels. A ResNet has no boxes."""
        self.check(exam)
        heat, boxes = np.zeros(exam.grid.shape, np.float32), []
        for index, one in enumerate(exam_slices(exam, otsu, self.card.phases)):
            found = self.search(one)
            heat[index] = found.heat
            sure = found.predictions[found.predictions[:, 4] >= min(_FAINT_BOX, self.threshold)]
            for x0, y0, x1, y1, confidence in sure if self.info.kind == "yolo" else ():
                first, last = exam.grid.to_lps([(index, y0 - 0.5, x0 - 0.5), (index, y1 - 0.5, x1 - 0.5)]).tolist()
                boxes.append(YoloBox((tuple(first), tuple(last)), float(confidence)))
        return Volume(heat, exam.grid), tuple(boxes)


def load_study_detector(folder: str | Path, device: torch.device) -> StudyDetector:
    network, card, info = read_detector(folder)
    network.to(device, memory_format=torch.channels_last)
    return StudyDetector(
        SliceSearch(network, Field(card.field_mm, card.whole_slices), card.input_px, device), card, info
    )
