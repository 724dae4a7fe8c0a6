"""``breast-dce import``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from breast_dce.cli.options import Flag
from breast_dce.cli.terminal import say, table
from breast_dce.core.errors import InputError


def import_(
    source: Literal["dicom", "duke", "mama-mia", "breastdm", "results"],
    path: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    dry_run: Flag = False,
    tables: Path | None = None,
    everyone: Annotated[bool, Parameter(name="--all", negative="")] = False,
) -> None:
    """Make a cohort table from DICOM studies, a public collection or reviewed results.

    Parameters
    ----------
    source
        What the folder holds.
    path
        Its top folder. For results, that may be a campaign's readers/NAME, or a consensus.
    output
        The new CSV table. Masks that have to be made go into a folder beside it.
    dry_run
        Only list the protocols and problems.
    tables
        For duke and mama-mia: the folder of the collection's tables, if they are neither in PATH nor beside it.
    everyone
        For duke: also take bilateral cancers and exams with fewer than three post-contrast phases.
    """
    if output is None and not dry_run:
        raise InputError("Give the table to write with -o, or look first with --dry-run.")
    if not path.is_dir():
        raise InputError(f"There is no folder {path}. Give the top folder of the exams.")
    from breast_dce.cli.console import progress_shown
    from breast_dce.workflows.importing import breastdm, dicom, duke, mama_mia, results
    from breast_dce.workflows.importing.table import write_cohort

    folders = [tables] if tables else [path, path.resolve().parent]
    with progress_shown() as on_progress:
        # These are generators, so only the chosen one runs.
        entries = {
            "dicom": dicom.dicom_entries(path, on_progress),
            "duke": duke.duke_entries(path, folders, not everyone, on_progress),
            "mama-mia": mama_mia.mama_mia_entries(path, folders),
            "breastdm": breastdm.breastdm_entries(path),
            "results": results.result_entries(path, on_progress),
        }[source]
        inventory = write_cohort(entries, None if dry_run else output)
    lines = [
        f"{inventory.rows} {'slice' if source == 'breastdm' else 'exam'}(s) of {len(inventory.patients)} patient(s)."
    ]
    if protocols := [(str(count), str(protocol)) for protocol, count in inventory.protocols.most_common()]:
        lines += ["", *table([("exams", "protocol"), *protocols])]
    for title, problems in (("With warnings", inventory.warnings), ("Left out", inventory.left_out)):
        if problems:
            lines += ["", f"{title} ({len(problems)}):", *(f"  {problem}" for problem in problems)]
    say("\n".join([*lines, "", "Nothing was written." if dry_run else f"Table: {output}"]))
