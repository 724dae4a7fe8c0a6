"""A cohort table with the labels that its reports state."""

from __future__ import annotations

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress, Progress
from breast_dce.core.review import BREAST_TERMS
from breast_dce.io.files import path_from
from breast_dce.io.grades import is_unknown, parse_grade
from breast_dce.io.report_text.mentions import SIDES, Label, Reading
from breast_dce.io.report_text.pathology import read_pathology
from breast_dce.io.report_text.radiology import read_radiology
from breast_dce.io.report_text.source import names_a_file, read_report
from breast_dce.io.slice_table import CHANNEL
from breast_dce.io.staging import staged
from breast_dce.io.table import cell_path, column_name, csv_writer, read_table
from breast_dce.training.labels import parse_malignancy

LABELS = ("bpe", "density", "birads", "pathology", "malignancy")
RADIOLOGY_COLUMNS, PATHOLOGY_COLUMNS = ("radiology_report", "report"), ("pathology_report",)
_KEPT = "the table's label is kept"


@dataclass
class Tally:
    """Rows by label. ``differing`` names the rows whose own label was kept against their report."""

    added: Counter[str] = field(default_factory=Counter)
    kept: Counter[str] = field(default_factory=Counter)
    reasons: dict[str, Counter[str]] = field(default_factory=dict)
    differing: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)


def label_cohort(
    cohort: Path, output: Path, radiology: str | None, pathology: str | None, on_progress: OnProgress
) -> Tally:
    """Write a copy of the table with labels added. ``radiology`` and ``pathology`` name the columns of reports."""
    if output.suffix.lower() != ".csv":
        raise InputError(f"The new table is written as CSV. Give a name such as {output.parent / 'labelled.csv'}.")
    if output.exists():
        raise InputError(f"{output} exists, and no table is ever replaced. Give another name.")
    rows = read_table(cohort, ("patient",), lambda number, cells: (number, cells))
    headings = list(rows[0][1])
    wishes = {"radiology": (radiology, RADIOLOGY_COLUMNS), "pathology": (pathology, PATHOLOGY_COLUMNS)}
    columns = {kind: name for kind, wish in wishes.items() if (name := _column(cohort, headings, *wish))}
    if not columns:
        raise InputError(
            f"{cohort} has no column radiology_report or pathology_report. Its columns are {', '.join(headings)}. "
            "Name the one with the reports by --radiology or --pathology."
        )
    folder, new_folder, tally = cohort.absolute().parent.resolve(), output.resolve().parent, Tally()
    for index, (number, cells) in enumerate(rows):
        if index % 500 == 0:
            on_progress(Progress("labels", f"Row {index + 1} of {len(rows)}", index / len(rows)))
        for kind, column in columns.items():
            try:
                text = read_report(cells[column], folder)
                readings, absent = _readings(kind, text), "" if text.strip() else "no report"
            except ValueError as problem:
                readings, absent = _readings(kind, ""), str(problem)
                tally.unread.append(f"row {number}, {column}: {problem}")
            for name, reading in readings.items():
                _enter(cells, name, {None: Label(None, reason=absent)} if absent else reading, number, tally)
        if new_folder != folder:
            for name in headings:
                if _is_relative_path(name, cells[name], folder, name in columns.values()):
                    # A link keeps its name, which may be the exam's id.
                    path = cell_path(cells[name], folder)
                    cells[name] = path_from(new_folder, path.parent.resolve() / path.name)
    added = sorted({name for _, cells in rows for name in cells} - set(headings), key=_place)
    with staged(new_folder) as stage, csv_writer(stage / output.name, headings + added) as write:
        for _, cells in rows:
            write(map(cells.get, headings + added))
    return tally


def _column(cohort: Path, headings: list[str], wish: str | None, usual: tuple[str, ...]) -> str | None:
    if wish is None:
        return next((name for name in usual if name in headings), None)
    if (name := column_name(wish)) not in headings:
        raise InputError(f"{cohort} has no column '{wish}'. Give one of: {', '.join(headings)}.")
    if name in LABELS:
        raise InputError(f"The column '{wish}' of {cohort} is needed for a label. Rename it, say to {name}_report.")
    return name


def _readings(kind: str, text: str) -> dict[str, Reading]:
    if kind == "radiology":
        return read_radiology(text)
    pathology = read_pathology(text)
    # Excision shows cancer in some high-risk lesions, so they are neither.
    neither = {"high-risk": Label(None, reason="high-risk is neither benign nor malignant")}
    malignancy = {side: neither.get(label.value or "", label) for side, label in pathology.items()}
    return {"pathology": pathology, "malignancy": malignancy}


def _enter(cells: dict[str, str], name: str, reading: Reading, number: int, tally: Tally) -> None:
    """A row with a label of its own, for the exam or a side, gets none beside it that might be taken instead."""
    columns = {None: name} | {side: f"{name}_{side}" for side in SIDES}
    stated = {columns[side]: label.value for side, label in reading.items() if label.value}
    own = {column: cells[column] for column in columns.values() if not is_unknown(cells.get(column, ""))}
    note = reading[None].reason
    if own:
        tally.kept[name] += 1
        said = {column: stated.get(column, stated.get(name)) for column in own}
        if any(value and value != _meaning(name, own[column]) for column, value in said.items()):
            note = f"{_KEPT}; the report gives {', '.join(map(' '.join, stated.items()))}"
            tally.differing.append(f"row {number}: {note}")
    elif name == "malignancy" and cells["pathology_report_note"].startswith(_KEPT):
        cells[name], note = "", "the table's pathology differs from the report"
        tally.reasons.setdefault(name, Counter())[note] += 1
    else:
        cells.update({name: "", **stated})
        if stated:
            tally.added[name] += 1
        else:
            tally.reasons.setdefault(name, Counter())[note] += 1
    cells[f"{name}_report_phrase"], cells[f"{name}_report_note"] = reading[None].phrase, note


def _meaning(name: str, cell: str) -> str | None:
    """A label as it was typed, in the words that the rules use."""
    if name in ("pathology", "malignancy"):
        if (malignant := parse_malignancy(cell)) is not None:
            return "malignant" if malignant else "benign"
        return read_pathology(f"pathology: {cell}")[None].value
    if name == "birads":
        return cell.upper()
    try:
        grade = parse_grade(cell, name)
    except ValueError:
        return None
    return None if grade is None else BREAST_TERMS[name][grade]


def _place(column: str) -> tuple[int, bool, str]:
    return LABELS.index(column.split("_")[0]), "_report_" in column, column


def _is_relative_path(name: str, cell: str, folder: Path, is_report: bool) -> bool:
    """In a column that BreastDCE does not know, a path is what looks like one and leads somewhere."""
    if not cell or re.match(r'"?([/\\]|[A-Za-z]:[/\\])', cell) or name in ("patient", "id"):
        return False
    if is_report:
        return names_a_file(cell)
    if name in ("exam", "lesions") or CHANNEL.fullmatch(name):
        return True
    return bool(re.search(r"\w[./\\]+\w", cell)) and os.path.exists(cell_path(cell, folder))  # noqa: PTH110
