"""From the paths that a user gave to the list of phases, without reading more than a sample of any DICOM volume."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from breast_dce.core.errors import InputError
from breast_dce.core.exam import Timing
from breast_dce.io.choice.dynamic import named_scans, note_choice, ranked_runs
from breast_dce.io.choice.onset import check_not_subtracted, from_pre_contrast, note_enhancement, without_blanks
from breast_dce.io.choice.plain_t1 import find_plain_t1
from breast_dce.io.choice.proof import proven_phases, without_copies, without_masks_and_summaries
from breast_dce.io.limits import check_geometry, check_size
from breast_dce.io.phase_times import find_timing, note_missing_phases, phase_times_s
from breast_dce.io.scan import Notes, Scan, covered_share
from breast_dce.io.selection import Selection
from breast_dce.io.sources import find_scans


@dataclass(frozen=True, eq=False)
class Plan:
    """``times_s`` has an entry for each phase."""

    phases: list[Scan]
    times_s: list[float | None]
    plain_t1: Scan | None
    notes: Notes
    timing: Timing


def plan_exam(paths: Sequence[Path], selection: Selection, closing: ExitStack) -> Plan:
    """Its scans can be read until ``closing`` ends."""
    notes = Notes()
    scans, listed = find_scans(paths, selection.study, notes, closing)
    plain_t1 = None
    if selection.phases:
        phases = named_scans(scans, selection.phases)
        others = [scan for scan in scans if scan not in phases]
        plain_t1 = find_plain_t1(others, phases)
        notes.leave_out([scan for scan in others if scan is not plain_t1], "it was not named as a phase")
        notes.evidence.append("The phases and their order were named by the user.")
    elif listed:
        phases = scans
        for sift in (without_masks_and_summaries, without_copies, proven_phases):
            phases = sift(phases, notes, listed=True)
    else:
        phases, *rivals = ranked_runs(scans, notes)
        plain_t1 = find_plain_t1([scan for run in rivals for scan in run], phases)
        rivals = [[scan for scan in run if scan is not plain_t1] for run in rivals if run != [plain_t1]]
        note_choice(phases, rivals, notes)
    for scan in phases:
        scan.check()
        check_geometry(scan.name, scan.grid)
    check_size(f"The series {phases[0].name}", phases[0].grid.shape, len(phases))
    phases = without_blanks(phases, notes)
    if not selection.phases:
        phases = from_pre_contrast(phases, notes)
    _check_grids(phases, notes)
    note_enhancement(phases, notes)
    times_s = phase_times_s(phases, selection, notes)
    if not selection.phases:
        note_missing_phases(phases, times_s, scans, notes)
    timing = find_timing(phases, times_s, scans, selection, notes)
    check_not_subtracted(phases)
    return Plan(phases, times_s, plain_t1, notes, timing)


def _check_grids(phases: list[Scan], notes: Notes) -> None:
    pre = phases[0]
    for scan in phases[1:]:
        if scan.grid.matches(pre.grid):
            continue
        share = covered_share(pre.grid, scan.grid)
        if share < 0.3:
            raise InputError(
                f"The phase {scan.name} covers only {share:.0%} of the pre-contrast image {pre.name}. "
                "Check that both belong to the same exam and have kept their positions."
            )
        notes.warnings.append(
            f"The phase {scan.name} is on another grid and is resampled to the pre-contrast one. "
            "Where it does not reach, nothing can be seen to enhance."
        )
