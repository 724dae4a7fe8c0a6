"""What every importer yields, and the table that is made of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from breast_dce.core.errors import InputError
from breast_dce.io.files import path_from
from breast_dce.io.staging import staged
from breast_dce.io.table import csv_writer, listed, table_lines


@dataclass(frozen=True)
class LeftOut:
    name: str
    reason: str


@dataclass(frozen=True)
class Made:
    """A cell that names a file or folder which the import itself writes."""

    name: str
    write: Callable[[Path], None]


Entry = dict[str, object] | LeftOut
"""A row by its headings. A cell is text, a number, None, a ``Path`` or ``Made``."""


@dataclass
class Inventory:
    """``protocols`` counts rows by their column "protocol"."""

    rows: int = 0
    patients: set[object] = field(default_factory=set)
    protocols: Counter[object] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def write_cohort(entries: Iterable[Entry], output: Path | None) -> Inventory:
    """Write the table, and beside it a folder of what had to be made. Without ``output``, only take stock."""
    if output is None:
        return _take_stock(entries, lambda _: None)
    if output.suffix.lower() != ".csv":
        raise InputError(f"The cohort table is written as CSV. Give a name such as {output.with_name('cohort.csv')}.")
    output = output.resolve()
    files = output.with_name(f"{output.stem}-files")
    if taken := [path for path in (output, files) if path.exists()]:
        raise InputError(f"{taken[0]} exists, and may hold your own changes. Delete it, or give another name.")
    rows: list[dict[str, object]] = []
    stage: Path | None = None
    with ExitStack() as closing:

        def text(cell: object) -> object:
            nonlocal stage
            if isinstance(cell, Made):
                stage = stage or closing.enter_context(staged(files))
                (stage / cell.name).parent.mkdir(exist_ok=True)
                cell.write(stage / cell.name)
                cell = files / cell.name
            return path_from(output.parent, cell.resolve()) if isinstance(cell, Path) else cell

        inventory = _take_stock(entries, lambda row: rows.append({name: text(cell) for name, cell in row.items()}))
        headings = list({name: None for row in rows for name, cell in row.items() if cell not in (None, "")})
        output.parent.mkdir(parents=True, exist_ok=True)
        partial = output.with_name(f".{output.name}")
        with csv_writer(partial, headings) as write:
            for row in rows:
                write(map(row.get, headings))
    partial.replace(output)
    return inventory


def published_table(folders: Sequence[Path], name: str) -> Path | None:
    """The CSV or xlsx file whose name holds ``name``, since downloads often get a prefix or a number."""
    files = (path for folder in folders if folder.is_dir() for path in sorted(folder.iterdir()))
    tables = (path for path in files if path.suffix.lower() in (".csv", ".xlsx") and path.name[0] not in ".~")
    return next((path for path in tables if name.lower() in path.name.lower()), None)


def published_rows(folders: Sequence[Path], name: str, columns: Sequence[str]) -> dict[str, dict[str, str]]:
    """A collection's table by the first of its ``columns``. Lines that lack it, as legends and sums do, are dropped."""
    if not (path := published_table(folders, name)):
        raise InputError(
            f"The collection's table {name}.xlsx (or .csv) is not in {' or '.join(map(str, folders))}. "
            "Download it from the collection's page, and give its folder with --tables."
        )
    (_, headings), *lines = table_lines(path, columns)
    blank = dict.fromkeys(map(str.lower, headings), "")
    rows = (blank | dict(zip(map(str.lower, headings), cells, strict=False)) for _, cells in lines)
    return {row[columns[0]].lower(): row for row in rows if row[columns[0]]}


def _take_stock(entries: Iterable[Entry], keep: Callable[[dict[str, object]], None]) -> Inventory:
    inventory = Inventory()
    for entry in entries:
        if isinstance(entry, LeftOut):
            inventory.left_out.append(f"{entry.name}: {' '.join(entry.reason.split())}")
            continue
        keep(entry)
        inventory.rows += 1
        inventory.patients.add(entry["patient"])
        if protocol := entry.get("protocol"):
            inventory.protocols[protocol] += 1
        if warnings := entry.get("import_warnings"):
            inventory.warnings.append(f"{entry['id']}: {warnings}")
    if not inventory.rows:
        raise InputError(listed("Nothing that was found can be imported:", inventory.left_out))
    return inventory
