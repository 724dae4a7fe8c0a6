"""Did the contrast agent arrive?

Registration aligns only the breasts, and can be turned off, so the check must itself tell motion from enhancement.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce

import numpy as np
from scipy import fft, ndimage

from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Array, Volume
from breast_dce.core.result import Contrast
from breast_dce.imaging.morphology import dilate
from breast_dce.imaging.resample import resample, smoothed
from breast_dce.measure.timing import early_and_late_of

VOXEL_MM = 2.5
RISE = 1.3
MIN_ENHANCING_ML = 1.0
MIN_EXCESS = 5.0
"""Motion and noise darken about as much tissue as they brighten. Contrast agent only brightens."""
MOTION_MM = 12.5
"""How far tissue may have moved in any direction without counting as changed."""
MAX_SHIFT_MM = 25.0


def check_contrast(exam: DceExam, body: Array) -> Contrast:
    """Look for heart, vessels or any other tissue that became brighter than whatever could have moved to its place.

    ``body`` is 0 in air. Each other label is a part that may have moved on its own, such as the chest.
    """
    if not exam.posts:
        return Contrast(None, "There is no post-contrast phase.")
    grid = exam.grid.respaced(np.maximum(VOXEL_MM, exam.grid.spacing_mm))
    pre, parts = resample(exam.pre, grid), resample(Volume(body, exam.grid), grid, labels=True)
    # The floor keeps noise in lung and in saturated fat from counting.
    floor = 0.3 * float(np.percentile(pre[parts > 0], 90))
    tissue = ((parts > 0) & (pre > floor))[::2, ::2, ::2]
    usual = smoothed(pre, 2, stride=2)
    early, _ = early_and_late_of(exam.phases)
    for index in dict.fromkeys((early, len(exam.posts))):
        post = resample(Volume(exam.phases[index].array, exam.grid), grid)
        post /= _gain(usual, smoothed(post, 2, stride=2), tissue)
        for counted, before, after in _surroundings(pre, post, parts, grid.spacing_mm):
            up, down = (
                np.count_nonzero(counted & (image + floor > RISE * (around + floor))) * grid.voxel_ml
                for image, around in ((post, before), (pre, after))
            )
            evidence = (
                f"{up:.1f} ml of tissue became clearly brighter in phase {index}, and {down:.1f} ml clearly darker."
            )
            if up >= MIN_ENHANCING_ML + MIN_EXCESS * down:
                return Contrast(True, evidence)
    return Contrast(False, evidence)


def _gain(pre: Array, post: Array, tissue: Array) -> float:
    """A change of the scanner's gain lifts even the tissue that enhances least."""
    in_place = float(np.percentile(post[tissue] / pre[tissue], 30))
    # Motion lowers that figure too, but leaves the histogram as it is.
    count = int(tissue.sum())
    by_rank = float(np.percentile(np.sort(post, axis=None)[-count:] / np.sort(pre, axis=None)[-count:], 30))
    return max(in_place, min(by_rank, 1.0), 1e-3)


def _surroundings(pre: Array, post: Array, parts: Array, spacing_mm: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Yield the voxels to count, and for each image the brightest value that could have moved to each voxel.

    First any motion up to ``MOTION_MM`` is allowed, which is quick and shows strong enhancement. Weak enhancement
    beside bright tissue shows only when the motion is known, so next the shift of each part is estimated.
    """
    reach = np.ceil(MOTION_MM / spacing_mm - 0.2).astype(int)

    def widened(image: Array) -> Array:
        return reduce(lambda array, axis: dilate(array, reach[axis], [axis]), range(3), image)

    yield _away_from_faces(parts > 0, reach), widened(pre), widened(post)

    shifts = _shifts(pre, post, parts, np.ceil(MAX_SHIFT_MM / spacing_mm).astype(int))
    # Between a part that moved and one that did not, tissue takes every step on the way.
    steps = np.unique(np.rint([share * shift for shift in shifts for share in np.linspace(0, 1, 6)]), axis=0)
    before, after = (
        dilate(reduce(np.maximum, (ndimage.shift(image, sign * step, order=0, mode="nearest") for step in steps)))
        for image, sign in ((pre, 1), (post, -1))
    )
    yield _away_from_faces(parts > 0, np.abs(shifts).max(axis=0)), before, after


def _shifts(pre: Array, post: Array, parts: Array, limit: Array) -> list[Array]:
    """For each part, the step in whole voxels that best carries its edges from one image to the other."""

    def edges(image: Array) -> Array:
        roots = np.sqrt(image.clip(0))
        return np.asarray(roots - ndimage.uniform_filter(roots, 5))

    spectrum, before = fft.rfftn(edges(post)), edges(pre)
    offsets = [np.arange(-most, most + 1) for most in np.minimum(limit, np.array(pre.shape) // 3)]
    shifts = []
    # What registration left out may be only a sliver of a part, so whatever changed is a part too.
    changed = dilate(np.abs(post - pre) > 0.5 * np.median(pre[parts > 0]) + 0.3 * pre, 2)
    for part in (changed, *(parts == label for label in np.unique(parts[parts > 0]))):
        overlap = fft.irfftn(spectrum * fft.rfftn(before * part).conj(), pre.shape)[np.ix_(*offsets)]
        best = np.unravel_index(overlap.argmax(), overlap.shape)
        if part.any():
            shifts.append(np.array([axis[place] for axis, place in zip(offsets, best, strict=True)]))
    return shifts


def _away_from_faces(mask: Array, margins: Array) -> Array:
    """At the faces of the volume, tissue moves into and out of view."""
    box = tuple(slice(margin, size - margin) for margin, size in zip(margins.tolist(), mask.shape, strict=True))
    inner = np.zeros_like(mask)
    inner[box] = mask[box]
    return inner
