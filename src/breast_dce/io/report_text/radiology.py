"""BPE, the amount of fibroglandular tissue and the BI-RADS assessment of a breast MRI report."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from breast_dce.core.masks import Side
from breast_dce.core.review import BIRADS_RISING, BREAST_TERMS
from breast_dce.io.report_text import scales
from breast_dce.io.report_text.mentions import SIDES, Label, Mention, Reading, agreed, by_side, highest, quoted, ranking
from breast_dce.io.report_text.phrases import Found, find
from breast_dce.io.report_text.statements import Statement, side_named, statements

_CORRECTS = re.compile(r"\b(?:correct(?:ed|ion)|should (?:read|be|have)|revised|amend|error|(?:graded|changed) .*to\b)")
_TISSUE = rf"(?:densit|\bdense\b|composition|fibro-?glandular|\bfgt\b|\bfatty\b|{scales.BPE_NAME})"
_OVERALL = re.compile(r"\b(?:overall|final|combined)\b")
_LESION = re.compile(r"\b(?:mass|lesion|focus|foci|enhancement|nme|cysts?|node|fibroadenoma|carcinoma|reader:)")
# As in "Bosniak category 2": any word before it that an assessment would not have.
_OTHER_SYSTEM = re.compile(
    r"\b(?!(?:assessment|final|overall|acr|mri?|is|are|as|a|and|to|be|read|remains|breasts?|right|left|bilateral\w*"
    r"|benign|negative|suspicious|findings?|mass|lesion|impression|atlas)\b)[a-z]+ category[: ]+$"
)
_PROGRAM = re.compile(
    r"\b(?:estimat\w+|by\W+a\W+model|site's\W+scale|trained\W+on|breastdce|software|automat\w+|algorithm\w*|ai|cad"
    r"|comput(?:er\w*|ed)|(?:deep|machine)\W+learning|artificial\W+intelligence|predicted|volpara\w*|quantra)\b"
)
_ESTIMATED = "a program's estimate, not a reader's grade"
# A thing that may be fatty or dense, with no word for the breast's own tissue after it.
_OTHER_THING = re.compile(
    r"\b(?:mass|lesion|nodule|node|hilum|hamartoma|lipoma|flap|neo-?breast|reconstruct\w+)(?:e?s)?\b"
    r"(?!.*\b(?:breasts|breast (?:is|tissue)|composition|density|parenchyma|fgt|(?:fibro-?)?glandular)\b)"
)


def read_radiology(text: str) -> dict[str, Reading]:
    report = statements(text)
    bpe, density = find(report, scales.BPE), [_of_the_breast(found) for found in find(report, scales.DENSITY)]
    return {
        "bpe": _grade(_corrected(_without_estimates(bpe), report), BREAST_TERMS["bpe"]),
        "density": _grade(_corrected(_without_estimates(density), report), BREAST_TERMS["density"]),
        "birads": _assessment(_corrected([_checked(found) for found in find(report, scales.BIRADS)], report), report),
    }


def _set_aside(found: Found, reason: str) -> Found:
    return replace(found, mention=replace(found.mention, doubt=reason, aside=True))


def _without_estimates(found: list[Found]) -> list[Found]:
    """A program that learns from its own grades, or is scored on them, seems to agree with the readers.

    They come first, so that theirs is the reason given where no other grade is stated.
    """
    estimates = [_set_aside(entry, _ESTIMATED) for entry in found if _PROGRAM.search(entry.statement.text)]
    return estimates + [entry for entry in found if not _PROGRAM.search(entry.statement.text)]


def _of_the_breast(found: Found) -> Found:
    """A lesion or a flap can be almost entirely fat too."""
    is_bare = not re.search(r"breast|glandular|tissue|composition|density|parenchyma|fgt", found.mention.phrase)
    if is_bare and _OTHER_THING.search(found.before) and not re.match(r" (?:breast|tissue|parenchyma)", found.after):
        return _set_aside(found, "may be said of a lesion or a flap")
    return found


def _corrected(found: list[Found], report: Sequence[Statement]) -> list[Found]:
    """An addendum that says it corrects the report replaces what it speaks of."""
    if not any(statement.section == "addendum" and _CORRECTS.search(statement.text) for statement in report):
        return found
    added = [entry for entry in found if entry.statement.section == "addendum" and not entry.mention.aside]
    sides = {entry.mention.side or side_named(entry.statement.text) for entry in added}
    if not added or None in sides:
        return added or found
    return [entry for entry in found if entry in added or (entry.mention.side or entry.statement.side) not in sides]


def _grade(found: list[Found], order: Sequence[str]) -> Reading:
    mentions = [replace(entry.mention, side=entry.mention.side or _side_around(entry)) for entry in found]
    general = [mention for mention in mentions if not mention.side or mention.aside]
    if not (sided := by_side(mentions)):
        return {None: agreed(general)}
    stated = agreed(general)
    sides = {side: agreed(own) for side, own in sided.items()}
    if len(sides) == 1 and not all(mention.aside for mention in general):
        return {None: agreed(mentions)}
    known = [label for label in sides.values() if label.value]
    phrase = quoted(*(label.phrase for label in sides.values()))
    if len(known) < 2:
        # The exam's label would be taken for the other breast's too.
        reasons = {side: sides[side].reason if side in sides else "not stated" for side in SIDES}
        reason = "; ".join(f"{side}: {reason}" for side, reason in reasons.items() if reason)
        return {None: Label(None, phrase, reason), **sides}
    if stated.value and stated.value not in (label.value for label in known):
        return {None: agreed(mentions)}
    exam = Label(max(known, key=ranking(order)).value, phrase)
    return {None: exam} if known[0].value == known[1].value else {None: exam, **sides}


def _side_around(found: Found) -> Side | None:
    """The side of the heading, or of a sentence such as "The treated left breast shows minimal BPE"."""
    text = re.sub(r"(?:right|left)[a-z ]{0,20}(?:than|[<>])[a-z ]{0,8}(?:right|left)", "", found.statement.text)
    if found.statement.side or not (side := side_named(text)):
        return found.statement.side
    # After a mastectomy, or with a mass in one breast, the side that is named need not be the one that is graded.
    if re.search(r"mastectomy|implant|mass|lesion|foc[iu]|greater|more|pronounced", text):
        return None
    return side


def _checked(found: Found) -> Found:
    """The number after "BI-RADS" may be a density of the fourth edition, or be belied by its own description."""
    mention = found.mention
    if mention.aside:
        return found
    if re.search(rf"{_TISSUE}[^,;]*$", found.before) or re.match(rf"\W*(?:[a-z]+ ){{0,2}}{_TISSUE}", found.after):
        plain = not _LESION.search(re.sub(scales.BPE_NAME, "", found.before))
        mention = replace(mention, doubt="may be the category of the tissue", aside=plain)
    elif re.search(rf"{_TISSUE}[a-z ]*, [a-z -]*$", found.before):
        mention = replace(mention, doubt="may be the category of the tissue")
    if "rad" not in mention.phrase and _OTHER_SYSTEM.search(found.before):
        mention = replace(mention, doubt=mention.doubt or "may be a category of another system")
    for words, fitting in scales.DESCRIPTIONS.items():
        if (
            mention.value
            and mention.value not in fitting
            and re.match(rf"[-:, (]+(?:{words})\b(?![- ]app)", found.after)
        ):
            mention = replace(mention, value=None, doubt="the number and its description differ")
    return replace(found, mention=mention)


def _assessment(found: list[Found], report: Sequence[Statement]) -> Reading:
    live = [entry for entry in found if not entry.mention.aside]
    if not live:
        return {None: agreed([entry.mention for entry in found])}
    # The exam's category often follows the paragraph on the second breast, and is not that breast's.
    headed = {entry.mention.side or entry.statement.side for entry in live} >= set(SIDES)
    wholes: list[Mention] = []
    parts: list[Mention] = []
    overall: list[Mention] = []
    for entry in live:
        text = entry.statement.text
        is_overall = bool(_OVERALL.search(entry.before[-40:])) and not entry.mention.side
        heading = entry.statement.side if headed or text.startswith("reader:") else None
        side = None if is_overall else entry.mention.side or side_named(text) or heading
        mention = replace(entry.mention, side=side)
        is_part = _LESION.search(text) and entry.statement.section != "addendum"
        (overall if is_overall else parts if is_part else wholes).append(mention)
    mentions = [*overall, *wholes, *parts]
    sides = {
        side: _covering([mention for mention in wholes if mention.side == side], own)
        for side, own in by_side(mentions).items()
    }
    exam = _covering(overall or [mention for mention in wholes if not mention.side], mentions)
    if not overall and (unsure := [label for label in sides.values() if label.reason.endswith("itself")]):
        exam = unsure[0]
    if any(entry.statement.section == "addendum" for entry in live) and exam.value:
        added = highest([entry.mention for entry in live if entry.statement.section == "addendum"], BIRADS_RISING)
        if added.value != exam.value and len(sides) < 2:
            exam = Label(None, quoted(exam.phrase, added.phrase), "the addendum differs, and is no correction")
    if exam.value in ("1", "2", "3") and len(sides) == 1 and all(mention.side for mention in mentions):
        current = " ".join(statement.text for statement in report if statement.section != "past")
        if side_named(current) is None:
            exam = Label(None, exam.phrase, "the other breast has no category")
    # One lesion's category is not its breast's, if a higher one has no side.
    accounted = exam.value in (label.value for label in sides.values()) or not exam.value
    return {None: exam, **(sides if accounted else {})}


def _covering(summaries: list[Mention], mentions: list[Mention]) -> Label:
    """The highest of the mentions, which those that sum them up must agree with. "4" agrees with "4B"."""
    firm = [mention for mention in mentions if not mention.doubt]
    stated = [mention for mention in summaries if not mention.doubt]
    if not stated:
        return highest(mentions, BIRADS_RISING)
    top = max(firm, key=ranking(BIRADS_RISING))
    if other := [mention for mention in stated if mention.value not in (top.value, str(top.value)[0])]:
        return agreed([other[0], top])
    return highest([*firm, *summaries], BIRADS_RISING)
