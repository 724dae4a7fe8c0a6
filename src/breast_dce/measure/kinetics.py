"""Kinetic maps and functional tumour volume."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Array, Box, Volume
from breast_dce.core.result import Analysis
from breast_dce.measure.curves import curve_labels, percent_change
from breast_dce.measure.timing import early_and_late_of, nearest_phases

ISPY_EARLY_S, ISPY_LATE_S = 150.0, 450.0
ISPY_MIN_PERCENT = 70.0
ISPY_BACKGROUND = 0.6
ISPY_NEIGHBOURS = 4
NOISE_MULTIPLE = 4.0
"""Saturated fat is so dark that noise alone lifts it by half. Outside lesions, a coloured voxel must rise by more."""


def kinetic_maps(analysis: Analysis) -> dict[str, Volume]:
    """Those that the phases allow of "pe" (percent enhancement), "ser" and "kinetics" (``CURVE_LABELS``).

    PE and SER are the bare formulas in every voxel, 0 where they divide by zero, so that they can be compared with
    other software's and do not change with a mask. The kinetic map covers the breasts and the lesions.
    """
    exam = analysis.exam
    if not exam.posts or analysis.contrast.arrived is False:
        return {}
    early, late = early_and_late_of(exam.phases)
    pre, first = exam.phases[0].array, exam.phases[early].array
    maps = {"pe": np.empty(pre.shape, np.float32)}
    if late is not None:
        maps["ser"] = np.empty(pre.shape, np.float32)
    # A slice at a time stays in the processor's cache.
    for z in range(len(pre)):
        maps["pe"][z] = percent_change(pre[z], first[z])
        if late is not None:
            maps["ser"][z] = signal_enhancement_ratio(pre[z], first[z], exam.phases[late].array[z])
    if late is not None:
        maps["kinetics"] = curve_map(analysis, early, late)
    return {name: Volume(array, exam.grid) for name, array in maps.items()}


def signal_enhancement_ratio(pre: Array, early: Array, late: Array) -> Array:
    """(early - pre) / (late - pre), and 0 where the late signal equals the pre-contrast one."""
    with np.errstate(all="ignore"):
        ratio = (early - pre) / (late - pre)
    ratio[late == pre] = 0
    return ratio


def functional_tumour_volume(exam: DceExam, box: Box, left_out: Array | None = None) -> float | None:
    """Millilitres in a box by the I-SPY rules, or None without an early and a late phase.

    ``left_out`` marks voxels of the box that do not count, as the trial's "omit" regions do.
    """
    early, late = nearest_phases(exam.phases, ISPY_EARLY_S, ISPY_LATE_S) if exam.posts else (0, None)
    if late is None:
        return None
    pre, first, last = (exam.phases[phase].array[box] for phase in (0, early, late))
    if not pre.size:
        return 0.0
    # The allowances keep a voxel that lies exactly on a cut-off inside it at any intensity scale.
    passed = pre >= ISPY_BACKGROUND * np.percentile(pre, 95) * (1 - 1e-6)
    passed &= percent_change(pre, first) >= ISPY_MIN_PERCENT - 1e-3
    if left_out is not None:
        passed &= ~left_out
    around = passed.astype(np.uint8)
    for axis in range(3):
        around = ndimage.correlate1d(around, [1, 1, 1], axis, mode="constant")
    counted = passed & (around > ISPY_NEIGHBOURS) & (signal_enhancement_ratio(pre, first, last) >= 0)
    return int(np.count_nonzero(counted)) * exam.grid.voxel_ml


def curve_map(analysis: Analysis, early_phase: int, late_phase: int) -> Array:
    """``CURVE_LABELS`` in the breasts and the lesions."""
    pre, early, late = (analysis.exam.phases[phase].array for phase in (0, early_phase, late_phase))
    masks = analysis.masks
    floor = NOISE_MULTIPLE * _subtraction_noise(pre, early, masks.breast)
    labels = np.zeros(pre.shape, np.uint8)
    for z in range(len(pre)):
        wanted = (masks.breast[z] != 0) & (early[z] - pre[z] > floor)
        if masks.lesions is not None:
            wanted |= masks.lesions[z] != 0
        labels[z][wanted] = curve_labels(pre[z][wanted], early[z][wanted], late[z][wanted])
    return labels


def _subtraction_noise(pre: Array, post: Array, breast: Array) -> float:
    """The standard deviation of the subtraction in the breasts, from its lower half, which enhancement spares."""
    # Slices are skipped along z only, so that a mirror image gives the same sample.
    sample = slice(None, None, max(len(pre) // 12, 1))
    inside = breast[sample] != 0
    if not inside.any():
        return 0.0
    low, median = np.percentile(post[sample][inside] - pre[sample][inside], [15.87, 50])
    return float(median - low) * (1 + 1e-4)
