"""Patients' ids, as people, spreadsheets and public collections spell them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable

_PUBLIC_FORMS = (
    ("Breast_MRI_{:03}", "DUKE_{:03}"),
    ("ISPY1_{:04}",),
    ("ISPY2-{:06}", "ISPY2_{:06}", "ACRIN-6698-{:06}"),
    ("UCSF-BR-{:02}", "NACT_{:02}"),
)
"""For each collection, a patient's id in The Cancer Imaging Archive, and then her ids in its other releases.

MAMA-MIA keeps the number and changes the prefix. ACRIN 6698 is a substudy of I-SPY 2, with the same numbers.
"""
_SEPARATORS = re.compile(r"[-_ ]")
_FORMS_BY_PREFIX = {_SEPARATORS.sub("", one.partition("{")[0]).lower(): own for own in _PUBLIC_FORMS for one in own}
_PREFIX_AND_NUMBER = re.compile(r"(.+)[-_ ]([0-9]{1,6})")


def public_ids(patient: str) -> list[str]:
    """Returns all ids of a public collection's patient, the archive's first. Any other patient has none."""
    if not (parts := _PREFIX_AND_NUMBER.fullmatch(patient)):
        return []
    return [form.format(int(parts[2])) for form in _FORMS_BY_PREFIX.get(_SEPARATORS.sub("", parts[1]).lower(), ())]


def archive_id(patient: str) -> str:
    """Returns a public patient's id in The Cancer Imaging Archive, and any other id unchanged."""
    return next(iter(public_ids(patient)), patient)


def patient_key(patient: str) -> str:
    """Returns the same text for all ids of one patient.

    They may differ in letter case, an accent's encoding, the zeros that a spreadsheet drops, or the public release.
    """
    if patient.isdecimal():
        return patient.lstrip("0") or "0"
    return unicodedata.normalize("NFC", archive_id(patient)).casefold()


def first_spellings() -> Callable[[str], str]:
    """A function that gives each id as it was spelt when the function first met it."""
    known: dict[str, str] = {}
    return lambda patient: known.setdefault(patient_key(patient), patient)
