"""Training the lesion study's malignancy ensembles: the recipes RN18_... and RN34_..."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from statistics import median

import numpy as np
import torch
from torch import nn

from breast_dce.core.events import OnProgress, Progress
from breast_dce.core.grid import Array
from breast_dce.io.slice_table import SliceRow
from breast_dce.metrics.calibration import fit_temperature
from breast_dce.metrics.ranking import rank
from breast_dce.networks.model_folder import STUDY_MALIGNANCY, Card, seen_patients
from breast_dce.networks.patch_resnet import POSITIVE, positive_logits
from breast_dce.networks.study_models import CROP_INPUTS, StudyMalignancyCard, crop_images
from breast_dce.training.lesions import find_lesion_rows, lesion_folds, read_crop, usable_phases
from breast_dce.training.loop import fold_progress
from breast_dce.training.splits import without_test_patients
from breast_dce.training.spool import on_disk
from breast_dce.training.study.classifier import Labelled, fit_classifier
from breast_dce.training.study.recipes import EnsembleRecipe
from breast_dce.training.study.starts import ResNetStart

_PHASES = 3
_CATEGORY = re.compile(r"\d|(?<![a-z])(?:iv|vi?|i{1,3})(?=[abc]?\b)")


def may_be_birads_4(row: SliceRow) -> bool:
    """Unless its cell names another category, as in "5", "BI-RADS 3" or "V"."""
    category = _CATEGORY.search(row.columns.get("birads", "").lower())
    return category is None or category[0] in ("4", "iv")


def train_ensemble(
    recipe: EnsembleRecipe,
    start: ResNetStart,
    rows: Sequence[SliceRow],
    device: torch.device,
    checkpoints: Path,
    on_progress: OnProgress,
) -> tuple[nn.Module, Card]:
    """Fit on every patient whom the table does not mark for the test. A fold's own patients choose its epoch."""
    rows = without_test_patients(rows)
    phases = min(max(usable_phases(rows, on_progress), _PHASES - 1), _PHASES)
    lesions = find_lesion_rows(rows, phases, "px")
    folds = lesion_folds(lesions, recipe.folds)
    on_progress(Progress("load", f"Reading {phases} phases of {len(lesions)} lesions", 0))
    flat = iter(
        on_disk(image for one in lesions for image in crop_images([read_crop(row, phases) for row in one.rows]))
    )
    crops = [list(islice(flat, len(one.rows))) for one in lesions]
    malignant = np.array([one.malignant for one in lesions], bool)

    def labelled(which: Array) -> Labelled:
        classes = np.where(malignant[which], POSITIVE, 1 - POSITIVE).tolist()
        return Labelled([crops[index] for index in np.flatnonzero(which)], classes)

    members, losses, temperatures, logits = nn.ModuleList(), [], [], np.zeros(len(lesions))
    for fold in range(recipe.folds):
        report = fold_progress(on_progress, fold, recipe.folds)
        held, rng = folds == fold, np.random.default_rng([recipe.seed, fold])
        train, validation, checkpoint = labelled(~held), labelled(held), checkpoints / f"fold-{fold}.safetensors"
        member, curve = fit_classifier(recipe, start, train, validation, rng, device, checkpoint, report)
        own = [positive_logits(member, list(group), recipe.input_px) for group in validation.groups]
        truth = malignant[held].repeat([len(one) for one in own])
        temperatures.append(round(fit_temperature(np.concatenate(own), truth), 4))
        logits[held] = [one.mean() / temperatures[-1] for one in own]
        members.append(member)
        losses.append(curve)

    steps_s = [row.phase_step_s for row in rows if row.phase_step_s]
    patients = {one.patient for one in lesions}
    counts = f"{(~malignant).sum()} benign and {malignant.sum()} malignant lesions"
    return members, StudyMalignancyCard(
        task=STUDY_MALIGNANCY,
        inputs=CROP_INPUTS,
        input_px=recipe.input_px,
        **recipe.card_fields(f"{len(patients)} patients ({counts})"),
        seen_patients=seen_patients(patients, start.stages.seen_patients),
        held_out={"roc_auc_of_the_folds_that_chose_the_epoch": round(rank(logits, malignant).roc_auc(), 3)},
        losses=losses,
        temperatures=temperatures,
        stages=4,
        phases=phases,
        phase_step_s=median(steps_s) if steps_s else None,
        size_unit="mm",
    )
