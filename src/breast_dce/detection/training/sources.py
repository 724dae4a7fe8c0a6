"""The exams that hosts are cut from: real dynamic exams, single T1 volumes, and the phantom."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from breast_dce.anatomy.masks import Anatomy, anatomy_of, sides_of_columns
from breast_dce.anatomy.segmenter import Segmenter
from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Array, Box, Volume, bounding_box
from breast_dce.core.masks import SIDE_LABELS
from breast_dce.core.orientation import Reorientation
from breast_dce.core.tissues import Tissue, is_any
from breast_dce.detection.training.host import Host, Truth
from breast_dce.detection.zones import find_zones
from breast_dce.imaging.resample import resample, smoothed
from breast_dce.measure.timing import early_and_late_of
from breast_dce.phantom import PhantomLesion, PhantomSpec, make_phantom

UNKNOWN_MARGIN_MM = 4.0
"""The smoothing that widens a lesion to the tissue beside it, which may hold more of it."""


@dataclass(frozen=True, eq=False)
class Source:
    """A registered exam or a single T1, with its anatomy. ``lesions`` is a mask, of all lesions if ``is_complete``."""

    exam: DceExam
    anatomy: Anatomy
    lesions: Array
    is_complete: bool = True

    @property
    def sides(self) -> list[int]:
        """List the ``SIDE_LABELS`` that have a breast."""
        return [label for label in SIDE_LABELS.values() if (self.anatomy.breast[::2, ::2, ::2] == label).any()]

    @property
    def is_dynamic(self) -> bool:
        return bool(self.exam.posts)

    def host(self, side: int, rng: Generator, *, varied: bool) -> Host:
        """Cut out one breast with its axilla. If ``varied``, it is cropped at random, and often gets thick slices."""
        exam, tissues, midline = self.exam, self.anatomy.tissues, self.anatomy.midline
        zones = find_zones(tissues, midline)
        box = exam.grid.box_over(tissues.grid, _around(zones.breasts, side, midline, rng, varied))
        source = grid = exam.grid.cropped(box)
        if varied and rng.random() < 0.45:
            spacing_mm = grid.spacing_mm
            spacing_mm[rng.choice([0, 2])] = rng.uniform(1.5, 3)
            grid = grid.respaced(np.maximum(spacing_mm, grid.spacing_mm))
        early, late = early_and_late_of(exam.phases) if self.is_dynamic else (0, 0)
        phases = [resample(Volume(exam.phases[index].array[box], source), grid) for index in (0, early, late or early)]
        labels, axillae, mammary = (
            resample(Volume(one, tissues.grid), grid, labels=True)
            for one in (tissues.array, zones.axillae, zones.mammary)
        )
        gland, lesions = (
            resample(Volume(one[box] != 0, source), grid) > 0.5 for one in (self.anatomy.fgt, self.lesions)
        )
        truth = np.zeros(grid.shape, np.uint8)
        if lesions.any():
            truth[smoothed(lesions, UNKNOWN_MARGIN_MM / grid.spacing_mm) > 0.01] = Truth.UNKNOWN
            truth[lesions] = Truth.LESION
        watery = phases[0][gland | is_any(labels, (Tissue.SKIN, Tissue.NIPPLE))]
        across = (midline * exam.grid.shape[2] - box[2].start) / (box[2].stop - box[2].start)
        scaled = np.stack(phases) / np.float32(np.percentile(watery, 70))
        return Host(grid, scaled, labels, gland, axillae, mammary, truth, across, late is not None)


def phantom_source(segmenter: Segmenter, rng: Generator) -> Source:
    """Draw a phantom with patchy background enhancement and up to four lesions."""
    phantom = make_phantom(_phantom_spec(rng))
    order = Reorientation.to_standard(phantom.exam.grid)
    exam = phantom.exam.reoriented(order)
    lesions = np.zeros(exam.grid.shape, bool) if phantom.masks.lesions is None else order.array(phantom.masks.lesions)
    return Source(exam, anatomy_of(segmenter.predict(exam.pre), exam), lesions)


def _phantom_spec(rng: Generator) -> PhantomSpec:
    lesions = tuple(
        PhantomLesion(
            (sign * rng.uniform(58, 98), rng.uniform(-62, -22), rng.uniform(-22, 22)),
            rng.uniform(9, 26),
            rng.choice(["persistent", "plateau", "washout"]),
            rng.uniform(0, 0.2),
        )
        for sign in (-1, 1, -1, 1)[: rng.integers(5)]
    )
    return PhantomSpec(
        plane=rng.choice(["axial", "sagittal"]),
        side=rng.choice(["right", "left"]),
        fat_saturated=rng.random() < 0.8,
        pixel_mm=rng.choice([1.25, 1.6, 2.0, 2.0, 2.5, 3.0, 4.0]),
        posts=int(rng.choice([1, 3])),
        lesions=lesions,
        fgt_share=rng.uniform(0.14, 0.78) ** 2,
        background_enhancement=rng.uniform(0.1, 0.85),
        enhancing_share=min(rng.uniform(0, 1.2), 1),
        motion_mm=rng.uniform(0, 0.5),
        implants=rng.random() < 0.1,
        varied=True,
        seed=int(rng.integers(2**20, 2**30)),
    )


def _around(breasts: Array, side: int, midline: float, rng: Generator, varied: bool) -> Box:
    """Return a box around one breast that reaches the sternum and the axilla."""
    box = bounding_box(breasts & (sides_of_columns(breasts.shape[2], midline) == side))
    margins = np.array([[4, 8], [3, 24], [6, 6]]) - (rng.integers(0, 14, (3, 2)) * (rng.random((3, 2)) < 0.3) * varied)
    ends = zip(box, margins.tolist(), breasts.shape, strict=True)
    cut = [slice(max(part.start - low, 0), min(part.stop + high, size)) for part, (low, high), size in ends]
    return tuple(new if new.stop - new.start >= 16 else old for new, old in zip(cut, box, strict=True))
