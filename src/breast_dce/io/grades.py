"""BPE and density grades in an exam table, as people type them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

from breast_dce.core.errors import InputError
from breast_dce.core.masks import SIDE_LABELS
from breast_dce.core.review import BREAST_TERMS
from breast_dce.io.cohort import ExamRow
from breast_dce.io.table import column_name, listed

Part = Literal["right", "left", "both"]
"""What a grade is given to: one breast, or the exam as a whole."""
PARTS: tuple[Part, ...] = ("right", "left", "both")
Grades = dict[Part, int]
"""Categories count from 0. An exam is graded either as a whole or by breast."""
SUBJECTS = ("bpe", "density")
SUBJECT_NAMES = {"bpe": "BPE", "density": "density"}

_CODES = ("a 1 i", "b 2 ii", "c 3 iii", "d 4 iv")
_WORDS = {
    "bpe": ("minimal min", "mild", "moderate mod", "marked severe"),
    "density": ("fat fatty", "scattered", "heterogeneous heterogeneously heterogenous", "extreme extremely"),
}
_FILLERS = re.compile(
    "acr|bi|rads|birads|type|category|cat|grade|class|bpe|background|parenchymal|enhancement|fgt|almost|entirely|"
    "predominantly|areas|of|fibroglandular|tissue|dense|density|densities|breasts?"
)
_WORD = re.compile(r"[^\W_]+")
_UNKNOWN = ("", "-", "–", "?", "na", "n/a", "#n/a", "nan", "null", "unknown")

_Value = TypeVar("_Value", bound=Any)


def is_unknown(cell: str) -> bool:
    return unicodedata.normalize("NFKC", cell).strip().lower() in _UNKNOWN


def parse_grade(cell: str, subject: str) -> int | None:
    """None where it is unknown. A range such as "mild to moderate" is no grade."""
    if is_unknown(cell):
        return None
    text = unicodedata.normalize("NFKC", cell).strip().lower()
    meanings = {word: grade for grade in range(4) for word in f"{_CODES[grade]} {_WORDS[subject][grade]}".split()}
    text = re.sub(r"(?<=\d)([.,]0+)?(e\+?0+)?$", "", text)
    words = re.findall(r"[^\W\d]+|\d+|[^\w\s.,:()-]", text)
    found = {meanings.get(word) for word in words if not _FILLERS.fullmatch(word)}
    if len(found) != 1 or None in found or re.match(r"\d?[-.,]\d", text):
        raise ValueError(f"'{cell}' is not one of {', '.join(BREAST_TERMS[subject])}, or 1 to 4")
    return found.pop()


def read_grades(
    table: Path, rows: Sequence[ExamRow], subject: str, names: Sequence[str] = (), without: Sequence[str] = ()
) -> list[Grades]:
    """Each row's grades, which are empty where unknown. All faulty rows are named at once.

    ``names`` are columns to average, each with its ``_right`` and ``_left``. Without them, a row's grades are the
    average of its readers' columns, such as ``bpe_reader1``, and where no reader gave one, those of the subject's own.
    The columns in ``without`` count in no average.
    """
    sources = _sources(list(rows[0].columns))
    names = [column_name(name) for name in names]
    sources |= {name: {name: _part(name)} for name in names if name in rows[0].columns and name not in sources}
    if missing := [name for name in names if name not in sources]:
        raise InputError(f"{table} has no column {', '.join(missing)}. Its columns are: {', '.join(rows[0].columns)}.")
    readers = [name for name in sources if re.fullmatch(rf"{subject}_reader\w+|reader\w+_{subject}", name)]
    barred = {_source(name.lower()) for name in without}
    choices = [names] if names else [readers, [subject]]
    choices = [[name for name in choice if _source(name) not in barred] for choice in choices]
    result, problems = [], []
    for row in rows:
        given: dict[str, Grades] = {name: {} for choice in choices for name in choice}
        for name, grades in given.items():
            for column, part in sources.get(name, {}).items():
                try:
                    if (grade := parse_grade(row.columns[column], subject)) is not None:
                        grades[part] = grade
                except ValueError as problem:
                    problems.append(f"row {row.number}, {column}: {problem}")
        result.append(next(filter(None, (consensus([given[name] for name in choice]) for choice in choices)), {}))
    if problems:
        raise InputError(listed(f"Correct these grades in {table}, or empty those that are unknown:", problems))
    return result


def consensus(readers: Sequence[Grades]) -> Grades:
    """The mean category, by breast if any reader told the breasts apart. Halfway between two, it is the higher."""
    parts: list[Part] = [side for side in SIDE_LABELS if any(side in grades for grades in readers)]
    result = {}
    for part in parts or ["both"]:
        if given := [grade for grades in readers if (grade := of_part(grades, part)) is not None]:
            result[part] = int(sum(given) / len(given) + 0.5)
    return result


def of_part(values: Mapping[Part, _Value], part: Part) -> _Value | None:
    """An exam counts as its higher side, as in BI-RADS. What is said only of the exam holds for each breast."""
    sides = {side: value for side, value in values.items() if side != "both"}
    if not sides:
        return values.get("both")
    return max(sides.values()) if part == "both" else sides.get(part)


def _sources(headings: Sequence[str]) -> dict[str, dict[str, Part]]:
    """The columns that share a name but for the side, with the part that each grades."""
    sources: dict[str, dict[str, Part]] = {}
    for heading in headings:
        sources.setdefault(_source(heading), {})[heading] = _part(heading)
    return sources


def _source(heading: str) -> str:
    return "_".join(word for word in _WORD.findall(heading) if word not in SIDE_LABELS)


def _part(heading: str) -> Part:
    return next((side for side in SIDE_LABELS if side in _WORD.findall(heading)), "both")
