"""Tables as spreadsheets save them, and CSV files that are safe to open in one."""

from __future__ import annotations

import csv
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, TypeVar

from breast_dce.core.errors import InputError

MAX_TABLE_BYTES = 2**28
_MAX_ROWS_ABOVE_HEADINGS = 50
_MAX_PROBLEMS_SHOWN = 20
# A spreadsheet that is set to another separator starts a new cell after each of these.
_FORMULA = r"(^|[;\t\r\n])%s(?=[\s\"]*[=+\-@])"
_NUMBER = re.compile(r"[+-]?[\d.]+(e[+-]?\d+)?")

Row = TypeVar("Row")
Line = tuple[int, list[str]]
Faults = list[tuple[int, str]]
"""Each with the number of its row."""


def read_table(
    path: Path,
    required: Sequence[str],
    parse: Callable[[int, dict[str, str]], Row],
    find_faults: Callable[[list[Row]], Faults] = lambda _: [],
) -> list[Row]:
    """Parse each row of a CSV or xlsx table, in which the ``required`` columns must be filled.

    ``parse`` gets the row's number, as a spreadsheet counts it, and its cells by their lower-case headings. It raises
    ValueError for a faulty row. All faulty rows are named at once, and beside them whatever ``find_faults`` says that a
    later check would find among the others.
    """
    (_, headings), *lines = table_lines(path, required)
    headings = _names(headings)
    if repeated := [name for name, count in Counter(headings).items() if name and count > 1]:
        raise InputError(f"{path} has more than one column named {', '.join(repeated)}. Keep one of each.")
    # Tables that were joined end to end repeat their headings.
    lines = [(number, cells) for number, cells in lines if _names(cells) != headings]
    if not lines:
        raise InputError(f"{path} has headings but no rows. Add the rows below them.")
    rows, problems = [], []
    for number, cells in lines:
        try:
            if any(cells[len(headings) :]):
                raise ValueError("it has more cells than there are headings; write decimals with a point")
            columns = {name: cell for name, cell in zip_longest(headings, cells, fillvalue="") if name}
            if empty := [name for name in required if not columns[name]]:
                raise ValueError(f"no value for {', '.join(empty)}")
            rows.append(parse(number, columns))
        except ValueError as problem:
            problems.append((number, str(problem)))
    if problems:
        refuse_faults(problems + find_faults(rows), f"Correct these rows of {path}:")
    return rows


def refuse_faults(faults: Faults, title: str = "Correct these rows:") -> None:
    if faults:
        raise InputError(listed(title, [f"row {number}: {fault}" for number, fault in sorted(set(faults))]))


def listed(title: str, problems: Sequence[str]) -> str:
    rest = [f"and {len(problems) - _MAX_PROBLEMS_SHOWN} more"] if len(problems) > _MAX_PROBLEMS_SHOWN else []
    return "\n  ".join([title, *problems[:_MAX_PROBLEMS_SHOWN], *rest])


def table_lines(path: Path, required: Sequence[str]) -> list[Line]:
    """The numbered lines that are not empty, from the first that holds all the lower-case ``required`` headings."""
    nearest: list[str] = []

    def missing(cells: list[str]) -> list[str]:
        return [name for name in required if name not in map(str.lower, cells)]

    for read in _readings(path):
        for number, cells in islice(_lines(path, read(False)), _MAX_ROWS_ABOVE_HEADINGS):
            if not missing(cells):
                return [line for line in _lines(path, read(True)) if line[0] >= number]
            if not nearest or len(missing(cells)) < len(missing(nearest)):
                nearest = cells
    raise InputError(
        f"{path} lacks the columns: {', '.join(missing(nearest))}. Its headings seem to be {str(nearest)[:300]}. "
        "Name the columns in one row, and separate a CSV file by commas, semicolons or tabs."
    )


def cell_path(cell: str, folder: Path) -> Path:
    """A path as it is typed on any system. Explorer's 'Copy as path' adds quotes."""
    text = cell.strip('"').replace("\\", "/")
    if re.match("[A-Za-z]:/", text) and not Path(text).is_absolute():
        raise ValueError(f"{cell} is on a Windows drive, which this computer lacks; give the path from the table")
    return folder / text


@contextmanager
def csv_writer(path: Path, headings: Sequence[str]) -> Iterator[Callable[[Iterable[object]], object]]:
    """Open a CSV file, and give a function that writes a row.

    The file starts with a byte-order mark, without which Excel shows Müller as MÃ¼ller. Text that a spreadsheet would
    run as a formula gets an apostrophe, which reading drops.
    """
    with path.open("w", newline="", encoding="utf-8-sig", errors="replace") as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, headings))
        yield lambda cells: writer.writerow(map(_inert, cells))


def column_name(heading: str) -> str:
    """A heading, or a user's mention of one, as ``read_table`` spells it."""
    return "_".join(heading.lower().split())


def _names(headings: list[str]) -> list[str]:
    return [column_name(heading) for heading in headings]


def _inert(cell: object) -> object:
    if isinstance(cell, str) and not _NUMBER.fullmatch(cell):
        return re.sub(_FORMULA % "", r"\1'", cell)
    return round(cell, 3) if isinstance(cell, float) else cell


def _readings(path: Path) -> list[Callable[[bool], Iterable[list[str]]]]:
    """A way to read each sheet of a workbook, or a CSV file with each separator. Each is told whether to be strict."""
    with _refusing(path):
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"{path} is larger than {MAX_TABLE_BYTES // 2**20} MiB, the limit. Split the table.")
        if path.suffix.lower() not in (".xlsx", ".xlsm"):
            return [lambda strict, mark=mark: _csv_rows(path, mark, strict) for mark in ",;\t"]  # type: ignore[misc]
        import openpyxl

        with warnings.catch_warnings(action="ignore"):
            sheets = openpyxl.load_workbook(path, data_only=True).worksheets
        shown = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        return [lambda _, sheet=sheet: ([*map(_shown, row)] for row in sheet.rows) for sheet in shown]  # type: ignore[misc]


def _csv_rows(path: Path, separator: str, strict: bool) -> Iterator[list[str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=strict)
        try:
            for cells in reader:
                yield [re.sub(_FORMULA % "'", r"\1", cell) if "'" in cell else cell for cell in cells]
        except csv.Error as error:
            raise InputError(
                f"{path} is not valid CSV at or before line {reader.line_num} ({error}). Look for a stray quote."
            ) from error


def _shown(cell: Any) -> str:
    """A number in the format 000 is shown, and meant, with its leading zeros."""
    if isinstance(cell.value, int) and re.fullmatch("0+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else str(cell.value)


def _lines(path: Path, rows: Iterable[list[str]]) -> Iterator[Line]:
    with _refusing(path):
        for number, row in enumerate(rows, start=1):
            if any(cells := [cell.strip().strip("\ufeff\u200b") for cell in row]):
                yield number, cells


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"The table {path} cannot be opened ({error.strerror}). Give a CSV or xlsx file.") from error
    except (ValueError, zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise InputError(f"{path} is neither UTF-8 text nor a workbook. Save it as 'CSV UTF-8' or xlsx.") from error
