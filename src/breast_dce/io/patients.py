"""Patients' ids, as people and spreadsheets spell them."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable


def patient_key(patient: str) -> str:
    """Alike for ids that differ only in letter case, an accent's encoding, or the zeros that a spreadsheet drops."""
    return (patient.lstrip("0") or "0") if patient.isdecimal() else unicodedata.normalize("NFC", patient).casefold()


def first_spellings() -> Callable[[str], str]:
    """A function that gives each id as it was spelt when the function first met it."""
    known: dict[str, str] = {}
    return lambda patient: known.setdefault(patient_key(patient), patient)
