"""``breast-dce analyze``, ``measure`` and ``demo``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from breast_dce.cli.selection import SelectionOptions

Output = Annotated[Path, Parameter(name=["--output", "-o"])]
Register = Annotated[
    Literal["fast", "ants", "none"], Parameter(help="fast is deformable; ants is the study's AffineFast.")
]
ModelNames = Annotated[
    list[str] | None,
    Parameter(
        negative=(),
        help="A model's folder: a detector, to replace the starter of its kind, a malignancy model, a grader or a "
        "site's scale. May be given several times.",
    ),
]
Device = Annotated[str, Parameter(help="auto, cpu, cuda, cuda:N or mps.")]


def analyze(
    *exam: Annotated[Path, Parameter(required=True)],
    output: Output,
    register: Register = "fast",
    model: ModelNames = None,
    device: Device = "auto",
    discard_edits: Annotated[bool, Parameter(negative="")] = False,
    json_progress: Annotated[bool, Parameter(negative="")] = False,
    options: SelectionOptions | None = None,
) -> None:
    """Register an exam, find and measure its lesions, grade BPE and density, and write a report.

    Parameters
    ----------
    exam
        A DICOM folder or zip, a 4D NIfTI or NRRD file, or 3D files in time order.
    output
        The result folder: new, empty, or an earlier result.
    discard_edits
        Delete masks that were edited in the result folder. Otherwise they are kept and measured.
    json_progress
        Write progress to standard error as JSON lines, for another program.
    """
    from breast_dce.cli.console import print_findings, progress_shown
    from breast_dce.workflows.analyze import analyze as run

    with progress_shown(json_progress) as on_progress:
        findings = run(
            exam,
            output,
            register=register,
            models=model or (),
            device=device,
            selection=options.selection() if options else None,
            discard_edits=discard_edits,
            on_progress=on_progress,
        )
    print_findings(findings, output)


def measure(
    folder: Path, /, *, model: Annotated[list[str] | None, Parameter(negative=())] = None, device: Device = "auto"
) -> None:
    """Refresh every number and the report after masks were edited.

    Parameters
    ----------
    folder
        A result folder.
    model
        The folder of a malignancy model, a grader or a site's scale to apply. Those used before are used again.
    """
    from breast_dce.cli.console import print_findings, progress_shown
    from breast_dce.workflows.measure import remeasure

    with progress_shown() as on_progress:
        findings = remeasure(folder, models=model or (), device=device, on_progress=on_progress)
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
