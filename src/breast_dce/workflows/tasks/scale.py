"""A site's own cut-offs for BPE or density."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from torch import nn

from breast_dce.core.errors import InputError
from breast_dce.inference.scales import ARCHITECTURE, SCALE_INPUTS, CutOffs, ScaleCard, load_scale, on_scale
from breast_dce.io.grades import SUBJECTS, of_part
from breast_dce.networks.model_folder import SCALE, Card, seen_patients
from breast_dce.reports.evaluation import Evaluation
from breast_dce.training.graded import GradedExam, Verdicts, deal
from breast_dce.training.grader_figures import ESTIMATES, held_out_figures
from breast_dce.training.recipe import Recipe
from breast_dce.training.scales import fit_cut_offs
from breast_dce.workflows.graded_cohort import graded_rows, learnable, prepared, supplying, training_rows
from breast_dce.workflows.jobs import ScoringJob, TrainingJob
from breast_dce.workflows.tasks.grader_scores import evaluate_grades


@dataclass(frozen=True)
class ScaleRecipe(Recipe):
    subject: str
    folds: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_architecture((ARCHITECTURE,))
        self._check_range("folds", 2, 20)
        if self.subject not in SUBJECTS:
            raise InputError(f"There is no subject '{self.subject}'. Choose one of: {', '.join(SUBJECTS)}.")


RECIPE = ScaleRecipe


def train(recipe: ScaleRecipe, job: TrainingJob) -> tuple[nn.Module, Card]:
    """The saved cut-offs are fitted on all patients. The folds only show how well such cut-offs carry over."""
    subject = recipe.subject
    exams = prepared(training_rows(job, subject, recipe.folds), subject, job)
    exams = learnable(supplying(exams, subject, job), subject, recipe.folds, job)
    dealt = list(zip(exams, deal(exams, recipe.folds), strict=True))
    judged: list[tuple[GradedExam, Verdicts]] = []
    for fold in range(recipe.folds):
        cut_offs = _fitted([exam for exam, own in dealt if own != fold], subject)
        judged += [(exam, on_scale(exam.percents, cut_offs)) for exam, own in dealt if own == fold]
    cut_offs, patients = _fitted(exams, subject), {exam.patient for exam in exams}
    held_out = held_out_figures(judged, subject, "cross_validated", job.warn)
    return CutOffs(cut_offs), ScaleCard(
        task=SCALE,
        inputs=SCALE_INPUTS,
        **recipe.card_fields(f"{len(exams)} exams of {len(patients)} patients"),
        held_out=held_out | {"cut_offs_fitted_on_all_patients": cut_offs},
        seen_patients=seen_patients(patients, ()),
        subject=subject,
        warnings=job.warnings,
    )


def evaluate(model: Path, job: ScoringJob) -> Evaluation:
    scale = load_scale(model)
    subject = scale.subject
    exams = supplying(prepared(graded_rows(job, subject), subject, job), subject, job)
    return evaluate_grades(exams, lambda exam: on_scale(exam.percents, scale.cut_offs), subject, "scale", job)


def _fitted(exams: Sequence[GradedExam], subject: str) -> list[float]:
    pairs = [(of_part(exam.percents, part), grade) for exam in exams for part, grade in exam.grades.items()]
    percents, grades = np.array(pairs, float).T
    return fit_cut_offs(percents, grades, ESTIMATES[subject])
