"""A campaign's folder: its rules, its exams, and ``readers/<name>/<id>``."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress, Progress
from breast_dce.io.cohort import SUMMARY, free_id
from breast_dce.io.files import path_from
from breast_dce.io.nifti import read_volume
from breast_dce.io.result_folder import layout
from breast_dce.io.result_folder.identity import batch_columns
from breast_dce.io.result_folder.sheet import Sheet, read_sheet
from breast_dce.io.staging import is_empty, staged
from breast_dce.io.table import Row, read_table
from breast_dce.workflows.campaign.spreadsheet import restorer, write_editable

RULES, EXAMS, READERS = "campaign.json", "exams.csv", "readers"
CONSENSUS, NOBODY = "consensus", "none"
CARRIED = ("patient", "site", "split")
"""The batch's columns that go on into the table of the readings."""
_HINTS = ("pathology", "suspicion", "doubt")


@dataclass(frozen=True)
class Exam:
    """A blind campaign has no ``pathology``, and 0 for ``suspicion`` and ``doubt``, which run from 0 to 1."""

    id: str
    columns: dict[str, str]
    pathology: str
    suspicion: float
    doubt: float


@dataclass(frozen=True)
class Campaign:
    """With ``grades_only``, readers grade BPE and density, and vouch for no lesions."""

    folder: Path
    results: Path
    blind: bool
    grades_only: bool
    exams: dict[str, Exam]

    def readers(self) -> list[str]:
        return [path.name for path in sorted((self.folder / READERS).glob("[!.]*")) if path.is_dir()]

    def reading(self, reader: str, exam_id: str) -> Path:
        return self.folder / READERS / reader / exam_id

    def sheets(self, reader: str) -> dict[str, Sheet]:
        """Of the exams that the reader has come to."""
        begun = {unicodedata.normalize("NFC", path.name) for path in (self.folder / READERS / reader).glob("*")}
        ids = (exam_id for exam_id in self.exams if unicodedata.normalize("NFC", exam_id) in begun)
        return {exam_id: sheet for exam_id in ids if (sheet := read_sheet(self.reading(reader, exam_id)))}


def reader_name(typed: str) -> str:
    """The same for "Anna" and "anna ", which some disks could not keep apart."""
    name = unicodedata.normalize("NFC", " ".join(typed.split()).lower())
    if free_id(name, {CONSENSUS, NOBODY}) != name:
        raise InputError(
            f"'{typed}' cannot name a reader's folder. Give a name or initials of up to 40 letters and digits, "
            f"without a dot at either end, and other than '{CONSENSUS}' and '{NOBODY}'."
        )
    return name


def create_campaign(
    results: Path,
    folder: Path,
    *,
    blind: bool = False,
    grades_only: bool = False,
    on_progress: OnProgress | None = None,
) -> Campaign:
    """A campaign over the exams that a batch has analysed. ``results`` is only ever read."""
    results, folder = results.resolve(), folder.resolve()
    rows = _analysed(results)
    if (folder / RULES).is_file():
        raise InputError(
            f"{folder} is not empty: it holds a campaign. Give a new folder, or add exams to it with "
            "'breast-dce campaign --add'."
        )
    if folder.exists() and not (folder.is_dir() and is_empty(folder)):
        raise InputError(f"{folder} is not empty, and may hold readers' work. Give a new or empty folder.")
    if folder.is_relative_to(results):
        raise InputError(f"{folder} lies inside the batch's folder. Give a folder beside it.")
    with staged(folder) as stage:
        (stage / READERS).mkdir()
        rules = {"results": path_from(folder, results), "blind": blind, "grades_only": grades_only}
        layout.write_json(stage / RULES, {"format_version": 1} | rules)
        write_editable(stage / EXAMS, (), _exam_rows(results, rows, blind, on_progress))
    return open_campaign(folder)


def add_exams(results: Path, campaign: Campaign, on_progress: OnProgress | None = None) -> Campaign:
    """Append the exams of the batch's last run that the campaign lacks. No reading is touched."""
    if results.resolve() != campaign.results:
        raise InputError(f"The campaign reads {campaign.results}. Run 'batch' on the new exams into that folder.")
    if rows := [row for row in _analysed(campaign.results) if row["id"] not in campaign.exams]:
        earlier = _listed(campaign.folder, campaign.results, lambda columns: columns)
        with staged(campaign.folder) as stage:
            added = _exam_rows(campaign.results, rows, campaign.blind, on_progress)
            write_editable(stage / EXAMS, (), [*earlier, *added])
    return open_campaign(campaign.folder)


def open_campaign(folder: Path) -> Campaign:
    folder = folder.resolve()
    if not (folder / RULES).is_file():
        raise InputError(f"{folder} has no {RULES}. Give a campaign's folder, or make a new campaign first.")
    rules = layout.read_json(folder / RULES)
    if [type(rules.get(key)) for key in ("results", "blind", "grades_only")] != [str, bool, bool]:
        raise InputError(f"{folder / RULES} should give 'results', 'blind' and 'grades_only'. Restore the file.")
    results = (folder / rules["results"]).resolve()
    if not results.is_dir():
        raise InputError(
            f"The campaign's batch was in {results}, which is gone. Keep the two folders together, "
            "and give the batch's folder its first name back."
        )

    def parse(columns: dict[str, str]) -> Exam:
        pathology, *ranks = ("" if rules["blind"] else columns.get(name, "") for name in _HINTS)
        suspicion, doubt = map(_share, ranks)
        return Exam(columns["id"], {name: columns.get(name, "") for name in CARRIED}, pathology, suspicion, doubt)

    exams = {exam.id: exam for exam in _listed(folder, results, parse)}
    return Campaign(folder, results, rules["blind"], rules["grades_only"], exams)


def _listed(folder: Path, results: Path, parse: Callable[[dict[str, str]], Row]) -> list[Row]:
    """The rows of the campaign's table, with the leading zeros that a spreadsheet has taken put back."""
    result_named = restorer(path.name for path in results.iterdir())

    def restored(_: int, columns: dict[str, str]) -> Row:
        if (exam_id := result_named(columns["id"])) is None:
            raise ValueError(
                f"there is no result '{columns['id']}' in {results}; a spreadsheet may have changed the id"
            )
        patient = columns["patient"]
        if patient.isdigit() and (known := patients().get(exam_id, "")).lstrip("0") == patient.lstrip("0"):
            patient = known or patient
        return parse(columns | {"id": exam_id, "patient": patient})

    @cache
    def patients() -> dict[str, str]:
        with suppress(InputError):
            return {row["id"]: row.get("patient", "") for row in _analysed(results)}
        return {}

    return read_table(folder / EXAMS, ("id", "patient"), restored)


def _analysed(results: Path) -> list[dict[str, str]]:
    if not (results / SUMMARY).is_file():
        raise InputError(f"{results} has no {SUMMARY}. Give the folder of a 'breast-dce batch' that has ended.")
    rows = read_table(results / SUMMARY, ("id", "status"), lambda _, columns: columns)
    if not (rows := [row for row in rows if row["status"] == "done"]):
        raise InputError(f"No exam of {results} was analysed. Its {SUMMARY} gives the reasons.")
    return rows


def _exam_rows(
    results: Path, summary: list[dict[str, str]], blind: bool, on_progress: OnProgress | None
) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    for index, row in enumerate(summary):
        if on_progress:
            on_progress(Progress("campaign", f"Exam {index + 1} of {len(summary)}", index / len(summary)))
        layout.read_record(results / row["id"])
        row = row | batch_columns(results / row["id"])
        rows.append({name: row.get(name) for name in ("id", *CARRIED)})
        if not blind:
            hints = row.get("pathology") or row.get("malignancy"), *_ranks(results / row["id"])
            rows[-1] |= zip(_HINTS, hints, strict=True)
    return rows


def _share(cell: str) -> float:
    with suppress(ValueError):
        if 0 <= (share := float(cell.replace(",", ".") or 0)) <= 1:
            return share
    raise ValueError(f"suspicion and doubt run from 0 to 1, and one is '{cell}'")


def _ranks(result: Path) -> tuple[float, float]:
    """The highest score, and how near to 0.5 the most doubtful one is. Without a mark, the heatmap's peak counts."""
    # A result that is being edited has no figures for the moment.
    figures = layout.read_json(result / layout.RESULT) if (result / layout.RESULT).is_file() else {}
    said = ((lesion["malignancy"]["probability"], lesion["score"]) for lesion in figures.get("lesions") or ())
    scores = [(score or 0.0) if probability is None else probability for probability, score in said]
    if not scores and (heatmap := result / "heatmap-fused.nii.gz").is_file():
        scores = [float(read_volume(heatmap).array.max())]
    return max(scores, default=0.0), max((1 - abs(2 * score - 1) for score in scores), default=0.0)
