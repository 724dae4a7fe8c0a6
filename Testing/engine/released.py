"""What earlier releases stored, and what their models say about the phantom."""

import shutil
from pathlib import Path

import numpy as np
import torch

from analyses import phantom_analysis
from breast_dce.inference.graders import load_grader
from breast_dce.inference.heatmaps import detect
from breast_dce.measure.findings import measure_findings
from breast_dce.networks.model_folder import GRADER, model_task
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
    if model_task(model) == GRADER:
        # Asked directly, since an analysis does not use a grader that failed its validation, as a tiny one may.
        grades = load_grader(model, torch.device("cpu")).grade(analysis, measure_findings(analysis))
        return [share for side in grades.values() for share in side.values()]
    if models.assessors:
        said = predict(analysis, models.assessors)
        return np.concatenate([*said.lesions.values(), *said.cut_offs.values()]).tolist()
    (kind,) = (info.kind for info in models.search.detectors.models if info.name == model.name)
    heat = detect(analysis.exam, analysis.masks.breast, models.search.detectors).heatmaps[kind].array
    return [models.search.detectors.threshold, float(heat.max()), float(heat.mean())]
