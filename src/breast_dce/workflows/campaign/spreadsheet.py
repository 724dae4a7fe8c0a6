"""The campaign's two tables that people edit in a spreadsheet, and what that does to them."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from breast_dce.io.table import csv_writer


def write_editable(path: Path, headings: Sequence[str], rows: Sequence[Mapping[str, object]]) -> None:
    """Columns that the rows have besides ``headings`` are kept."""
    headings = list(dict.fromkeys([*headings, *(name for row in rows for name in row)]))
    with csv_writer(path, headings) as write:
        for row in rows:
            write(map(row.get, headings))


def restorer(ids: Iterable[str]) -> Callable[[str], str | None]:
    """Gives the one of ``ids`` that a cell stands for, though 007 may have become 7. None unless that is clear."""
    exact, by_number = set[str](), defaultdict[str, list[str]](list)
    for one in ids:
        exact.add(unicodedata.normalize("NFC", one))
        if one.isdigit():
            by_number[one.lstrip("0")].append(one)

    def restored(cell: str) -> str | None:
        if unicodedata.normalize("NFC", cell) in exact:
            return cell
        alike = by_number.get(cell.lstrip("0"), [])
        return alike[0] if len(alike) == 1 else None

    return restored
