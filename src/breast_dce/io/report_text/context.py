"""Whether the words around a category make it this exam's finding."""

from __future__ import annotations

import re

from breast_dce.io.report_text.statements import WRAP

PAST, NEGATED, HEDGED, GENERAL = "said of the past or of another exam", "negated", "hedged", "a general remark"

_DATE = r"(?:\d{1,2}[/.-]\d{1,2}[/.-]\d{2,4}|\d{4}-\d\d-\d\d|(?:\d{1,2}/)?\b(?:19|20)\d\d)\b"
_EARLIER = r"(?:priors?|previous|last|earlier|preceding|outside|baseline|comparison|recent)\b"
_OTHER = r"(?:mammo\w+|tomosynthesis|ultrasound|sonogra\w+)"
_EXAM = rf"(?:(?:the|her|most|breast|of|from|dated|year's|mri?|stud\w+|exam\w*|{_EARLIER}|{_OTHER}|{_DATE})\b ?)+"
# These name another exam, or an old finding, on the way to saying something of today.
_STILL_TODAY = re.compile(
    rf"\b(?:(?:compar\w+|similar|relative|in contrast) (?:to|with)|(?:unchanged|stable|new|increased|decreased) from"
    rf"|since|as (?:on|in)) {_EXAM}|\bpreviously (?:seen|noted|described|identified|biopsied)\b(?! as| bi-?rads)"
    r"|\b(?:(?:in|de)creased|changed|(?:up|down)grad\w+) from (?:\S+ ){1,3}to\b"
    rf"|\b(?:targeted|second-? ?look|directed|recommend\w*) {_OTHER}|{_OTHER}[- ](?:guid\w+|is recommended)"
)
_PAST = re.compile(
    rf"\b(?:{_EARLIER}|previously|formerly|originally|initially|history|ago|had been|it showed|elsewhere"
    r"|years?[- ]old|(?:patient|woman|female) with"
    r"|that (?:time|study|exam|report)|referred|(?:follow-? ?up|biopsy|since)(?: of| for)?(?= (?:an? |the )?bi-? ?rads)"
    rf"|{_OTHER}|(?:(?:in|de)creased|changed|(?:up|down)(?:grad\w+)?) from|\(was|(?<=\()was)\b|{_DATE}"
)
_PAST_AFTER = re.compile(
    rf"\b(?:on|in|at|from|by|per) (?:the |her |a )?(?:{_EARLIER}|{_OTHER}|that |(?:[a-z]+ ){{0,3}}{_DATE})"
    rf"|\b(?:previously|formerly|before|ago|last (?:year|time)|mammographically)\b(?! ?[a-z\d])|\({_DATE}"
    r"|\b(?:has|have) (?:since |now )?(?:resolved|subsided|regressed|disappeared)"
)
_TODAY = re.compile(r"\b(?:now|today|current\w*|(?:this|present) (?:exam\w*|study|mri)|should (?:read|be))\b")
_GENERAL = re.compile(
    r"\b(?:if|when(?! compar)|unless|would|will be|(?:patients|women|people|those|cases) (?:with|who)|such as|e\.g"
    r"|in general|considered dense|breasts that|defined as|refers to)\b"
)
_GENERAL_AFTER = re.compile(r"^[a-z ]{0,45}?\b(?<!which )(?<!that )(?<!this )(?:may|can|could|might|means|is known)\b")
_NEGATED = re.compile(r"\b(?:no|not|nor|neither|without|never|rather than|instead of|absence of)\b")
_NEGATED_AFTER = re.compile(
    r"\b(?:not (?:seen|present|identified|observed|appl\w+|assigned|warranted)|absent|no longer)"
)
_HEDGED = re.compile(
    r"\b(?:may(?:be)?|might|could|possibl[ey]|probabl[ey](?! benign)|likely(?! benign)|perhaps|borderline|bordering"
    r"|approach\w+|nearly|at (?:least|most|worst)|up to|than|between|either|versus|vs|questionabl[ey]|provisional\w*"
    r"|presum\w+)\b|\bor $|[?<>]"
)
_HEDGED_AFTER = re.compile(r"^\W*(?:\?|or\b|to\b|at (?:least|most)|versus|vs|bordering)|\bexcluded|ruled out")
_CLAUSE_END = re.compile(rf"[,;{WRAP}]|\b(?:and|but|with|while|whereas)\b")


def doubt_around(before: str, after: str) -> str:
    """Why a category with this text before and after it in its sentence is not to be taken. Empty if it is."""
    before, after = _TODAY.split(_STILL_TODAY.sub("", before))[-1], _STILL_TODAY.sub("", after)
    near, next_ = _CLAUSE_END.split(before)[-1], _CLAUSE_END.split(after)[0]
    if _PAST.search(before) or _PAST_AFTER.search(next_):
        return PAST
    if _GENERAL.search(before) or _GENERAL_AFTER.search(next_) or re.search(r"\bif\b", next_):
        return GENERAL
    if _NEGATED.search(near) or _NEGATED_AFTER.search(next_):
        return NEGATED
    return HEDGED if _HEDGED.search(near) or _HEDGED_AFTER.search(next_) else ""


def is_plainly_aside(before: str, after: str) -> bool:
    """Whether the reason for doubt stands right by the category, so that it cannot be about something else."""
    near = " ".join(_CLAUSE_END.split(before)[-1].split(" ")[-7:])
    doubt = doubt_around(near, after[:30])
    return doubt == PAST or (
        doubt == NEGATED and bool(re.search(r"(?:not|than|instead of|longer)[a-z -]{0,10}$", near))
    )
