"""An exam of a cohort, analysed in memory, as training and evaluation need it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

from breast_dce.core.errors import InputError
from breast_dce.core.result import Analysis
from breast_dce.io.cohort import ExamRow
from breast_dce.io.load import load_standard
from breast_dce.workflows.engine import run_engine
from breast_dce.workflows.stages import Stages

if TYPE_CHECKING:
    from breast_dce.inference.heatmaps import Detectors


class _Nowhere:
    def _drop(self, *_: object) -> None:
        pass

    phase = raw_phase = volume = heatmaps = _drop


def analyse_row(row: ExamRow, device: torch.device, detectors: Detectors | None = None) -> Analysis:
    """Registered and masked as ``analyze`` does it. Lesions are looked for only with ``detectors``."""
    try:
        exam, _ = load_standard([row.exam], row.selection)
        return run_engine(exam, "fast", lambda: detectors, device, _Nowhere(), Stages(None))
    except InputError as error:
        raise InputError(f"Row {row.number}: {error}") from error
