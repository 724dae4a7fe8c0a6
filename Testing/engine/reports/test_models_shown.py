"""A model's word always comes with its origin: on the page, in the text to paste and in the terminal."""

import html
from dataclasses import replace

import pytest

from analyses import phantom_analysis
from breast_dce.cli.console import print_findings
from breast_dce.core.result import ModelInfo, Predictions
from breast_dce.measure.findings import measure_findings
from breast_dce.measure.predictions import outline_key, tissue_key
from breast_dce.measure.regions import lesion_regions
from breast_dce.reports.html import render_report
from breast_dce.reports.text import report_text

SHARES = {"minimal": 0.004, "mild": 0.296, "moderate": 0.6, "marked": 0.1}


def with_models():
    analysis = phantom_analysis()
    plain, regions = measure_findings(analysis), lesion_regions(analysis.masks.lesions, analysis.masks.grid)
    kinds = ("malignancy", "bpe-grader", "density-scale")
    predictions = Predictions(
        models=tuple(ModelInfo(kind, f"<{kind}>", "0" * 64, f"{n} patients") for n, kind in enumerate(kinds, 41)),
        folders=dict.fromkeys(kinds, ""),
        lesions={outline_key(analysis, regions[1]): [0.834, 0.061]},
        grades={"bpe": {"right": SHARES, "left": SHARES}},
        tissue_key=tissue_key(analysis, plain.density, plain.bpe),
        cut_offs={"density": [20, 30, 40]},
    )
    return replace(analysis, predictions=predictions)


@pytest.fixture(params=["page", "text", "terminal"])
def shown(request, tmp_path, capsys):
    def show(analysis):
        findings = measure_findings(analysis)
        if request.param == "terminal":
            (tmp_path / "result.json").write_text('{"edited": [], "mask_notes": [], "unused_masks": []}')
            print_findings(findings, tmp_path)
            return capsys.readouterr().out
        if request.param == "text":
            return report_text(findings)
        page = render_report(analysis, findings)
        assert "<malignancy>" not in page
        return html.unescape(page[page.index('id="summary"') : page.index('id="overview"')])

    return request.param, show


def test_probabilities_and_categories_come_with_their_origin(shown):
    place, show = shown
    text = show(with_models())
    for phrase in (
        "0.83 ± 0.06",
        "is not a diagnosis",
        "Malignancy model: <malignancy>, trained on 41 patients.",
        "BPE grader: <bpe-grader>, trained on 42 patients.",
        "FGT scale: <density-scale>, trained on 43 patients.",
        "by a model",
        "by the site's scale",
    ):
        assert phrase in text
    assert "estimated" not in text
    assert ("minimal under 0.01, mild 0.30, moderate 0.60, marked 0.10" in text) is (place != "text")


def test_without_a_model_nothing_speaks_of_one(shown):
    text = shown[1](phantom_analysis())
    assert "estimated" in text
    assert not any(word in text for word in ("malignancy", "grader", "trained on"))
