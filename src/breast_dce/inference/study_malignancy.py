"""A lesion's probability of malignancy by one of the lesion study's ensembles."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch

from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Array
from breast_dce.inference.lesion_crops import lesion_crops
from breast_dce.inference.malignancy import join_folds
from breast_dce.measure.regions import Region
from breast_dce.networks.patch_resnet import positive_logits
from breast_dce.networks.study_models import StudyEnsemble, crop_images


def score_lesion(model: StudyEnsemble, exam: DceExam, region: Region, device: torch.device) -> dict[str, float]:
    """``join_folds`` for a lesion of a registered exam in standard order, which has passed ``check_exam``."""
    return score_logits(model, crop_logits(model, lesion_crops(exam, region, model.card.phases), device))


def crop_logits(model: StudyEnsemble, subtractions: Sequence[Array], device: torch.device) -> Array:
    """(fold, slice) log odds from a lesion's (phase, y, x) crops. The networks move to the device, and stay there."""
    members = model.members.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    images = crop_images(subtractions)
    return np.stack([positive_logits(member, images, model.card.input_px) for member in members])


def score_logits(model: StudyEnsemble, logits: Array) -> dict[str, float]:
    """The study scores each slice alone. A lesion's score comes from each fold's mean over its slices."""
    return join_folds(logits.mean(axis=1).tolist(), model.card.temperatures)
