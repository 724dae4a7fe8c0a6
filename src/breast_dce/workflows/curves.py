"""A training run's curves, gathered from its progress, as ``curves.csv`` and ``curves.html``."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from breast_dce.core.events import OnProgress, Progress
from breast_dce.io.table import csv_writer
from breast_dce.reports.evaluation import Table, render_overview
from breast_dce.reports.evaluation_plots import epoch_plot

CURVES, CURVES_PAGE = "curves.csv", "curves.html"


class Curves:
    """Passes progress on, and gives each epoch the name of its network's curve if it has none."""

    def __init__(self, on_progress: OnProgress) -> None:
        self._on_progress = on_progress
        self._epochs: list[Progress] = []
        self._networks = 0

    def __call__(self, step: Progress) -> None:
        if step.epoch is not None:
            self._networks += step.epoch == 1
            step = replace(step, curve=step.curve or f"network {self._networks}")
            self._epochs.append(step)
        self._on_progress(step)

    def write(self, folder: Path, name: str, held_out: dict[str, object]) -> None:
        if not self._epochs:
            return
        with csv_writer(folder / CURVES, ("curve", "epoch", "loss", "validation")) as write:
            for step in self._epochs:
                write(
                    "" if cell is None else str(cell) for cell in (step.curve, step.epoch, step.loss, step.validation)
                )
        plots = []
        for field, title in (("loss", "Training loss"), ("validation", "Validation score")):
            lines: dict[str, list[float]] = {}
            for step in self._epochs:
                if (value := getattr(step, field)) is not None:
                    lines.setdefault(str(step.curve), []).append(value)
            plots += [epoch_plot(title, lines)] if lines else []
        figures = [(key.replace("_", " "), value) for key, value in held_out.items()]
        page = render_overview(f"Training of {name}", [Table("On patients that were held out", (), figures)], plots)
        (folder / CURVES_PAGE).write_text(page, encoding="utf-8", errors="replace")
