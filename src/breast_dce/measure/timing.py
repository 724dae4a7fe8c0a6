"""The time of each phase after the injection, and which phases stand for "early" and "late".

A phase's contrast is that of its middle. Where the time of the injection is unknown, it is taken to be the start of
the first post-contrast phase: phases 2 minutes apart then show 1, 3, 5... minutes after the injection.

``times_s`` always has an entry for each phase, as ``Phase.time_s`` does, and index 0 is the pre-contrast phase.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import log
from statistics import median

from breast_dce.core.exam import Phase, Timing

EARLY_S = 90.0
"""The middle of the 1 to 2 minutes in which cancers stand out most."""
LATE_S = 450.0
MIN_LATE_GAP_S = 60.0
"""Two phases closer than this cannot tell a plateau from a washout."""
MAX_UNTIMED_STANDARD_POSTS = 9
"""More post-contrast phases than this do not fit into a routine exam at a minute or more each."""
ULTRAFAST_GAP_S = 20.0
NOMINAL_GAPS_S = (20.0, 30.0, 45.0, 60.0, 90.0, 120.0, 150.0, 180.0)
"""The spacings that protocols aim at. The true one varies from patient to patient, with the number of slices."""
_NO_TIMING = Timing()


def seconds_since_injection(times_s: Sequence[float | None], timing: Timing = _NO_TIMING) -> list[float] | None:
    """Estimate the middle of each post-contrast phase. Returns None if the times are not known."""
    gaps_s = _gaps_s(times_s)
    return _middles_s(gaps_s, timing) if gaps_s else None


def early_and_late(times_s: Sequence[float | None], timing: Timing = _NO_TIMING) -> tuple[int, int | None]:
    """Return the indices of the early and the late phase. Late is None where no phase follows early by a minute.

    Each gap between phases is first rounded to a nominal spacing, so that all exams of a protocol get one choice.
    """
    gaps_s = _gaps_s(times_s)
    if not timing.exact_times:
        gaps_s = [_nominal_s(gap_s) for gap_s in gaps_s]
    return _nearest(len(times_s) - 1, gaps_s, timing, EARLY_S, LATE_S)


def seconds_since_injection_of(phases: Sequence[Phase]) -> list[float] | None:
    return seconds_since_injection([phase.time_s for phase in phases], phases[0].timing)


def early_and_late_of(phases: Sequence[Phase]) -> tuple[int, int | None]:
    return early_and_late([phase.time_s for phase in phases], phases[0].timing)


def nearest_phases(phases: Sequence[Phase], early_s: float, late_s: float) -> tuple[int, int | None]:
    """Return the phases whose true middles are nearest to two times after the injection, as a trial prescribes."""
    return _nearest(len(phases) - 1, _gaps_s([phase.time_s for phase in phases]), phases[0].timing, early_s, late_s)


def _gaps_s(times_s: Sequence[float | None]) -> list[float]:
    """The time from each post-contrast phase to the next. Empty unless all are known."""
    starts_s = [time_s for time_s in times_s[1:] if time_s is not None]
    gaps_s = [after - before for before, after in pairwise(starts_s)]
    return gaps_s if len(starts_s) == len(times_s) - 1 and all(gap_s > 0 for gap_s in gaps_s) else []


def _nominal_s(gap_s: float) -> float:
    nearest_s = min(NOMINAL_GAPS_S, key=lambda nominal_s: abs(log(gap_s / nominal_s)))
    return nearest_s if 0.8 < gap_s / nearest_s < 1.25 else gap_s


def _middles_s(gaps_s: list[float], timing: Timing) -> list[float]:
    # A pause after a phase, as for another sequence, does not make it last longer than the others of its kind.
    ordinary_s = [gap_s for gap_s in gaps_s if gap_s >= ULTRAFAST_GAP_S]
    usual_s = median(ordinary_s if len(ordinary_s) > 1 and not timing.exact_times else gaps_s)
    starts_s = accumulate(gaps_s, initial=timing.injection_s or 0.0)
    return [start_s + min(gap_s, usual_s) / 2 for start_s, gap_s in zip(starts_s, [*gaps_s, gaps_s[-1]], strict=True)]


def _nearest(posts: int, gaps_s: list[float], timing: Timing, early_s: float, late_s: float) -> tuple[int, int | None]:
    """Of two phases that are equally near, the earlier one is taken.

    Without times, late is the last phase. Early is then the first post-contrast one, or in a long series the one that
    would be early if the series ended at ``late_s``.
    """
    if posts < 1:
        raise ValueError("An early phase needs at least one post-contrast phase.")
    if posts == 1:
        return 1, None
    if not gaps_s:
        return (1 if posts <= MAX_UNTIMED_STANDARD_POSTS else max(1, round(posts * early_s / late_s))), posts
    middles_s = _middles_s(gaps_s, timing)
    early = min(range(posts), key=lambda post: abs(middles_s[post] - early_s))
    later = [post for post in range(posts) if middles_s[post] - middles_s[early] >= MIN_LATE_GAP_S]
    return early + 1, (min(later, key=lambda post: abs(middles_s[post] - late_s)) + 1 if later else None)
