"""The worst diagnosis of a pathology report: malignant, high-risk or benign."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from breast_dce.core.masks import Side
from breast_dce.io.report_text.context import GENERAL, HEDGED, NEGATED, PAST
from breast_dce.io.report_text.diagnoses import ALARMING, CLASSES, DIAGNOSIS, PLAIN_WORDS
from breast_dce.io.report_text.mentions import Label, Mention, Reading, by_side, highest, quoted, ranking
from breast_dce.io.report_text.statements import LEFT, RIGHT, WRAP, Statement, side_named, statements

_HARMLESS = re.compile(
    r"\b(?:no (?:special|specific) type|not otherwise specified|(?:prior|previous) (?:core )?(?:biopsy|procedure) site"
    r"|(?:er|pr|her-?2|receptors?)[- :]*negative)"
)
_SCOPE_END = re.compile(r"[;:]| - |\b(?:but|however|with|showing|shows|positive for)\b")
_NO = re.compile(
    r"\b(?:no|not|nor|neither|without|negative for|free of|absence of|rather than|instead of|uninvolved by|non(?=-))\b"
)
_NO_AFTER = re.compile(
    r"(?: \(\w+\))?[-: ]*(?:(?:is|are|was|were) )?(?:not (?:identified|seen|present|found|detected)"
    r"|absent|none\b|free\b"
    r"|(?:negative|no)\b(?! [a-z]))"
)
# What may stand between a "no" and the diagnosis that it denies, beside other diagnoses.
_IN_A_LIST = re.compile(
    r"(?:[-, /()]|\b(?:or|and|nor|of|for|any|an?|evidence|signs?|features?|definite|definitive|significant|associated"
    r"|(?:histo|cyto|morpho)logic(?:al)?|epithelial|in|situ|invasive|invasion|ductal|lobular|hyperplasia|cells|tumou?r"
    r"|(?:micro)?calcifications?|dysplasia|cytological|architectural)\b)*"
)
_HEDGE = re.compile(
    r"\b(?:suspicious|suspicion|suggest\w+|concern\w*|worrisome|possib\w+|probabl[ey]|likely|favou?r\w*|may|might|could"
    r"|cannot|can't|exclude\w*|ruled? out|r/o|versus|vs|differential|borders|bordering|short of|question\w*|equivocal"
    r"|indeterminate|mimic\w*|resembl\w+|evaluat\w+ for|assess\w* for|diagnostic of|criteria|if|whether)\b|\?"
)
_HEDGE_AFTER = re.compile(
    r"\b(?:cannot|can't|not|excluded|ruled out|versus|vs|favou?red|suspected|possib\w+|considered|absent|none|unlikely"
    r"|(?:is|are|was|were) negative|pending)\b|\?"
)
_LATER_DENIAL = re.compile(r"\b(?:not|absent|none|never|unconfirmed|(?:is|are) negative)\b")
_OTHER_SUBJECT = re.compile(r"invasion|calcification|necrosis|margin|nodes?\b|receptor")
_BARE_HEDGE = re.compile(
    r"(?:(?:is|are) )?(?:possib\w+|probabl[ey]|suspected|favou?red|unlikely|(?:not "
    r"|cannot be )?(?:excluded|ruled out))\W*$"
)
_PLAIN_END = re.compile(
    rf"$|[,;)/{WRAP}]| \(| - |: (?:present|yes|identified)| \d| (?:with|without|and|in|of|at|involving|arising|grade"
    r"|measuring|spanning|extend\w+|associated|nuclear|high|low|intermediate|type|tumou?r|cells|nos|nst|er"
    r"|(?:(?:is|are) )?(?:present|identified|seen))\b| *$"
)
_PAST = r"\b(?:history|h/o|hx|known|prior|previous(?:ly)?|status post|s/p|earlier|outside|(?:19|20)\d\d)\b"
_GENERAL = re.compile(r"\b(?:risk (?:of|for|factor)|upgrade|protocol for|guidelines|validated)\b")
_SPECIMEN = re.compile(r"\b(?:biops|excision|cores?\b|\w+ectomy|aspirat|resection|vab\b|curett)")
_NOT_BREAST = re.compile(
    r"\b(?:nodes?|axilla\w*|sentinel|skin|endometri\w+|cervi\w+|colon\w*|thyroid|liver|lung|ovar\w+|bone|prostate)\b"
)
_CONTEXT = 300


def read_pathology(text: str) -> Reading:
    report = statements(text)
    found = list(_mentions(report))
    mentions = [mention for mention, _ in found]
    exam = highest(mentions, CLASSES)
    rank = ranking(CLASSES)
    added = [mention for mention, statement in found if statement.section == "addendum"]
    if exam.value and any(mention.value for mention in added):
        later = highest(added, CLASSES)
        denied = any(mention.doubt == NEGATED and mention.value == exam.value for mention in added)
        if later.value != exam.value and (later.value or denied) and exam.value != "benign":
            return {None: Label(None, quoted(exam.phrase, later.phrase), "the addendum may withdraw the diagnosis")}
    sided = by_side(mentions)
    top = max((rank(mention) for own in sided.values() for mention in own), default=-1)
    # A worse diagnosis of unknown side might be of either.
    unplaced = [mention for mention in mentions if not mention.side and rank(mention) > top]
    return {None: exam, **{side: highest([*own, *unplaced], CLASSES) for side, own in sided.items()}}


def _mentions(report: list[Statement]) -> Iterator[tuple[Mention, Statement]]:
    only_side = side_named(" ".join(statement.text for statement in report if statement.section != "past"))
    has_diagnosis = any(statement.section == "diagnosis" for statement in report)
    side: Side | None = None
    elsewhere, section = False, ""
    for statement in report:
        if statement.section != section:
            side, elsewhere, section = None, elsewhere and section == "specimen", statement.section
        text = _HARMLESS.sub("", statement.text)
        terms = list(DIAGNOSIS.finditer(text))
        lead = text[: terms[0].start()] if terms else text
        heading = lead if _SPECIMEN.search(lead) else lead[: lead.find(":", 0, 70) + 1]
        if _NOT_BREAST.search(heading) or re.search(f"breast|{RIGHT}|{LEFT}", heading):
            side, elsewhere = side_named(lead), bool(_NOT_BREAST.search(heading)) and not _is_breast(heading)
        elif _is_breast(lead) and side_named(lead):
            side, elsewhere = side_named(lead), False
        for term in terms:
            before, after = text[max(term.start() - _CONTEXT, 0) : term.start()], text[term.end() :][:_CONTEXT]
            mention = replace(_judged(term, before, after), side=only_side or _side(before, text, lead, side))
            if section == "past":
                mention = replace(mention, doubt=PAST, aside=True)
            elif mention.doubt:
                pass
            elif elsewhere or (_NOT_BREAST.search(text) and not _is_breast(text) and mention.value == "benign"):
                mention = replace(mention, doubt="not of the breast", aside=mention.value == "benign")
            elif section == "specimen" or (has_diagnosis and section in ("comment", "body")):
                mention = replace(mention, doubt="not in the diagnosis")
            yield mention, statement
        if section not in ("past", "specimen") and (word := _alarming_word(text)):
            doubt = "a term that is not understood may name something worse"
            yield Mention("malignant", word, only_side or side_named(text) or side, doubt), statement


def _alarming_word(text: str) -> str:
    """Empty if the statement denies it, or has a worse diagnosis than benign that it may describe."""
    if any(term.lastgroup != "benign" for term in DIAGNOSIS.finditer(text)):
        text = text if re.search(r"invasi|\bca\b", DIAGNOSIS.sub("", text)) else ""
    rest = DIAGNOSIS.sub(",", text)
    for word in ALARMING.finditer(rest):
        denied = _NO.search(_SCOPE_END.split(rest[: word.start()][-_CONTEXT:])[-1])
        if not denied and not _NO_AFTER.search(rest[word.end() :][:40]):
            return word[0]
    return ""


def _is_breast(text: str) -> bool:
    return bool(re.search(r"breast|mastectomy|lumpectomy|intramammary", text)) and not re.match(r"skin|lymph", text)


def _side(before: str, text: str, lead: str, of_specimen: Side | None) -> Side | None:
    sides = f"{RIGHT}|{LEFT}"
    if not re.search(sides, text):
        return of_specimen
    # Where a statement names both, each diagnosis follows its side only if the first one does.
    earlier = [clause for clause in re.split(f"[;{WRAP}]", before) if re.search(sides, clause)]
    return side_named(text) or (side_named(earlier[-1]) if earlier and side_named(lead) else None)


def _judged(term: re.Match[str], before: str, after: str) -> Mention:
    kind = str(term.lastgroup).replace("_", "-")
    mention = Mention(kind if kind in CLASSES else "malignant" if kind == "unsettled" else "high-risk", term[0])
    scope = _SCOPE_END.split(before)[-1]
    next_ = re.split(rf"[,;{WRAP}]| - |\b(?:with|without|and|but)\b", after)[0]
    if re.search(r"\bresidual\b", scope) and _NO.search(scope):
        return replace(mention, doubt="none is left of a known lesion")
    if re.search(rf"{_PAST}(?: (?:of|an?|the|left|right|breast|contralateral|diagnosed|diagnosis))* $", before):
        return replace(mention, doubt=PAST, aside=True)
    if _GENERAL.search(scope):
        return replace(mention, doubt=GENERAL, aside=True)
    if _NO_AFTER.match(after):
        return replace(mention, doubt=NEGATED, aside=True)
    if denials := list(_NO.finditer(scope)):
        return _denied(mention, denials[-1][0], scope[denials[-1].end() :], before, after)
    if re.search(_PAST, re.split(r"[;:]", before)[-1]) or re.search(rf"\b(?:on|in|from) (?:\w+ )?{_PAST}", next_):
        return replace(mention, doubt=PAST)
    # In "DCIS and carcinoma are not seen" the verdict comes at the end of the list.
    rest = DIAGNOSIS.sub("", after)
    verdict = rest[cast(re.Match[str], _IN_A_LIST.match(rest)).end() :]
    denial = _LATER_DENIAL.search(_SCOPE_END.split(after.replace(" - ", " "))[0])
    if denial and mention.value != "benign" and not _OTHER_SUBJECT.search(after[: denial.end() + 25]):
        listed = bool(_NO_AFTER.match(verdict)) and "," not in after[: denial.start()]
        return replace(mention, doubt=NEGATED if listed else "may be negated", aside=listed)
    if mention.value == "benign" and _NO_AFTER.match(verdict) and not DIAGNOSIS.search(after):
        return replace(mention, doubt="may be negated")
    if _HEDGE.search(before.split(";")[-1]) or _HEDGE_AFTER.search(next_) or _BARE_HEDGE.match(verdict):
        return replace(mention, doubt=HEDGED)
    if re.search(r"\b(?:no|negative for|absent|not (?:seen|identified))[a-z ]{0,12}: ", before) and kind != "benign":
        return replace(mention, doubt="may be negated")
    # Of a line that may have been wrapped, only the last word has to be known.
    lead_in = re.sub(rf"^.*?(\w*\W*{WRAP}[^{WRAP}]*)$", r"\1", DIAGNOSIS.sub(",", re.split("[:;]| - ", before)[-1]))
    if kind in ("malignant", "high-risk") and not (PLAIN_WORDS.fullmatch(lead_in) and _PLAIN_END.match(after)):
        return replace(mention, doubt="the words around it are not understood")
    doubts = {"unsettled": "neither clearly malignant nor clearly not", "inadequate": "the sample settles nothing"}
    return replace(mention, doubt=doubts.get(kind, ""))


def _denied(mention: Mention, word: str, between: str, before: str, after: str) -> Mention:
    # "No atypia, invasive carcinoma" is not the list that "no atypia, DCIS or invasive carcinoma" is.
    open_list = "," in between and not re.search(r"\b(?:or|nor)\b|, and\b", between.rsplit(",", 1)[1] + after[:60])
    affirmed = re.search(r"\band\b", between) and re.match(r" (?:is|are) (?:present|seen|identified)", after)
    if mention.value == "benign" and re.search(r"\b(?:in|within) (?:this|the|an?) $", between):
        return mention
    if open_list or affirmed or not _IN_A_LIST.fullmatch(DIAGNOSIS.sub("", between)):
        return replace(mention, doubt="may be negated")
    clears = mention.phrase in ("malignancy", "malignant cells") and word != "rather than"
    if clears and not re.search(r"margin|invasive|in[- ]situ$|nipple", before + after):
        return Mention("benign", f"{word} {'… ' * bool(between.strip())}{mention.phrase}")
    return replace(mention, doubt=NEGATED, aside=True)
