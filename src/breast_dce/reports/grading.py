"""The tables, plots and wording of a grader's evaluation."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from breast_dce.core.grid import Array
from breast_dce.io.grades import SUBJECT_NAMES
from breast_dce.metrics.grading import GradedCase, by_category, confusion_of, pooled, rankings
from breast_dce.metrics.ranking import Ranking
from breast_dce.reports.evaluation import Table, figure_text, render_overview
from breast_dce.reports.evaluation_plots import Plot, roc_lines_plot

GRADE_FIGURES = {
    "accuracy": "Accuracy",
    "weighted_kappa": "Weighted kappa (quadratic)",
    "one_vs_rest_accuracy": "Mean one-vs-rest accuracy",
    "macro_precision": "Macro precision",
    "macro_recall": "Macro recall",
    "macro_specificity": "Macro specificity",
    "macro_f1": "Macro F1",
    "one_vs_rest_roc_auc": "Mean one-vs-rest ROC AUC",
    "pooled_roc_auc": "ROC AUC, high against low",
    "pooled_accuracy": "Accuracy, high against low",
    "pooled_sensitivity": "Sensitivity for high",
    "pooled_specificity": "Specificity for high",
}
CHIEF = ("weighted_kappa", "accuracy", "pooled_roc_auc", "pooled_accuracy")
NOTE = (
    "The intervals of accuracy, sensitivity and specificity are exact, and the others by a bootstrap of patients. "
    "Where a patient has several cases, an exact interval is widened to hold the bootstrap's. A case is an exam, or a "
    "breast where the table grades each. High is the upper two categories. One-vs-rest accuracy flatters: guessing "
    "scores 0.625."
)


def grade_tables(cases: Sequence[GradedCase], categories: Sequence[str]) -> list[Table]:
    counts = confusion_of(cases)
    each = by_category(counts)
    aucs = [one.roc_auc() for one in rankings(cases)[1]] or [math.nan] * len(categories)
    rows = [
        [name, *("unknown" if math.isnan(value) else f"{value:.3f}" for value in values)]
        for name, *values in zip(categories, *each.values(), aucs, strict=True)
    ]
    return [
        confusion_table("Confusion matrix", counts, categories),
        confusion_table("Low and high", pooled(counts), ("low", "high")),
        Table("Each category against the rest", ["", *map(str.capitalize, each), "ROC AUC"], rows),
    ]


def comparison_tables(comparison: Mapping[str, Any]) -> list[Table]:
    """The figures of each grader, and the tests between them."""
    graders = comparison["graders"]
    first = next(iter(graders.values()))
    figures = [[words, *(figure_text(own, name) for own in graders.values())] for name, words in GRADE_FIGURES.items()]
    tests = [
        [
            f"{test['first']} against {test['second']}",
            GRADE_FIGURES[test["figure"]],
            test["test"],
            *("unknown" if test[key] is None else f"{test[key]:.2g}" for key in ("p", "p_bonferroni")),
        ]
        for test in comparison["tests"]
    ]
    reference = ", ".join(comparison["reference"] or ["the table's grades"])
    title = f"Against {reference}, on {first['cases']} cases of {first['patients']} patients"
    note = "Two-sided, and by patient. Bonferroni's correction counts the pairs."
    return [
        Table(title, ["", *graders], figures, f"In brackets: 95% intervals. {NOTE}"),
        Table("Tests", ["", "Figure", "Test", "p", "p, Bonferroni"], tests, note),
    ]


def render_comparison(comparison: Mapping[str, Any], cases: Mapping[str, Sequence[GradedCase]]) -> str:
    tables = [Table("Warnings", [], [[one] for one in comparison["warnings"]])] if comparison["warnings"] else []
    tables += comparison_tables(comparison)
    tables += [confusion_table(name, confusion_of(own), comparison["categories"]) for name, own in cases.items()]
    plots = roc_plots("ROC, high against low", {name: rankings(own)[0] for name, own in cases.items()})
    return render_overview(f"Graders of {SUBJECT_NAMES[comparison['subject']]} in {comparison['table']}", tables, plots)


def confusion_table(title: str, counts: Array, categories: Sequence[str]) -> Table:
    rows = [[name, *row] for name, row in zip(categories, counts.tolist(), strict=True)]
    return Table(title, ["", *categories], rows, "Rows are the reference's grades, and columns the answers.")


def grade_plots(cases: Sequence[GradedCase], categories: Sequence[str]) -> list[Plot]:
    high, against_rest = rankings(cases)
    each = dict(zip(categories, against_rest, strict=False))
    return [*roc_plots("ROC, high against low", {"model": high}), *roc_plots("ROC, one against the rest", each)]


def roc_plots(title: str, curves: dict[str, Ranking]) -> list[Plot]:
    """One plot, or none if no curve has both kinds of case."""
    plot = replace(roc_lines_plot(curves), title=title)
    return [plot] if plot.lines else []
