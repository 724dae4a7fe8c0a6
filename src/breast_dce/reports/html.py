"""``report.html``: one page that needs no other file and no network."""

from __future__ import annotations

from functools import cache

from jinja2 import Template

from breast_dce import __version__
from breast_dce.core.findings import Findings
from breast_dce.core.result import Analysis
from breast_dce.measure import parenchyma
from breast_dce.reports import wording
from breast_dce.reports.background import BPE_BANDS, bpe_panels, slab_rows
from breast_dce.reports.chart import curve_chart
from breast_dce.reports.key_slices import CURVE_COLOURS, HEATMAP_NAMES, key_slices
from breast_dce.reports.pages import page_environment, script_sha256
from breast_dce.reports.pixels import HEAT_COLOURS
from breast_dce.reports.projections import projection_rows
from breast_dce.reports.quality import FGT_COLOUR, mask_rows, registration_panels
from breast_dce.reports.scene import Scene
from breast_dce.reports.text import report_text

MAX_PICTURED_LESIONS = 12
"""Further lesions are in the table and the text only, so that a speckled mask cannot make an endless page."""


def render_report(analysis: Analysis, findings: Findings) -> str:
    """The page for an analysis and the findings that were measured from it. Write it as UTF-8."""
    scene = Scene.of(analysis, findings)
    pictured = (findings.lesions or ())[:MAX_PICTURED_LESIONS]
    return _template().render(
        findings=findings,
        origin=analysis.exam.origin,
        grid=analysis.exam.grid,
        projection_rows=projection_rows(scene),
        key_slices={lesion.id: key_slices(scene, lesion.id) for lesion in pictured},
        charts={lesion.id: curve_chart(lesion.kinetics, findings.phases) for lesion in pictured if lesion.kinetics},
        bpe_panels=bpe_panels(scene),
        slab_rows=slab_rows(scene),
        mask_rows=mask_rows(scene),
        registration=registration_panels(scene),
        text=report_text(findings),
    )


@cache
def _template() -> Template:
    environment = page_environment()
    environment.globals |= {
        "version": __version__,
        "wording": wording,
        "parenchyma": parenchyma,
        "curve_colours": CURVE_COLOURS,
        "heat_colours": HEAT_COLOURS,
        "heatmap_names": HEATMAP_NAMES,
        "model_names": HEATMAP_NAMES | wording.MODEL_NAMES,
        "bpe_bands": BPE_BANDS,
        "fgt_colour": FGT_COLOUR,
        "script_sha256": script_sha256(environment, "copy.js"),
    }
    return environment.get_template("report.html")
