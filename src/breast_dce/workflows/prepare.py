"""An exam of a cohort, analysed in memory, as training and evaluation need it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import torch

from breast_dce.core.errors import InputError
from breast_dce.core.result import Analysis
from breast_dce.io.cohort import ExamRow
from breast_dce.io.load import load_standard
from breast_dce.io.masks.given import read_given_masks
from breast_dce.measure.regions import Region, lesion_regions
from breast_dce.workflows.cache import keep_warnings
from breast_dce.workflows.engine import run_engine
from breast_dce.workflows.stages import Stages

if TYPE_CHECKING:
    from breast_dce.inference.heatmaps import Detectors


class _Nowhere:
    def _drop(self, *_: object) -> None:
        pass

    phase = raw_phase = volume = heatmaps = _drop


def analyse_row(
    row: ExamRow, folder: Path, device: torch.device, detectors: Detectors | None = None
) -> tuple[Analysis, list[Region]]:
    """Register and mask an exam as ``analyze`` does, and read the lesions of its row, largest first.

    The analysis has lesions only with ``detectors``, and they are the detected ones. Warnings about the row's masks go
    into its cache ``folder``.
    """
    try:
        row.masks.check()
        exam, _ = load_standard([row.exam], row.selection)
        given = read_given_masks(row.masks, exam, split_all=True)
        keep_warnings(folder, [warning for mask in given.values() for warning in mask.warnings])
        lesions = lesion_regions(given.pop("lesions").labels, exam.grid).values() if row.lesions else ()
        analysis = run_engine(exam, "fast", lambda: detectors, device, _Nowhere(), Stages(None), given)
    except InputError as error:
        raise InputError(f"Row {row.number}: {error}") from error
    return analysis, sorted(lesions, key=lambda lesion: -lesion.volume_ml)
