"""``breast-dce labels``."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

from breast_dce.cli.options import Output
from breast_dce.cli.terminal import say, table


def labels(
    cohort: Path,
    /,
    *,
    output: Output,
    radiology: str | None = None,
    pathology: str | None = None,
) -> int:
    """Add BPE, density, BI-RADS and pathology to a cohort table, from the text of its reports.

    Parameters
    ----------
    cohort
        A table whose cells hold reports in English, or name their text files.
    output
        The new CSV table. Labels that COHORT has already are kept.
    radiology
        The column of MRI reports, if it is neither radiology_report nor report.
    pathology
        The column of pathology reports, if it is not pathology_report.
    """
    from breast_dce.cli.console import progress_shown
    from breast_dce.io.table import listed
    from breast_dce.workflows.labels import label_cohort

    with progress_shown() as on_progress:
        tally = label_cohort(cohort, output, radiology, pathology, on_progress)
    rows: list[tuple[str, ...]] = [("label", "added", "kept", "empty", "most often because")]
    for name in sorted({*tally.added, *tally.kept, *tally.reasons}):
        reasons = tally.reasons.get(name, Counter())
        counts = map(str, (tally.added[name], tally.kept[name], reasons.total()))
        rows.append((name, *counts, "".join(reason for reason, _ in reasons.most_common(1))))
    lines = table(rows)
    for title, problems in (("Differ from their report", tally.differing), ("Reports not read", tally.unread)):
        if problems:
            lines += ["", listed(f"{title} ({len(problems)}):", problems)]
    say("\n".join([*lines, "", f"Table: {output}", "Check a sample against the reports before you train on it."]))
    return 1 if tally.unread else 0
