"""Which patients train a model, which set its threshold, and which score it."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence

from breast_dce.core.errors import InputError
from breast_dce.io.patients import patient_key
from breast_dce.io.slice_table import SliceRow
from breast_dce.io.table import refuse_faults
from breast_dce.training.labels import PARTS, AnyRow, given_part, split_faults, stratum

# 7:1:2, in an order that keeps those shares in any run of patients.
_CYCLE = ("train", "test", "validation", "train", "train", "train", "test", "train", "train", "train")
_CYCLE_WITHOUT_TEST = tuple(part for part in _CYCLE if part != "test")


def split_patients(rows: Sequence[SliceRow]) -> dict[str, str]:
    """Each patient's part: that of the table's ``split`` column, or else 7:1:2 within each stratum.

    Where that column names no validation patient, as in a collection's official split, an eighth of its training
    patients are taken. The split depends on the patients alone, not on the order of rows or on a seed, so all models
    of one table hold out the same patients.
    """
    if not (parts := given_parts(rows)):
        parts = _dealt(rows, _CYCLE)
    elif "validation" not in parts.values():
        parts |= _dealt([row for row in rows if parts[row.patient] == "train"], _CYCLE_WITHOUT_TEST)
    if missing := [part for part in PARTS if not any(row.box_px and parts[row.patient] == part for row in rows)]:
        raise InputError(
            f"No patient with a lesion is left for: {', '.join(missing)}. Training, validation and test each need "
            "one, marked by a mask, or a box in the columns x0, y0, x1, y1. Add patients, or change the column 'split'."
        )
    return parts


def _dealt(rows: Sequence[SliceRow], cycle: Sequence[str]) -> dict[str, str]:
    strata: dict[str, tuple[bool, str]] = {}
    for row in rows:
        own = (not row.boxes_px, stratum(row))
        strata[row.patient] = min(strata.get(row.patient, own), own)
    return {patient: cycle[place % len(cycle)] for patient, place in _places(strata).items()}


def deal_folds(strata: Mapping[str, tuple[bool, str]], folds: int) -> dict[str, int]:
    """Each patient's fold. Each stratum is spread evenly, and like the split it depends on the patients alone."""
    return {patient: place % folds for patient, place in _places(strata).items()}


def _places(strata: Mapping[str, tuple[bool, str]]) -> dict[str, int]:
    """The order of dealing. Spellings of one id are one patient, as they are when a model is scored."""
    places: dict[str, int] = {}
    order = sorted(strata, key=lambda patient: (strata[patient], hashlib.sha256(patient.encode()).digest()))
    return {patient: places.setdefault(patient_key(patient), len(places)) for patient in order}


def given_parts(rows: Sequence[AnyRow]) -> dict[str, str]:
    """Each patient's part by the column ``split``, or nothing where that is empty."""
    refuse_faults(split_faults(rows))
    return {row.patient: part for row in rows if (part := given_part(row))}


def without_test_patients(rows: Sequence[SliceRow]) -> list[SliceRow]:
    parts = given_parts(rows)
    return [row for row in rows if parts.get(row.patient) != "test"]
