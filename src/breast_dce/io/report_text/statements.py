"""A report cut into statements, each with the kind of section that it stands in."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

from breast_dce.core.masks import Side

Section = Literal["body", "diagnosis", "comment", "specimen", "addendum", "past"]

MAX_STATEMENT_CHARACTERS = 5000
WRAP = "¶"
"""Stands for a line break that may or may not end a statement."""
RIGHT, LEFT = r"\b(?:right|rt)\b|\(r\)|\br(?=:| breast)", r"\b(?:left|lt)\b|\(l\)|\bl(?=:| breast)"

_DATE = r"(?: \(?(?:of |from |on |dated )?[\d/.-]{4,10}\)?)?"
# Under such a heading even "Density:" is not the reader's grade of this MRI.
_OTHER_SOURCE = (
    r"(?:(?:screening|diagnostic|bilateral) )*mammogra(?:ms?|phy|phic)(?: findings)?|(?:breast )?ultrasound findings"
    r"|(?:automat\w+|ai|cad|software|breastdce|volpara|quantra) (?:analysis|results?|output|measurements?|assessment)"
)
_SECTIONS: dict[Section, str] = {
    "past": _OTHER_SOURCE
    + r"|(?:[a-z]+ ){0,2}(?:history|hx|indications?)(?: ?(?:/|and|of|for) ?[a-z ]{2,24})?|reason for [a-z ]{2,20}"
    r"|clinical(?: (?:info\w*|details|data|notes?|diagnos[ie]s|statement|question|summary"
    r"|impression|concern|findings))?"
    r"|(?:pre|post)-? ?op(?:erative)? diagnos[ie]s|referr(?:al|ing) diagnosis|question"
    r"|comparisons?(?: [a-z]+)?|frozen section(?: diagnosis)?|(?:priors?|previous|outside|earlier)"
    r"(?: (?:breast|exam\w*|stud\w+|mri?|imaging|reports?|pathology|mammo\w+|ultrasound|results?|findings|biopsy))*"
    r"|(?:[a-z-]+ ){0,2}(?:legend|key|definitions)|disclaimer|references?|icd\S*(?: codes?)?",
    "addendum": r"(?:addendum|addenda|amendment|correction|amended|corrected|revised|supplementa\w+)(?: [^:\n]{1,40})?",
    "diagnosis": r"(?:(?:final|patholog\w+|histolog\w+|microscopic|cytolog\w+) ){0,2}diagnos[ie]s(?:\(es\))?",
    "comment": r"comments?|notes?|microscop\w+(?: [a-z]+)?",
    "specimen": r"specimens?(?:\(s\))?(?: [a-z]{3,})?|gross(?: [a-z]+)?|macroscop\w+(?: [a-z]+)?",
    "body": r"(?:(?:breast |mri? )*findings?|impressions?|conclusions?|(?:final |overall )?assessment|opinion|summary"
    r"|(?:breast )?mri(?=:)"
    r"|results?|interpretation|technique|protocol|recommendations?|(?:original |final )?report|current [a-z]+)",
}
_HEADING = re.compile(
    r"(?:^|(?<=[.;] )|(?<=  ))[-*=#_ ]*(?:"
    + "|".join(f"(?P<{section}>{names})" for section, names in _SECTIONS.items())
    + rf"){_DATE}[*=#_ ]*(?::|$|- )",
    re.IGNORECASE,
)
# Exports often lose the line breaks, and leave only capitals to tell a heading by.
_RUN_IN_HEADING = re.compile(r"(?<=[a-z\d]) (?=(?:FINDINGS|IMPRESSION|COMPARISON|TECHNIQUE|HISTORY|INDICATION):)")
_QUOTED_REPORT = re.compile(r"(?:prior|previous|outside|earlier) .*report", re.IGNORECASE)
_TISSUE_FIELD = re.compile(r"(?:background|bpe|fgt|amount of|fibrogl|(?:breast )?(?:composition|density))[a-z ()]*:")
_FIELD = re.compile(r"[A-Z][\w ,/()'-]{0,48}:(?!\d)")
_BULLET = re.compile(r"(?:[-*•·]+ ?|\(?\d{1,2}[.)] +|\(?[A-H][.)] +)(?=\S)")
_OPEN_END = re.compile(
    r"(?:[,:/(-]|\b(?:of|for|or|nor|and|with|without|no|not|to|is|are|was|were|as|the|an|in|on|at|from|than|be|by"
    r"|background|parenchymal|fibroglandular|heterogeneously|extremely|almost|entirely|bi-?rads|category|invasive"
    r"|ductal|lobular|atypical|prior|previous|previously|probably|showed|shows|residual))$",
    re.IGNORECASE,
)
_OPEN_START = re.compile(
    r"(?:to|or|and|of|for|is|are|was|were|not|cannot|in|on|with|situ|identified|seen|background|enhancement)\b"
)
_SENTENCE_END = re.compile(r"(?<=[.!])(?<!\bvs\.)(?<!\bcat\.)(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\b[rl]t\.) +")
_SIDE_HEADING = re.compile(r"(?:lesion \d+: )?(?:breast, )?(right|left)(?: breast\b| ?:|$)")
_DENIED_LIST = re.compile(r"\b(?:negative for|no evidence of|absent|not (?:seen|identified)):", re.IGNORECASE)
_FULL_LINE = 50
_PLAIN = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys('®™\u00ad\u200b\ufeff"\u201c\u201d', "")
    | {"\u2019": "'", "\t": "  ", WRAP: "\n"}
)


@dataclass(frozen=True)
class Statement:
    """``text`` is in lower case. ``side`` is that of the heading above, such as "Right breast:"."""

    text: str
    section: Section
    side: Side | None


def statements(report: str) -> list[Statement]:
    found = []
    for section, lines in _sections(_lines(report)):
        side: Side | None = None
        for paragraph in _unwrapped(lines):
            if not paragraph:
                side = None
            for text in _SENTENCE_END.split(" ".join(paragraph.lower().split())):
                if len(text) > MAX_STATEMENT_CHARACTERS:
                    raise ValueError(
                        f"a sentence is longer than {MAX_STATEMENT_CHARACTERS:,} characters; add full stops"
                    )
                if _SIDE_HEADING.match(text):
                    side = side_named(text)
                # A number alone counts the items of a list.
                if not re.fullmatch(r"[\W\d]*", text):
                    found.append(Statement(text.rstrip("."), section, side))
    return found


def side_named(text: str) -> Side | None:
    """The side, if only one is named."""
    right, left = re.search(RIGHT, text), re.search(LEFT, text)
    if re.search(r"\b(?:bilateral|both)", text):
        return None
    return "right" if right and not left else "left" if left and not right else None


def _lines(report: str) -> list[str]:
    text = unicodedata.normalize("NFKC", report.translate(_PLAIN)).replace("\\.br\\", "\n").replace("_x000D_", "")
    text = "\n".join(re.sub(" {3,}", "  ", line.strip()) for line in text.splitlines())
    # A word that was divided at the end of a line, unless the hyphen belongs to a range.
    text = re.sub(r"(?<=[a-zI])(?<!\bto)-\n(?!to\b|mild|moderate|marked)(?=[a-z]|RADS)", "", text)
    text = re.sub(r"\.{4,}", ":", text)
    return _RUN_IN_HEADING.sub("\n", re.sub(r"([*=_#-])\1{3,}", r"\1\1\1", text)).split("\n")


def _sections(lines: list[str]) -> list[tuple[Section, list[str]]]:
    sections: list[tuple[Section, list[str]]] = [("body", [])]
    quoting = foreign = False
    for line in lines:
        if sections[-1][0] == "past" and not (quoting or foreign) and _TISSUE_FIELD.match(line.lower()):
            sections.append(("body", []))
        start = 0
        for heading in _HEADING.finditer(line):
            name = heading[0].strip(" -*=#_")
            # Without its colon, the wrapped end of a sentence could pass for a heading.
            if not name.endswith(":") and (heading.start() or not (name.isupper() or name.istitle())):
                continue
            # In a list of comparisons, "MRI:" names an earlier exam.
            if not foreign and re.fullmatch(r"(?:breast )?mri:", name.lower()):
                continue
            if before := line[start : heading.start()].strip():
                sections[-1][1].append(before)
            start = heading.end()
            # The headings of an earlier report that is quoted whole are its own.
            quoting = (quoting or (bool(_QUOTED_REPORT.match(name)) and not line[start:])) and name[
                :7
            ].lower() != "current"
            is_listed = (sections[-1][0] == "past" and not foreign) or re.search(r"\d{4}", line)
            foreign = bool(re.match(_OTHER_SOURCE, name.lower())) and not is_listed
            section = next(section for section in _SECTIONS if heading[section])
            sections.append(("past" if quoting else section, []))
            if section == "addendum":
                sections[-1][1].append(f"{name.rstrip(':')}.")
        if (rest := line[start:].strip()) or (not start and sections[-1][1]):
            sections[-1][1].append(rest)
    # If no heading ends the history, its paragraph does.
    section, last = sections[-1]
    if section == "past" and not quoting and "" in last:
        sections[-1:] = [("past", last[: last.index("")]), ("body", last[last.index("") :])]
    return sections


def _unwrapped(lines: list[str]) -> list[str]:
    """Lines joined where they were wrapped. Empty lines stay, unless a colon promises more."""
    joined: list[str] = []
    previous = ""
    for line in lines:
        if not line and previous.endswith(":"):
            continue
        bullet = _BULLET.match(line)
        if bullet and _OPEN_END.search(previous[-20:]) and previous[-1].isalpha() and line[0].isdigit():
            bullet = None
        text = line[bullet.end() :] if bullet else line
        if bullet and joined and _DENIED_LIST.search(joined[-1][-300:]):
            joined[-1] += f" {WRAP} {text}"
        elif joint := "" if bullet and not previous.endswith(":") else _joint(previous, text):
            joined[-1] += joint + text
        else:
            joined.append(text)
        previous = text
    return joined


def _joint(previous: str, line: str) -> str:
    if not previous or not line or previous[-1] in ".!|":
        return ""
    if _OPEN_END.search(previous[-20:]):
        return " "
    if _FIELD.match(line):
        return ""
    if _OPEN_START.match(line.lower() if line.isupper() else line) or (line[0].islower() and not previous.islower()):
        return " "
    starts_anew = line[0].isupper() and (len(previous) < _FULL_LINE or line[1:2].islower())
    return "" if starts_anew else f" {WRAP} "
