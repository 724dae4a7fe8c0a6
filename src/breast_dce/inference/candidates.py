"""From the fused heatmap to ranked, outlined lesions."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Array, Box, Grid, Volume, bounding_box
from breast_dce.core.masks import SUPERFICIAL
from breast_dce.imaging.anatomy import Anatomy
from breast_dce.imaging.morphology import dilate, grow
from breast_dce.imaging.resample import resample
from breast_dce.inference.blobs import distances_mm
from breast_dce.inference.second_stage import Outline, SecondStage
from breast_dce.measure.outline import outline_lesion
from breast_dce.measure.scores import peak_heat

MAX_CANDIDATES = 30
REACH_MM = 6.0
"""How far an outline may go beyond the warm part of the heatmap."""
FAINT_SHARE = 0.1
"""A small mass needs only this share of the threshold, which was set on large cancers."""
MAX_BRIGHT_SPOTS = 60
BLOB_MARGIN_MM = 3.0
MIN_MASS_VOXELS = 27
"""Roundness takes three voxels each way. Coarser voxels break a vessel into beads that look round."""


def find_lesions(exam: DceExam, anatomy: Anatomy, heat: Volume, threshold: float) -> tuple[Array, tuple[str, ...]]:
    """A label map whose ids count up from the most suspicious lesion, and any warning."""
    search = _Search(exam, anatomy, heat, threshold)
    warm, _ = ndimage.label(heat.array > 0.5 * threshold)
    spots = _hottest_first(warm, heat.array, threshold)
    for label in spots[:MAX_CANDIDATES]:
        search.add_spot(warm == label)
    search.add_small_masses()

    warnings = []
    if len(spots) > MAX_CANDIDATES or search.overflowed:
        warnings.append(f"The heatmap has over {MAX_CANDIDATES} suspicious spots. Only the hottest were outlined.")
    if search.diffuse_ml:
        warnings.append(
            f"Diffuse enhancement of {search.diffuse_ml:.1f} ml is not marked, because the other breast enhances "
            "alike. It can hide a lesion, and non-mass cancer in both breasts would look the same."
        )
    return search.ranked(), tuple(warnings)


def _hottest_first(labels: Array, heat: Array, threshold: float) -> list[int]:
    boxes = enumerate(ndimage.find_objects(labels), start=1)
    peaks = {label: heat[box][labels[box] == label].max() for label, box in boxes}
    return sorted((label for label, peak in peaks.items() if peak > threshold), key=lambda label: -peaks[label])


class _Search:
    """The marks so far."""

    def __init__(self, exam: DceExam, anatomy: Anatomy, heat: Volume, threshold: float) -> None:
        self._grid, self._body, self._heat, self._threshold = exam.grid, anatomy.body, heat, threshold
        self._stage = SecondStage(exam, anatomy, heat.grid)
        self._lesions = np.zeros(exam.grid.shape, np.uint8)
        self._scores: list[float] = []
        self.diffuse_ml, self.overflowed = 0.0, False

    def add_spot(self, spot: Array) -> None:
        """Mark a warm spot that peaks above the threshold, unless the second stage explains it."""
        outline = self._spot_outline(spot, REACH_MM)
        if not self._is_new(outline):
            return
        if (brighter := self._stage.above_background(outline)) is None:
            self._mark(outline)
            return
        self.diffuse_ml += outline.volume_ml
        rise = self._stage.early[outline.box] - self._stage.pre[outline.box]
        background = float(np.median(rise[outline.mask.array]))
        parts, _ = ndimage.label(spot & brighter)
        for label in _hottest_first(parts, self._heat.array, self._threshold):
            if self._is_new(part := self._spot_outline(parts == label, BLOB_MARGIN_MM, background)):
                self._mark(part)

    def add_small_masses(self) -> None:
        """Mark round and distinct masses wherever there is some heat, also within spots that were not marked."""
        heat = dilate(self._heat.array)
        # A large cancer has bright spots enough to crowd out all others.
        unmarked = ~dilate(resample(Volume(self._lesions, self._grid), self._heat.grid, labels=True) != 0)
        warm = unmarked & (heat > FAINT_SHARE * self._threshold)
        bright_level = self._stage.bright_level(unmarked)
        for spot in self._stage.bright_spots(heat * warm, MAX_BRIGHT_SPOTS):
            blobs, box = self._stage.blobs_near(self._heat.grid.to_lps(spot))
            if not (blob := self._stage.small_mass(blobs, heat[*spot] / self._threshold, bright_level)):
                continue
            beyond_mm = distances_mm(self._grid.cropped(box), blob.center_lps_mm) - blob.radius_mm
            near = beyond_mm <= BLOB_MARGIN_MM
            outline = self._outline(box, beyond_mm <= BLOB_MARGIN_MM / 3, near, blob.background)
            resolved = np.count_nonzero(outline.mask.array) >= MIN_MASS_VOXELS
            if resolved and not self._lesions[box][near].any() and self._stage.is_in_gland(outline):
                self._mark(outline)

    def ranked(self) -> Array:
        ids = np.zeros(len(self._scores) + 1, np.uint8)
        ids[1 + np.argsort(np.negative(self._scores), kind="stable")] = np.arange(1, len(ids))
        whole = bounding_box(self._lesions)
        self._lesions[whole] = ids[self._lesions[whole]]
        return self._lesions

    def _spot_outline(self, spot: Array, reach_mm: float, background: float = 0) -> Outline:
        coarse, heat = self._heat.grid, self._heat.array * spot
        near = grow(spot, round(reach_mm / float(coarse.spacing_mm.mean())))
        box = _box_on(self._grid, coarse, bounding_box(near))
        grid = self._grid.cropped(box)
        seed = resample(Volume(heat, coarse), grid) > 0.5 * heat.max()
        return self._outline(box, seed, resample(Volume(near, coarse), grid) > 0.5, background)

    def _outline(self, box: Box, seed: Array, near: Array, background: float) -> Outline:
        grid, allowed = self._grid.cropped(box), near & (self._body[box] == SUPERFICIAL)
        mask = outline_lesion(self._stage.pre[box], self._stage.early[box], grid.spacing_mm, seed, allowed, background)
        return Outline(Volume(mask, grid), box)

    def _is_new(self, outline: Outline) -> bool:
        """Whether a spot's outline may be a further lesion. One that overlaps a mark is joined to that instead."""
        mask, marks = outline.mask.array, self._lesions[outline.box]
        if (taken := marks[mask]).any():
            marks[mask & (marks == 0)] = taken[taken > 0].min()
            return False
        return (
            self._stage.is_in_gland(outline)
            and peak_heat(outline.mask, self._heat) > self._threshold
            and not self._stage.is_vessel(outline)
        )

    def _mark(self, outline: Outline) -> None:
        if len(self._scores) == MAX_CANDIDATES:
            self.overflowed = True
            return
        self._scores.append(peak_heat(outline.mask, self._heat))
        self._lesions[outline.box][outline.mask.array] = len(self._scores)


def _box_on(grid: Grid, other: Grid, box: Box) -> Box:
    """The voxels of ``grid`` that a box of a parallel grid covers."""
    low, high = grid.to_index(other.to_lps([[part.start - 0.5 for part in box], [part.stop - 0.5 for part in box]]))
    return tuple(slice(max(int(a), 0), min(int(b) + 2, size)) for a, b, size in zip(low, high, grid.shape, strict=True))
