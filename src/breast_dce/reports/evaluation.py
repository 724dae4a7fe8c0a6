"""The ``report.html`` of an evaluation: one page that needs no other file and no network."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from breast_dce import __version__
from breast_dce.core.grid import Array
from breast_dce.reports.evaluation_plots import Plot
from breast_dce.reports.pages import page_environment
from breast_dce.reports.pixels import grey_uri
from breast_dce.reports.wording import DISCLAIMER

GALLERY_TILES = 6
FIGURE_NAMES = {
    "roc_auc": "ROC AUC",
    "roc_auc_of_size_alone": "ROC AUC of size alone",
    "average_precision": "Average precision",
    "pixel_average_precision": "Average precision per pixel",
    "pixel_roc_auc": "ROC AUC per pixel",
    "cpm": "CPM, by false candidates a scan",
    "cpm_per_slice": "CPM, by false candidates a slice",
    "sensitivity": "Sensitivity at the threshold",
    "specificity": "Specificity at the threshold",
    "false_candidates_per_slice": "False candidates a slice at the threshold",
    "benign_spared_at_full_sensitivity": "Benign lesions spared at 100% sensitivity",
    "cancers_found_at_full_precision": "Cancers found at 100% precision",
    "brier_score": "Brier score",
    "expected_calibration_error": "Expected calibration error",
}
_GROUP_TITLES = {"by_size": "By lesion size"}


@dataclass(frozen=True, eq=False)
class Tile:
    """A y-x picture of one case, known by its row in the table. ``boxes`` and ``point_xy`` are in its pixels.

    ``caption`` takes the place of the score.
    """

    image: Array
    row: int
    score: float = 0
    boxes: Sequence[Sequence[float]] = ()
    point_xy: Array | None = None
    caption: str = ""

    @property
    def uri(self) -> str:
        return grey_uri(self.image, 0, float(self.image.max()))


@dataclass(frozen=True)
class Table:
    """Each row starts with its name."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""


@dataclass(frozen=True, eq=False)
class Evaluation:
    """``metrics`` goes into ``metrics.json``, and ``predictions``, with headings first, into the CSV file.

    The figures are the keys of ``metrics["intervals"]``, worded by ``names``. Each ``by_...`` in ``metrics`` maps
    groups to metrics of their own, and becomes a table of the ``counts`` and ``chief`` figures. Runs are compared by
    the first chief figure.
    """

    metrics: dict[str, Any]
    predictions: list[list[str]]
    plots: list[Plot]
    galleries: dict[str, list[Tile]]
    warnings: list[str]
    title: str = "Model"
    counts: Sequence[str] = ("patients",)
    chief: Sequence[str] = ()
    names: dict[str, str] = field(default_factory=dict)
    note: str = ""
    tables: Sequence[Table] = ()
    gallery_note: str = ""

    def figure_names(self) -> dict[str, str]:
        names = FIGURE_NAMES | self.names
        return {key: names.get(key, _worded(key)) for key in self.metrics["intervals"]}

    def group_tables(self) -> list[Table]:
        names = self.figure_names()
        headings = ["", *map(_worded, self.counts), *(names[key] for key in self.chief)]
        return [
            Table(_GROUP_TITLES.get(key, _worded(key)), headings, [self._row(*group) for group in groups.items()])
            for key, groups in self.metrics.items()
            if key.startswith("by_") and groups
        ]

    def _row(self, group: str, figures: dict[str, Any]) -> list[object]:
        return [group, *(figures[key] for key in self.counts), *(figure_text(figures, key) for key in self.chief)]


def _worded(key: str) -> str:
    return key.replace("_", " ").capitalize()


def figure_text(figures: dict[str, Any], name: str) -> str:
    """A figure with its interval. One without width says only that all patients fared alike, and is left out."""
    if figures.get(name) is None:
        return "unknown"
    low, high = figures["intervals"][name] or (0, 0)
    return f"{figures[name]:.3f}" + (f" ({low:.2f}–{high:.2f})" if low < high else "")


def render_evaluation(evaluation: Evaluation) -> str:
    """Write it as UTF-8."""
    tables = [*evaluation.group_tables(), *evaluation.tables]
    content = vars(evaluation) | {"names": evaluation.figure_names(), "tables": tables}
    return _page("evaluation.html", content | {"figure_text": figure_text})


def render_overview(title: str, tables: Sequence[Table], plots: Sequence[Plot]) -> str:
    """A page of tables and plots alone, for a training run or a comparison."""
    return _page("evaluation_page.html", {"title": title, "tables": tables, "plots": plots})


def _page(template: str, content: dict[str, Any]) -> str:
    return page_environment().get_template(template).render(content, disclaimer=DISCLAIMER, version=__version__)
