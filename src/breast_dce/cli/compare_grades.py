"""``breast-dce compare-grades``."""

from pathlib import Path

from breast_dce.cli.options import Output, Repeated
from breast_dce.cli.terminal import say, table


def compare_grades(
    cohort: Path,
    /,
    *evaluations: Path,
    output: Output,
    column: Repeated = None,
    reference: Repeated = None,
) -> None:
    """Test whether BPE or density graders differ from one another, or from the reports' grades.

    Parameters
    ----------
    cohort
        The exam table that the models were evaluated on.
    evaluations
        Folders that 'breast-dce evaluate' wrote for graders or scales.
    output
        A folder for grade-comparison.json and grade-comparison.html.
    column
        A column of grades to compare too, such as the reports'. May be given several times.
    reference
        The column that counts as true. Several are averaged. By default the readers' columns, or else bpe or density.
    """
    from breast_dce.reports.grading import comparison_tables
    from breast_dce.workflows import compare_grades as workflow

    comparison = workflow.compare_grades(cohort, evaluations, output, columns=column or (), reference=reference or ())
    for one in comparison_tables(comparison):
        say("\n".join([one.title, *table([one.headings, *([*map(str, row)] for row in one.rows)]), ""]))
    say("\n".join([*(f"Warning: {one}" for one in comparison["warnings"]), f"Report: {output / workflow.REPORT}"]))
