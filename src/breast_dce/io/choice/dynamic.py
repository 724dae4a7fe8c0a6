"""Finding the dynamic series among the scans of a study, or taking the one that the user named."""

from __future__ import annotations

from collections.abc import Sequence

from breast_dce.core.errors import InputError
from breast_dce.io.choice.families import families, is_derived, why_computed, why_locator, why_not_t1
from breast_dce.io.choice.onset import shows_arrival
from breast_dce.io.choice.sides import with_sides_joined
from breast_dce.io.choice.sifting import complete, sifted
from breast_dce.io.clock import in_time_order, usual_gap_s
from breast_dce.io.limits import check_size
from breast_dce.io.scan import Notes, Scan
from breast_dce.measure.timing import ULTRAFAST_GAP_S

_COMPONENT_RANK = {"water": 2, "magnitude": 2, "in-phase": 1}


def ranked_runs(scans: Sequence[Scan], notes: Notes) -> list[list[Scan]]:
    """The study's T1-weighted volumes as runs of phases in time order. The first run is the dynamic series."""
    runs = []
    for family in _t1_families(scans, notes):
        check_size(f"Series {family[0].label}", min((scan.grid.shape for scan in family), key=sum), len(family))
        runs += [complete(run, notes) for run in sifted(family, notes)]
    return sorted(with_sides_joined(runs, notes), key=_merit, reverse=True)


def note_choice(best: list[Scan], rivals: list[list[Scan]], notes: Notes) -> None:
    for run in rivals:
        notes.leave_out(run, _why_second(run, best))
        if _could_be_meant(run, best):
            notes.warnings.append(
                f"{run[0].name} may also belong to the dynamic scan, but is left out: {_why_second(run, best)}. "
                "Check the phases with `breast-dce inspect`."
            )
    if len(best) > 1:
        notes.evidence.append(f"{len(best)} volumes show the same place with {_parameters(best[0])}.")
        notes.evidence.append(f"They are ordered by {in_time_order(best)[1] or 'their numbers or file names'}.")


def named_scans(scans: Sequence[Scan], names: Sequence[str]) -> list[Scan]:
    chosen = []
    for name in names:
        found = [scan for scan in scans if scan.label == name]
        found = found or [scan for scan in scans if scan.label.rpartition(":")[0] == name]
        found = found or [scan for scan in scans if scan.description.casefold() == name.casefold()]
        if not found:
            raise InputError(f"No series is called {name!r}. Name some of these: {_listed(scans)}.")
        # A series can hold each time point several times over, as echoes or as magnitude and phase.
        first = max(found, key=lambda scan: _COMPONENT_RANK.get(scan.protocol.component, 0))
        chosen += [scan for scan in found if _kind(scan) == _kind(first)]
    if len(set(chosen)) < len(chosen):
        raise InputError(f"The phases {', '.join(names)} name a volume twice. Name each once, pre-contrast first.")
    return chosen


def _kind(scan: Scan) -> tuple[object, ...]:
    return scan.protocol.component, scan.protocol.echo_number, scan.protocol.image_type


def _listed(scans: Sequence[Scan], most: int = 30) -> str:
    return ", ".join(scan.name for scan in scans[:most]) + (", ..." if len(scans) > most else "")


def _t1_families(scans: Sequence[Scan], notes: Notes) -> list[list[Scan]]:
    reasons = {scan: why for scan in scans if (why := why_computed(scan.protocol))}
    stacked = {scan.series for scan in scans if scan.grid.shape[0] > 1}
    reasons |= {scan: "it is a single slice, such as a projection" for scan in scans if scan.series not in stacked}
    groups = families([scan for scan in scans if scan not in reasons])
    doubts = [why_not_t1(group[0].protocol) or why_locator(group) for group in groups]
    if len(groups) == 1 and doubts[0] and (len(groups[0]) > 1 or groups[0][0].unsorted):
        notes.warnings.append(f"{groups[0][0].name} is the only series, but unlike a breast DCE scan: {doubts[0]}.")
        doubts = [None]
    reasons |= {scan: why for group, why in zip(groups, doubts, strict=True) if why for scan in group}
    if len(reasons) == len(scans):
        found = "".join(f"\n  {scan.name}: {reasons[scan]}" for scan in scans[:30])
        raise InputError(
            f"No T1-weighted volume was found among these series:{found}\n"
            "Give the folder of the whole study, or name the phases with --phases."
        )
    for scan, why in reasons.items():
        notes.leave_out([scan], why)
    return [group for group, why in zip(groups, doubts, strict=True) if not why]


def _is_ultrafast(run: Sequence[Scan]) -> bool:
    return len(run) > 3 and (usual_gap_s(run) or ULTRAFAST_GAP_S) < ULTRAFAST_GAP_S


def _merit(run: list[Scan]) -> tuple[float, ...]:
    first = run[0]
    count = 3 if any(scan.unsorted for scan in run) else len(run)
    return (
        count > 1,
        not _is_ultrafast(run),
        _COMPONENT_RANK.get(first.protocol.component, 0),
        count > 1 and (first.protocol.component != "magnitude" or not is_derived(first)),
        min(count, 3),
        shows_arrival(run) if count > 1 else not first.protocol.agent,
        first.protocol.fat_saturated,
        not is_derived(first),
        -round(first.grid.voxel_ml, 5),
        count,
        -(first.protocol.echo_ms or 0),
        -first.place[0],
    )


def _parameters(scan: Scan) -> str:
    protocol = scan.protocol
    numbers = (("TR {:g} ms", protocol.repetition_ms), ("TE {:g} ms", protocol.echo_ms), ("{:g}°", protocol.flip_deg))
    parts = [form.format(number) for form, number in numbers if number]
    parts += ["fat saturation"] * protocol.fat_saturated
    return ", ".join([*parts, f"voxels of {' x '.join(f'{size:.3g}' for size in scan.grid.spacing_mm[::-1])} mm"])


def _why_second(run: list[Scan], best: list[Scan]) -> str:
    if run[0].protocol.component != best[0].protocol.component:
        return f"it is the {run[0].protocol.component} image, and the {best[0].protocol.component} image is used"
    if _is_ultrafast(run):
        return "it is an ultrafast phase among the ordinary ones"
    if _parameters(run[0]) == _parameters(best[0]):
        return "it was scanned like the phases, but shows another place or another contrast"
    return f"it was scanned unlike the phases, with {_parameters(run[0])}"


def _could_be_meant(run: list[Scan], best: list[Scan]) -> bool:
    if run[0].protocol.component != best[0].protocol.component or run[0].series == best[0].series:
        return False
    return len(best) == 1 or _parameters(run[0]) == _parameters(best[0]) or (len(run) > 1 and not _is_ultrafast(run))
