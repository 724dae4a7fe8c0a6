"""What the samples of two scans say about each other. Nothing here depends on the scanner's intensity scale."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from breast_dce.core.grid import Array

ARRIVAL = 0.3
"""The ``enhancement`` from which contrast has arrived. Before against after gave 0.6 to 0.9 on real exams, two scans
after it at most 0.1, and 8 mm of motion on the phantom about 0.2."""
DOUBTFUL_GAIN = 1.15
_MIN_CELLS = 30
_DIFFERENCE_CELLS = 8000


@dataclass(frozen=True, eq=False)
class Pair:
    """The cells that two samples share, without negative values. ``tissue`` marks those that are bright in either."""

    first: Array
    second: Array
    tissue: Array

    @classmethod
    def of(cls, first: Array, second: Array) -> Pair | None:
        """None if there is too little to compare."""
        shared = np.isfinite(first + second)
        first, second = np.maximum(first[shared], 0), np.maximum(second[shared], 0)
        if len(first) < _MIN_CELLS or not _top(first) or not _top(second):
            return None
        return cls(first, second, (first > 0.2 * _top(first)) | (second > 0.2 * _top(second)))

    def swapped(self) -> Pair:
        return Pair(self.second, self.first, self.tissue)

    @cached_property
    def level(self) -> float:
        """The ``enhancement`` that is left once a clear change of gain is taken out."""
        if 1 / DOUBTFUL_GAIN < self.gain < DOUBTFUL_GAIN:
            return self.enhancement()
        return Pair(self.first, self.second / self.gain, self.tissue).enhancement()

    def scatter(self) -> float:
        """Return how far the tissue that rises least falls short of the median rise, in log units.

        Contrast leaves most tissue as it was, so this is small from phase to phase unless the patient moved.
        """
        tissue = self.first > 0.15 * _top(self.first)
        low, middle = np.quantile(self.second[tissue] / self.first[tissue], (0.1, 0.5))
        return float(np.log(max(middle, 1e-9) / max(low, 1e-9)))

    def histogram_change(self) -> float:
        """Return how much the shape of the tissue's histogram changes, in log units. Motion and gain leave it."""
        ranks = 1 - (self.first > 0.15 * _top(self.first)).mean() * np.array([0.9, 0.7, 0.5, 0.3, 0.15, 0.05])
        first, second = (np.maximum(np.quantile(values, ranks), 1e-9) for values in (self.first, self.second))
        return float(np.ptp(np.log(second / first)))

    def likeness(self) -> tuple[float, float]:
        """The correlation of log intensities overall, which sees the body's outline, and within tissue."""
        first, second = (np.log(values / _top(values) + 0.05) for values in (self.first, self.second))
        return _correlation(first, second), _correlation(first[self.tissue], second[self.tissue])

    def has_holes(self) -> bool:
        """Whether the second is empty in much of the first's tissue, as a map is where nothing enhances."""
        tissue = self.first > 0.2 * _top(self.first)
        least, middle = np.quantile(self.second[tissue] / self.first[tissue], (0.05, 0.5))
        return bool(least <= 0.25 * middle)

    def ratios(self, where: Array) -> Array:
        """Second over first, held back from extremes where both are dark."""
        first, second = self.first[where], self.second[where]
        floor = 0.01 * np.sqrt(_top(self.first) * _top(self.second))
        return np.asarray((second + floor) / (first + floor))

    def enhancement(self) -> float:
        """By how much the largest rises outweigh the largest falls, in log units. Motion makes both, and cancels."""
        # Tissue that moved into air would pass for the strongest enhancement of all.
        solid = self.tissue & (np.minimum(self.first, self.second) > 0.15 * min(_top(self.first), _top(self.second)))
        if not solid.any():
            return 0.0
        lowest, low, high, highest = np.log(np.quantile(self.ratios(solid), (0.002, 0.02, 0.98, 0.998)))
        return float(max(low + high, (lowest + highest) / 3, key=abs))

    def change_of_brightest(self) -> float:
        """Second over first in the brightest tissue: after contrast that is blood, which fades from scan to scan."""
        both = self.first + self.second
        return float(np.median(self.ratios(both >= np.quantile(both[self.tissue], 0.97))))

    @cached_property
    def gain(self) -> float:
        """The factor by which the receiver's gain differs, or 1 where nothing shows that.

        Contrast brightens tissue but not the noise in air, and ghosts brighten air but not all tissue. So a gain is
        believed only if both follow it. Where the scanner blanked the air, nearly all tissue must have changed.
        """
        tissue = self.tissue & (self.first > 0) & (self.second > 0)
        if tissue.sum() < _MIN_CELLS:
            return 1.0
        least, low, middle, most = np.quantile(self.second[tissue] / self.first[tissue], (0.1, 0.25, 0.5, 0.9))
        level = self.first * self.second
        lit = level > 0
        air = lit & ~self.tissue & (level <= np.quantile(level[lit], 0.3))
        if air.sum() < _MIN_CELLS or lit.mean() < 0.7:
            return float(low) if least > 1.35 or most < 0.8 else 1.0
        noise = float(self.second[air].mean() / self.first[air].mean())
        followed = least / noise < 1.15 and low / noise > 0.9 and middle / noise > 0.95
        return noise if followed and (noise > 1 or low < 0.97) else 1.0


def differences(samples: Array) -> dict[int, tuple[int, int]]:
    """Which rows of (scans, cells) are one row minus another, clipped or not and on any scale: row -> those two.

    The rows are in time order, so that what was subtracted is among the first.
    """
    cells = np.flatnonzero(np.isfinite(samples).all(axis=0))
    # The work grows with the square of the scans, and an ultrafast series has a hundred.
    samples = samples[:, np.random.default_rng(0).permutation(cells)[:_DIFFERENCE_CELLS]]
    found: dict[int, tuple[int, int]] = {}
    best_fits = np.full(len(samples), 0.9)
    if len(samples) < 3 or samples.shape[1] < _MIN_CELLS:
        return found
    unit = _unit_rows(samples)
    as_is = _dots(unit, unit)
    for base in range(min(len(samples), 4)):
        signed = samples - samples[base]
        fits = np.max(
            [_dots(unit, _unit_rows(form)) for form in (signed, np.maximum(signed, 0), np.abs(signed))], axis=0
        )
        np.fill_diagonal(fits, 0)
        fits[:, signed.sum(axis=1) <= 0] = 0
        for row, whole in enumerate(fits.argmax(axis=1).tolist()):
            fit = fits[row, whole]
            if row == base or fit < best_fits[row] or 1 - fit > 0.5 * (1 - max(as_is[row, whole], as_is[row, base])):
                continue
            # Pre-contrast is just as much post minus subtraction. But it has signal in all tissue.
            if evenness(samples[row], samples[whole]) < 0.8 * evenness(samples[base], samples[whole]):
                found[row], best_fits[row] = (whole, base), fit
    return found


def evenness(part: Array, whole: Array) -> float:
    """Return how evenly one image is a share of another in tissue, from 0 to 1. A subtraction is near 0."""
    tissue = whole > 0.2 * max(_top(whole), 0)
    if not tissue.any():
        return 0.0
    # An offset, as some scanners add to store negative differences, shows in the air.
    offset = float(np.median(part[whole <= np.quantile(whole, 0.1)]))
    low, high = np.quantile((part[tissue] - offset) / whole[tissue], (0.1, 0.9))
    return float(low / high) if high > 0 else 0.0


def _top(values: Array) -> float:
    return float(np.partition(values, rank := int(0.99 * (len(values) - 1)))[rank])


def _unit_rows(rows: Array) -> Array:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-30))


def _dots(rows: Array, others: Array) -> Array:
    """Not ``@``: on busy cores, waking the threads of BLAS takes far longer than these small products."""
    return np.asarray(np.einsum("ic,jc->ij", rows, others))


def _correlation(first: Array, second: Array) -> float:
    unit = _unit_rows(np.stack([first, second]))
    return float((unit[0] * unit[1]).sum())
