"""Keeping only the scans of a run that prove to be phases, by their voxels and by their place among the others."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from breast_dce.core.errors import InputError
from breast_dce.core.grid import Grid
from breast_dce.io.choice.computed import averages, copies, temporal_statistics
from breast_dce.io.choice.looks import Reference, find_reference, looks_uniform, unenhanced_again, unlike_phases
from breast_dce.io.choice.place import has_place, without_a_place
from breast_dce.io.choice.sample import blocks, is_blank, usual_grid
from breast_dce.io.clock import in_time_order
from breast_dce.io.scan import Notes, Scan

_MAX_LABELS = 16


def without_masks_and_summaries(scans: Sequence[Scan], notes: Notes, *, listed: bool = False) -> list[Scan]:
    """Leave out masks, and maxima and means over time.

    Here and below, whatever the user ``listed`` as a phase is left out only with a warning.
    """
    grid, judged = usual_grid(scans), _judged(scans)
    masks = [scan for scan in judged if _is_mask(scan, grid)]
    found = dict.fromkeys(masks if len(masks) < len(judged) else [], "it holds labels, not an image")
    found |= temporal_statistics([scan for scan in judged if scan not in found], grid)
    found |= averages([scan for scan in judged if scan not in found], grid)
    _leave_out(found, set(found) if listed else set(), notes)
    return [scan for scan in scans if scan not in found]


def without_copies(scans: Sequence[Scan], notes: Notes, *, listed: bool = False) -> list[Scan]:
    """Leave out the scans that repeat another. A processed copy gives a warning, since it may be the one meant."""
    found, doubtful = {}, set()
    for scan, (original, exact) in copies(_judged(scans), usual_grid(scans)).items():
        found[scan] = f"it is a {'copy' if exact else 'processed copy'} of {original.label}"
        if listed or not exact:
            doubtful.add(scan)
    _leave_out(found, doubtful, notes)
    return [scan for scan in scans if scan not in found]


def proven_phases(run: Sequence[Scan], notes: Notes, *, listed: bool = False) -> list[Scan]:
    """Leave out of a run in time order what does not look like its phases, or has no place among them."""
    grid, kept = usual_grid(run), _judged(run)
    if len(kept) < 2:
        return list(run)
    found: dict[Scan, str] = {}

    def drop(reasons: dict[Scan, str]) -> list[Scan]:
        found.update(reasons)
        rest = [scan for scan in kept if scan not in reasons]
        return rest if listed else in_time_order(rest)[0]

    if not looks_uniform(kept, grid):
        if reference := find_reference(kept, grid):
            kept = drop(_unlike_the_only_series(kept, reference, grid))
        elif not listed:
            strays = [
                scan for scan in kept[1:] if not has_place(scan, kept) and not looks_uniform([kept[0], scan], grid)
            ]
            kept = drop(dict.fromkeys(strays, f"it does not look like a later phase of {kept[0].label}"))
    types = {scan.protocol.image_type for scan in kept}
    marked = {scan for scan in found if not listed and scan.protocol.image_type not in types}
    kept = drop(unenhanced_again(kept, kept[0], grid))
    if not listed:
        kept = drop(without_a_place(kept, kept[0]))
    _leave_out(found, set(found) - marked, notes)
    rest = [scan for scan in run if scan not in found]
    return rest if listed else in_time_order(rest)[0]


def _unlike_the_only_series(run: list[Scan], reference: Reference, grid: Grid) -> dict[Scan, str]:
    """Two maps can pass for the reference in a noisy exam. What is unlike them then forms a longer series."""
    unlike = unlike_phases(run, reference, grid)
    rest = [scan for scan in run if scan in unlike]
    rival = find_reference(rest, grid) if 2 * len(rest) > len(run) else None
    if rival and len(rest) - len(unlike_phases(rest, rival, grid)) > len(run) - len(rest):
        raise InputError(
            f"{reference.pre.name} and {reference.post.name} look like a dynamic series, but so do {rival.pre.name} "
            f"and {rival.post.name}. One may be maps or copies of the other. Name the phases with --phases."
        )
    return unlike


def _judged(scans: Sequence[Scan]) -> list[Scan]:
    """A blank or faulty scan cannot be judged. It stays with the phases, where it is reported."""
    return [scan for scan in scans if not (scan.fault or is_blank(scan, scans))] if len(scans) > 1 else []


def _is_mask(scan: Scan, grid: Grid) -> bool:
    if not scan.grid.matches(grid) or len(np.unique(blocks(scan, grid)[::5])) > _MAX_LABELS:
        return False
    return len(np.unique(scan.volume().array)) <= _MAX_LABELS


def _leave_out(reasons: dict[Scan, str], doubtful: set[Scan], notes: Notes) -> None:
    for scan, why in reasons.items():
        notes.leave_out([scan], why)
        if scan in doubtful:
            notes.warnings.append(f"{scan.name} is left out: {why}. If it is a phase, name it with --phases.")
