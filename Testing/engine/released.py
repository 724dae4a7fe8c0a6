"""What earlier releases stored, and what their models say about the phantom."""

import shutil
from pathlib import Path

import numpy as np
import torch

from analyses import phantom_analysis
from breast_dce.inference.heatmaps import detect
from breast_dce.workflows.models import load_models
from breast_dce.workflows.predict import predict

RELEASED = Path(__file__).parents[1] / "released"


def unpack(version, name, folder):
    shutil.unpack_archive(RELEASED / version / f"{name}.tar.xz", folder)
    return folder


@torch.inference_mode()
def model_answers(model):
    """Numbers that depend on a model's card and weights, for the phantom with its true masks."""
    analysis = phantom_analysis(pixel_mm=4.0)
    models = load_models([model], torch.device("cpu"))
    if models.assessors:
        said = predict(analysis, models.assessors)
        grades = [list(side.values()) for sides in said.grades.values() for side in sides.values()]
        return np.concatenate([*said.lesions.values(), *grades, *said.cut_offs.values()]).tolist()
    (kind,) = (info.kind for info in models.detectors.models if info.name == model.name)
    heat = detect(analysis.exam, analysis.masks.breast, models.detectors).heatmaps[kind].array
    return [models.detectors.threshold, float(heat.max()), float(heat.mean())]
