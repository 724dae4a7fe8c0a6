"""A statement as a row of the few kinds of word that the rules know. Any other word keeps its neighbours apart."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from breast_dce.io.report_text.scales import BPE_NAME, Scale
from breast_dce.io.report_text.statements import LEFT, RIGHT, WRAP, Statement

TOPIC, VALUE, SIDE, LINK, CLAUSE, LISTED, OTHER = "TVSc,Lx"

_SIDE = "(?:right|left)"
_BOTH = rf"(?:{_SIDE}(?: breast)? (?:and|&) (?:the )?{_SIDE}|both|bilateral(?:ly)?|each)\b"
_UNEQUAL = rf"{_SIDE}(?: breast)? ?(?:(?:slightly )?(?:greater|more|less) than|[<>]) ?(?:the )?{_SIDE}\b"
_FILLER = (
    r"(?:, |and )?(?:fairly |relatively |largely )?a?symmetric(?:al|ally)?|the|an?|of|in|on|for"
    r"|within|throughout|breasts?|sided?"
    r"|degree|amounts?|level|overall|category|cat|type|grade|class|there|again|still|now|today"
    r"|currently|stable|unchanged|only"
)
_LINKS = (
    r"is|are|was|were|be|has|have|appears?(?: to be)?|remains?|shows?|demonstrates?|exhibits?|contains?|consists?"
    r"|composed|comprised|reveals?|displays?|exhibited|(?:classified|graded|rated|assessed|categori[sz]ed)(?: as)?"
    r"|(?:judged|felt|considered) to be|considered"
    r"|seen|noted|present|observed|should (?:read|be)"
)
_CHANGE = r"(?:increased|decreased|changed|upgraded|downgraded|corrected|revised|amended)"
# The first release's text to paste names the source after each grade.
_SOURCE = r"(?:, (?:estimated|by the site's scale|by a model|by the reader)\b)?"
_SHARE = r"\([^()]{0,60}%[^()]{0,60}\)"
_LEGEND_GAP = 250


@dataclass(frozen=True)
class Token:
    """``value`` is the category of a VALUE, or the side of a SIDE. It is None for "not assessed" and for both sides."""

    kind: str
    start: int
    end: int
    value: str | None = None


def tokenised(report: Sequence[Statement], scale: Scale) -> list[list[Token]]:
    """The tokens of each statement. Categories that belong to a list of all of them are LISTED."""
    rows = [list(_tokens(statement.text, scale)) for statement in report]
    letters = {name: chr(ord("A") + index) for index, name in enumerate(scale.values)}
    places: list[tuple[int, int]] = []
    spelled, offset, last = "", 0, 0
    for number, (statement, row) in enumerate(zip(report, rows, strict=True)):
        for index, token in enumerate(row):
            if token.kind == VALUE and token.value:
                gap = " " * (offset + token.start - last > _LEGEND_GAP)
                spelled, last = spelled + gap + letters[token.value], offset + token.end
                places += [(number, index)] * (1 + len(gap))
        offset += len(statement.text)
    for legend in re.finditer(scale.legend, spelled):
        for number, index in places[legend.start() : legend.end()]:
            rows[number][index] = replace(rows[number][index], kind=LISTED)
    return rows


def _tokens(text: str, scale: Scale) -> Iterator[Token]:
    pattern, meanings = _lexer(scale)
    for match in pattern.finditer(text):
        kinds, value = meanings[int(str(match.lastgroup)[1:])]
        yield from (Token(kind, match.start(), match.end(), value) for kind in kinds)


@cache
def _lexer(scale: Scale) -> tuple[re.Pattern[str], list[tuple[str, str | None]]]:
    any_value = "|".join(scale.values.values())
    rules: list[tuple[str, str, str | None]] = [
        (rf"{_CHANGE} (?:from (?:(?:{scale.topic}) )?(?:category )?(?:{any_value}) )?to\b", LINK, None),
        *((f"(?:{words}){_SOURCE}", TOPIC + VALUE, name) for name, words in scale.whole_values.items()),
        (scale.topic, TOPIC, None),
        # Some grade BPE by the letters of density.
        (rf"(?:{BPE_NAME})\W+acr\b", OTHER, None),
        *((rf"(?:{words})(?:\)?{_SOURCE})", VALUE, name) for name, words in scale.values.items()),
        (r"not assessed(?:, too little tissue)?", VALUE if scale.grade else OTHER, None),
        (r"\(was\b", OTHER, None),
        (_UNEQUAL, "", None),
        (_BOTH, SIDE, None),
        (RIGHT, SIDE, "right"),
        (LEFT, SIDE, "left"),
        (rf"(?:{_FILLER}|{scale.filler})\b|{_SHARE}", "", None),
        (rf"(?:{_LINKS})\b|[-:=()\[\]/*.]|(?:to|or)\b", LINK, None),
        (rf"[,;|{WRAP}]|(?:and|with|but|while|whereas)\b", CLAUSE, None),
        (r"\d+(?:[.:/-]\d+)+|[\w']+|\S", OTHER, None),
    ]
    pattern = "|".join(f"(?P<r{number}>{rule[0]})" for number, rule in enumerate(rules))
    return re.compile(pattern), [rule[1:] for rule in rules]
