"""Enhancement curves: of any signal, and of a lesion."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from breast_dce.core.exam import DceExam
from breast_dce.core.findings import CURVE_LABELS, Curve, Kinetics, Rise
from breast_dce.core.grid import Array
from breast_dce.measure.regions import Region, as_triple
from breast_dce.measure.timing import early_and_late_of

ENHANCING_PERCENT = 50.0
FAST_PERCENT = 100.0
PLATEAU_PERCENT = 10.0
CLUSTER_MM = 4.0
"""The side of the cube whose mean signal gives the worst curve."""


def percent_change(before: Array, after: Array) -> Array:
    """100 (after - before) / before, and 0 where there was no signal before."""
    with np.errstate(all="ignore"):
        change = after - before
        change *= 100
        change /= before
    change[before <= 0] = 0
    return change


def curve_labels(pre: Array, early: Array, late: Array) -> Array:
    """``CURVE_LABELS`` of each voxel, and 0 where it does not enhance."""
    return _course_labels(percent_change(early, late)) * enhances(pre, early)


def enhances(pre: Array, post: Array, percent: float = ENHANCING_PERCENT) -> Array:
    return _settled(percent_change(pre, post)) > percent


def rise_of(percent: float) -> Rise:
    percent = float(_settled(np.array(percent)))
    return "slow" if percent < ENHANCING_PERCENT else "medium" if percent <= FAST_PERCENT else "fast"


def describe_curve(signal: Sequence[float], early: int, late: int | None) -> Curve:
    """The curve of a signal with a value for each phase, the first of them above 0."""
    percents = tuple(100 * (value - signal[0]) / signal[0] for value in signal)
    rise = rise_of(percents[early])
    if late is None or signal[early] <= 0:
        return Curve(percents, percents[early], rise, None, None)
    change = 100 * (signal[late] - signal[early]) / signal[early]
    kind = list(CURVE_LABELS)[int(_course_labels(np.array(change))) - 1]
    return Curve(percents, percents[early], rise, change, kind)


def lesion_kinetics(exam: DceExam, region: Region) -> Kinetics | None:
    """None where the lesion has no signal before contrast."""
    early, late = early_and_late_of(exam.phases)
    voxels = [phase.array[region.box][region.mask] for phase in exam.phases]
    mean = [float(values.mean(dtype=float)) for values in voxels]
    if not mean[0] > 0:
        return None
    enhancing = enhances(voxels[0], voxels[early])
    shares = None
    if late is not None and enhancing.any():
        counts = np.bincount(curve_labels(voxels[0], voxels[early], voxels[late]), minlength=4)
        shares = {kind: float(100 * counts[label] / enhancing.sum()) for kind, label in CURVE_LABELS.items()}
    index, signal = _worst_cluster(exam, region, early, late)
    return Kinetics(
        mean=describe_curve(mean, early, late),
        worst=describe_curve(signal if signal[0] > 0 else mean, early, late),
        worst_lps_mm=as_triple(region.grid.cropped(region.box).to_lps(index)),
        enhancing_percent=float(100 * enhancing.mean()),
        shares_percent=shares,
    )


def _worst_cluster(exam: DceExam, region: Region, early: int, late: int | None) -> tuple[Array, list[float]]:
    """Of the clusters with the most suspicious curve type, the one that enhances most: its index and its signal."""
    kernels = [_box_kernel(CLUSTER_MM / spacing) for spacing in region.grid.spacing_mm]

    def summed(array: Array) -> Array:
        for axis, kernel in enumerate(kernels):
            array = ndimage.correlate1d(array, kernel, axis, mode="constant")
        return array

    weight = summed(region.mask.astype(np.float32))
    # At the edge a cluster has few voxels, and left-over motion passes for washout.
    full = region.mask & (weight >= 0.77 * weight[region.mask].max())
    clusters = {
        phase: summed(exam.phases[phase].array[region.box] * region.mask)[full] for phase in {0, early, late or early}
    }
    suspicion = curve_labels(clusters[0], clusters[early], clusters[late or early])
    strength = percent_change(clusters[0], clusters[early])
    index = np.argwhere(full)[np.where(suspicion == suspicion.max(), strength, -np.inf).argmax()]

    lines = [
        ndimage.correlate1d((np.arange(size) == middle).astype(float), kernel, mode="constant")
        for size, middle, kernel in zip(region.mask.shape, index, kernels, strict=True)
    ]
    near = np.ix_(*(line > 0 for line in lines))
    weights = np.einsum("i,j,k->ijk", *(line[line > 0] for line in lines)) * region.mask[near]
    return index, [float(np.average(phase.array[region.box][near], weights=weights)) for phase in exam.phases]


def _box_kernel(width_voxels: float) -> Array:
    """Each voxel's share of a centred interval, so that a cluster has the same size on every grid."""
    reach = int(np.ceil(width_voxels / 2 - 0.5))
    return np.clip(width_voxels / 2 + 0.5 - np.abs(np.arange(-reach, reach + 1)), 0, 1)


def _course_labels(late_change_percent: Array) -> Array:
    change = _settled(late_change_percent)
    return 1 + (change <= PLATEAU_PERCENT).astype(np.uint8) + (change < -PLATEAU_PERCENT)


def _settled(percent: Array) -> Array:
    """Integer images often land exactly on a cut-off. Rounding keeps them there at any intensity scale."""
    return np.round(percent, 3)
