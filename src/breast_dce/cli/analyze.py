"""``breast-dce analyze``, ``measure`` and ``demo``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from breast_dce.cli.options import Device, Flag, JsonProgress, ModelNames, Output, Register, Repeated
from breast_dce.cli.selection import SelectionOptions
from breast_dce.core.errors import InputError


def analyze(
    *exam: Annotated[Path, Parameter(required=True)],
    output: Output,
    register: Register = "fast",
    model: ModelNames = None,
    device: Device = "auto",
    lesions: Path | None = None,
    breast: Path | None = None,
    fgt: Path | None = None,
    segment: Repeated = None,
    overwrite: Flag = False,
    discard_edits: Flag = False,
    json_progress: JsonProgress = False,
    options: SelectionOptions | None = None,
) -> None:
    """Register an exam, find and measure its lesions, grade BPE and density, and write a report.

    Parameters
    ----------
    exam
        A DICOM folder or zip, a 4D NIfTI or NRRD file, or 3D files in time order.
    output
        The result folder: new, empty, or an earlier result of this exam.
    lesions
        A mask of the lesions, in place of the detected ones: NIfTI, NRRD, MetaImage or DICOM SEG, on any grid.
    breast
        A mask of the breasts, in place of the automatic one.
    fgt
        A mask of the fibroglandular tissue, in place of the automatic one.
    segment
        What a segment of these masks is, as NAME=ROLE. The roles are lesion, breast, right, left, fgt and ignore.
        May be given several times.
    overwrite
        Replace the result of another exam, if nobody has edited it.
    discard_edits
        Delete masks that were edited in the result folder. Otherwise they are kept and measured.
    """
    from breast_dce.cli.console import print_findings, progress_shown
    from breast_dce.io.masks.roles import parse_roles
    from breast_dce.workflows.analyze import analyze as run

    with progress_shown(json_progress) as on_progress:
        findings = run(
            exam,
            output,
            register=register,
            models=model or (),
            device=device,
            selection=options.selection() if options else None,
            lesions=lesions,
            breast=breast,
            fgt=fgt,
            segments=parse_roles(segment or ()),
            overwrite=overwrite,
            discard_edits=discard_edits,
            on_progress=on_progress,
        )
    print_findings(findings, output)


def measure(folder: Path, /, *, model: Repeated = None, restore: Repeated = None, device: Device = "auto") -> None:
    """Refresh every number and the report after masks were edited.

    Parameters
    ----------
    folder
        A result folder.
    model
        The folder of a malignancy model, a grader or a site's scale to apply. Those used before are used again.
    restore
        A dismissed candidate or lymph node to make a lesion, as C7 or 7. May be given several times.
    """
    from breast_dce.cli.console import print_findings, progress_shown
    from breast_dce.workflows.measure import remeasure

    ids = [name.upper().removeprefix("C") for name in restore or ()]
    if not all(one.isdecimal() for one in ids):
        raise InputError("--restore takes a candidate's id from the report, such as C7.")
    with progress_shown() as on_progress:
        findings = remeasure(
            folder, models=model or (), restore=[*map(int, ids)], device=device, on_progress=on_progress
        )
    print_findings(findings, folder)


def demo(*, output: Output = Path("demo")) -> None:
    """Analyse the built-in phantom.

    Parameters
    ----------
    output
        The result folder.
    """
    from breast_dce.cli.console import print_findings, progress_shown
    from breast_dce.workflows.demo import run_demo

    with progress_shown() as on_progress:
        findings = run_demo(output, on_progress)
    print_findings(findings, output)
