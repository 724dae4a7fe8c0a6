"""``breast-dce inspect``."""

from __future__ import annotations

from collections import defaultdict
from json import dumps
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from breast_dce.cli.options import Flag
from breast_dce.cli.selection import SelectionOptions
from breast_dce.cli.terminal import say, table


def inspect(
    *exam: Annotated[Path, Parameter(required=True)],
    json: Flag = False,
    options: SelectionOptions | None = None,
) -> None:
    """Show the phases found in an exam, the evidence, and the series left out.

    Parameters
    ----------
    exam
        A DICOM folder or zip, a 4D NIfTI or NRRD file, or 3D files in time order.
    json
        Print a JSON object instead of text.
    """
    from breast_dce.io.load import inspect_exam

    found = inspect_exam(exam, options.selection() if options else None)
    if json:
        print(dumps(found, indent=2))
        return
    say("\n".join(_lines(found)))


def _lines(found: dict[str, Any]) -> list[str]:
    rows = [
        (f"post {index}" if index else "pre", _time(phase["time_s"], index), *_cells(phase))
        for index, phase in enumerate(found["phases"])
    ]
    if found["plain_t1"]:
        rows.append(("plain T1", "", *_cells(found["plain_t1"])))
    rows.insert(0, ("phase", "time", "label", "description", "voxels", "voxel size"))
    lines = table(rows)

    left_out = defaultdict(list)
    for entry in found["ignored"]:
        left_out[entry["description"], entry["reason"]].append(entry["label"])
    sections = {
        "Evidence": found["evidence"],
        "Left out": [f"{_some(labels)} {text}".strip() + f": {why}" for (text, why), labels in left_out.items()],
        "Warnings": found["warnings"],
    }
    for title, entries in sections.items():
        if entries:
            lines += ["", title, *(f"  {entry}" for entry in entries)]
    return lines


def _some(labels: list[str], most: int = 12) -> str:
    more = f" and {len(labels) - most} more (see --json)" if len(labels) > most else ""
    return ", ".join(labels[:most]) + more


def _time(time_s: float | None, index: int) -> str:
    return "" if not index else "unknown" if time_s is None else f"{time_s:.0f} s"


def _cells(scan: dict[str, Any]) -> tuple[str, ...]:
    sizes_mm = " x ".join(f"{size:.3g}" for size in scan["spacing_zyx_mm"][::-1])
    return scan["label"], scan["description"], " x ".join(map(str, scan["shape_zyx"][::-1])), f"{sizes_mm} mm"
