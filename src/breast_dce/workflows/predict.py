"""Asking the malignancy model, the graders and the scales about an analysis, and again after it was edited."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from breast_dce.core.errors import InputError
from breast_dce.core.result import Analysis, Predictions
from breast_dce.io.result_folder.predictions import write_predictions
from breast_dce.io.result_folder.reading import read_lean
from breast_dce.io.staging import staged
from breast_dce.measure.findings import measure_findings
from breast_dce.measure.predictions import tissue_key

if TYPE_CHECKING:
    from breast_dce.workflows.assessors import Assessor


def predict(analysis: Analysis, assessors: Sequence[Assessor]) -> Predictions:
    """Each assessor takes the place of any earlier one of its kind."""
    predictions = analysis.predictions
    if not assessors:
        return predictions
    findings = measure_findings(analysis)
    if (key := tissue_key(analysis, findings.density, findings.bpe)) != predictions.tissue_key:
        lasting = {name: text for name, text in predictions.refusals.items() if name in predictions.folders}
        predictions = replace(predictions, grades={}, refusals=lasting, tissue_key=key)
    for assessor in assessors:
        kind = assessor.info.kind
        models = (*(model for model in predictions.models if model.kind != kind), assessor.info)
        predictions = replace(predictions, models=models, folders=predictions.folders | {kind: str(assessor.folder)})
        refusals = {name: text for name, text in predictions.refusals.items() if name != kind}
        predictions = assessor.assess(analysis, findings, replace(predictions, refusals=refusals))
    return predictions


def refresh_predictions(analysis: Analysis, device: str = "auto", models: Sequence[str | Path] = ()) -> Predictions:
    """With the given models, and with those that were used before, if an edit has outdated their word.

    Where an earlier one is gone or was trained anew, what it has not seen stays unknown.
    """
    outdated = _outdated_kinds(analysis)
    if not outdated and not models:
        return analysis.predictions
    from breast_dce.networks.device import choose_device
    from breast_dce.workflows.models import load_assessors

    chosen = choose_device(device)
    given = load_assessors(models, chosen)
    for assessor in given:
        assessor.check(analysis.exam)
    earlier = []
    for info in analysis.predictions.models:
        if info.kind in outdated - {assessor.info.kind for assessor in given}:
            with suppress(InputError):
                (found,) = load_assessors([analysis.predictions.folders[info.kind]], chosen)
                if found.info.sha256 == info.sha256:
                    earlier.append(found)
    return predict(analysis, [*earlier, *given])


def predict_again(folder: Path, device: str = "auto", models: Sequence[str] = ()) -> None:
    """Rewrite a result's ``predictions.json``, and nothing else. Detectors among ``models`` play no part."""
    from breast_dce.workflows.models import is_assessor

    analysis = read_lean(folder)
    predictions = refresh_predictions(analysis, device, [name for name in models if is_assessor(name)])
    if predictions != analysis.predictions:
        with staged(folder) as stage:
            write_predictions(stage, predictions)


def _outdated_kinds(analysis: Analysis) -> set[str]:
    predictions = analysis.predictions
    kinds = {kind for kind in predictions.folders if not kind.endswith("-scale")}
    if not kinds:
        return kinds
    findings = measure_findings(analysis)
    if all(lesion.malignancy.probability is not None for lesion in findings.lesions or ()):
        kinds.discard("malignancy")
    if tissue_key(analysis, findings.density, findings.bpe) == predictions.tissue_key:
        kinds -= {f"{subject}-grader" for subject in predictions.grades}
    return kinds
