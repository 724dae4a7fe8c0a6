"""What can be trained. A task is a module here, under the name that its recipes and model cards give."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

if TYPE_CHECKING:
    from torch import nn

    from breast_dce.networks.model_folder import Card
    from breast_dce.reports.evaluation import Evaluation
    from breast_dce.training.recipe import Recipe
    from breast_dce.workflows.jobs import ScoringJob, TrainingJob


class Task(Protocol):
    RECIPE: Callable[..., Recipe]

    def train(self, recipe: Any, job: TrainingJob) -> tuple[nn.Module, Card]: ...

    def evaluate(self, model: Path, job: ScoringJob) -> Evaluation: ...


def task_named(name: str) -> Task:
    return cast(Task, importlib.import_module(f"{__name__}.{name.replace('-', '_')}"))
