"""Loading an exam, or only saying what would be loaded."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from breast_dce.core.exam import DceExam, Phase, Voxels, array_of
from breast_dce.core.grid import Array, Grid
from breast_dce.core.orientation import Reorientation
from breast_dce.core.threads import background
from breast_dce.io.plan import Plan, plan_exam
from breast_dce.io.scan import Scan, paste
from breast_dce.io.selection import Selection
from breast_dce.io.shelf import Shelf, is_large
from breast_dce.measure.timing import seconds_since_injection

AnyPath = str | PathLike[str]
_READERS, _SHELVING_READERS = 4, 2


def exam_paths(exam: AnyPath | Sequence[AnyPath]) -> list[Path]:
    return [Path(exam)] if isinstance(exam, str | PathLike) else [Path(path) for path in exam]


def load_exam(paths: Sequence[Path], selection: Selection | None = None) -> DceExam:
    """The exam in a DICOM folder or zip, a 4D file, or 3D files, on the grid of its pre-contrast image.

    NIfTI and NRRD keep their voxel order. DICOM keeps rows and columns, and its slices run along their normal.
    """
    return _load(paths, selection, standard=False)[0]


def load_standard(paths: Sequence[Path], selection: Selection | None = None) -> tuple[DceExam, Grid]:
    """The same in standard axis order, and the grid in the source's own."""
    return _load(paths, selection, standard=True)


def _load(paths: Sequence[Path], selection: Selection | None, standard: bool) -> tuple[DceExam, Grid]:
    with ExitStack() as closing:
        plan = plan_exam(paths, selection or Selection(), closing)
        grid, notes = plan.phases[0].grid, plan.notes
        turn = Reorientation.to_standard(grid) if standard else None
        voxels = _read_phases(plan, turn)
        plain_t1 = plan.plain_t1.volume() if plan.plain_t1 else None
        if plan.plain_t1 and plain_t1:
            notes.warnings += _fill_unknown_voxels(plain_t1.array, None, plan.plain_t1)
    kept = _without_repeats(voxels, plan)
    origin = plan.phases[0].origin()
    shown = str if origin else _without_file_names(plan)
    phases = tuple(Phase(voxels[index], plan.times_s[index], shown(plan.phases[index].name)) for index in kept)
    phases = (replace(phases[0], timing=plan.timing), *phases[1:])
    return DceExam(turn.grid(grid) if turn else grid, phases, plain_t1, tuple(map(shown, notes.warnings)), origin), grid


def _read_phases(plan: Plan, turn: Reorientation | None) -> list[Voxels]:
    grid = plan.phases[0].grid
    shelf = Shelf() if is_large(grid.shape, len(plan.phases)) else None

    def read_pre() -> tuple[Array, list[str]]:
        array = plan.phases[0].volume().array
        return array, _fill_unknown_voxels(array, None, plan.phases[0])

    def read_post(scan: Scan) -> tuple[Voxels, list[str]]:
        if scan.grid.matches(grid):
            array = scan.volume().array
        else:
            # Beyond its field of view the phase repeats the pre-contrast image, and so shows no change.
            array = pre.result()[0].copy()
            paste(scan, grid, range(len(array)), array)
        warnings = _fill_unknown_voxels(array, pre.result()[0], scan)
        return (shelf.put(turned(array)) if shelf else turned(array)), warnings

    def turned(array: Array) -> Array:
        return np.ascontiguousarray(turn.array(array)) if turn else array

    # Most of the time goes to the system, which hands out fresh memory to several threads at once.
    with background(_SHELVING_READERS if shelf else _READERS) as pool:
        pre = pool.submit(read_pre)
        reading = pool.map(read_post, plan.phases[1:])
        read = [(turned(pre.result()[0]), pre.result()[1]), *reading]
    plan.notes.warnings += [warning for _, warnings in read for warning in warnings]
    return [voxels for voxels, _ in read]


def inspect_exam(exam: AnyPath | Sequence[AnyPath], selection: Selection | None = None) -> dict[str, Any]:
    """What ``load_exam`` would take and why, as JSON types. Of DICOM it reads only a few slices a volume."""
    with ExitStack() as closing:
        plan = plan_exam(exam_paths(exam), selection or Selection(), closing)
    middles_s = dict(enumerate(seconds_since_injection(plan.times_s, plan.timing) or (), start=1))
    return {
        "phases": [
            _facts(scan) | {"time_s": plan.times_s[index], "since_injection_s": middles_s.get(index)}
            for index, scan in enumerate(plan.phases)
        ],
        "injection_s": plan.timing.injection_s,
        "plain_t1": _facts(plan.plain_t1) if plan.plain_t1 else None,
        "evidence": plan.notes.evidence,
        "ignored": plan.notes.left_out,
        "warnings": plan.notes.warnings,
    }


def _without_repeats(voxels: list[Voxels], plan: Plan) -> list[int]:
    """An enhanced phase that was given twice would read as a plateau."""

    def same(first: int, second: int) -> bool:
        return all(map(np.array_equal, array_of(voxels[first]), array_of(voxels[second])))

    kept = [*range(len(voxels))][:2]
    for index in range(2, len(voxels)):
        if same(index, kept[-1]) and not same(index, 0):
            copy, original = plan.phases[index].name, plan.phases[kept[-1]].name
            plan.notes.warnings.append(f"The phase {copy} is a copy of {original}, and is left out.")
        else:
            kept.append(index)
    return kept


def _without_file_names(plan: Plan) -> Callable[[str], str]:
    from breast_dce.io.volume_scans import without_shared_words

    names = [*dict.fromkeys(scan.series for scan in plan.phases)]
    others = {re.sub(r":\d+$", "", entry["label"]) for entry in plan.notes.ignored}
    short = {name: without_shared_words([*names, name])[name] for name in others} | without_shared_words(names)
    pattern = re.compile("|".join(map(re.escape, sorted(short, key=len, reverse=True))))
    return partial(pattern.sub, lambda match: short[match[0]])


def _facts(scan: Scan) -> dict[str, Any]:
    return {
        "label": scan.label,
        "description": scan.description,
        "shape_zyx": list(scan.grid.shape),
        "spacing_zyx_mm": scan.grid.spacing_mm.round(4).tolist(),
    }


def _fill_unknown_voxels(array: Array, pre: Array | None, scan: Scan) -> list[str]:
    """Returns any warning."""
    if all(np.isfinite(plane).all() for plane in array):
        return []
    unknown = ~np.isfinite(array)
    array[unknown] = 0 if pre is None else pre[unknown]
    filling = "0" if pre is None else "their pre-contrast values"
    return [f"{unknown.sum():,} voxels of {scan.name} are NaN or infinite, and are set to {filling}."]
