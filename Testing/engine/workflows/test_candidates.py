"""Lymph nodes, dismissed candidates, doubtful marks and doubtful masks, from the result folder to the report."""

import json
from dataclasses import replace

import numpy as np
import pytest

import breast_dce
from analyses import phantom_analysis, with_masks
from breast_dce.cli.main import main
from breast_dce.core.candidates import Candidate
from breast_dce.core.errors import InputError
from breast_dce.core.masks import CHEST
from breast_dce.core.review import LesionReview, Review
from breast_dce.measure.candidates import mark_key
from breast_dce.measure.findings import measure_findings
from breast_dce.measure.projection import projected, with_nodes_shown
from breast_dce.measure.regions import lesion_regions
from breast_dce.reports.html import render_report
from breast_dce.reports.text import report_text
from breast_dce.workflows import corrections
from breast_dce.workflows.session import Session
from results import contents, write_result

PIXEL_MM = 2.5


def with_candidates():
    """The phantom's second lesion is dismissed as a vessel, and a node lies in its chest wall."""
    analysis = phantom_analysis(pixel_mm=PIXEL_MM)
    masks = analysis.masks
    second = lesion_regions(masks.lesions, masks.grid)[2]
    z, x = masks.grid.shape[0] // 2, masks.grid.shape[2] // 2 + 6
    y = int((masks.body[z, :, x] == CHEST).argmax()) + 2
    box = np.s_[z : z + 2, y : y + 3, x : x + 3]
    candidates = (
        Candidate(1, "vessel", 2, 0.4, second.box, second.mask),
        Candidate(2, "lymph node", 2, 0.01, box, np.ones((2, 3, 3), bool), "internal mammary"),
    )
    return replace(with_masks(analysis, lesions=masks.lesions * (masks.lesions != 2)), candidates=candidates)


@pytest.fixture
def folder(tmp_path):
    analysis = with_candidates()
    write_result(tmp_path / "result", pixel_mm=PIXEL_MM, masks=analysis.masks, candidates=analysis.candidates)
    return tmp_path / "result"


def test_nodes_and_dismissed_candidates_are_stored_and_reported_apart_from_lesions(folder):
    findings = breast_dce.remeasure(folder)
    result, page = json.loads((folder / "result.json").read_text()), (folder / "report.html").read_text("utf-8")
    assert [lesion["id"] for lesion in result["lesions"]] == [1, 3]
    (node,), (dismissed,) = result["nodes"], result["dismissed"]
    assert (node["side"], node["place"]) == ("left", "internal mammary") and 5 < node["short_axis_mm"] < 9
    assert (dismissed["id"], dismissed["kind"], dismissed["lesion_probability"]) == (1, "vessel", 0.4)
    assert 'class="ring node"' in page and 'class="ring dismissed"' in page and "1 as vessel" in page
    assert "1 left internal mammary, short axis" in report_text(findings)


def test_the_projection_shows_a_node_inside_the_chest_wall_and_nothing_else_there():
    analysis = with_candidates()
    masks, node = analysis.masks, analysis.candidates[1]
    chest = (masks.body == CHEST).astype(np.float32)
    assert not projected(chest, masks, 0).any()
    assert projected(chest, with_nodes_shown(masks, analysis.candidates), 0).sum() == node.mask[0].size


def test_a_restored_candidate_is_an_accepted_lesion_until_that_is_undone(folder):
    session = Session(folder)
    (before,) = session.findings.dismissed
    lesion_id = corrections.restore(session, 1)
    assert session.lesions[lesion_id].volume_ml == pytest.approx(before.volume_ml)
    assert session.review.lesion(lesion_id).status == "accepted" and session.findings.dismissed == ()
    session.undo()
    assert session.findings.dismissed == (before,) and lesion_id not in session.lesions


def test_the_command_restores_all_that_it_is_given_or_nothing(folder):
    breast_dce.remeasure(folder)
    before = contents(folder)
    with pytest.raises(InputError, match="no candidate 9"):
        breast_dce.remeasure(folder, restore=[1, 9])
    assert contents(folder) == before
    assert main(["measure", str(folder), "--restore", "C1", "--restore", "2"]) == 0
    result = json.loads((folder / "result.json").read_text())
    assert (len(result["lesions"]), result["nodes"], result["dismissed"]) == (4, [], [])


def test_a_doubtful_mark_leaves_bpe_as_it_is_without_the_mark_until_it_is_accepted():
    analysis = phantom_analysis(pixel_mm=PIXEL_MM)
    masks = analysis.masks
    analysis = with_masks(analysis, fgt=masks.fgt | (masks.lesions != 0))
    doubtful = {one: mark_key(region) for one, region in lesion_regions(masks.lesions, masks.grid).items()}
    unmarked = measure_findings(with_masks(analysis, lesions=0 * masks.lesions))
    doubted = measure_findings(replace(analysis, doubtful=doubtful))
    assert doubted.bpe == unmarked.bpe and all(lesion.doubtful for lesion in doubted.lesions)
    review = Review(dict.fromkeys(doubtful, LesionReview("accepted")))
    accepted = measure_findings(replace(analysis, doubtful=doubtful, review=review))
    assert accepted.bpe == measure_findings(analysis).bpe != unmarked.bpe


def test_where_tumour_fills_the_gland_bpe_is_unknown():
    analysis = phantom_analysis(pixel_mm=PIXEL_MM)
    masks = analysis.masks
    gland = (masks.fgt != 0) & (masks.breast == 1)
    tumour = gland & (np.arange(len(gland)) <= np.percentile(np.nonzero(gland)[0], 65))[:, None, None]
    findings = measure_findings(with_masks(analysis, lesions=tumour.astype(np.uint8)))
    assert findings.bpe["right"].percent is None and "fill most" in findings.unknown["bpe.right"]
    assert findings.bpe["left"].percent is not None


def test_doubtful_masks_give_no_density_bpe_or_distance_but_the_reason():
    analysis = with_masks(phantom_analysis(pixel_mm=PIXEL_MM), doubt="The wall is unclear.")
    findings = measure_findings(analysis)
    for side in ("right", "left"):
        assert findings.density[side].percent is findings.density[side].category is findings.bpe[side].percent is None
        assert findings.unknown[f"density.{side}"] == "The wall is unclear."
    assert all(one.location.skin_mm is one.location.chest_wall_mm is None for one in findings.lesions)
    assert render_report(analysis, findings).count("<b>Not assessed</b>") == 4
    assert measure_findings(with_masks(analysis, checked=True)).density["right"].percent > 0
