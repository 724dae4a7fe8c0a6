"""Checking in the voxels that the first phase is the last one before contrast."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.io.choice.compare import ARRIVAL, Pair
from breast_dce.io.choice.sample import is_blank, pair_of, usual_grid
from breast_dce.io.clock import elapsed_s, in_time_order
from breast_dce.io.scan import Notes, Scan

_LEAST_GAIN = 0.3
_WAY_OUT = "Add the pre-contrast series, or name the phases in time order with --phases."


def shows_arrival(run: Sequence[Scan]) -> bool:
    return max(_levels(run)) > ARRIVAL


def first_enhanced(run: Sequence[Scan]) -> Scan | None:
    """Return the first scan that shows contrast which the run's first scan does not."""
    levels = _levels(run)
    if max(levels) <= ARRIVAL:
        return None
    return next(scan for scan, level in zip(run, levels, strict=True) if level > min(ARRIVAL, max(levels) / 4))


def without_blanks(run: list[Scan], notes: Notes) -> list[Scan]:
    blanks = [scan for scan in run if is_blank(scan, run)]
    if run[0] in blanks:
        raise InputError(f"The first phase, {run[0].name}, is blank, so there is no pre-contrast image. {_WAY_OUT}")
    notes.leave_out(blanks, "it is blank")
    notes.warnings += [f"The phase {scan.name} is blank and is left out." for scan in blanks]
    return [scan for scan in run if scan not in blanks]


def from_pre_contrast(run: list[Scan], notes: Notes) -> list[Scan]:
    """The run from its last unenhanced phase on."""
    levels = _levels(run)
    if min(levels) < -ARRIVAL:
        run = _put_right(run, run[int(np.argmin(levels))], notes)
    if (arrival := first_enhanced(run)) is None:
        if sign := _sign_of_contrast(run):
            raise InputError(
                f"No pre-contrast phase was found. Little enhances after the first phase, {run[0].name}, and {sign}. "
                + _WAY_OUT
            )
        return run
    first_post = run.index(arrival)
    if first_post > 1:
        notes.leave_out(run[: first_post - 1], "it is an earlier pre-contrast phase")
        notes.warnings.append(
            f"Nothing enhances in the first {first_post} phases. The last of them, {run[first_post - 1].name}, "
            "is taken as pre-contrast."
        )
    return run[first_post - 1 :]


def note_enhancement(phases: Sequence[Scan], notes: Notes) -> None:
    levels = _levels(phases)
    if len(phases) == 1:
        if phases[0].protocol.agent:
            notes.warnings.append(f"The only volume, {phases[0].name}, records a contrast agent, so may be enhanced.")
    elif min(levels) < -ARRIVAL:
        notes.warnings.append(f"The first phase, {phases[0].name}, is more enhanced than a later one. Check the order.")
    elif max(levels) > ARRIVAL:
        notes.evidence.append(f"Tissue enhances after {phases[0].name}, which is therefore before contrast.")
    else:
        notes.warnings.append(
            f"Little enhances after the first phase, {phases[0].name}. Either contrast did not arrive, "
            "or the true pre-contrast series is missing."
        )


def check_not_subtracted(phases: Sequence[Scan]) -> None:
    """Refuse post-contrast phases that are far darker than any change of the receiver's gain would make them."""
    factors = [pair.gain for pair in _pairs(phases) if pair]
    if factors and (gain := median(factors)) < _LEAST_GAIN:
        raise InputError(
            f"The phases after {phases[0].name} are only {gain:.2f} times as bright, and look like subtractions. "
            "Give the post-contrast images themselves."
        )


def _pairs(run: Sequence[Scan]) -> list[Pair | None]:
    """Each phase against the first, which has None."""
    grid = usual_grid(run)
    return [None, *(pair_of(run[0], scan, grid) for scan in run[1:])]


def _levels(run: Sequence[Scan]) -> list[float]:
    return [pair.level if pair else 0.0 for pair in _pairs(run)]


def _put_right(run: list[Scan], unenhanced: Scan, notes: Notes) -> list[Scan]:
    """Only where no clock vouches for the order, and there is just one other order that it could be."""
    posts = [scan for scan in run if scan is not unenhanced]
    series = {scan.series for scan in posts}
    if not (in_time_order(run)[1] and elapsed_s(run)):
        notes.warnings.append(
            f"The order in which the phases are stored is not their order in time: {unenhanced.name} is the one "
            "without enhancement, and is taken as pre-contrast."
        )
        if unenhanced is run[-1] and series == {unenhanced.series}:
            return run[::-1]
        if unenhanced.series not in series and (len(series) == 1 or elapsed_s(posts)):
            return [unenhanced, *posts]
    raise InputError(
        f"The first phase, {run[0].name}, is already enhanced, while the later {unenhanced.name} is not. "
        "Give the files in time order, or name the phases in time order with --phases."
    )


def _sign_of_contrast(run: Sequence[Scan]) -> str | None:
    """What tells a run that starts too late from a failed injection, in which nothing changes at all."""
    if len(run) < 2:
        return None
    if pair := _pairs(run)[-1]:
        fading = 1 - pair.change_of_brightest() / float(np.median(pair.ratios(pair.tissue)))
        if fading > 0.06:
            return f"its brightest tissue then fades by {fading:.0%}, as contrast washes out"
    # A series that holds all phases records the agent on the pre-contrast images too.
    if run[0].series != run[1].series:
        return "its header records a contrast agent" if run[0].protocol.agent else None
    return "its numbering shows that earlier images are missing" if run[0].starts_late else None
