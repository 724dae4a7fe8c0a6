"""Overrides for the automatic choice of series and of their times."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from math import isfinite

from breast_dce.core.errors import InputError

MIN_SPAN_S = 20.0
"""No dynamic series is shorter."""
MAX_INJECTION_S = 900.0
"""No dynamic series starts later after the injection."""


@dataclass(frozen=True)
class Selection:
    """Whatever is left empty is found from the files.

    ``study`` picks one of several studies by its number in the list that refuses them. ``phases`` is in time order,
    pre-contrast first. Each entry is a label as ``inspect`` shows it ("4" for a whole series, "3:2" for its second
    volume) or a series description, which holds for every exam of a protocol. ``times_s`` has the start of each
    post-contrast phase, counted from any moment. ``injection_s`` is the time from the injection to the start of the
    first post-contrast phase.
    """

    study: int | None = None
    phases: tuple[str, ...] = ()
    times_s: tuple[float, ...] = ()
    injection_s: float | None = None

    def __post_init__(self) -> None:
        if self.injection_s is not None and not 0 <= self.injection_s <= MAX_INJECTION_S:
            raise InputError(
                f"The injection is given as {self.injection_s:g} s before the first post-contrast phase. Give the "
                f"seconds from the injection to the start of that phase, between 0 and {MAX_INJECTION_S:g}."
            )
        if not all(map(isfinite, self.times_s)) or any(after <= before for before, after in pairwise(self.times_s)):
            raise InputError(
                f"The times {', '.join(f'{time:g}' for time in self.times_s)} do not rise. "
                "Give the start of each post-contrast phase in seconds, such as 0,90,180."
            )
        if len(self.times_s) > 1 and (span := self.times_s[-1] - self.times_s[0]) < MIN_SPAN_S:
            raise InputError(f"The times span only {span:g} s, and look like minutes. Give them in seconds.")
