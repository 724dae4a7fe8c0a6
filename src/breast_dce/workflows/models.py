"""Sorting the models that a user names by their task, and loading them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import torch

from breast_dce.core.errors import InputError
from breast_dce.core.exam import DceExam
from breast_dce.inference.heatmaps import Detectors, load_detectors
from breast_dce.inference.slice_heat import SliceDetector
from breast_dce.io.load import AnyPath
from breast_dce.networks.model_folder import GRADER, MALIGNANCY, SCALE, STUDY_MALIGNANCY, model_task
from breast_dce.workflows.assessors import Assessor, load_assessor


@dataclass(frozen=True, eq=False)
class Models:
    """Ready on their device. ``assessors`` judge what the detectors and the masks have found."""

    detectors: Detectors
    assessors: tuple[Assessor, ...]


def is_assessor(name: str | Path) -> bool:
    return model_task(name) in (MALIGNANCY, STUDY_MALIGNANCY, GRADER, SCALE)


def exam_models(models: AnyPath | Sequence[AnyPath] | Models, exam: DceExam, device: torch.device) -> Models:
    """Loaded, and refused if the exam cannot supply their inputs."""
    if not isinstance(models, Models):
        names = [models] if isinstance(models, str | PathLike) else models
        models = load_models([name if isinstance(name, str) else Path(name) for name in names], device)
    for model in (models.detectors.resnet, models.detectors.yolo, *models.assessors):
        if not isinstance(model, SliceDetector):
            model.check(exam)
    return models


def load_models(names: Sequence[str | Path], device: torch.device) -> Models:
    """The starter detectors stand in for any that is not named."""
    assessing = [name for name in names if is_assessor(name)]
    detectors = load_detectors([name for name in names if name not in assessing], device)
    return Models(detectors, load_assessors(assessing, device))


def load_assessors(names: Sequence[str | Path], device: torch.device) -> tuple[Assessor, ...]:
    by_kind: dict[str, Assessor] = {}
    for name in names:
        if not is_assessor(name):
            raise InputError(f"'{name}' finds lesions, which takes a new analysis. Give it to 'breast-dce analyze'.")
        new = load_assessor(Path(name).resolve(), device)
        if (other := by_kind.setdefault(new.info.kind, new)).info.sha256 != new.info.sha256:
            raise InputError(f"'{other.info.name}' and '{new.info.name}' are both {new.info.kind} models. Give one.")
    return tuple(by_kind.values())
