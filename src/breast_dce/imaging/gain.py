"""Changes of the receiver's gain between phases, which would otherwise be read as enhancement.

The noise in air follows the gain and does not enhance, but ghosts add to it. The tissue labels tell true air from
saturated fat and from lung. Fat enhances by up to a fifth, so it can only confirm what the air shows.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Array, Volume
from breast_dce.core.tissues import Tissue, is_any
from breast_dce.imaging.morphology import shrink
from breast_dce.imaging.resample import resample, smoothed
from breast_dce.io.shelf import Shelf, is_large

LEAST_CHANGE = 0.02
"""A smaller change cannot be told from none."""
FAT_RANGE = (0.94, 1.13)
"""The lower quartile of fat's signal in the first phase, over that before contrast, at an unchanged gain."""
LARGE_CHANGE = 0.2
"""In log units. Without air, only a change this large is corrected, by the fat."""
_USUAL_FAT = 1.03
_MOST_SPREAD = 0.06
_AIR_MARGIN, _AIR_BLOCK, _LEAST_BLOCKS = 5, 8, 12
"""In voxels of the tissue labels, and in blocks."""


@dataclass(frozen=True)
class Gains:
    """``factors`` has a value for each post-contrast phase, by which it is to be divided, or is None if unknown."""

    factors: tuple[float, ...] | None
    warnings: tuple[str, ...] = ()


def estimate_gains(exam: DceExam, tissues: Volume) -> Gains:
    """Compare each post-contrast phase with the pre-contrast one. The exam need not be registered."""
    if not exam.posts:
        return Gains(())
    pre = resample(exam.pre, tissues.grid)
    air = shrink((tissues.array == Tissue.AIR) & (pre > 0), _AIR_MARGIN)
    fat = shrink(is_any(tissues.array, (Tissue.FAT, Tissue.OTHER_FAT)), 2)
    posts = (resample(Volume(phase.array, exam.grid), tissues.grid) for phase in exam.posts)
    by_air, by_fat = [], None
    for post in posts:
        by_air.append(_air_ratio(pre, post, air))
        by_fat = by_fat or _fat_ratio(pre, post, fat)
    if not np.isnan(by_air).any() and (by_fat is None or FAT_RANGE[0] < by_fat / by_air[0] < FAT_RANGE[1]):
        # A gain is mostly set once, and separate estimates would bend the curves.
        common = np.ptp(np.log(by_air)) < 2 * LEAST_CHANGE
        measured = [float(np.median(by_air))] * len(by_air) if common else by_air
        factors = tuple(round(factor, 3) if abs(factor - 1) > LEAST_CHANGE else 1.0 for factor in measured)
        return Gains(factors, (_corrected(factors),) if set(factors) != {1} else ())
    if by_fat is None or abs(np.log(factor := by_fat / _USUAL_FAT)) < 2.5 * LEAST_CHANGE:
        return Gains(None)
    if abs(np.log(factor)) > LARGE_CHANGE:
        rough = "It was measured in fat, and may be off by a tenth, as may every figure of enhancement."
        factors = (round(factor, 2),) * len(by_air)
        return Gains(factors, (f"{_corrected(factors)} {rough}",))
    doubt = f"The receiver gain is unknown, and may have changed: fat is {by_fat:.2f} times as bright after contrast."
    return Gains(None, (f"{doubt} Enhancement may be misjudged.",))


def divided(exam: DceExam, gains: Gains) -> DceExam:
    """Return the exam with its post-contrast phases at the gain of the pre-contrast one."""
    if not gains.factors or set(gains.factors) == {1}:
        return exam
    shelf = Shelf() if is_large(exam.grid.shape, len(exam.phases)) else None
    arrays = (phase.array / np.float32(factor) for phase, factor in zip(exam.posts, gains.factors, strict=True))
    posts = (
        replace(phase, array=shelf.put(one) if shelf else one) for phase, one in zip(exam.posts, arrays, strict=True)
    )
    return replace(exam, phases=(exam.phases[0], *posts))


def _air_ratio(pre: Array, post: Array, air: Array) -> float:
    """Compare the noise block by block. Ghosts only add, so the lower blocks count. NaN if they disagree."""
    counts, before, after = (_block_sums(one * air) for one in (np.float32(1), pre, post))
    whole = counts > _AIR_BLOCK**3 / 2
    if np.count_nonzero(whole) < _LEAST_BLOCKS:
        return np.nan
    low, lower, middle = np.percentile(after[whole] / before[whole], [15, 35, 60])
    return float(lower) if middle - low < _MOST_SPREAD * lower else np.nan


def _block_sums(image: Array) -> Array:
    for axis in range(3):
        image = np.add.reduceat(image, np.arange(0, image.shape[axis], _AIR_BLOCK), axis)
    return image


def _fat_ratio(pre: Array, post: Array, fat: Array) -> float | None:
    before, after = smoothed(np.stack([pre * fat, post * fat]), 2, stride=2)[:, fat[::2, ::2, ::2]]
    lit = before > 0
    return float(np.percentile(after[lit] / before[lit], 25)) if np.count_nonzero(lit) > 100 else None


def _corrected(factors: tuple[float, ...]) -> str:
    changes = ", ".join(f"{factor:.2f} in phase {number}" for number, factor in enumerate(factors, 1) if factor != 1)
    told = f"{factors[0]:.2f}" if len(set(factors)) == 1 else changes
    return f"The receiver gain changed after the pre-contrast phase, by a factor of {told}. That was divided out."
