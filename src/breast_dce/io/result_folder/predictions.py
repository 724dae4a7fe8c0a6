"""``predictions.json``: what the malignancy model, the graders and the scales said."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

from breast_dce.core.errors import InputError
from breast_dce.core.result import ModelInfo, Predictions
from breast_dce.io.result_folder.layout import PREDICTIONS, read_json, write_json


def read_predictions(folder: Path) -> Predictions:
    if not (path := folder / PREDICTIONS).is_file():
        return Predictions()
    content = read_json(path)
    try:
        return Predictions(tuple(ModelInfo(**model) for model in content.pop("models")), **content)
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged. Delete it, and give the models to 'breast-dce measure'.") from error


def write_predictions(folder: Path, predictions: Predictions) -> None:
    write_json(folder / PREDICTIONS, asdict(predictions))
