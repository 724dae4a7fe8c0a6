"""The models that judge an analysis, behind one interface: malignancy, graders and a site's scales."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from breast_dce.core.errors import InputError
from breast_dce.core.exam import DceExam
from breast_dce.core.findings import Findings
from breast_dce.core.result import Analysis, ModelInfo, Predictions
from breast_dce.measure.predictions import outline_key
from breast_dce.measure.regions import lesion_regions
from breast_dce.metrics.grading import failed_validation
from breast_dce.networks.fallback import on_device_or_cpu
from breast_dce.networks.model_folder import GRADER, SCALE, STUDY_MALIGNANCY, model_task, read_common_card


@dataclass(frozen=True, eq=False)
class Assessor:
    """``check`` refuses an exam that cannot supply the model's inputs. ``assess`` adds to the predictions."""

    folder: Path
    info: ModelInfo
    assess: Callable[[Analysis, Findings, Predictions], Predictions]
    check: Callable[[DceExam], None] = lambda _: None
    needs_plain_t1: bool = False


def load_assessor(folder: Path, device: torch.device) -> Assessor:
    """Each task's code is imported only if such a model is given."""
    card = read_common_card(folder)
    assessor = {GRADER: _grader, SCALE: _scale}.get(card.task, _malignancy)(folder, device)
    if card.task in (GRADER, SCALE) and (failure := failed_validation(card.held_out)):
        return Assessor(folder, assessor.info, partial(_left_unused, assessor.info, failure))
    return assessor


def _left_unused(info: ModelInfo, failure: str, _: Analysis, __: Findings, predictions: Predictions) -> Predictions:
    """A grader or scale that failed its validation gives no grade, and the result says why."""
    subject, role = info.kind.split("-")
    refusal = f"The {role} '{info.name}' failed its validation, and was not used. {failure}"
    predictions = replace(predictions, refusals=predictions.refusals | {info.kind: refusal})
    if role == GRADER:
        return replace(predictions, grades=predictions.grades | {subject: {}})
    return replace(predictions, cut_offs={name: own for name, own in predictions.cut_offs.items() if name != subject})


def _malignancy(folder: Path, device: torch.device) -> Assessor:
    from breast_dce.inference import malignancy, study_malignancy
    from breast_dce.networks.malignancy import load_malignancy_model
    from breast_dce.networks.study_models import read_ensemble

    published = model_task(folder) == STUDY_MALIGNANCY
    scorer: Any = study_malignancy if published else malignancy
    model = read_ensemble(folder) if published else load_malignancy_model(folder)

    def assess(analysis: Analysis, findings: Findings, predictions: Predictions) -> Predictions:
        masks, lesions = analysis.masks, {}
        if findings.lesions and masks.lesions is not None:
            for region in lesion_regions(masks.lesions, masks.grid).values():
                scores = on_device_or_cpu(partial(scorer.score_lesion, model, analysis.exam, region), device)
                lesions[outline_key(analysis, region)] = [scores["calibrated_mean"], scores["spread"]]
        return replace(predictions, lesions=lesions)

    return Assessor(folder, model.info, assess, partial(malignancy.check_exam, model))


def _grader(folder: Path, device: torch.device) -> Assessor:
    from breast_dce.inference.graders import load_grader

    grader = load_grader(folder, device)

    def assess(analysis: Analysis, findings: Findings, predictions: Predictions) -> Predictions:
        refusals = {subject: text for subject, text in predictions.refusals.items() if subject != grader.subject}
        try:
            grades = grader.grade(analysis, findings)
        except InputError as error:
            # That a breast has too little gland to grade must not cost the exam its lesions.
            grades, refusals[grader.subject] = {}, f"The grader '{grader.info.name}' gave no grade. {error}"
        return replace(predictions, grades=predictions.grades | {grader.subject: grades}, refusals=refusals)

    return Assessor(folder, grader.info, assess, needs_plain_t1=grader.needs_plain_t1)


def _scale(folder: Path, _: torch.device) -> Assessor:
    from breast_dce.inference.scales import load_scale

    scale = load_scale(folder)
    cut_offs = {scale.subject: list(scale.cut_offs)}
    return Assessor(folder, scale.info, lambda _, __, known: replace(known, cut_offs=known.cut_offs | cut_offs))
