"""Recognising scans that were computed from others voxel by voxel.

Each acquisition has noise of its own. A copy, a temporal maximum or a mean has the noise of its sources instead.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import combinations, product

import numpy as np

from breast_dce.core.grid import Array, Grid
from breast_dce.io.choice.compare import ARRIVAL, Pair, evenness
from breast_dce.io.choice.names import extends_name
from breast_dce.io.choice.place import has_place, most_original_first
from breast_dce.io.choice.sample import blocks, pair_of, sample
from breast_dce.io.scan import Scan

_BLOCKS = 1000
_MIN_BLOCKS = 30
_SHARED_NOISE = 0.002
"""The ``_noise_distances`` below which two scans are one acquisition. A bias-corrected copy is up to 0.001 from
its original, and real phases are 0.3 or more apart."""
_ALIKE_NOISE = 0.1
_EXPLAINED = 0.97
_MIN_EVENNESS = 0.18
_MAX_SOURCES = 24
_MAX_PAIRS = 200
_MIN_LEVELS = 30
_STATISTICS: dict[str, Callable[[Array], Array]] = {
    "median": lambda values: np.median(values, axis=0),
    "root mean square": lambda values: np.sqrt(np.mean(values**2, axis=0)),
    "geometric mean": lambda values: np.exp(np.mean(np.log(values), axis=0)),
}


def temporal_statistics(scans: Sequence[Scan], grid: Grid) -> dict[Scan, str]:
    """Find the scans that hold, on any scale, a statistic of some others in each voxel, such as their maximum."""
    scans, values = _tissue_blocks(scans, grid)
    voxels = values[:, :, 0].astype(float)
    found = {}
    for index, scan in enumerate(scans if len(scans) > 2 else ()):
        usable = voxels[index] > 0
        if usable.sum() < _MIN_BLOCKS:
            continue
        own, others = voxels[index, usable], np.maximum(np.delete(voxels, index, axis=0)[:, usable], 1e-9)
        for word, sign in (("maximum", 1), ("minimum", -1)):
            if _is_extreme(own, others, sign):
                found[scan] = f"its voxels are the {word} over time of the phases"
        # A phase that was interpolated in time is the median of those around it, so the sources lie to one side.
        sources = others[:index] if index > 1 else others[index:]
        if scan not in found and len(scans) <= _MAX_SOURCES and (statistic := _statistic_of(own[::3], sources[:, ::3])):
            found[scan] = f"its voxels are the {statistic} over time of the phases"
    return found


def averages(scans: Sequence[Scan], grid: Grid) -> dict[Scan, str]:
    """Find the scans that are a sum of phases, as a mean or an integral over time is.

    A phase that was interpolated in time is such a sum too, but has its place between the others.
    """
    scans, values = _tissue_blocks(scans, grid)
    if not 2 < len(scans) <= _MAX_SOURCES:
        return {}
    # Differences within a block are mostly noise, and know no offset.
    details = (values - values.mean(axis=2, keepdims=True)).reshape(len(scans), -1).astype(float)
    products = np.einsum("ic,jc->ij", details, details) / details.shape[1]
    found: dict[Scan, str] = {}
    for scan in reversed(most_original_first(scans)):
        index = scans.index(scan)
        allowed = _rounding(values[index]) ** 2 / 2 + 1e-4 * products[index, index]
        # A copy of the scan would explain it alone.
        left_by_one = products[index, index] - products[index] ** 2 / np.maximum(products.diagonal(), 1e-30)
        rest = [row for row, other in enumerate(scans) if left_by_one[row] > 4 * allowed and other not in found]
        if len(rest) < 2:
            continue
        gram, shared = products[np.ix_(rest, rest)], products[rest, index]
        weights, _, rank, _ = np.linalg.lstsq(gram, shared, rcond=1e-5)
        if products[index, index] - weights @ shared > allowed:
            continue
        from scipy.optimize import nnls

        # A phase is also the sum of an earlier one and their subtraction, so subtractions are no sources.
        whole = np.nan_to_num(sample(scan, grid))
        rest = [row for row in rest if evenness(np.nan_to_num(sample(scans[row], grid)), whole) > _MIN_EVENNESS]
        if len(rest) < 2:
            continue
        weights, residual = nnls(details[rest].T, details[index])
        if residual**2 / details.shape[1] > allowed:
            continue
        parts = weights * np.sqrt(products.diagonal()[rest])
        sources = [row for row, part in zip(rest, parts, strict=True) if part > 0.05 * parts.sum()]
        if len(sources) < 2:
            continue
        follows_sources = index > max(sources) and rank > 2 and len(set(sources) - {0}) > 1
        if follows_sources or not has_place(scan, [scans[row] for row in sources]):
            found[scan] = "its voxels are a mean or a sum of the phases"
    return found


def copies(scans: Sequence[Scan], grid: Grid) -> dict[Scan, tuple[Scan, bool]]:
    """Find the scans that repeat another, as it is or processed. Each maps to its original, and whether it is exact."""
    comparable, values = _tissue_blocks(scans, grid)
    distances = _noise_distances(values) if comparable else np.zeros((0, 0))
    regraded = set()
    for a, b in np.argwhere(np.triu(distances < _ALIKE_NOISE, 1))[:_MAX_PAIRS].tolist():
        if _is_regraded(values[a], values[b]):
            regraded.add((comparable[a], comparable[b]))
            distances[a, b] = distances[b, a] = 0
    pairs = [(comparable[a], comparable[b], distances[a, b]) for a, b in combinations(range(len(comparable)), 2)]
    # The frames of one series may share data, as ultrafast ones do.
    suspects = [
        (one, other, distance)
        for one, other, distance in pairs
        if distance < _SHARED_NOISE and (one.series != other.series or _are_equal(one, other, grid))
    ]
    named = [(a, b) for a in scans for b in scans if not a.from_dicom and a.series != b.series and extends_name(a, b)]
    if not suspects and not named:
        return {}
    # Simulated phases share their noise also across the arrival of contrast. Then only equality tells a copy.
    nearest = sorted(pairs[:_MAX_PAIRS], key=lambda pair: (pair[:2] in regraded, pair[2]))
    across = next((distance for one, other, distance in nearest if _differ_in_contrast(one, other, grid)), None)
    linked = {}
    for one, other, distance in suspects:
        if _are_equal(one, other, grid):
            linked[frozenset((one, other))] = True
        elif across is None or across > max(5 * distance, 5 * _SHARED_NOISE):
            rows = comparable.index(one), comparable.index(other)
            if not (has_place(other, [one]) and _is_step_towards_another(values, distances, *rows)):
                linked[frozenset((one, other))] = False
    for scan, source in named:
        own_time = scan.stamps and source.stamps and scan.stamps != source.stamps
        if scan.place[1] == source.place[1] and not own_time and not _differ_in_contrast(scan, source, grid):
            linked.setdefault(frozenset((scan, source)), False)
    found: dict[Scan, tuple[Scan, bool]] = {}
    for original, scan in combinations(most_original_first(scans), 2):
        exact = linked.get(frozenset((original, scan)))
        # Where nothing enhances, equal phases are what a simulated failed injection looks like.
        if exact is not None and (across is not None or not has_place(scan, [original])):
            found.setdefault(scan, (original, exact))
    return found


def _is_extreme(own: Array, others: Array, sign: int) -> bool:
    tolerance = _rounding(own) + 0.01 * own
    scales = np.sort(own / others, axis=1)[:, int((0.5 - 0.4 * sign) * len(own))]
    shares = (np.abs(own - scales[:, None] * others) <= tolerance).mean(axis=1)
    # A copy of the scan explains nothing. Of the others, one that often gives the extreme tells the scale.
    distinct = shares < _EXPLAINED
    for scale in scales[distinct][np.argsort(-shares[distinct])[:3]]:
        excess = sign * (own - scale * others[distinct])
        equal = np.abs(excess[(excess >= -tolerance).mean(axis=1) >= _EXPLAINED]) <= tolerance
        if len(equal) > 1 and equal.any(axis=0).mean() >= _EXPLAINED:
            return True
    return False


def _statistic_of(own: Array, others: Array) -> str | None:
    """Name the statistic that gives a scan from three or more others in a row, which begin with the first or second."""

    def explains(values: Array) -> bool:
        tolerance = 2 * _rounding(own) + 0.001 * own
        return bool(np.mean(np.abs(own - np.median(own / values) * values) <= tolerance) >= _EXPLAINED)

    if any(map(explains, others)):
        return None
    runs = (others[start:stop] for start in (0, 1) for stop in range(start + 3, len(others) + 1))
    return next((name for run, name in product(runs, _STATISTICS) if explains(_STATISTICS[name](run))), None)


def _is_regraded(one: Array, other: Array) -> bool:
    """Tell whether two scans order their voxels alike, as after a gamma curve, a window or clipping."""
    one, other = one.ravel(), other.ravel()
    in_order = other[np.lexsort((other, one))]
    has_levels = min(len(np.unique(one)), len(np.unique(other))) >= _MIN_LEVELS
    return has_levels and bool((np.maximum.accumulate(in_order) - in_order).max() <= 2 * _rounding(other))


def _tissue_blocks(scans: Sequence[Scan], grid: Grid) -> tuple[list[Scan], Array]:
    """The scans that lie on the grid, and their values as (scan, block, 4) in blocks that are bright in most."""
    comparable = [scan for scan in scans if scan.grid.matches(grid)]
    if len(comparable) < 2:
        return [], np.zeros((0, 0, 4))
    values = np.array([blocks(scan, grid) for scan in comparable])
    levels = np.nan_to_num(values[:, :, 0])
    bright = (levels > 0.15 * np.quantile(levels[:, ::7], 0.99, axis=1, keepdims=True)).mean(axis=0) >= 0.5
    chosen = np.flatnonzero(bright)
    chosen = chosen[:: max(len(chosen) // _BLOCKS, 1)]
    chosen = chosen[np.isfinite(values[:, chosen]).all(axis=(0, 2))]
    return (comparable, values[:, chosen]) if len(chosen) >= _MIN_BLOCKS else ([], np.zeros((0, 0, 4)))


def _rounding(values: Array) -> float:
    """By how much storing the values may have changed them."""
    return 0.5 if np.array_equal(values, np.rint(values)) else 0.0


def _noise_distances(values: Array) -> Array:
    """For each two scans, 1 minus the median correlation within a block. No smooth change of intensity alters it."""
    details = values - values.mean(axis=2, keepdims=True)
    lengths = np.linalg.norm(details, axis=2, keepdims=True)
    units = details / np.maximum(lengths, 1e-30)
    distances = np.ones((len(values), len(values)))
    for row, (unit, length) in enumerate(zip(units, lengths[:, :, 0], strict=True)):
        if length.any():
            cosines = np.einsum("bv,sbv->sb", unit[length > 0], units[:, length > 0])
            distances[row] = 1 - np.median(cosines, axis=1)
    return np.asarray(np.minimum(distances, distances.T))


def _is_step_towards_another(values: Array, distances: Array, start: int, end: int) -> bool:
    """Whether two scans differ by a share of what a third differs by, as phases interpolated in time do."""
    details = (values - values.mean(axis=2, keepdims=True)).reshape(len(values), -1)
    step = details[end] - details[start]
    far = np.maximum(distances[start], distances[end]) > max(2 * distances[start, end], _SHARED_NOISE)
    return any(
        abs(step @ way) > 0.95 * np.linalg.norm(step) * np.linalg.norm(way) for way in details[far] - details[start]
    )


def _differ_in_contrast(one: Scan, other: Scan, grid: Grid) -> bool:
    pair = pair_of(one, other, grid)
    # An image that was normalised about its mean has no ratios.
    signed = any((sample(scan, grid) < 0).mean() > 0.25 for scan in (one, other))
    if signed or pair is None or pair.has_holes() or pair.swapped().has_holes():
        return False
    levelled = Pair(pair.first, pair.second / np.median(pair.ratios(pair.tissue)), pair.tissue)
    return abs(levelled.enhancement()) > ARRIVAL / 2 and abs(pair.level) > ARRIVAL


def _are_equal(one: Scan, other: Scan, grid: Grid) -> bool:
    return np.array_equal(sample(one, grid), sample(other, grid), equal_nan=True) and np.array_equal(
        one.volume().array, other.volume().array, equal_nan=True
    )
