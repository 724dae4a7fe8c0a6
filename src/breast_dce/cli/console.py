"""Progress and findings in the terminal."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from breast_dce.cli.terminal import say, table
from breast_dce.core.events import OnProgress, Progress
from breast_dce.core.findings import Findings, Grade, Lesion
from breast_dce.core.masks import Side
from breast_dce.io.result_folder.layout import REPORT, RESULT, read_json
from breast_dce.reports import wording


@contextmanager
def progress_shown(as_json: bool = False) -> Iterator[OnProgress]:
    """On standard error: a bar in a terminal, a line for each step in a log, or JSON lines for a program."""
    if as_json:
        yield _print_json
        return
    if not sys.stderr.isatty():
        yield lambda step: None if step.file else say(f"{step.fraction:4.0%} {step.message}", sys.stderr)
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=1)
        yield lambda step: bar.update(task, completed=step.fraction, description=step.message)


def _print_json(step: Progress) -> None:
    # One write a line, since events come from several threads.
    sys.stderr.write(json.dumps(asdict(step)) + "\n")
    sys.stderr.flush()


def print_findings(findings: Findings, folder: Path) -> None:
    lines = [wording.headline(findings)]
    if findings.lesions:
        header = ("id", "score", "position", "size", "volume", "worst curve", "Baum")
        rows = [header, *map(_lesion_row, findings.lesions)]
        if origin := wording.malignancy_origin(findings):
            column = ["malignancy", *(wording.malignancy(lesion) or "unknown" for lesion in findings.lesions)]
            rows = [(*row, cell) for row, cell in zip(rows, column, strict=True)]
        lines += ["", *table(rows), *filter(None, [origin])]
    if others := list(filter(None, (wording.nodes(findings), wording.dismissed(findings)))):
        lines += ["", *others]
    if findings.density:
        bpe = findings.bpe or {}
        breasts = [(side, _grade(bpe.get(side)), _grade(density)) for side, density in findings.density.items()]
        lines += ["", *table([("breast", "BPE", "FGT"), *breasts])]
        for subject, grades in (("bpe", bpe), ("density", findings.density)):
            lines += _grader_lines(findings, subject, grades)
    result = read_json(folder / RESULT)
    lines += ["", *result["mask_notes"], *(f"Warning: {warning}" for warning in findings.warnings)]
    if unused := result["unused_masks"]:
        lines.append(f"Not measured: {', '.join(unused)}.")
    if edited := result["edited"]:
        lines.append(f"Measured with your edits: {', '.join(edited)}.")
    say("\n".join([*lines, f"Report: {folder / REPORT}"]))


def _lesion_row(lesion: Lesion) -> tuple[str, ...]:
    baum = lesion.malignancy.baum_score
    return (
        str(lesion.id),
        "-" if lesion.score is None else f"{lesion.score:.2f}",
        wording.position(lesion) + " (doubtful)" * lesion.doubtful,
        f"{lesion.diameters_mm[0]:.0f} mm",
        wording.volume(lesion.volume_ml),
        (lesion.kinetics and lesion.kinetics.worst.type) or "unknown",
        "unknown" if baum is None else str(baum),
    )


def _grade(grade: Grade | None) -> str:
    if grade is None or grade.category is None:
        return "unknown"
    measured = "" if grade.percent is None else f"{grade.percent:.1f}%, "
    return f"{measured}{wording.category(grade)}, {wording.GRADE_SOURCES[grade.source]}"


def _grader_lines(findings: Findings, subject: str, grades: Mapping[Side, Grade]) -> Iterator[str]:
    if origin := wording.grade_origin(findings, subject, grades):
        yield origin
    for side, grade in grades.items():
        if grade.probabilities:
            yield f"  {side}: {wording.class_probabilities(grade)}"
