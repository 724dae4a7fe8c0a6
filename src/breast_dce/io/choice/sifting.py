"""Clearing a family of the scans that were made like its phases but are none."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, pairwise
from statistics import median

import numpy as np

from breast_dce.io.choice.compare import differences
from breast_dce.io.choice.families import is_derived
from breast_dce.io.choice.onset import shows_arrival
from breast_dce.io.choice.place import most_original_first
from breast_dce.io.choice.proof import proven_phases, without_copies, without_masks_and_summaries
from breast_dce.io.choice.sample import is_blank, moved_onto, pair_of, sample, usual_grid
from breast_dce.io.clock import elapsed_s, in_time_order, usual_gap_s
from breast_dce.io.scan import Notes, Scan
from breast_dce.measure.timing import ULTRAFAST_GAP_S

_OTHER_VOXEL_SIZE = 1.4


def sifted(family: Sequence[Scan], notes: Notes) -> list[list[Scan]]:
    """The runs of phases in a family, each in time order. There are several where its scans show different things."""
    scans = in_time_order(family)[0]
    scans = _without(scans, _marked_as_derived(scans), "it was derived from the original images", notes)
    scans = _without(
        scans, _second_reconstructions(scans), "it repeats an acquisition that another series holds", notes
    )
    scans = _without(scans, _ultrafast(scans), "it is an ultrafast phase among the ordinary ones", notes)
    # Beside a sum, a phase would itself look like a difference.
    scans = without_masks_and_summaries(scans, notes)
    scans = without_copies(_without_differences(scans, notes), notes)
    runs = [in_time_order(run)[0] for run in _showing_the_same(scans)]
    runs = [_without(run, _high_resolution(run), "it is a separate high-resolution scan", notes) for run in runs]
    return [proven_phases(run, notes) for run in runs]


def complete(run: Sequence[Scan], notes: Notes) -> list[Scan]:
    """The run without a last phase that was aborted. Any other phase that is short of slices gets a fault."""
    scans = []
    for scan in run:
        count, whole = scan.grid.shape[0], max(other.grid.shape[0] for other in run if _is_part_of(scan, other))
        if count == whole or scan.fault:
            scans.append(scan)
        elif scan is run[-1] and not scan.damaged_neighbour and whole - count > min(2, whole // 8):
            notes.leave_out([scan], "it was aborted")
            notes.warnings.append(
                f"The last phase, {scan.name}, stops after {count} of {whole} slices and is left out."
            )
        else:
            scans.append(replace(scan, fault=f"lacks {whole - count} of the {whole} slices that other phases have"))
    return scans


def _without(scans: list[Scan], unwanted: list[Scan], reason: str, notes: Notes) -> list[Scan]:
    notes.leave_out(unwanted, reason)
    return [scan for scan in scans if scan not in unwanted]


def _is_part_of(scan: Scan, other: Scan) -> bool:
    axes = slice(1 if scan.grid.shape[0] == 1 else 0, 3)
    same_voxels = np.allclose(scan.grid.spacing_mm[axes], other.grid.spacing_mm[axes], rtol=0.01)
    return same_voxels and scan.grid.shape[1:] == other.grid.shape[1:]


def _marked_as_derived(scans: list[Scan]) -> list[Scan]:
    """They stay where the originals are no dynamic series: motion correction marks the phases themselves so."""
    derived, originals = ([scan for scan in scans if is_derived(scan) == wanted] for wanted in (True, False))
    if not derived or len(originals) < 2:
        return []
    return derived if shows_arrival(originals) or not shows_arrival(scans) else []


def _second_reconstructions(scans: list[Scan]) -> list[Scan]:
    """Copies of a series, and filtered or motion-corrected versions, which keep the time of their acquisition."""
    moments = defaultdict(list)
    for scan in most_original_first(scans):
        if "AcquisitionTime" in scan.stamps:
            offsets = scan.stamps.get("TriggerTime"), scan.stamps.get("DynamicScanBeginTime")
            moments[scan.stamps["AcquisitionTime"], offsets].append(scan)
    grid = usual_grid(scans)
    return [
        scan
        for first, *others in moments.values()
        if len(moments) > 1
        for scan in others
        if scan.series != first.series
        and (
            scan.protocol.image_type != first.protocol.image_type
            or np.array_equal(sample(scan, grid), sample(first, grid), equal_nan=True)
        )
    ]


def _ultrafast(scans: list[Scan]) -> list[Scan]:
    finest_ml = sorted(scan.grid.voxel_ml for scan in scans)[:2][-1]
    coarse = [scan for scan in scans if scan.grid.voxel_ml > _OTHER_VOXEL_SIZE * finest_ml]
    if len(coarse) >= 3 and (usual_gap_s(coarse) or 0) < ULTRAFAST_GAP_S:
        return coarse
    for series in dict.fromkeys(scan.series for scan in scans):
        members, others = ([scan for scan in scans if (scan.series == series) == own] for own in (True, False))
        fast = len(members) >= 3 and (usual_gap_s(members) or ULTRAFAST_GAP_S) < ULTRAFAST_GAP_S
        if fast and elapsed_s(members) and (usual_gap_s(others) or 0) >= ULTRAFAST_GAP_S:
            return members
    return []


def _without_differences(scans: list[Scan], notes: Notes) -> list[Scan]:
    grid = usual_grid(scans)
    # A scan that covers only a part would hide the rest of the others.
    whole = [scan for scan in scans if len(scans) > 2 and np.isfinite(sample(scan, grid)).mean() > 0.7]
    found = differences(np.array([sample(scan, grid) for scan in whole])) if whole else {}
    for row, (minuend, base) in sorted(found.items()):
        reason = f"its voxels are those of {whole[minuend].label} minus {whole[base].label}"
        scans = _without(scans, [whole[row]], reason, notes)
    return scans


def _showing_the_same(scans: list[Scan]) -> list[list[Scan]]:
    """Maps, and scans with and without fat saturation, can have the very header of the phases but not their looks."""
    grid = usual_grid(scans)

    def alike(one: Scan, other: Scan) -> bool:
        pair = pair_of(one, other, grid)
        overall, in_tissue = pair.likeness() if pair and not pair.has_holes() else (0, 0)
        return overall > 0.7 and in_tissue > -0.2

    def fits(run: list[Scan], scan: Scan) -> bool:
        return any(alike(member, scan) for member in run[::-1][:8])

    def continues(run: list[Scan], scan: Scan) -> bool:
        if any(member.series == scan.series for member in run) or fits(run, scan):
            return True
        # A patient who slid by a centimetre also makes scans look different.
        return scan.grid.shape == run[0].grid.shape and fits(run, moved_onto(scan, run[0]))

    doubtful = [scan for scan in scans if scan.fault or is_blank(scan, scans)]
    runs: list[list[Scan]] = []
    for scan in scans:
        if scan not in doubtful:
            linked = [run for run in runs if continues(run, scan)]
            runs = [run for run in runs if run not in linked] + [[*chain(*linked), scan]]
    # A blank or faulty scan cannot be judged. It stays with the phases, where it is reported.
    longest, *others = sorted(runs, key=len, reverse=True) or [[]]
    return [longest + doubtful, *others]


def _high_resolution(run: list[Scan]) -> list[Scan]:
    """A phase on a finer matrix keeps the slices and the rhythm of the others. A separate scan does not."""
    grid = usual_grid(run)
    finer = [scan for scan in run[1:] if scan.grid.voxel_ml * _OTHER_VOXEL_SIZE < grid.voxel_ml]
    if len(run) - len(finer) < 2:
        return []
    timed = elapsed_s(run[1:])
    gaps_s = dict(zip(run[2:], (b - a for a, b in pairwise(timed[0])), strict=True)) if timed else {}
    usual_s = [gap for scan, gap in gaps_s.items() if scan not in finer]
    return [
        scan
        for scan in finer
        if (scan.grid.shape[0] > 1 and scan.grid.spacing_mm[0] < 0.85 * grid.spacing_mm[0])
        or (usual_s and scan in gaps_s and abs(gaps_s[scan] / median(usual_s) - 1) > 0.2)
    ]
