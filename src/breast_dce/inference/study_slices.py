"""Slices as the lesion study sees them, and its windows on them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Array
from breast_dce.core.masks import OTSU_BREAST
from breast_dce.core.orientation import slice_axis
from breast_dce.networks.inputs import tissue_level
from breast_dce.networks.study_models import slice_image

WHOLE_SLICE_MM = 240
"""A narrower image cannot show both breasts. It counts as a piece cut from one."""
PATCHES_ACROSS = 8


@dataclass(frozen=True, eq=False)
class StudySlice:
    """``image`` is 8-bit (3, y, x). ``tissue`` holds the Otsu labels, and is all breast in a cut-out."""

    image: Array
    tissue: Array
    mm_per_px: float

    @property
    def width_mm(self) -> float:
        return self.tissue.shape[1] * self.mm_per_px


@dataclass(frozen=True)
class Field:
    """The width that the study's sizes are shares of: that of each whole slice if ``own``, and else ``width_mm``."""

    width_mm: float
    own: bool

    def width_px(self, one: StudySlice) -> float:
        return (one.width_mm if self.own and one.width_mm >= WHOLE_SLICE_MM else self.width_mm) / one.mm_per_px

    def patch_px(self, one: StudySlice) -> int:
        return min(max(round(self.width_px(one) / PATCHES_ACROSS), 2), *one.tissue.shape)

    def yolo_size_px(self, one: StudySlice, input_px: int) -> tuple[int, int]:
        rows, columns = (max(round(side * input_px / self.width_px(one)), 1) for side in one.tissue.shape)
        return rows, columns


@dataclass(frozen=True, eq=False)
class Windows:
    """A square at each pair of a top and a left edge."""

    tops: Array
    lefts: Array
    side: int

    @staticmethod
    def sliding(one: StudySlice, field: Field) -> Windows:
        """Half a patch apart from edge to edge, which makes 15 across a whole slice."""
        side, stride = field.patch_px(one), field.width_px(one) / PATCHES_ACROSS / 2
        tops, lefts = (
            np.linspace(0, size - side, max(round(size / stride) - 1, 1)).round().astype(int)
            for size in one.tissue.shape
        )
        return Windows(tops, lefts, side)

    def counts(self, mask: Array) -> Array:
        """How many of the mask's pixels each window holds."""
        above = np.pad(mask.cumsum(axis=0, dtype=np.int32), ((1, 0), (1, 0)))
        before = (above[self.tops + self.side] - above[self.tops]).cumsum(axis=1)
        return before[:, self.lefts + self.side] - before[:, self.lefts]

    def in_breast(self, tissue: Array) -> Array:
        """Whether each window's centre lies in the breast mask."""
        return tissue[np.ix_(self.tops + self.side // 2, self.lefts + self.side // 2)] == OTSU_BREAST


def cut(image: Array, top: int, left: int, side: int) -> Array:
    return image[:, top : top + side, left : left + side]


def check_exam(exam: DceExam, fewest_phases: int, name: str) -> None:
    """Refuse an exam in standard axis order that cannot supply a published detector's inputs."""
    if len(exam.posts) < fewest_phases:
        reason = f"it takes {fewest_phases} post-contrast phases, and the exam has {len(exam.posts)}"
    elif slice_axis(exam.grid) != 0 or exam.grid.shape[2] * exam.grid.spacing_mm[2] < WHOLE_SLICE_MM:
        reason = f"the study's method needs axial slices of both breasts, at least {WHOLE_SLICE_MM} mm wide"
    else:
        return
    raise InputError(f"The model '{name}' cannot search this exam: {reason}. Leave it out, to use the starter models.")


def exam_slices(exam: DceExam, otsu: Array, phases: int) -> Iterator[StudySlice]:
    """The slices of a registered exam that has passed ``check_exam``, made of its first post-contrast phases."""
    pre, mm_per_px = exam.pre.array, float(exam.grid.spacing_mm[2])
    level = tissue_level(pre[:, ::3, ::3][otsu[:, ::3, ::3] == OTSU_BREAST])
    for index, tissue in enumerate(otsu):
        posts = [phase.array[index] for phase in exam.posts[:phases]]
        yield StudySlice(slice_image(pre[index], posts, level), tissue, mm_per_px)
