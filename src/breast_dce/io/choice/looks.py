"""Telling phases from parameter maps by how they look beside the best pair of a pre- and a post-contrast scan.

A map can resemble a phase more than a phase in which the patient moved does. But motion changes neither the grain of
an image nor its histogram, and a map has a grain or a histogram of its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, permutations

import numpy as np

from breast_dce.core.grid import Grid
from breast_dce.io.choice.compare import ARRIVAL, Pair
from breast_dce.io.choice.place import has_place, is_stored_with
from breast_dce.io.choice.sample import blocks, moved_onto, pair_of, sample
from breast_dce.io.scan import Scan

_SAME_GRAIN = 0.6
"""In doublings. Real phases differ by up to 0.35, also after 8 mm of motion. Most maps differ by more than 1."""
_SAME_HISTOGRAM = 0.3
"""Real post-contrast phases differ by up to 0.16 in ``Pair.histogram_change``."""
_MAX_SCATTER = 0.5
"""Of ``Pair.scatter`` from before to after contrast, which is 0.25 to 0.45 in real exams."""
_MAX_PAIRED = 10
_MAP = "it does not look like the phases, but like a parameter map or a mask"
_FILTERED = "it is smoother or noisier than the phases, like a processed copy or a map"


@dataclass(frozen=True, eq=False)
class Reference:
    """The two scans of a run that most surely show the same tissue before and after contrast."""

    pre: Scan
    post: Scan
    pair: Pair


def looks_uniform(run: Sequence[Scan], grid: Grid) -> bool:
    """Return whether all scans have one grain, and each after the second the histogram of the one before."""
    grains = _grains(run, run[0], grid)
    if grains and np.ptp(list(grains.values())) > _SAME_GRAIN:
        return False
    pairs = [pair_of(before, after, grid) for before, after in pairwise(run)]
    return all(pair is not None for pair in pairs) and all(
        pair is not None and pair.histogram_change() <= _SAME_HISTOGRAM for pair in pairs[1:]
    )


def find_reference(run: Sequence[Scan], grid: Grid) -> Reference | None:
    """Return the best pair in a run, or None if no scan is a believable enhanced version of another."""
    candidates = list(run) if len(run) <= _MAX_PAIRED else [*run[:3], *run[3 :: -(-len(run) // _MAX_PAIRED)]]
    grains = {pre: _grains(candidates, pre, grid) for pre in candidates}
    rated = []
    for pre, post in permutations(candidates, 2):
        pair = pair_of(pre, post, grid)
        if pair is None or pair.has_holes() or pair.level <= ARRIVAL:
            continue
        change, scatter = _grain_change(grains[pre], pre, post), pair.scatter()
        together = is_stored_with(pre, post)
        if change <= _SAME_GRAIN or scatter <= _MAX_SCATTER or together:
            # Smoothing lowers the scatter, so that a smoothed copy of the exam would win without the last term.
            cost = scatter + change - pair.likeness()[0] - 0.5 * together - 0.3 * min(grains[pre].get(pre, -3), -2)
            rated.append((cost, Reference(pre, post, pair)))
    return min(rated, key=lambda entry: entry[0])[1] if rated else None


def unlike_phases(run: Sequence[Scan], reference: Reference, grid: Grid) -> dict[Scan, str]:
    """Find the scans of a run that cannot be reached from the reference by the small steps that phases take."""
    grains = _grains(run, reference.pre, grid)
    max_scatter = 1.3 * reference.pair.scatter() + 0.05
    phases = [reference.pre, reference.post]

    def follows(scan: Scan, phase: Scan) -> bool:
        if _grain_change(grains, phase, scan) > _SAME_GRAIN or not (pair := pair_of(phase, scan, grid)):
            return False
        return pair.histogram_change() <= _SAME_HISTOGRAM or pair.scatter() <= max_scatter

    def is_aligned_phase(scan: Scan) -> bool:
        """Registration smooths a phase, but also leaves it at least as like the pre-contrast one as any other."""
        pair = pair_of(reference.pre, scan, grid)
        if pair is None or pair.scatter() > max_scatter or pair.likeness()[1] < reference.pair.likeness()[1] - 0.12:
            return False
        return any(
            (step := pair_of(phase, scan, grid)) and step.histogram_change() <= _SAME_HISTOGRAM for phase in phases
        )

    start = run.index(reference.post)
    waiting = sorted((scan for scan in run if scan not in phases), key=lambda scan: abs(run.index(scan) - start))
    found: dict[Scan, str] = {}
    for scan in waiting:
        nearest = sorted(phases, key=lambda phase: abs(run.index(phase) - run.index(scan)))[:4]
        if any(follows(scan, phase) for phase in nearest):
            phases.append(scan)
        elif is_aligned_phase(scan):
            found[scan] = _FILTERED
        elif any(_follows_once_moved(scan, phase, grains, max_scatter, grid) for phase in nearest[:1]):
            phases.append(scan)
        else:
            found[scan] = _MAP
    for scan in [scan for scan, why in found.items() if why == _FILTERED]:
        # A smooth scan after phases that were not registered is no phase, whatever time it has.
        smoother = grains.get(scan, 0) < grains.get(reference.post, 0)
        trails = smoother and run.index(scan) > max(map(run.index, phases))
        if any(is_stored_with(scan, phase) for phase in phases) or (has_place(scan, phases) and not trails):
            del found[scan]
    return found


def unenhanced_again(run: Sequence[Scan], pre: Scan, grid: Grid) -> dict[Scan, str]:
    """Find the scans that lack contrast after it has arrived. Such a one may start a second version of the exam."""
    later = run[run.index(pre) + 1 :]
    levels = [pair.level if (pair := pair_of(pre, scan, grid)) else 0.0 for scan in later]
    arrival = next((index for index, level in enumerate(levels) if level > ARRIVAL), len(later))
    found: dict[Scan, str] = {}
    for index in range(arrival + 1, len(later)):
        fall = pair_of(later[arrival], later[index], grid) if levels[index] < ARRIVAL / 2 else None
        if fall and fall.level < -ARRIVAL:
            if len(later) - index == index + 1:
                return found | dict.fromkeys(later[index:], "it belongs to a second version of the dynamic series")
            found[later[index]] = "it shows no contrast, but comes after phases that do"
    return found


def _follows_once_moved(scan: Scan, phase: Scan, grains: dict[Scan, float], max_scatter: float, grid: Grid) -> bool:
    if scan.grid.shape != phase.grid.shape or _grain_change(grains, phase, scan) > _SAME_GRAIN:
        return False
    pair = pair_of(phase, moved_onto(scan, phase), grid)
    return pair is not None and (pair.histogram_change() <= _SAME_HISTOGRAM or pair.scatter() <= max_scatter)


def _grains(scans: Sequence[Scan], tissue_of: Scan, grid: Grid) -> dict[Scan, float]:
    """The log2 of the noise from pixel to pixel in tissue, relative to the signal. Only for scans on the grid."""
    means = np.nan_to_num(sample(tissue_of, grid))
    tissue = means > 0.15 * np.quantile(means[::7], 0.99)
    grains = {}
    for scan in scans:
        if scan.grid.matches(grid) and tissue.any():
            a, b, c, d = np.nan_to_num(blocks(scan, grid)[tissue]).T
            relative = np.sort(np.abs(a - b - c + d) / np.maximum((a + b + c + d) / 4, 1e-9))
            # The largest differences are edges.
            grains[scan] = float(np.log2(relative[: int(0.7 * len(relative)) + 1].mean() + 0.002))
    return grains


def _grain_change(grains: dict[Scan, float], one: Scan, other: Scan) -> float:
    return abs(grains[one] - grains[other]) if one in grains and other in grains else 0.0
