"""The label columns that both kinds of table share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from breast_dce.io.cohort import ExamRow
from breast_dce.io.patients import patient_key
from breast_dce.io.slice_table import SliceRow
from breast_dce.io.table import Faults

PARTS = ("train", "validation", "test")
_PART_ALIASES = {"training": "train", "val": "validation", "valid": "validation", "testing": "test"}
_MALIGNANT = dict.fromkeys(("benign", "0", "0.0", "false", "no"), False) | dict.fromkeys(
    ("malignant", "1", "1.0", "true", "yes"), True
)
STRATUM = "Stratum"
"""The column that a training job adds for the setting ``stratify``. Users' headings are in lower case."""
COMPLETE = "lesions_complete"
"""The column that says "no" where an exam may hold lesions besides the marked ones."""
_COMPLETE = dict.fromkeys(("", "yes", "y", "true", "1", "1.0"), True) | dict.fromkeys(
    ("no", "n", "false", "0", "0.0"), False
)
AnyRow = SliceRow | ExamRow
Row = TypeVar("Row", SliceRow, ExamRow)


def malignant(row: AnyRow) -> bool | None:
    return parse_malignancy(row.columns.get("malignancy", ""))


def parse_malignancy(cell: str) -> bool | None:
    """None without a valid label."""
    return _MALIGNANT.get(cell.lower())


def given_part(row: AnyRow) -> str:
    cell = row.columns.get("split", "").lower()
    return _PART_ALIASES.get(cell, cell)


def with_published_split(rows: list[Row]) -> list[Row]:
    """Returns the rows with a collection's official test patients as the test part, unless the table has a split."""
    test = {patient_key(row.patient) for row in rows if row.columns.get("published_split", "").lower() == "test"}
    if not test or any(map(given_part, rows)):
        return rows
    parts = ("test" if patient_key(row.patient) in test else "train" for row in rows)
    return [replace(row, columns=row.columns | {"split": part}) for row, part in zip(rows, parts, strict=True)]


def is_complete(row: AnyRow) -> bool:
    """Returns whether all that is not marked is known to be no lesion. If not, it must be neither learnt nor scored."""
    return _COMPLETE.get(row.columns.get(COMPLETE, "").lower(), False)


def incomplete_warnings(rows: Sequence[AnyRow], unit: str) -> list[str]:
    """Returns what an evaluation says of incomplete labels. ``unit`` names the rows, as in "Exams"."""
    if not (count := sum(not is_complete(row) for row in rows)):
        return []
    return [
        f"{unit} with {COMPLETE} = no may hold unmarked lesions: {count} of {len(rows)}. Their marked lesions count in "
        "sensitivity and outline overlap. False positives, precision and ROC come from the others alone."
    ]


def completeness_faults(rows: Sequence[AnyRow]) -> Faults:
    cells = ((row.number, row.columns.get(COMPLETE, "")) for row in rows)
    unclear = ((number, cell) for number, cell in cells if cell.lower() not in _COMPLETE)
    return [(number, f"{COMPLETE} is '{cell}', and must be yes, no or empty") for number, cell in unclear]


def stratum(row: AnyRow) -> str:
    """Splits and folds spread each stratum evenly: the user's columns, or else site and malignancy."""
    return row.columns.get(STRATUM, f"{row.columns.get('site', '')}\0{malignant(row)}")


def label_faults(rows: Sequence[AnyRow]) -> Faults:
    """Each fault of the column ``malignancy``."""
    faults = []
    labels: dict[tuple[str, str], bool] = {}
    for row in rows:
        cell, label = row.columns.get("malignancy", ""), malignant(row)
        lesion = (row.patient, row.id if isinstance(row, ExamRow) else row.exam)
        if cell and label is None:
            faults.append((row.number, f"malignancy is '{cell}', and must be benign or malignant (or 0 or 1)"))
        elif label is not None and labels.setdefault(lesion, label) != label:
            faults.append((row.number, "its malignancy differs from that of an earlier row of its patient"))
    return faults


def split_faults(rows: Sequence[AnyRow]) -> Faults:
    """Each fault of the column ``split``, unless that is empty."""
    faults = []
    parts: dict[str, str] = {}
    for row in rows if any(map(given_part, rows)) else ():
        if (part := given_part(row)) not in PARTS:
            faults.append((row.number, f"it has the split '{row.columns['split']}'; write one of: {', '.join(PARTS)}"))
        elif (first := parts.setdefault(patient_key(row.patient), part)) != part:
            fault = (
                f"it is in '{part}', but an earlier row of its patient is in '{first}'; keep each patient in one part"
            )
            faults.append((row.number, fault))
    return faults
