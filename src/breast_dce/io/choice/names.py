"""What the names of files and series say about their place among the phases."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

from breast_dce.io.scan import Scan

_TIME_WORDS = re.compile(
    r"\d+|(?<![a-z])(pre|post|contrast|early|late|delay|delayed|min|mins|s|sec|ce|gd|gad|ph|phase|dyn|t)(?![a-z])"
    r"|(?<![a-z])c$"
)


def stem(name: str) -> str:
    """Return the name of a volume file without its ending."""
    return re.sub(r"(?i)\.(nii(\.gz)?|nrrd|nhdr)$", "", name)


def title(scan: Scan) -> str:
    """Return the file name of a scan or the description of its series, in lower case."""
    return (scan.description if scan.from_dicom else stem(scan.series)).lower()


def pattern(scan: Scan) -> str:
    """Return a scan's title without its numbers. The phases of an exam tend to share it."""
    return re.sub(r"\d+", "#", title(scan))


def without_time_words(scan: Scan) -> str:
    """Return the letters of a scan's title that are left without its numbers and words such as "pre" or "late"."""
    return "".join(filter(str.isalpha, _TIME_WORDS.sub("", title(scan))))


def extends_name(scan: Scan, other: Scan) -> bool:
    """Return whether a file is named like another plus a mark that is no time, as "post1_reg" is after "post1"."""
    longer, shorter = title(scan), title(other)
    if scan.from_dicom or not shorter or shorter not in longer:
        return False
    before, _, after = longer.partition(shorter)
    if shorter[-1].isdigit() and after[:1].isdigit():
        return False
    return any(letter.isalpha() for letter in _TIME_WORDS.sub("", f"{before} {after}"))


def skipped_numbers(phases: Sequence[Scan], scans: Sequence[Scan]) -> list[tuple[int, Scan]]:
    """Find the numbers that names such as "post 1" and "post 3" skip, each with the phase after it."""
    named = [scan for scan in phases if pattern(scan) == pattern(phases[-1])]
    numbers = {scan: [int(digits) for digits in re.findall(r"\d{1,18}", title(scan))] for scan in (*phases, *scans)}
    columns = [column for column in zip(*(numbers[scan] for scan in named), strict=False) if len(set(column)) > 1]
    if len(columns) != 1 or len(named) < len(phases) - 1:
        return []
    (column,) = columns
    # Larger numbers count series or minutes, not phases.
    if column[0] > 1 or column[-1] > len(column) + 1 or re.search(r"#\W*(min|s)", pattern(phases[-1])):
        return []
    unused = {n for scan in scans if scan not in phases and pattern(scan) == pattern(phases[-1]) for n in numbers[scan]}
    pairs = zip(pairwise(column), named[1:], strict=True)
    return [(n, scan) for (before, after), scan in pairs for n in range(before + 1, after) if n not in unused]
