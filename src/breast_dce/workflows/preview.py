"""A first look at an exam, for a viewer to show before any analysis."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from breast_dce.core.grid import Array, Volume
from breast_dce.core.orientation import standardized
from breast_dce.io.nifti import write_volume
from breast_dce.io.plan import plan_exam
from breast_dce.io.result_folder.layout import fingerprint, write_json
from breast_dce.io.selection import Selection
from breast_dce.measure.timing import early_and_late


def write_preview(paths: Sequence[Path], selection: Selection | None, folder: Path) -> None:
    """Write ``preview.json``, and the phases that it lists as ``shown``: pre-contrast and early, as scanned."""
    with ExitStack() as closing:
        plan = plan_exam(paths, selection or Selection(), closing)
        wanted = [0, early_and_late(plan.times_s, plan.timing)[0]] if len(plan.phases) > 1 else [0]
        shown = [index for index in wanted if plan.phases[index].grid.matches(plan.phases[0].grid)]

        def write(index: int) -> Array:
            volume = standardized(plan.phases[index].volume())
            array = volume.array
            for plane in array:
                plane[~np.isfinite(plane)] = 0
            write_volume(folder / f"phase-{index}.nii", Volume(array, volume.grid))
            return array

        with ThreadPoolExecutor(2) as pool:
            pre, *_ = pool.map(write, shown)
    phases = [
        {"label": scan.label, "description": scan.description, "time_s": time_s}
        for scan, time_s in zip(plan.phases, plan.times_s, strict=True)
    ]
    others = list(plan.notes.ignored)
    if t1 := plan.plain_t1:
        others.append({"label": t1.label, "description": t1.description, "reason": "it is the plain T1"})
    content = {"phases": phases, "others": others, "evidence": plan.notes.evidence, "warnings": plan.notes.warnings}
    facts = {"injection_s": plan.timing.injection_s, "shown": shown, "fingerprint": fingerprint(pre)}
    write_json(folder / "preview.json", content | facts)
