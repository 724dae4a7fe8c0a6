"""``breast-dce batch``."""

from __future__ import annotations

from pathlib import Path

from breast_dce.cli.options import Device, JsonProgress, ModelNames, Output, Register
from breast_dce.cli.selection import SelectionOptions
from breast_dce.cli.terminal import say


def batch(
    cohort: Path,
    /,
    *,
    output: Output,
    workers: int | None = None,
    scheduler: str | None = None,
    tls_ca_file: Path | None = None,
    tls_cert: Path | None = None,
    tls_key: Path | None = None,
    register: Register = "fast",
    model: ModelNames = None,
    device: Device = "auto",
    json_progress: JsonProgress = False,
    options: SelectionOptions | None = None,
) -> int:
    """Analyse every exam of a table. A second run does only what is missing or out of date.

    Parameters
    ----------
    cohort
        A CSV or xlsx table with the columns patient and exam. Masks in the columns lesions, breast and fgt take the
        place of the automatic ones.
    output
        Gets a result folder for each exam, summary.csv, lesions.csv and overview.html.
    workers
        How many exams run at once. By default, as many as cores, memory and GPUs allow.
    scheduler
        The tls:// address of a Dask scheduler, whose workers see the same files as this computer.
    tls_ca_file
        The certificate that the scheduler's is signed with.
    tls_cert
        This command's certificate, which the scheduler must trust.
    tls_key
        The private key of that certificate.
    """
    from breast_dce.cli.console import progress_shown
    from breast_dce.io.cohort import OVERVIEW
    from breast_dce.io.table import listed
    from breast_dce.workflows.batch.cluster import TlsFiles
    from breast_dce.workflows.batch.run import run_batch

    with progress_shown(json_progress) as on_progress:
        tally = run_batch(
            cohort,
            output,
            workers=workers,
            scheduler=scheduler,
            tls=TlsFiles(tls_ca_file, tls_cert, tls_key),
            register=register,
            models=model or (),
            device=device,
            selection=options.selection() if options else None,
            on_progress=on_progress,
        )
    names = {"analysed": "analysed", "measured": "measured after edits", "kept": "up to date", "failed": "failed"}
    counts = ", ".join(f"{tally.actions[action]} {name}" for action, name in names.items() if tally.actions[action])
    say(listed(f"{counts}.", [f"{exam_id}: {reason}" for exam_id, reason in tally.failures.items()]))
    for notice in tally.notices:
        say(notice)
    say(f"Overview: {output / OVERVIEW}")
    return 1 if tally.failures else 0
