"""The figures on the card of a grader or a scale."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from breast_dce.inference.scales import on_scale
from breast_dce.measure.parenchyma import BPE_SCALE, FGT_SCALE
from breast_dce.metrics.grading import failed_validation, grade_figures
from breast_dce.training.graded import GradedExam, Verdicts

ESTIMATES = {"bpe": BPE_SCALE.cut_offs, "density": FGT_SCALE.cut_offs}
_HELD_OUT = ("accuracy", "weighted_kappa", "pooled_accuracy", "pooled_roc_auc")


def held_out_figures(
    judged: Sequence[tuple[GradedExam, Verdicts]], subject: str, prefix: str, warn: Callable[[str], None]
) -> dict[str, Any]:
    """For a card, from verdicts on exams that played no part in making them."""
    cases = [case for exam, verdicts in judged for case in exam.cases(verdicts)]
    figures = grade_figures(cases)
    if failure := failed_validation(figures):
        warn(f"{failure} Do not rely on it.")
    return {
        "patients": len({case.patient for case in cases}),
        **{f"{prefix}_{name}": figures[name] for name in _HELD_OUT},
        "weighted_kappa_of_the_estimate": estimate_kappa([exam for exam, _ in judged], subject),
    }


def estimate_kappa(exams: Sequence[GradedExam], subject: str) -> float | None:
    """What the built-in cut-offs reach, which a model should beat."""
    cases = [case for exam in exams for case in exam.cases(on_scale(exam.percents, ESTIMATES[subject]))]
    return grade_figures(cases)["weighted_kappa"]
