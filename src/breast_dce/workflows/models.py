"""Sorting the models that a user names by their task, and loading them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import torch

from breast_dce.anatomy.segmenter import Segmenter, load_segmenter
from breast_dce.core.errors import InputError
from breast_dce.core.exam import DceExam
from breast_dce.detection.classifier import load_classifier
from breast_dce.detection.search import LesionSearch
from breast_dce.inference.heatmaps import load_detectors
from breast_dce.inference.slice_heat import SliceDetector
from breast_dce.io.load import AnyPath
from breast_dce.networks.model_folder import (
    CANDIDATES,
    GRADER,
    MALIGNANCY,
    SCALE,
    SEGMENTER,
    STUDY_MALIGNANCY,
    model_folder,
    model_task,
)
from breast_dce.workflows.assessors import Assessor, load_assessor


@dataclass(frozen=True, eq=False)
class Models:
    """Ready on their device. ``assessors`` judge what the search and the masks have found."""

    segmenter: Segmenter
    search: LesionSearch
    assessors: tuple[Assessor, ...]


def is_assessor(name: str | Path) -> bool:
    return model_task(name) in (MALIGNANCY, STUDY_MALIGNANCY, GRADER, SCALE)


def model_names(models: AnyPath | Sequence[AnyPath]) -> list[str | Path]:
    names = [models] if isinstance(models, str | PathLike) else models
    return [name if isinstance(name, str) else Path(name) for name in names]


def checked_models(models: Models, exam: DceExam) -> Models:
    """Refuse models whose inputs the exam cannot supply."""
    detectors = models.search.detectors
    for model in (detectors.resnet, detectors.yolo, *models.assessors):
        if not isinstance(model, SliceDetector):
            model.check(exam)
    return models


def load_models(names: Sequence[str | Path], device: torch.device, segmenter: Segmenter | None = None) -> Models:
    """The starters stand in for any model that is not named. ``segmenter`` is that of the names, if already loaded."""
    assessing = [name for name in names if is_assessor(name)]
    search = named_search([name for name in names if name not in assessing], device)
    return Models(segmenter or named_segmenter(names, device), search, load_assessors(assessing, device))


def named_segmenter(names: Sequence[str | Path], device: torch.device) -> Segmenter:
    return load_segmenter(_only(names, SEGMENTER, "tissue segmenters") or "starter-anatomy", device)


def named_search(names: Sequence[str | Path], device: torch.device) -> LesionSearch:
    detectors = load_detectors([name for name in names if model_task(name) not in (SEGMENTER, CANDIDATES)], device)
    classifier = _only(names, CANDIDATES, "candidate classifiers") or "starter-candidates"
    return LesionSearch(detectors, load_classifier(classifier, device))


def _only(names: Sequence[str | Path], task: str, plural: str) -> str | Path | None:
    by_folder = {model_folder(name).resolve(): name for name in names if model_task(name) == task}
    first, *others = by_folder.values() or [None]
    if others:
        raise InputError(f"'{first}' and '{others[0]}' are both {plural}. Give one.")
    return first


def load_assessors(names: Sequence[str | Path], device: torch.device) -> tuple[Assessor, ...]:
    by_kind: dict[str, Assessor] = {}
    for name in names:
        if not is_assessor(name):
            raise InputError(
                f"'{name}' makes masks or marks, which takes a new analysis. Give it to 'breast-dce analyze'."
            )
        new = load_assessor(Path(name).resolve(), device)
        if (other := by_kind.setdefault(new.info.kind, new)).info.sha256 != new.info.sha256:
            raise InputError(f"'{other.info.name}' and '{new.info.name}' are both {new.info.kind} models. Give one.")
    return tuple(by_kind.values())
