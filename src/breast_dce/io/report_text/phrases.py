"""The categories that a report ties to a topic, each with its side."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from breast_dce.io.report_text.context import GENERAL, NEGATED, PAST, doubt_around, is_plainly_aside
from breast_dce.io.report_text.mentions import SIDES, Mention
from breast_dce.io.report_text.scales import Scale
from breast_dce.io.report_text.statements import WRAP, Statement
from breast_dce.io.report_text.tokens import LISTED, OTHER, SIDE, TOPIC, VALUE, Token, tokenised

# Over the kinds of tokens: whole clauses of known words, the topic's own clause, and further clauses of known words.
_PHRASE = re.compile(r"(?:(?<![^,])[VSc]{1,12},+){0,4}[VScL]{0,24}T[TVScL]*(?:,+(?:[VScL]*T[TVScL]*|[VScL]+(?![^,])))*")
_OWN_FOLLOWER = re.compile(
    r"(?! [a-z])| (?:and|with|but|while|whereas|on|in|for|within|throughout|at|to|or|which|that|as|without|is|are|was"
    r"|bilateral\w*|a?symmetric\w*|right|left|limit\w+|since|compared|similar|unchanged|today|now|overall|previously"
    r"|rather|instead|not?|category|type|acr|breasts?)\b"
)
_LEAD_IN = re.compile(r"\b(?:by|given|despite|(?:due|owing|secondary) to|because of|setting of|note is made of)$")
_RANGE_BEFORE = re.compile(r"(?:\w[-/]|(?<!due)(?<!owing)(?<!secondary) to[- ]|\w ?/ )$")
_RANGE_AFTER = re.compile(r" ?/|-\w")
_TICK_BOX = re.compile(r"\[[ x_]?\]|\([ x]\)|[☐☑☒□■]")
_SAFE_WORDS = re.compile(rf"\([^()]*%[^()]*\)|{WRAP}")
_CONTEXT = 400


@dataclass(frozen=True)
class Found:
    """A mention where it stands, with the text ``before`` and ``after`` its category."""

    mention: Mention
    statement: Statement
    before: str
    after: str


def find(report: Sequence[Statement], scale: Scale) -> list[Found]:
    found: list[Found] = []
    for statement, tokens in _continued(report, tokenised(report, scale)):
        spans = [match.span() for match in _PHRASE.finditer(_kinds(tokens))]
        taken = {token for start, end in spans for token in tokens[start:end]}
        loose = [token for token in tokens if token.kind == VALUE and token not in taken]
        for start, end in spans:
            unknown_words = (
                _follows_unknown(statement.text, tokens, start, end),
                OTHER in _kinds(tokens[end : end + 2]),
            )
            found += _read(statement, tokens[start:end], loose, scale, *unknown_words)
    return found


def _continued(report: Sequence[Statement], rows: list[list[Token]]) -> list[tuple[Statement, list[Token]]]:
    """The statements that name the topic, each with those that go on with it, such as "Left: mild"."""
    joined: list[tuple[Statement, list[Token]]] = []
    is_open = False
    for statement, tokens in zip(report, rows, strict=True):
        kinds = _kinds(tokens)
        goes_on = VALUE in kinds and (OTHER not in kinds or bool(re.search(r"\bit (?:is|appears)", statement.text)))
        if TOPIC in kinds:
            joined.append((statement, tokens))
            is_open = True
        elif is_open := is_open and goes_on and statement.section == joined[-1][0].section:
            first, before = joined[-1]
            shift = len(first.text) + 2
            moved = [replace(token, start=token.start + shift, end=token.end + shift) for token in tokens]
            before += [Token(",", shift - 2, shift - 1), *moved]
            joined[-1] = replace(first, text=f"{first.text}; {statement.text}"), before
    return joined


def _follows_unknown(text: str, tokens: list[Token], start: int, end: int) -> bool:
    """Whether a word of unknown effect governs the category, as in "to obtain minimal BPE"."""
    earlier = [token for token in tokens[max(start - 2, 0) : start] if text[token.start] != WRAP]
    if not earlier or earlier[-1].kind != OTHER or _LEAD_IN.search(_around(text, tokens[start])[0].rstrip(f" {WRAP}")):
        return False
    first = next((token for token in tokens[start:end] if token.kind == VALUE), None)
    return first is not None and first.start == tokens[start].start


def _read(
    statement: Statement, phrase: list[Token], loose: list[Token], scale: Scale, governed: bool, goes_on: bool
) -> Iterator[Found]:
    text = statement.text
    named = [token for token in phrase if token.kind in (TOPIC, VALUE, SIDE)]
    # In "BPE with mild motion" the category belongs to another noun.
    adjective = not _OWN_FOLLOWER.match(text, phrase[-1].end) or (goes_on and _kinds(phrase) == "T,V")
    if scale.grade and phrase[-1].kind == VALUE and adjective:
        named = [token for token in named if token.start != phrase[-1].start]
    if not named:
        return
    quote = " ".join(_SAFE_WORDS.sub("", text[named[0].start : named[-1].end]).split()).replace(" ;", ";")
    quote += ")" * (quote.count("(") > quote.count(")"))
    groups = _groups([token for token in named if token.kind != TOPIC])
    if not groups:
        listed = any(token.kind == LISTED for token in phrase)
        reason = "all categories are listed" if listed else "no category is tied to it"
        yield Found(Mention(None, quote, None, reason, aside=True), statement, *_around(text, named[0]))
    for side, values in groups:
        before, after = _around(text, values[0])[0], _around(text, values[-1])[1]
        doubt = PAST if statement.section == "past" else doubt_around(before, after)
        aside = doubt in (PAST, GENERAL, NEGATED)
        # A BI-RADS category that is passed over by mistake would leave a lower one to stand for the exam.
        aside = aside and (scale.grade or statement.section == "past" or is_plainly_aside(before, after))
        names = list(dict.fromkeys(token.value for token in values))
        if not aside:
            half_range = _RANGE_BEFORE.search(before) and values[0].start == named[0].start
            cut = scale.grade and (half_range or _RANGE_AFTER.match(after) or governed)
            doubt = _unclear(text, names, loose) or doubt or ("the words around it are not understood" if cut else "")
        mention = Mention(names[0] if len(names) == 1 else None, quote, None, doubt, aside)
        sides = [name for name in SIDES if side and side.value in (name, None)]
        if not sides or (len(sides) == 2 and not scale.grade):
            yield Found(mention, statement, before, after)
        else:
            yield from (Found(replace(mention, side=name), statement, before, after) for name in sides)


def _groups(tokens: list[Token]) -> list[tuple[Token | None, list[Token]]]:
    """Each side with its categories. Where sides and categories do not take turns, all categories without a side."""
    values = [token for token in tokens if token.kind == VALUE]
    if any(token.kind == SIDE and token.value for token in tokens) and len({token.value for token in values}) > 1:
        tokens = [token for token in tokens if token.kind == VALUE or token.value]
    runs = [list(run) for _, run in groupby(tokens, lambda token: token.kind)]
    sides = [run for run in runs if run[0].kind == SIDE]
    if not values or len(runs) != 2 * len(sides) or any(len({token.value for token in run}) > 1 for run in sides):
        return [(None, values)] if values else []
    return list(zip((run[0] for run in sides), (run for run in runs if run[0].kind == VALUE), strict=True))


def _unclear(text: str, names: list[str | None], loose: list[Token]) -> str:
    if _TICK_BOX.search(text):
        return "tick boxes are not read"
    if None in names:
        return "not assessed"
    if len(names) > 1:
        return f"a range or choice: {', '.join(map(str, names))}"
    for token in loose:
        rival = token.value not in (None, *names) and _OWN_FOLLOWER.match(text, token.end)
        if rival and not is_plainly_aside(*_around(text, token)):
            return "the sentence names another category too"
    return ""


def _around(text: str, token: Token) -> tuple[str, str]:
    return text[max(token.start - _CONTEXT, 0) : token.start], text[token.end : token.end + _CONTEXT]


def _kinds(tokens: Sequence[Token]) -> str:
    return "".join(token.kind for token in tokens)
