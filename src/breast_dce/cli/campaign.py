"""``breast-dce campaign`` and ``agreement``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from breast_dce.cli.options import Flag, Output
from breast_dce.cli.terminal import say, table
from breast_dce.core.errors import InputError

_FIGURES = {
    "dice": "Dice",
    "mean_surface_mm": "mean surface distance, mm",
    "hausdorff_95_mm": "95% surface distance, mm",
    "kappa_any_lesion": "kappa, any lesion",
    "kappa_birads": "weighted kappa, BI-RADS",
    "kappa_bpe": "weighted kappa, BPE",
    "kappa_density": "weighted kappa, density",
}


def campaign(
    results: Path,
    /,
    *,
    output: Output,
    blind: Flag = False,
    grades_only: Flag = False,
    add: Flag = False,
) -> None:
    """Set up a campaign, in which readers work through a batch's results in 3D Slicer.

    Parameters
    ----------
    results
        The folder that 'batch' wrote.
    output
        The campaign's new folder, on the same disk. All readers must be able to write to it.
    blind
        Hide the proposal, pathology and the other readers.
    grades_only
        Readers grade BPE and density, and need not judge lesions.
    add
        The campaign exists. Append the exams of the batch's last run that it lacks.
    """
    from breast_dce.cli.console import progress_shown
    from breast_dce.workflows.campaign.folder import add_exams, create_campaign, open_campaign

    with progress_shown() as on_progress:
        if add:
            begun = open_campaign(output)
            if blind > begun.blind or grades_only > begun.grades_only:
                raise InputError("A campaign keeps the rules that it began with. Leave out --blind and --grades-only.")
            made = add_exams(results, begun, on_progress)
        else:
            made = create_campaign(results, output, blind=blind, grades_only=grades_only, on_progress=on_progress)
    new = f", {len(made.exams) - len(begun.exams)} of them new" if add else ""
    say(f"{len(made.exams)} exam(s){new}. Readers open {made.folder} in the review module's Campaign tab.")


def agreement(campaign: Path, /, *, output: Output) -> None:
    """Report how well a campaign's readers agree, list their disagreements, and build the consensus.

    Parameters
    ----------
    campaign
        The campaign's folder.
    output
        Gets the tables and the consensus. Type decisions into its disagreements.csv, and run this again.
    """
    from breast_dce.cli.console import progress_shown
    from breast_dce.io.table import listed
    from breast_dce.workflows.campaign.agreement import compare_readers
    from breast_dce.workflows.campaign.disputes import DISAGREEMENTS
    from breast_dce.workflows.campaign.folder import CONSENSUS

    with progress_shown() as on_progress:
        summary = compare_readers(campaign, output, on_progress)
    readers = [(name, *map(str, figures.values())) for name, figures in summary["readers"].items()]
    lines = table([("reader", "reviewed", "without lesion", "skipped", "not reviewed", "minutes"), *readers])
    for pair in summary["pairs"]:
        lines += ["", *_pair_lines(pair)]
    if summary["warnings"]:
        lines += ["", listed("Warnings:", summary["warnings"])]
    exams, counts = summary["exams"], ", ".join(f"{n} {status}" for status, n in summary["disagreements"].items())
    if exams["compared"]:
        advice = "Settle them in" if "open" in summary["disagreements"] else "See"
        lines += ["", f"Disagreements: {counts or 'none'}. {advice} {output / DISAGREEMENTS}"]
        settled = exams["with_settled_lesions"]
        lines.append(f"Consensus of {exams['compared']} exam(s), {settled} with settled lesions: {output / CONSENSUS}")
    else:
        lines += ["", "No exam has been reviewed by two readers yet, so there is no consensus."]
    say("\n".join(lines))


def _pair_lines(pair: dict[str, Any]) -> list[str]:
    first, second = pair["readers"]
    rows = [
        (
            f"  {title}",
            "unknown" if pair[name]["value"] is None else f"{pair[name]['value']:.2f}",
            f"n={pair[name]['n']}",
        )
        for name, title in _FIGURES.items()
    ]
    return [
        f"{first} and {second}, {pair['exams']} exam(s). Lesions marked by both: {pair['lesions_of_both']}, "
        f"by {first} only: {pair['only_first']}, by {second} only: {pair['only_second']}.",
        *table(rows),
    ]
