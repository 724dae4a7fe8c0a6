"""Putting a model's word beside the measurements, for as long as what the model saw still stands."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from typing import TypeVar

import numpy as np

from breast_dce.core.findings import Bpe, Density, Grade, Lesion
from breast_dce.core.masks import Side
from breast_dce.core.result import Analysis
from breast_dce.core.review import BREAST_TERMS
from breast_dce.measure.parenchyma import Scale
from breast_dce.measure.regions import Region

NO_MODEL = "No malignancy model was run."
NOT_SCORED = "The malignancy model has not seen this outline, or its folder is no longer where it was."

_Grade = TypeVar("_Grade", bound=Grade)


def outline_key(analysis: Analysis, region: Region) -> str:
    """Changes with a lesion's voxels, and with the phases in use."""
    corner_and_shape = [part.start for part in region.box], region.mask.shape
    return _key(analysis, corner_and_shape, np.packbits(region.mask).tobytes())


def tissue_key(analysis: Analysis, density: dict[Side, Density] | None, bpe: dict[Side, Bpe] | None) -> str:
    """Changes with any edit that moves a measurement of the parenchyma."""
    volumes = [(side, f"{one.breast_ml or 0:.3f}", f"{one.fgt_ml or 0:.3f}") for side, one in (density or {}).items()]
    return _key(analysis, volumes, [f"{one.enhancing_ml or 0:.3f}" for one in (bpe or {}).values()])


def with_probability(lesion: Lesion, analysis: Analysis, region: Region) -> Lesion:
    predictions = analysis.predictions
    if scored := predictions.lesions.get(outline_key(analysis, region)):
        return replace(lesion, malignancy=replace(lesion.malignancy, probability=scored[0], spread=scored[1]))
    reason = NOT_SCORED if "malignancy" in predictions.folders else NO_MODEL
    return replace(lesion, unknown=lesion.unknown | {"probability": reason})


def graded(grades: dict[Side, _Grade] | None, subject: str, analysis: Analysis, key: str) -> dict[Side, _Grade] | None:
    """A site's scale replaces the estimate, a grader replaces that, and the reader all. The measurement stays."""
    predictions, result = analysis.predictions, {}
    by_grader = predictions.grades.get(subject, {}) if predictions.tissue_key == key else {}
    for side, grade in (grades or {}).items():
        if subject in predictions.cut_offs and grade.percent is not None:
            scale = Scale(BREAST_TERMS[subject], tuple(predictions.cut_offs[subject]))
            category, between = scale.category(grade.percent), scale.between(grade.percent)
            grade = replace(grade, category=category, source="calibrated", between=between)
        if probabilities := by_grader.get(side):
            category = max(probabilities, key=probabilities.__getitem__)
            grade = replace(grade, category=category, source="model", between=None, probabilities=probabilities)
        if own := getattr(analysis.review.breast(side), subject):
            grade = replace(grade, category=own, source="reader", between=None)
        result[side] = grade
    return grades and result


def refusal_warnings(analysis: Analysis, key: str) -> list[str]:
    """Returns why each grader or scale that was asked for gave no grade."""
    predictions = analysis.predictions
    return [
        why
        for name, why in predictions.refusals.items()
        if name in predictions.folders or key == predictions.tissue_key
    ]


def _key(analysis: Analysis, *parts: object) -> str:
    corrected = [bool(motion and motion.applied) for motion in analysis.motion]
    return hashlib.sha256(repr((corrected, parts)).encode()).hexdigest()[:16]
