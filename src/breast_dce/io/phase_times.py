"""The clock of an exam: when each phase starts, when contrast was injected, and which time points are missing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import median_low

from breast_dce.core.errors import InputError
from breast_dce.core.exam import Timing
from breast_dce.io.choice.families import why_computed, why_not_t1
from breast_dce.io.choice.names import skipped_numbers
from breast_dce.io.choice.onset import first_enhanced
from breast_dce.io.clock import across_midnight, elapsed_s, in_time_order, start_of_day_s, usual_gap_s
from breast_dce.io.scan import Notes, Scan
from breast_dce.io.selection import MAX_INJECTION_S, Selection
from breast_dce.measure.timing import ULTRAFAST_GAP_S

_ARRIVAL_S = 20.0
"""About how long contrast takes from the arm to the breast."""
_MAX_MISSING = 8
_CLOCK_SLACK_S = 15.0
"""An injection that was started together with a scan may be recorded this much later."""


def phase_times_s(phases: Sequence[Scan], selection: Selection, notes: Notes) -> list[float | None]:
    """Return the start of each phase, as ``Phase.time_s`` counts it."""
    posts = phases[1:]
    if typed := selection.times_s:
        if len(typed) != len(posts):
            raise InputError(
                f"{len(typed)} time(s) were given for {len(posts)} post-contrast phase(s). "
                "Give one for each, and none for the pre-contrast phase."
            )
        notes.evidence.append("The times were given by the user.")
        return [None, *(time - typed[0] for time in typed)]
    # A single post-contrast phase starts at zero by definition, but only a working clock makes that a time.
    if posts and (timed := elapsed_s(posts if len(posts) > 1 else phases)):
        notes.evidence.append(f"The times are from {timed[1]}, and count from the first post-contrast phase.")
        if len(posts) > 1 and posts[0].time_doubt:
            notes.warnings.append(f"{posts[0].time_doubt} Give the true times with --times.")
        return [None, *timed[0][: len(posts)]]
    if len(posts) > 1:
        notes.warnings.append("The files hold no believable phase times, so they are unknown. Give them with --times.")
    return [None] * len(phases)


def find_timing(
    phases: Sequence[Scan], times_s: Sequence[float | None], scans: Sequence[Scan], selection: Selection, notes: Notes
) -> Timing:
    """Find when contrast was injected. ``scans`` are all volumes of the study."""
    if len(phases) < 2:
        return Timing()
    gaps_s = [after - before for before, after in pairwise(time for time in times_s if time is not None)]
    if selection.injection_s is not None:
        notes.evidence.append("The time of the injection was given by the user.")
        if not gaps_s:
            notes.warnings.append(
                "The time of the injection is given, but the length of a phase is unknown, so the time from the "
                "injection to each phase's middle is too." + (" Add --times." if len(phases) > 2 else "")
            )
        return Timing(selection.injection_s)
    skipped = len(_absent_time_points(phases[0], phases[1], phases, scans))
    for injection_s, source in (
        (_recorded_injection_s(phases, scans, notes), "ContrastBolusStartTime"),
        (_injection_by_ultrafast_s(phases, scans), "the ultrafast series"),
        (skipped * median_low(gaps_s) if skipped and gaps_s else None, "the numbers of the time points"),
    ):
        if injection_s is not None:
            notes.evidence.append(
                f"Going by {source}, the first post-contrast phase starts {injection_s:.0f} s after the injection."
            )
            return Timing(round(injection_s, 3))
    return Timing()


def note_missing_phases(
    phases: Sequence[Scan], times_s: Sequence[float | None], scans: Sequence[Scan], notes: Notes
) -> None:
    """Warn of time points that the scanner's numbers, the names or the rhythm of the phases show to be absent."""
    missing = [
        f"Time point {number} is missing, between {before.name} and {after.name}."
        for before, after in pairwise(phases)
        for number in _absent_time_points(before, after, phases, scans)
    ]
    if len(phases) > 1 and _are_numbered_together(phases[-2], phases[-1], phases):
        last, planned = max(_stored_time_points(phases, scans)), phases[-1].planned_time_points or 0
        if planned > last:
            missing.append(f"The series ends with time point {last} of {planned}, so the later ones are missing.")
    missing = missing or [
        f"Number {number} is missing from the names of the phases, before {scan.name}."
        for number, scan in skipped_numbers(phases, scans)
    ]
    missing = missing or _double_gaps(phases, times_s, scans)
    notes.warnings += [f"{text} The early or the late phase may be wrong: check the export." for text in missing]


def _are_numbered_together(before: Scan, after: Scan, phases: Sequence[Scan]) -> bool:
    """Whether two phases' numbers come from one count. Separate series may also each start again from 1."""
    if before.time_point is None or after.time_point is None:
        return False
    points = [scan.time_point or 0 for scan in phases]
    rising = len(phases) > 2 and all(a < b for a, b in pairwise(points))
    return before.series == after.series or rising


def _stored_time_points(phases: Sequence[Scan], scans: Sequence[Scan]) -> set[int]:
    series = {phase.series for phase in phases}
    return {scan.time_point for scan in scans if scan.series in series and scan.time_point is not None}


def _absent_time_points(before: Scan, after: Scan, phases: Sequence[Scan], scans: Sequence[Scan]) -> list[int]:
    between = range((before.time_point or 0) + 1, after.time_point or 0)
    # A count that leaps further is not one of time points.
    if not _are_numbered_together(before, after, phases) or len(between) > _MAX_MISSING:
        return []
    return sorted(set(between) - _stored_time_points(phases, scans))


def _double_gaps(phases: Sequence[Scan], times_s: Sequence[float | None], scans: Sequence[Scan]) -> list[str]:
    """Phases whose own numbers run on without a gap were only paused."""
    gaps_s = [after - before for before, after in pairwise(time for time in times_s if time is not None)]
    found = []
    for (before, after), gap_s in zip(pairwise(phases[1:]), gaps_s, strict=False):
        usual_s = median_low(gaps_s)
        if abs(gap_s / usual_s - 2) > 0.1 or _are_numbered_together(before, after, phases):
            continue
        if not any(elapsed_s([before, scan, after]) for scan in scans if scan not in phases):
            found.append(
                f"A time point may be missing: {after.name} starts {gap_s:.0f} s after {before.name}, and other "
                f"phases are {usual_s:.0f} s apart."
            )
    return found


def _recorded_injection_s(phases: Sequence[Scan], scans: Sequence[Scan], notes: Notes) -> float | None:
    """A recorded time is believed if it lies between the start of the pre-contrast phase and that of the next."""
    recorded = next((scan.injected_at_s for scan in (*phases[1:], phases[0]) if scan.injected_at_s), None)
    pre_s, first_s = (start_of_day_s(scan, scans) for scan in phases[:2])
    if recorded is None or first_s is None or not elapsed_s(phases):
        return None
    first_s, recorded, pre_s = across_midnight([first_s, recorded, recorded if pre_s is None else pre_s])
    if pre_s <= recorded and -_CLOCK_SLACK_S <= first_s - recorded <= MAX_INJECTION_S:
        return max(first_s - recorded, 0.0)
    notes.evidence.append("ContrastBolusStartTime is not used: it does not lie shortly before the enhanced phases.")
    return None


def _injection_by_ultrafast_s(phases: Sequence[Scan], scans: Sequence[Scan]) -> float | None:
    """An ultrafast series starts with the injection, or waits for it in its first frames."""
    first_s = start_of_day_s(phases[1], scans)
    if first_s is None or not elapsed_s(phases):
        return None
    blocks = defaultdict(list)
    for scan in scans:
        if scan not in phases and not (scan.fault or why_computed(scan.protocol) or why_not_t1(scan.protocol)):
            blocks[scan.grid.shape, scan.protocol.image_type, scan.protocol.echo_number].append(scan)
    for members in blocks.values():
        leads_s = {}
        for scan in members:
            if (start_s := start_of_day_s(scan, scans)) is not None:
                leads_s[scan] = first_s - across_midnight([first_s, start_s])[1]
        block = in_time_order([scan for scan, lead_s in leads_s.items() if 0 < lead_s <= MAX_INJECTION_S])[0]
        if len(block) < 3 or (usual_gap_s(block) or ULTRAFAST_GAP_S) >= ULTRAFAST_GAP_S:
            continue
        if (arrival := first_enhanced([phases[0], *block])) is not None:
            return min(leads_s[block[0]], leads_s[arrival] + _ARRIVAL_S)
    return None
