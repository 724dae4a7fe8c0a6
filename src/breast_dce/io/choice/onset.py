"""Checking in the voxels that the first phase is the last one before contrast, and that the gain stayed the same."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.io.choice.compare import ARRIVAL, DOUBTFUL_GAIN, Pair
from breast_dce.io.choice.sample import is_blank, pair_of, usual_grid
from breast_dce.io.clock import elapsed_s, in_time_order
from breast_dce.io.scan import Notes, Scan

_SURE_GAIN = (0.88, 1.25)
"""Ghosts of the enhancing heart can raise the noise by a tenth or more. Nothing but the gain lowers it."""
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


def gains(phases: Sequence[Scan], notes: Notes) -> list[float]:
    """What each phase must be divided by. A gain is set once, so the phases that it concerns must agree on it."""
    factors = [pair.gain if pair else 1.0 for pair in _pairs(phases)]
    sure = [factor for factor in factors if not _SURE_GAIN[0] < factor < _SURE_GAIN[1]]
    if sure and max(sure) < 1.15 * min(sure):
        gain = median(sure)
        if gain < _LEAST_GAIN:
            raise InputError(
                f"The phases after {phases[0].name} are only {gain:.2f} times as bright, and look like subtractions. "
                "Give the post-contrast images themselves."
            )
        applied = [gain if abs(np.log(factor / gain)) < abs(np.log(factor)) else 1.0 for factor in factors]
        labels = ", ".join(scan.label for scan, factor in zip(phases, applied, strict=True) if factor != 1)
        notes.warnings.append(
            f"The receiver gain changed after the pre-contrast phase: even what cannot enhance is {gain:.2f} times "
            f"as bright in {labels}. These phases are divided by that factor, so enhancement is an estimate."
        )
        return applied
    if sure or max(factors) > DOUBTFUL_GAIN:
        notes.warnings.append(
            f"The receiver gain may have changed between phases, by a factor of up to {max(sure or factors):.2f}. "
            "That is too uncertain to correct, so enhancement may be misjudged."
        )
    return [1.0] * len(phases)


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
