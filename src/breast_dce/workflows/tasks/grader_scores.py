"""Scoring a grader or a scale on the exams of a table."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from breast_dce.core.events import Progress
from breast_dce.core.review import BREAST_TERMS
from breast_dce.io.grades import SUBJECT_NAMES, Part, of_part
from breast_dce.metrics.grading import GradedCase, confusion_of, grade_figures_with_intervals, pooled, rankings
from breast_dce.metrics.groups import site_groups
from breast_dce.metrics.intervals import known
from breast_dce.reports.evaluation import Evaluation
from breast_dce.reports.grading import CHIEF, GRADE_FIGURES, NOTE, grade_plots, grade_tables
from breast_dce.training.graded import GradedExam, Verdicts
from breast_dce.training.grader_figures import estimate_kappa
from breast_dce.workflows.jobs import Job


def evaluate_grades(
    exams: Sequence[GradedExam], judge: Callable[[GradedExam], Verdicts], subject: str, kind: str, job: Job
) -> Evaluation:
    """An exam without a grade gets a row of predictions, but counts in no figure."""
    categories = BREAST_TERMS[subject]
    predictions = [["patient", "id", "side", "score", "category", subject, *(f"p_{name}" for name in categories)]]
    sites: dict[str, list[GradedCase]] = {}
    for index, exam in enumerate(exams):
        job.on_progress(Progress("score", f"Grading exam {index + 1} of {len(exams)}", index / len(exams)))
        verdicts = judge(exam)
        predictions += _predictions(exam, verdicts, categories)
        sites.setdefault(exam.row.columns.get("site", ""), []).extend(exam.cases(verdicts))

    job.on_progress(Progress("report", "Drawing intervals and pictures", 1))
    cases = [case for own in sites.values() for case in own]
    counts, estimate = confusion_of(cases), estimate_kappa(exams, subject)
    aucs = (known(one.roc_auc()) for one in rankings(cases)[1])
    metrics = {
        "subject": subject,
        **grade_figures_with_intervals(cases),
        "categories": categories,
        "confusion_matrix": counts.tolist(),
        "pooled_confusion_matrix": pooled(counts).tolist(),
        "roc_auc_of_category": dict(zip(categories, aucs, strict=False)),
        "weighted_kappa_of_the_estimate": estimate,
        "by_site": {site: grade_figures_with_intervals(own) for site, own in site_groups(sites)},
    }
    warnings = []
    if ungraded := sum(not exam.grades for exam in exams):
        warnings.append(f"Exams without a grade are scored, but count in no figure: {ungraded}.")
    if unanswered := sum(len(exam.grades) for exam in exams) - len(cases):
        warnings.append(f"Grades of breasts that could not be measured are left out: {unanswered}.")
    if cases and (absent := [name for name, row in zip(categories, counts, strict=True) if not row.any()]):
        warnings.append(f"No case is graded {' or '.join(absent)}, so the figures say nothing of that.")
    name = SUBJECT_NAMES[subject]
    return Evaluation(
        metrics,
        predictions,
        grade_plots(cases, categories),
        {},
        warnings,
        title=f"{name[0].upper()}{name[1:]} {kind}",
        counts=("patients", "cases"),
        chief=CHIEF,
        names=GRADE_FIGURES,
        note=NOTE + ("" if estimate is None else f" The built-in cut-offs reach a weighted kappa of {estimate:.3f}."),
        tables=grade_tables(cases, categories) if cases else [],
    )


def _predictions(exam: GradedExam, verdicts: Verdicts, categories: Sequence[str]) -> list[list[str]]:
    rows = []
    parts: list[Part] = list(exam.grades) or ["both"]
    for part in parts:
        if verdict := of_part(verdicts, part):
            truth = categories[exam.grades[part]] if exam.grades else ""
            chances = [f"{one:.6f}" for one in verdict.probabilities] or [""] * len(categories)
            score, category = f"{verdict.score:.6f}", categories[verdict.category]
            rows.append([exam.row.patient, exam.row.id, part, score, category, truth, *chances])
    return rows
