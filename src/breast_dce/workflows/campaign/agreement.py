"""Comparing a campaign's readers: their progress, their agreement, what is left to settle, and the consensus."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from typing import Any

from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress, Progress
from breast_dce.core.grid import Grid
from breast_dce.core.orientation import Reorientation
from breast_dce.io.nifti import read_volume
from breast_dce.io.result_folder import layout
from breast_dce.io.result_folder.borrowed import IMAGES_CHANGED, record_and_images
from breast_dce.io.result_folder.sheet import Sheet
from breast_dce.io.staging import is_empty, remove_on_commit, settle, staged
from breast_dce.io.table import csv_writer
from breast_dce.workflows.campaign.consensus import consensus_of, write_consensus
from breast_dce.workflows.campaign.disputes import DISAGREEMENTS, Disputes
from breast_dce.workflows.campaign.folder import CONSENSUS, READERS, Campaign, open_campaign
from breast_dce.workflows.campaign.opinions import Opinion, read_opinion, sites_of
from breast_dce.workflows.campaign.pairs import COUNTS, MEASURES, Pair

AGREEMENT, READINGS, PAIRS = "agreement.json", "readings.csv", "pairs.csv"

Sheets = dict[str, dict[str, Sheet]]
"""By reader, then by exam."""


def compare_readers(folder: Path, output: Path, on_progress: OnProgress = lambda _: None) -> dict[str, Any]:
    """Write the tables and ``output/consensus``, with the decisions in its earlier table. Gives ``agreement.json``."""
    campaign, output = open_campaign(folder), output.resolve()
    _check_output(output, campaign)
    disputes = Disputes(output / DISAGREEMENTS)
    sheets = {reader: campaign.sheets(reader) for reader in campaign.readers()}
    pairs = {readers: Pair(*readers) for readers in combinations(sheets, 2)}
    exams, warnings = Counter[str](), list[str]()
    with staged(output) as stage:
        for index, exam in enumerate(campaign.exams.values()):
            done = {name: own[exam.id] for name, own in sheets.items() if _is_reviewed(own.get(exam.id))}
            if len(done) < 2:
                exams["with_fewer_than_two_readers"] += 1
                continue
            on_progress(
                Progress("agreement", f"Exam {index + 1} of {len(campaign.exams)}", index / len(campaign.exams))
            )
            try:
                grid, opinions = _opinions(campaign, exam.id, done, warnings)
            except InputError as error:
                warnings.append(f"{exam.id} is left out: {error}")
                continue
            lesions = {name: opinion.lesions for name, opinion in opinions.items() if opinion.lesions is not None}
            sites = sites_of(lesions) if len(lesions) == len(opinions) else None
            for first, second in combinations(opinions, 2):
                pairs[first, second].add(exam.id, opinions)
            consensus = consensus_of(exam.id, opinions, sites, disputes)
            place, reading = Path(CONSENSUS, exam.id), campaign.reading(next(iter(done)), exam.id)
            write_consensus(consensus, exam, reading, grid, stage / place, output / place)
            exams.update(compared=1, with_settled_lesions=int(consensus.lesions is not None))
        summary = {
            "readers": {reader: _progress(own, len(campaign.exams)) for reader, own in sheets.items()},
            "exams": {
                name: exams[name] for name in ("compared", "with_settled_lesions", "with_fewer_than_two_readers")
            },
            "pairs": [pair.summary() for pair in pairs.values() if pair.exams],
            "disagreements": dict(disputes.write(stage / DISAGREEMENTS)),
            "warnings": warnings,
        }
        layout.write_json(stage / AGREEMENT, summary)
        _write_tables(stage, campaign, sheets, list(pairs.values()))
        earlier = [path for path in (output / CONSENSUS).rglob("*") if path.is_file()]
        remove_on_commit(stage, [path.relative_to(output).as_posix() for path in earlier])
    for path in sorted((output / CONSENSUS).rglob("*"), reverse=True):
        # Only the empty folders go, of exams that no longer have a consensus.
        with suppress(OSError):
            path.rmdir()
    return summary


def _is_reviewed(sheet: Sheet | None) -> bool:
    return sheet is not None and sheet.status == "reviewed"


def _check_output(output: Path, campaign: Campaign) -> None:
    settle(output)
    if output.is_relative_to(campaign.folder / READERS) or output.is_relative_to(campaign.results):
        raise InputError(f"{output} lies among the readings or the results. Give a folder outside them.")
    if output.exists() and not (output.is_dir() and (is_empty(output) or (output / AGREEMENT).is_file())):
        raise InputError(f"{output} holds other files. Give a new or empty folder, or that of an earlier comparison.")
    if (workbook := (output / DISAGREEMENTS).with_suffix(".xlsx")).exists():
        raise InputError(
            f"Decisions in {workbook} would be missed. Save it as {DISAGREEMENTS} (CSV UTF-8), and move it away."
        )


def _opinions(
    campaign: Campaign, exam_id: str, sheets: dict[str, Sheet], warnings: list[str]
) -> tuple[Grid, dict[str, Opinion]]:
    """The grid is that of the files."""
    readings = {reader: campaign.reading(reader, exam_id) for reader in sheets}
    for reader, reading in readings.items():
        if IMAGES_CHANGED in record_and_images(reading)[0]["warnings"]:
            warnings.append(f"{exam_id}, read by {reader}: {IMAGES_CHANGED}")
    grid = read_volume(next(iter(readings.values())) / "body.nii.gz").grid
    standard = Reorientation.to_standard(grid).grid(grid)
    return grid, {
        reader: read_opinion(reading, standard, sheets[reader].lesion_count is not None)
        for reader, reading in readings.items()
    }


def _progress(sheets: dict[str, Sheet], total: int) -> dict[str, float]:
    counts = Counter(sheet.status for sheet in sheets.values())
    return {
        "reviewed": counts["reviewed"],
        "without_lesion": sum(sheet.lesion_count == 0 for sheet in sheets.values()),
        "skipped": counts["skipped"],
        "not_reviewed": total - counts["reviewed"] - counts["skipped"],
        "minutes": round(sum(sheet.seconds for sheet in sheets.values()) / 60, 1),
    }


def _write_tables(stage: Path, campaign: Campaign, sheets: Sheets, pairs: list[Pair]) -> None:
    stated = ("reader", "status", "lesion_count", "skip_reason", "seconds", "ended_utc")
    with csv_writer(stage / READINGS, ["id", *stated, "models"]) as write:
        for exam_id in campaign.exams:
            for reader, own in sheets.items():
                sheet = own.get(exam_id) or Sheet(reader)
                models = "; ".join(f"{model['name']} {model['sha256'][:12]}" for model in sheet.models)
                write([exam_id, *(getattr(sheet, name) for name in stated), models])
    with csv_writer(stage / PAIRS, ["first", "second", "id", *COUNTS, *MEASURES]) as write:
        for pair in pairs:
            for row in pair.exams:
                write([*pair.readers, *row.values()])
