"""A lesion's probability of malignancy, from all its slices and phases."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn

from breast_dce.core.errors import InputError
from breast_dce.core.exam import DceExam
from breast_dce.inference.lesion_crops import crop_pixel_mm, lesion_crops, phase_step_s
from breast_dce.measure.regions import Region
from breast_dce.measure.timing import early_and_late_of
from breast_dce.networks.device import mixed_precision
from breast_dce.networks.malignancy import MalignancyCard, MalignancyModel, crop_input, lesion_size

ENSEMBLES = ("calibrated_mean", "calibrated_max", "uncalibrated_mean", "uncalibrated_max")
"""Ways to join the folds. The first is a lesion's score."""
_SLICES_PER_BATCH = 16
MAX_STEP_RATIO = 2.0
"""Phases that come this much faster or slower than in training show another part of the enhancement curve."""


def check_exam(model: MalignancyModel, exam: DceExam) -> None:
    """Refuse an exam that cannot supply the model's inputs."""
    if model.card.size_unit != "mm":
        reason = "it learnt lesion sizes in pixels of unknown size (train it on an exam table, or give mm_per_px)"
        raise _refusal(model.info.name, reason)
    check_phases(model.card, model.info.name, exam)


def check_phases(card: MalignancyCard, name: str, exam: DceExam) -> None:
    step_s = phase_step_s(exam)
    if len(exam.posts) < card.phases:
        reason = f"it takes {card.phases} post-contrast phases, and the exam has {len(exam.posts)}"
    elif steps_differ(step_s, card.phase_step_s):
        reason = f"it learnt from phases {card.phase_step_s:.0f} s apart, and the exam's are {step_s:.0f} s apart"
    elif not (step_s and card.phase_step_s) and early_and_late_of(exam.phases)[0] > card.phases:
        reason = f"it takes {card.phases} post-contrast phase(s), and in so fast a series these end before the peak"
    else:
        return
    raise _refusal(name, reason)


def _refusal(name: str, reason: str) -> InputError:
    return InputError(
        f"The malignancy model '{name}' cannot score this exam: {reason}. Leave it out, or choose another."
    )


def steps_differ(first_s: float | None, second_s: float | None) -> bool:
    return bool(first_s and second_s and max(first_s / second_s, second_s / first_s) > MAX_STEP_RATIO)


def score_lesion(model: MalignancyModel, exam: DceExam, region: Region, device: torch.device) -> dict[str, float]:
    """``join_folds`` for a lesion of a registered exam in standard order, which has passed ``check_exam``."""
    crops = lesion_crops(exam, region, model.card.phases)
    return score_crops(model, crop_input(crops), lesion_size(crops, [crop_pixel_mm(exam.grid)] * len(crops)), device)


def score_crops(model: MalignancyModel, crops: Tensor, size: float, device: torch.device) -> dict[str, float]:
    """The model's networks move to the device, and stay there."""
    members = model.members.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return join_folds([lesion_logit(member, crops, size, device) for member in members], model.card.temperatures)


@torch.inference_mode()
def lesion_logit(member: nn.Module, crops: Tensor, size: float, device: torch.device) -> float:
    """One fold's mean logit over the slices, each in four rotations. ``member`` is on the device."""
    logits = []
    for some in crops.split(_SLICES_PER_BATCH):
        views = torch.cat([some.rot90(turns, (2, 3)) for turns in range(4)]).to(device, torch.float32)
        with mixed_precision(device):
            logits.append(member(views, torch.full((len(views),), size, device=device)))
    return torch.cat(logits).mean().item()


def join_folds(logits: Sequence[float], temperatures: Sequence[float]) -> dict[str, float]:
    """A probability for each of ``ENSEMBLES``, and as ``spread`` the standard deviation of the calibrated folds."""
    calibrated, raw = expit(np.divide(logits, temperatures)), expit(logits)
    values = (calibrated.mean(), calibrated.max(), raw.mean(), raw.max(), calibrated.std())
    return dict(zip((*ENSEMBLES, "spread"), map(float, values), strict=True))
