"""What headers and names say about whether a scan has a place of its own among the phases."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from breast_dce.io.choice.families import is_derived
from breast_dce.io.choice.names import extends_name, title, without_time_words
from breast_dce.io.clock import elapsed_s, in_time_order
from breast_dce.io.scan import Scan

_RHYTHM_TOLERANCE = 0.25


def is_stored_with(scan: Scan, other: Scan) -> bool:
    """Return whether two scans are in one series or 4D file, or in files whose names differ only by a time."""
    if scan.protocol.image_type != other.protocol.image_type:
        return False
    return scan.series == other.series or (
        not scan.from_dicom and without_time_words(scan) == without_time_words(other)
    )


def has_place(scan: Scan, phases: Sequence[Scan]) -> bool:
    """Return whether a scan is stored with one of the phases, or has their image type and a time of its own."""
    others = [phase for phase in phases if phase is not scan]
    if any(is_stored_with(scan, other) for other in others):
        return True
    same_type = any(scan.protocol.image_type == other.protocol.image_type for other in others)
    return same_type and _is_timed([*others, scan])


def most_original_first(scans: Sequence[Scan]) -> list[Scan]:
    """Sort scans so that of two which show the same moment, the one that is likelier the original comes first."""
    types = Counter(scan.protocol.image_type for scan in scans)
    names = Counter(map(without_time_words, scans))

    def key(scan: Scan) -> tuple[object, ...]:
        name_rank = (0, 0) if scan.from_dicom else (-names[without_time_words(scan)], len(title(scan)))
        extended = not scan.from_dicom and any(extends_name(scan, other) for other in scans)
        return is_derived(scan), extended, -types[scan.protocol.image_type], not scan.stamps, name_rank, scan.place

    return sorted(scans, key=key)


def without_a_place(run: Sequence[Scan], pre: Scan) -> dict[Scan, str]:
    """Find the scans that look like phases, but that the headers of the others leave no place for."""
    if _is_timed(run) and len({scan.protocol.image_type for scan in run}) == 1:
        return {}
    posts = [scan for scan in run if scan is not pre]
    lone = [scan for scan in posts if not any(is_stored_with(scan, other) for other in run if other is not scan)]
    found: dict[Scan, str] = {}
    for scan in reversed(most_original_first(run)):
        rest = [other for other in run if other is not scan and other not in found]
        if scan not in lone or len(rest) < 2:
            continue
        types = {other.protocol.image_type for other in rest}
        if len(types) == 1 and scan.protocol.image_type not in types and not _is_in_rhythm(scan, rest, pre):
            found[scan] = "its image type is not that of the phases, and its time does not put it among them"
        elif _is_timed(rest) and not _is_timed([*rest, scan]) and not _is_untimed_between(scan, rest):
            found[scan] = "it has no time of its own, while each phase has one"
    return found


def _is_timed(scans: Sequence[Scan]) -> bool:
    return elapsed_s(in_time_order(scans)[0]) is not None


def _is_untimed_between(scan: Scan, others: Sequence[Scan]) -> bool:
    """A phase whose time was lost is still stored between the others."""
    places = [other.place for other in others]
    return not scan.stamps and min(places) < scan.place < max(places)


def _is_in_rhythm(scan: Scan, others: Sequence[Scan], pre: Scan) -> bool:
    posts = in_time_order([scan, *(other for other in others if other is not pre)])[0]
    if not (timed := elapsed_s(posts)):
        return False
    gaps_s = [after - before for before, after in pairwise(timed[0])]
    return scan is not posts[-1] or len(gaps_s) < 2 or abs(gaps_s[-1] / median(gaps_s[:-1]) - 1) < _RHYTHM_TOLERANCE
