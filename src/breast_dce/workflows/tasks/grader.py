"""The BPE and density graders: the defaults, and the published ones."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from torch import nn

from breast_dce.inference.grader_inputs import GRADER_INPUTS
from breast_dce.inference.graders import load_grader
from breast_dce.networks.graders import VIEWS, GraderCard
from breast_dce.networks.model_folder import GRADER, Card, seen_patients
from breast_dce.reports.evaluation import Evaluation
from breast_dce.training.graded import GradedExam
from breast_dce.training.grader_figures import held_out_figures
from breast_dce.training.graders import GraderRecipe, network_maker, train_grader
from breast_dce.workflows.graded_cohort import graded_rows, learnable, prepared, supplying, training_rows
from breast_dce.workflows.jobs import ScoringJob, TrainingJob
from breast_dce.workflows.tasks.grader_scores import evaluate_grades

RECIPE = GraderRecipe


def train(recipe: GraderRecipe, job: TrainingJob) -> tuple[nn.Module, Card]:
    subject = VIEWS[recipe.view].subject
    rows = training_rows(job, subject, recipe.folds)
    make_network = network_maker(recipe)
    exams = prepared(rows, subject, job)
    source = _source(recipe.view, exams, job)
    exams = learnable(supplying(exams, source, job), subject, recipe.folds, job)
    checkpoints = job.checkpoints([exam.row for exam in exams])
    trained = train_grader(recipe, make_network, exams, source, job.device, checkpoints, job.on_progress)
    held_out = held_out_figures(
        trained.judged, subject, "cross_validated" if recipe.folds > 1 else "validation", job.warn
    )
    patients = {exam.patient for exam in exams}
    return trained.members, GraderCard(
        task=GRADER,
        inputs=GRADER_INPUTS,
        **recipe.card_fields(f"{len(exams)} exams of {len(patients)} patients"),
        held_out=held_out,
        losses=trained.losses,
        seen_patients=seen_patients(patients, ()),
        subject=subject,
        view=recipe.view,
        source=source,
        size_px=recipe.size_px,
        width=recipe.width,
        folds=recipe.folds,
        warnings=job.warnings,
    )


def evaluate(model: Path, job: ScoringJob) -> Evaluation:
    grader = load_grader(model, job.device)
    subject, source = grader.subject, grader.card.source
    exams = supplying(prepared(graded_rows(job, subject), subject, job), source, job)
    return evaluate_grades(exams, lambda exam: grader.verdicts(exam.samples(source)), subject, "grader", job)


def _source(view: str, exams: Sequence[GradedExam], job: TrainingJob) -> str:
    """Gland is dark without fat saturation and bright with it, so a network must not get some of each."""
    sources = VIEWS[view].sources
    source = min(sources, key=lambda source: sum(source in exam.lacks for exam in exams))
    if source != sources[0]:
        job.warn("The study used a T1 without fat saturation. More of these exams have one with it, so that is used.")
    return source
