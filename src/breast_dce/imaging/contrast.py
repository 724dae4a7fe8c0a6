"""Did the contrast agent arrive?"""

from __future__ import annotations

import numpy as np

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


def check_contrast(exam: DceExam, body: Array) -> Contrast:
    """Look for heart, vessels or any other tissue that became brighter than everything next to it was."""
    if not exam.posts:
        return Contrast(None, "There is no post-contrast phase.")
    grid = exam.grid.respaced(np.maximum(VOXEL_MM, exam.grid.spacing_mm))
    pre, inside = resample(exam.pre, grid), resample(Volume(body, exam.grid), grid, labels=True) > 0
    # The floor keeps noise in lung and in saturated fat from counting.
    floor = 0.3 * float(np.percentile(pre[inside], 90))
    tissue = inside & (pre > floor)
    usual = smoothed(pre, 2, stride=2)[tissue[::2, ::2, ::2]]
    early, _ = early_and_late_of(exam.phases)
    for index in dict.fromkeys((early, len(exam.posts))):
        post = resample(Volume(exam.phases[index].array, exam.grid), grid)
        # A change of the scanner's gain lifts even the tissue that enhances least.
        post /= max(float(np.percentile(smoothed(post, 2, stride=2)[tissue[::2, ::2, ::2]] / usual, 30)), 1e-3)
        up, down = (
            np.count_nonzero(inside & (a + floor > RISE * (dilate(b) + floor))) * grid.voxel_ml
            for a, b in ((post, pre), (pre, post))
        )
        evidence = f"{up:.1f} ml of tissue became clearly brighter in phase {index}, and {down:.1f} ml clearly darker."
        if up >= MIN_ENHANCING_ML + MIN_EXCESS * down:
            return Contrast(True, evidence)
    return Contrast(False, evidence)
