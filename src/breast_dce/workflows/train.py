"""From a recipe and a table to a model folder."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress
from breast_dce.io.patient_digests import keyed_digests, own_key
from breast_dce.io.staging import is_empty, staged, stages_of
from breast_dce.networks.device import choose_device
from breast_dce.networks.model_folder import STARTERS, Card, is_model, read_common_card, save_model
from breast_dce.training.processes import join_processes, process_index, wait_for_all
from breast_dce.training.recipe import Recipe
from breast_dce.training.recipe_files import recipe_values
from breast_dce.workflows.cache_folder import cache_folder
from breast_dce.workflows.curves import Curves
from breast_dce.workflows.jobs import TrainingJob
from breast_dce.workflows.tasks import Task, task_named


def load_recipe(name: str, settings: Sequence[str] = (), trained_on: str = "") -> tuple[Task, Recipe]:
    """A recipe and its task. ``settings`` have the form KEY=VALUE."""
    task_name, values = recipe_values(name, settings)
    task = task_named(task_name)
    return task, task.RECIPE(**values | {"trained_on": values["trained_on"] or trained_on})


def _with_terms_of_start(recipe: Recipe) -> Recipe:
    """A model's population, credit and licence hold for what is trained from it, too."""
    if not is_model(recipe.start):
        return recipe
    start = read_common_card(recipe.start)

    def joined(own: str, theirs: str | None) -> str:
        return "; ".join(filter(None, (own, theirs and f"starting weights: {theirs}")))

    trained_on = f"{recipe.trained_on}, starting from a model trained on {start.trained_on}"
    return replace(
        recipe,
        trained_on=trained_on,
        credit=joined(recipe.credit, start.credit),
        licence=joined(recipe.licence, start.licence),
    )


def _published_digests(recipe: Recipe) -> set[str]:
    """Returns the patients that come from a shipped model. They stay recognisable wherever the new model goes."""
    inherited = read_common_card(recipe.start).seen_patients if is_model(recipe.start) else ()
    return {digest for name in STARTERS for digest in read_common_card(name).seen_patients}.intersection(inherited)


def train_model(
    recipe_name: str,
    table: Path,
    output: Path,
    *,
    settings: Sequence[str] = (),
    device: str = "auto",
    public_ids: bool = False,
    cache: Path | None = None,
    on_progress: OnProgress = lambda _: None,
) -> Card:
    """Train a model into a new or empty folder, which appears complete or not at all.

    A run that was stopped goes on from its last epoch, if the recipe, the table and the images are still the same.
    With ``public_ids``, the card lists its patients so that anyone can recognise them, and so recover their ids.
    ``cache`` is a folder in which prepared exams are kept for later calls.
    """
    task, recipe = load_recipe(recipe_name, settings, table.name)
    recipe = _with_terms_of_start(recipe)
    chosen_device = join_processes(choose_device(device))
    output = output.resolve()
    if output.exists() and not (output.is_dir() and is_empty(output)):
        raise InputError(f"{output} exists already. Choose a new folder for the model, or delete this one first.")
    kept = (output if output.exists() else output.parent) / f".{output.name}.checkpoints"
    if process_index():
        with cache_folder(output, cache) as cache:
            job = TrainingJob(table, chosen_device, lambda _: None, kept, recipe.settings(), cache=cache)
            _, card = task.train(recipe, job)
        wait_for_all()
        return card
    curves, key = Curves(on_progress), None if public_ids else own_key()
    # Made before training, so that an hour of it cannot end at a folder that may not be written.
    with cache_folder(output, cache) as cache, staged(output) as stage:
        job = TrainingJob(table, chosen_device, curves, kept, recipe.settings(), cache=cache)
        network, card = task.train(recipe, job)
        wait_for_all()
        # Weights are saved as float16, which a finite loss does not keep them within.
        if not all(parameter.half().isfinite().all() for parameter in network.parameters()):
            raise InputError(f"Training diverged. Set learning_rate below {recipe.learning_rate:g}.")
        if key:
            card = replace(card, seen_patients=keyed_digests(card.seen_patients, key, _published_digests(recipe)))
        save_model(network, card, stage)
        curves.write(stage, output.name, card.held_out)
    for leftover in (kept, *stages_of(output)):
        shutil.rmtree(leftover, ignore_errors=True)
    return card
