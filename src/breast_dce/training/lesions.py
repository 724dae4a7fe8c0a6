"""Rows of slices as lesions, one for each patient of a slice table and each exam of an exam table."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import torch
from torch import Tensor

from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress, Progress
from breast_dce.core.grid import Array
from breast_dce.io.slice_table import SliceRow
from breast_dce.io.table import refuse_faults
from breast_dce.metrics.groups import grouped
from breast_dce.networks.malignancy import crop_input, lesion_size
from breast_dce.training.labels import label_faults, malignant, stratum
from breast_dce.training.splits import deal_folds
from breast_dce.training.spool import on_disk


@dataclass(frozen=True)
class LesionRows:
    """The slices that show a patient's lesion. ``malignant`` is None without a label."""

    patient: str
    malignant: bool | None
    rows: list[SliceRow]

    @property
    def site(self) -> str:
        return self.rows[0].columns.get("site", "")


@dataclass(frozen=True, eq=False)
class LesionCrops:
    """``crops`` is (slice, phase, y, x). ``size`` is the side of a square as large as the largest crop."""

    crops: Tensor
    size: float


def rows_with_lesion(rows: Sequence[SliceRow]) -> Sequence[SliceRow]:
    """Images are tight crops, unless the table has boxes: then a row without one shows no lesion."""
    return [row for row in rows if row.box_px] or rows


def find_lesion_rows(rows: Sequence[SliceRow], phases: int, size_unit: str) -> list[LesionRows]:
    """All rows that cannot give a label, the phases or the size are named at once."""
    used = rows_with_lesion(rows)
    problems = label_faults(used)
    for row in used:
        if (found := count_phases(row)) < phases:
            needs = f"{phases}" if row.exam else f"sub1 to sub{phases}, or pre and post1 to post{phases}"
            problems.append((row.number, f"it has {found} phases, and the model needs {needs}"))
        if size_unit == "mm" and row.mm_per_px is None:
            problems.append((row.number, "it has no mm_per_px, and the model takes sizes in millimetres"))
        if len(row.boxes_px) > 1:
            problems.append((row.number, "its slice has several boxes; keep the one that the label speaks of"))
    refuse_faults(problems)
    return [
        LesionRows(patient, next((label for label in map(malignant, own) if label is not None), None), own)
        for (patient, _), own in grouped(used, lambda row: (row.patient, row.exam)).items()
    ]


def count_phases(row: SliceRow) -> int:
    """How many subtractions a row gives, from the first on and without a gap."""
    return next(index for index in count(1) if not _channels(row, index)) - 1


def load_crops(lesion: LesionRows, phases: int, size_unit: str) -> LesionCrops:
    crops = [read_crop(row, phases) for row in lesion.rows]
    pixels = [row.mm_per_px if size_unit == "mm" and row.mm_per_px else 1 for row in lesion.rows]
    return LesionCrops(crop_input(crops), lesion_size(crops, pixels))


def load_all_crops(lesions: Sequence[LesionRows], phases: int, size_unit: str) -> list[LesionCrops]:
    """Mapped from disk."""
    sizes = []

    def crops() -> Iterator[Array]:
        for lesion in lesions:
            sizes.append((loaded := load_crops(lesion, phases, size_unit)).size)
            yield loaded.crops.numpy()

    return [LesionCrops(torch.from_numpy(one), size) for one, size in zip(on_disk(crops()), sizes, strict=True)]


def read_crop(row: SliceRow, phases: int) -> Array:
    """(phase, y, x) subtractions inside the row's box."""
    window = np.s_[:, :]
    if row.box_px:
        x0, y0, x1, y1 = np.clip(row.box_px, 0, 2**31)
        window = np.s_[math.floor(y0) : math.ceil(y1), math.floor(x0) : math.ceil(x1)]
    channels = [_channels(row, index) for index in range(1, phases + 1)]
    images = {name: row.read(name)[window] for name in set().union(*channels)}
    return np.stack([images[names[0]] - sum(images[name] for name in names[1:]) for names in channels]).clip(0)


def _channels(row: SliceRow, index: int) -> tuple[str, ...]:
    """The image that is a subtraction, or the two that make it, or nothing."""
    return next((names for names in ((f"sub{index}",), (f"post{index}", "pre")) if row.images.keys() >= {*names}), ())


def usable_phases(rows: Sequence[SliceRow], on_progress: OnProgress) -> int:
    """Exams differ in their number of phases. In a slice table, an image that other rows have is a gap."""
    counts = [max(count_phases(row), 1) for row in rows] or [1]
    if not (rows and rows[0].exam):
        return max(counts)
    if min(counts) < max(counts):
        fewest = rows[counts.index(min(counts))].number
        warning = f"The model takes the first {min(counts)} of up to {max(counts)} phases, as row {fewest} has no more."
        on_progress(Progress("warning", warning, 0))
    return min(counts)


def lesion_folds(lesions: Sequence[LesionRows], folds: int) -> Array:
    """Each lesion's fold, which is its patient's."""
    # A patient with a malignant exam among benign ones is dealt as malignant.
    benign_first = sorted(lesions, key=lambda one: bool(one.malignant))
    strata = {one.patient: (bool(one.malignant), stratum(one.rows[0])) for one in benign_first}
    cancers = sum(is_cancer for is_cancer, _ in strata.values())
    benign = len(strata) - cancers
    if min(cancers, benign) < folds:
        raise InputError(
            f"There are {benign} benign and {cancers} malignant patients to train on, and each of the {folds} "
            "folds needs one of each. Add patients, or lower the setting folds."
        )
    dealt = deal_folds(strata, folds)
    return np.array([dealt[lesion.patient] for lesion in lesions])
