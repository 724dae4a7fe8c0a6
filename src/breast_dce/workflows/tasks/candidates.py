"""Training and scoring the candidate classifier on an exam table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import nn

from breast_dce.anatomy.segmenter import load_segmenter
from breast_dce.core.errors import InputError
from breast_dce.core.events import Progress
from breast_dce.core.grid import Array
from breast_dce.core.result import ModelInfo
from breast_dce.detection.classifier import KIND, CandidateNet, Classifier
from breast_dce.detection.patches import INPUTS
from breast_dce.detection.search import LesionSearch
from breast_dce.detection.training.examples import PARTS, Finder
from breast_dce.detection.training.sources import phantom_source
from breast_dce.detection.training.train import ClassifierRecipe, starting_network, train_classifier
from breast_dce.detection.training.tumours import read_tumours
from breast_dce.inference.heatmaps import load_detectors
from breast_dce.io.cohort import ExamRow
from breast_dce.io.digests import content_sha256
from breast_dce.io.patients import patient_key
from breast_dce.io.slice_table import SliceRow, read_slice_table
from breast_dce.networks.model_folder import CANDIDATES, ModelCard, seen_patients
from breast_dce.reports.evaluation import Evaluation
from breast_dce.training.slices import REQUIRED_COLUMNS
from breast_dce.training.splits import split_patients
from breast_dce.training.spool import on_disk
from breast_dce.workflows.cache import cached
from breast_dce.workflows.cohort_slices import exam_rows
from breast_dce.workflows.jobs import ScoringJob, TrainingJob
from breast_dce.workflows.prepare import source_of_row
from breast_dce.workflows.tasks.exam_scores import evaluate_on_exams, exam_figures, search_rows
from breast_dce.workflows.tasks.held_out import start_patients, without_held_out

RECIPE = ClassifierRecipe
_FILE = "examples.npz"
_HELD_OUT = ("patients", "lesions", "lesion_sensitivity", "false_marks_per_exam")
_NOTE = (
    "They draw whole patients. All figures are those of the whole analysis, with the starter detectors. A mark is "
    "right if its centre lies within 2 mm of a lesion's box. Figures per slice and per pixel do not depend on the "
    "classifier."
)


def train(recipe: ClassifierRecipe, job: TrainingJob) -> tuple[nn.Module, ModelCard]:
    network, inherited = starting_network(recipe), start_patients(recipe)
    finder = Finder(load_segmenter(recipe.segmenter, job.device), load_detectors((), job.device))
    rows, held_out = without_held_out(exam_rows(job, ("lesions",)), inherited, job)
    donors = _donors(recipe, held_out)
    # All that the examples depend on, besides the exam.
    basis = [recipe.seed, recipe.copies_per_exam, recipe.copies_per_volume, finder.segmenter.info.sha256]
    basis += [len(donors), recipe.tumours and content_sha256(Path(recipe.tumours))]
    arrays = on_disk(_examples(recipe, rows, finder, read_tumours(donors), f"examples {basis}", job))
    if not arrays:
        raise InputError(f"No exam of {job.table} has a candidate to learn from. Add exams with contrast.")
    exams = [arrays[first : first + PARTS] for first in range(0, len(arrays), PARTS)]
    losses = train_classifier(network, recipe, exams, job.device, job.checkpoints(rows, str(basis)), job.on_progress)
    patients = {row.patient for row in rows}
    return network, ModelCard(
        task=CANDIDATES,
        inputs=INPUTS,
        threshold=recipe.threshold,
        **recipe.card_fields(f"{len(rows)} exams of {len(patients)} patients"),
        held_out=_held_out_figures(network, recipe, finder, held_out, job),
        losses=[losses],
        seen_patients=seen_patients(patients | {row.patient for row in donors}, inherited),
    )


def evaluate(model: Path, job: ScoringJob) -> Evaluation:
    return replace(evaluate_on_exams(model, "fused", job), title="Candidate classifier", note=_NOTE)


def _donors(recipe: ClassifierRecipe, held_out: Sequence[ExamRow]) -> list[SliceRow]:
    """Give the slices whose tumours are planted. The table's own test patients stay free for measuring."""
    if not recipe.tumours:
        return []
    rows = read_slice_table(Path(recipe.tumours), REQUIRED_COLUMNS)
    parts, spared = split_patients(rows), {patient_key(row.patient) for row in held_out}
    return [row for row in rows if parts[row.patient] != "test" and patient_key(row.patient) not in spared]


def _examples(
    recipe: ClassifierRecipe, rows: list[ExamRow], finder: Finder, tumours: list[Array], kind: str, job: TrainingJob
) -> Iterator[Array]:
    """Yield ``PARTS`` arrays for each exam and phantom that has candidates."""

    def write(row: ExamRow, folder: Path) -> None:
        source = source_of_row(row, folder, finder.segmenter)
        rng = np.random.default_rng([recipe.seed, *row.id.encode()])
        copies = recipe.copies_per_exam if source.is_dynamic else recipe.copies_per_volume
        np.savez(folder / _FILE, *finder.examples(source, copies, tumours, rng))

    for folder in cached(rows, kind, write, job):
        with np.load(folder / _FILE) as arrays:
            yield from arrays.values()
    for number in range(recipe.phantoms):
        job.on_progress(
            Progress("load", f"Drawing phantom {number + 1} of {recipe.phantoms}", number / recipe.phantoms)
        )
        rng = np.random.default_rng([recipe.seed, number])
        yield from finder.examples(phantom_source(finder.segmenter, rng), number % 2, tumours, rng)


def _held_out_figures(
    network: CandidateNet, recipe: ClassifierRecipe, finder: Finder, rows: Sequence[ExamRow], job: TrainingJob
) -> dict[str, object]:
    """Run the whole analysis on the held-out exams. Those without contrast say nothing about the classifier."""
    trained = starting_network(recipe)
    trained.load_state_dict(network.state_dict())
    # The figures are cached under the model's digest, which it does not have yet.
    info = ModelInfo(KIND, "", str(sum(float(one.sum()) for one in trained.state_dict().values())), "")
    search = LesionSearch(finder.detectors, Classifier(trained.eval(), info, recipe.threshold, job.device))
    exams = [one for one in search_rows(rows, search, "fused", job) if one.search.searched]
    figures = exam_figures(exams) if exams else {"patients": 0}
    return {name: figures.get(name) for name in _HELD_OUT}
