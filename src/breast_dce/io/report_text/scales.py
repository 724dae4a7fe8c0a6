"""The vocabulary of BPE, the amount of fibroglandular tissue and the BI-RADS assessment."""

from __future__ import annotations

from dataclasses import dataclass

from breast_dce.core.review import BREAST_TERMS


@dataclass(frozen=True, eq=False)
class Scale:
    """All but ``grade`` are regular expressions.

    ``values`` count only beside a ``topic``, and ``whole_values`` without one. ``legend`` finds a list of all
    categories, with A for the first of ``values``, B for the second and so on.
    ``filler`` may stand anywhere in a phrase.
    A ``grade`` describes the whole breast, and is an adjective, which might belong to the next word instead.
    """

    topic: str
    values: dict[str, str]
    whole_values: dict[str, str]
    legend: str
    filler: str
    grade: bool


BIRADS_NAME = r"bi[- ]?rads?"
BPE_NAME = r"back-?ground (?:(?:parenchymal?|(?:fibro)?glandular|breast|tissue|physiologic\w*) ){0,3}enhancement|bpe"
_FOUR = "ABCD|AABBCCDD|DCBA"

BPE = Scale(
    topic=rf"(?:{BPE_NAME})\b",
    values={name: rf"{name}\b" for name in BREAST_TERMS["bpe"]},
    whole_values={},
    legend=_FOUR,
    filler="diffuse|stippled|nodular|patchy|scattered|physiologic(?:al)?|normal|benign|early|intensity",
    grade=True,
)

_FAT = r"(?:almost (?:entirely|completely)|predominantly|mostly|entirely) (?:composed of )?fat(?:ty)?\b"
# "a" is a category only where it cannot be the article.
_A = r"a\b(?! (?!(?:and|on|in|to|or|bilaterally|almost|right|left)\b)[a-z\d])"
DENSITY = Scale(
    topic=r"(?:fibro-? ?glandular(?: breast)?(?: tissues?| densit\w+| parenchyma| elements)?|glandular tissue|fgt"
    r"|(?:breast |tissue |parenchymal )?(?:composition|density)|(?:breast )?parenchyma|breast tissue)\b"
    rf"(?!(?: tissue)? enhanc)|(?:acr|{BIRADS_NAME})(?=\W+(?:(?:category|type)\W+)?[a-d]\b)",
    values={
        "a": rf"fatty\b|{_A}",
        "b": r"scattered\b(?: areas of)?|b\b",
        "c": r"heterogene?ous\b|c\b",
        "d": r"extreme\b|d\b",
    },
    whole_values={"a": _FAT, "c": r"heterogene?ously dense\b", "d": r"extremely dense\b"},
    legend=_FOUR,
    filler=rf"acr|{BIRADS_NAME}|tissue|pattern",
    grade=True,
)

_NO_MEASURE = r"\b(?![.:/]\d\d|\.\d| ?%|[- ]?(?:[cm]m|x|o'? ?clock|months?|years?|weeks?|ed\b|edition))"
_NUMERALS = {"0": "0", "1": "1|i", "2": "2|ii", "3": "3|iii", "4": "4|iv", "5": "5|v", "6": "6|vi"}
_SPELLED = dict(zip(_NUMERALS, ("zero", "one", "two", "three", "four", "five", "six"), strict=True))
_NUMBERS = {name: f"{digits}|(?:(?<=rads )|(?<=category )){_SPELLED[name]}" for name, digits in _NUMERALS.items()}
_PARTS = {"4A": rf"(?:4|iv)(?:-?a|[ (]+{_A})", "4B": r"(?:4|iv)[- (]*b", "4C": r"(?:4|iv)[- (]*c"}
DESCRIPTIONS = {
    "incomplete|needs? additional": ("0",),
    "negative|benign": ("1", "2"),
    "probably benign": ("3",),
    "suspicious|highly suggestive|highly suspicious": ("4", "4A", "4B", "4C", "5"),
}
"""The words that follow a category, and the categories that they fit."""
BIRADS = Scale(
    topic=rf"{BIRADS_NAME}(?![a-z])|(?<!rads )category(?=[: ]+[0-6])",
    values={name: f"(?:{digits}){_NO_MEASURE}" for name, digits in (_PARTS | _NUMBERS).items()},
    whole_values={},
    legend="D?EFG(?:HA?B?C?|ABC)IJ?",
    filler=rf"acr|mri?|final|assessment|code|score|findings?|abnormality|{'|'.join(DESCRIPTIONS)}",
    grade=False,
)
