"""An exam of a cohort, analysed in memory, as training and evaluation need it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import torch

from breast_dce.anatomy.segmenter import Segmenter
from breast_dce.core.errors import InputError
from breast_dce.core.exam import DceExam
from breast_dce.core.result import Analysis
from breast_dce.detection.search import LesionSearch
from breast_dce.detection.training.sources import Source
from breast_dce.imaging.gain import divided, estimate_gains
from breast_dce.imaging.registration.phases import registered
from breast_dce.io.cohort import ExamRow
from breast_dce.io.load import load_standard
from breast_dce.io.masks.given import GivenMasks, read_given_masks
from breast_dce.measure.regions import Region, label_map, lesion_regions
from breast_dce.training.labels import is_complete
from breast_dce.workflows.cache import keep_warnings
from breast_dce.workflows.engine import run_engine
from breast_dce.workflows.given_masks import anatomy_with
from breast_dce.workflows.models import named_segmenter
from breast_dce.workflows.stages import Stages


class _Nowhere:
    def _drop(self, *_: object) -> None:
        pass

    phase = raw_phase = volume = heatmaps = tissues = _drop


@cache
def _segmenter(device: torch.device) -> Segmenter:
    return named_segmenter((), device)


def analyse_row(
    row: ExamRow, folder: Path, device: torch.device, search: LesionSearch | None = None
) -> tuple[Analysis, list[Region]]:
    """Register and mask an exam as ``analyze`` does, and read the lesions of its row, largest first.

    The analysis has lesions only with a ``search``, and they are the detected ones. Warnings about the row's masks go
    into its cache ``folder``.
    """
    with _naming(row):
        exam, given, lesions = _read(row, folder)
        analysis = run_engine(exam, "fast", _segmenter(device), lambda: search, device, _Nowhere(), Stages(None), given)
    return analysis, sorted(lesions, key=lambda lesion: -lesion.volume_ml)


def source_of_row(row: ExamRow, folder: Path, segmenter: Segmenter) -> Source:
    """Prepare an exam for the candidate classifier to learn from."""
    with _naming(row):
        exam, given, lesions = _read(row, folder)
        anatomy = anatomy_with(given, exam, segmenter)
        exam = registered(divided(exam, estimate_gains(exam, anatomy.tissues)), anatomy.breast, segmenter.device)
    return Source(exam, anatomy, label_map(lesions, exam.grid), is_complete(row))


def _read(row: ExamRow, folder: Path) -> tuple[DceExam, GivenMasks, list[Region]]:
    row.masks.check()
    exam, _ = load_standard([row.exam], row.selection)
    given = read_given_masks(row.masks, exam, split_all=True)
    keep_warnings(folder, [warning for mask in given.values() for warning in mask.warnings])
    return exam, given, list(lesion_regions(given.pop("lesions").labels, exam.grid).values()) if row.lesions else []


@contextmanager
def _naming(row: ExamRow) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Row {row.number}: {error}") from error
