"""Which phases stand for "early" and "late".

Headers do not record the injection. It is taken to happen at time zero, as the first post-contrast phase starts. A
phase's contrast is that of its middle, half a phase later. So phases 2 minutes apart show 1, 3, 5... minutes after
the injection.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from breast_dce.core.exam import Phase

EARLY_S = 90.0
"""The middle of the 1 to 2 minutes in which cancers stand out most."""
LATE_S = 450.0
MIN_LATE_GAP_S = 60.0
"""Two phases closer than this cannot tell a plateau from a washout."""
MAX_UNTIMED_STANDARD_POSTS = 9
"""More post-contrast phases than this do not fit into a routine exam at a minute or more each."""


def seconds_since_injection(times_s: Sequence[float | None]) -> list[float] | None:
    """The estimated middle of each post-contrast phase, from the times of all phases. None if they are not known."""
    starts = [time for time in times_s[1:] if time is not None]
    gaps = [after - before for before, after in pairwise(starts)]
    if len(starts) != len(times_s) - 1 or not gaps or min(gaps) <= 0:
        return None
    # A pause between phases, as for another sequence, does not make the phase before it last longer.
    usual = median(gaps)
    return [start + min(gap, usual) / 2 for start, gap in zip(starts, [*gaps, gaps[-1]], strict=True)]


def early_and_late(
    times_s: Sequence[float | None], early_s: float = EARLY_S, late_s: float = LATE_S
) -> tuple[int, int | None]:
    """Indices into all phases (0 is pre-contrast) of those nearest to the two times after the injection.

    Late is None where no phase follows early by a minute. Without times, late is the last phase and early the first
    post-contrast one, or in a long series the one that would be early if the series ended at ``late_s``.
    """
    posts = len(times_s) - 1
    if posts < 1:
        raise ValueError("An early phase needs at least one post-contrast phase.")
    if posts == 1:
        return 1, None
    middles = seconds_since_injection(times_s)
    if middles is None:
        return (1 if posts <= MAX_UNTIMED_STANDARD_POSTS else max(1, round(posts * early_s / late_s))), posts
    early = min(range(posts), key=lambda post: abs(middles[post] - early_s))
    later = [post for post in range(posts) if middles[post] - middles[early] >= MIN_LATE_GAP_S]
    return early + 1, (min(later, key=lambda post: abs(middles[post] - late_s)) + 1 if later else None)


def early_and_late_of(phases: Sequence[Phase]) -> tuple[int, int | None]:
    return early_and_late([phase.time_s for phase in phases])
