"""Telling what a segment outlines, from its whole name. One familiar word in a name is not enough."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Literal, cast, get_args

from breast_dce.core.errors import InputError
from breast_dce.io.masks.segment import Segment

Role = Literal["lesion", "breast", "right", "left", "fgt", "ignore"]
"""What a user can say of a segment. "right" and "left" are breasts."""
Meaning = Role | Literal["fat", "unnamed", "unclear"]
"""An "unnamed" segment has no name, or one that an editor gave it, such as "Segment_1"."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LESIONS = _words(
    """lesion lesions tumor tumors tumour tumours mass masses cancer carcinoma neoplasm malignancy focus foci nodule
    nme nmle dcis idc ilc lcis adenoma fibroadenoma papilloma phyllodes satellite gtv gtvp ftv finding
    lasion lesione lesao tumeur tumore masse masa karzinom herd"""
)
_LESION_ADJECTIVES = _words(
    """primary secondary main index target known largest additional new residual suspicious benign malignant invasive
    ductal lobular in situ enhancing enhancement non focal multifocal pe gross upper lower inner outer central
    retroareolar uoq uiq loq liq quadrant oclock clock mm cm"""
)
_RIGHT, _LEFT = _words("right rt r rechts"), _words("left lt l links")
_FILLERS = _words(
    """segment segmentation seg label labelmap mask roi voi region outline contour volume tissue of the and whole total
    both bilateral manual auto automatic final edited corrected copy reader rater expert"""
)
_BREAST = _words("breast breasts mamma mammary")
_TISSUES: dict[Meaning, frozenset[str]] = {
    "fgt": _words("fgt fibroglandular fibro glandular gland parenchyma dense"),
    "fat": _words("fat fatty adipose"),
    "ignore": _words(
        """background air skin nipple nipples areola vessel vessels blood artery vein muscle muscles pectoral pectoralis
        major minor chest wall thorax heart lung lungs liver bone rib ribs sternum body implant implants clip marker
        lymph node nodes ln axilla axillary normal healthy"""
    ),
}
_LESION_NUMBER = re.compile(rf"\b(?:{'|'.join(sorted(_LESIONS))}) (\d+)\b(?! (?:mm|cm|o|oclock|\d+)\b)")


def parse_roles(entries: Iterable[str]) -> dict[str, Role]:
    """Read entries such as ``Spot A=lesion``. A label of a plain label map goes by its number."""
    roles = {}
    for entry in filter(str.strip, entries):
        name, _, role = (part.strip() for part in entry.rpartition("="))
        if not name or role.lower() not in get_args(Role):
            raise InputError(f"'{entry}' is not NAME=ROLE, with one of the roles: {', '.join(get_args(Role))}.")
        roles[name] = cast(Role, role.lower())
    return roles


def stated_role(segment: Segment, roles: Mapping[str, Role]) -> Role | None:
    return {name.strip().casefold(): role for name, role in roles.items()}.get(segment.key.strip().casefold())


def meaning_of(segment: Segment) -> Meaning:
    """Go by the name. Programs often put one DICOM code on all segments, so it counts only if the name says nothing."""
    by_name, by_code = _meaning(segment.name), _meaning(segment.coded_type)
    if by_name == "unnamed" and by_code != "unclear":
        return by_code
    familiar = _LESIONS.union(*_TISSUES.values()).intersection(_tokens(segment.name))
    return "lesion" if (by_name, by_code) == ("unclear", "lesion") and not familiar else by_name


def lesion_number(name: str) -> int | None:
    """Read the id in a name such as "Lesion 2" or "left_mass_03". A size or a clock hour is none."""
    found = _LESION_NUMBER.search(" ".join(_tokens(name)))
    return int(found[1]) if found and 0 < int(found[1]) < 2**16 else None


def _tokens(name: str) -> list[str]:
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    return re.findall(r"[^\W\d_]+|[0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).casefold())


def _meaning(name: str) -> Meaning:
    """Every word must fit: "Left breast NME" is a lesion, "Left breast" is not, and "Tumour bed" is unclear."""
    tokens = _tokens(name)
    phrase = re.sub(r"\bnon ?mass( like)?\b", "nme", " ".join(tokens))
    named = {word for word in phrase.split() if not word.isdecimal()} - _FILLERS
    words = {word for word in named if len(word) > 1} - _RIGHT - _LEFT - _BREAST
    if words & _LESIONS:
        negated = re.search(r"\bnon (?!enhancing|invasive)", phrase)
        return "lesion" if words <= _LESIONS | _LESION_ADJECTIVES and not negated else "unclear"
    if words:
        return next((meaning for meaning, known in _TISSUES.items() if words <= known), "unclear")
    if not named & (_BREAST | _RIGHT | _LEFT):
        return "unclear" if named else "unnamed"
    right, left = bool(named & _RIGHT), bool(named & _LEFT)
    return "breast" if right == left else "right" if right else "left"
