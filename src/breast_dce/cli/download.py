"""``breast-dce download``."""

from __future__ import annotations

import sys

from breast_dce.cli.options import Flag, Output, Repeated
from breast_dce.cli.terminal import say
from breast_dce.core.errors import InputError


def download(
    collection: str,
    /,
    *,
    output: Output,
    patient: Repeated = None,
    first: int | None = None,
    yes: Flag = False,
) -> None:
    """Download public MR exams from the Imaging Data Commons, after showing their size and licence.

    Parameters
    ----------
    collection
        Such as duke_breast_cancer_mri, ispy1 or ispy2.
    output
        Gets a folder for each patient. Series that are there already are skipped.
    patient
        A patient's id in the collection. May be given many times.
    first
        Only this many patients.
    yes
        Accept the size and the licence without being asked.
    """
    from breast_dce.cli.console import progress_shown
    from breast_dce.workflows.importing.download import choose_exams
    from breast_dce.workflows.importing.download import download as run

    order = choose_exams(collection, patient or (), first).missing(output)
    if not order.series.empty:
        say("\n".join(order.describe()))
        if not yes and not (sys.stdin.isatty() and input("Download? [y/N] ").strip().lower() in ("y", "yes")):
            raise InputError("Nothing was downloaded. Add --yes to accept the size and the licence.")
        with progress_shown() as on_progress:
            run(order, output, on_progress)
    say(f"The exams are in {output}. 'breast-dce import' makes a cohort table of them.")
