"""The order and the times of scans, from whichever stamp in their headers can be believed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median_low

from breast_dce.io.scan import Scan, Stamp
from breast_dce.io.selection import MIN_SPAN_S

_DAY_S = 86_400
_MIN_GAP_S, _MAX_GAP_S = 1.0, 3600.0
"""Phases that are all stamped within less than this carry the time of their export or anonymisation."""
_OFFSETS: tuple[Stamp, ...] = ("DynamicScanBeginTime", "TriggerTime")
"""Philips and GE stamp all phases of a series with its start, and count from there in these."""


def across_midnight(times_of_day_s: Sequence[float]) -> list[float]:
    """The same times, moved by a day where that brings them nearer to the first. Dates are too often altered."""
    return [time - _DAY_S * round((time - times_of_day_s[0]) / _DAY_S) for time in times_of_day_s]


def in_time_order(scans: Sequence[Scan]) -> tuple[list[Scan], str | None]:
    """The scans sorted, and the stamp that sorted them: None where only their place in storage did."""
    stored = sorted(scans, key=lambda scan: scan.place)
    candidates = [(name, times) for name, times in _clocks(stored) if _plausible(sorted(times))]
    positions = _values(stored, "TemporalPosition")
    if positions and len(set(positions)) == len(stored):
        candidates.append(("TemporalPosition", positions))
    for name, values in candidates:
        ordered = [scan for _, scan in sorted(zip(values, stored, strict=True), key=lambda pair: pair[0])]
        by_series = sorted(ordered, key=lambda scan: scan.series)
        if all(one.place < other.place for one, other in pairwise(by_series) if one.series == other.series):
            return ordered, name
    return stored, None


def elapsed_s(scans: Sequence[Scan]) -> tuple[list[float], str] | None:
    """The seconds from the first of scans in time order to each, and the stamp that gave them."""
    for name, times in _clocks(scans):
        if _plausible(times):
            return [round(time - times[0], 3) for time in times], name
    return None


def usual_gap_s(scans: Sequence[Scan]) -> float | None:
    """The median time from one scan to the next, however short. None if no stamp tells them apart."""
    for _, times in _clocks(scans):
        if len(set(times)) == len(scans) > 1:
            return median_low(after - before for before, after in pairwise(sorted(times)))
    return None


def start_of_day_s(scan: Scan, study: Sequence[Scan]) -> float | None:
    """Return the time of day at which a scan started, or None if its header does not tell."""
    stamps = scan.stamps
    if "AcquisitionTime" not in stamps:
        return stamps.get("ContentTime")
    together = [other for other in study if other.series == scan.series]
    for stamp in _OFFSETS:
        # Where all volumes of a series are stamped with its start, another stamp counts on from there.
        if len(set(_values(together, "AcquisitionTime"))) == 1 and (offsets := _values(together, stamp)):
            return stamps["AcquisitionTime"] + stamps[stamp] - min(offsets)
    return stamps["AcquisitionTime"]


def _clocks(scans: Sequence[Scan]) -> Iterator[tuple[str, list[float]]]:
    """Best first. Content Time is often that of the reconstruction, which lags by a varying amount."""
    acquired = across_midnight(_values(scans, "AcquisitionTime"))
    yield "file header", _values(scans, "file header")
    yield "AcquisitionTime", acquired
    for stamp in _OFFSETS:
        offsets = _values(scans, stamp)
        if offsets and len(set(acquired)) > 1:
            yield f"AcquisitionTime plus {stamp}", [sum(pair) for pair in zip(acquired, offsets, strict=True)]
        yield stamp, offsets
    yield "ContentTime", across_midnight(_values(scans, "ContentTime"))
    yield "SeriesTime", across_midnight(_values(scans, "SeriesTime"))


def _values(scans: Sequence[Scan], stamp: Stamp) -> list[float]:
    if not all(stamp in scan.stamps for scan in scans):
        return []
    ordered = sorted(scans, key=lambda scan: scan.stamps[stamp])
    # Scans that overlap by far cannot have been made one after the other: their stamps were scrambled.
    if any(b.stamps[stamp] - a.stamps[stamp] < a.drifts.get(stamp, 0) / 2 for a, b in pairwise(ordered)):
        return []
    return [scan.stamps[stamp] for scan in scans]


def _plausible(times_s: Sequence[float]) -> bool:
    gaps = [after - before for before, after in pairwise(times_s)]
    return sum(gaps) >= MIN_SPAN_S and all(_MIN_GAP_S <= gap <= _MAX_GAP_S for gap in gaps)
