import codecs
import csv
import json

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from breast_dce import InputError, read_analysis
from breast_dce.cli.main import main
from breast_dce.core.grid import Grid
from breast_dce.core.review import Review
from breast_dce.io.cohort import read_cohort
from breast_dce.io.nifti import read_volume
from breast_dce.measure.regions import lesion_regions
from breast_dce.metrics.outlines import dice, surface_distances_mm
from breast_dce.workflows import corrections
from breast_dce.workflows.campaign.disputes import Disputes
from breast_dce.workflows.campaign.folder import create_campaign
from breast_dce.workflows.campaign.opinions import Opinion, mean_outline
from breast_dce.workflows.campaign.pairs import COUNTS, Pair
from breast_dce.workflows.campaign.worklist import Worklist
from results import write_batch

GRID = Grid.axial((30, 40, 40), (2.0, 1.0, 1.0))


def ball(radius_mm):
    mm = np.linalg.norm(GRID.to_lps(np.moveaxis(np.indices(GRID.shape), 0, -1)) - (20, 20, 30), axis=-1)
    return lesion_regions((mm <= radius_mm).view(np.uint8), GRID)[1]


def read(campaign, reader, exam_id, keep, right=None, left=None, **first):
    """``right`` and ``left`` are BPE grades, and ``first`` is said of lesion 1."""
    reading = Worklist(campaign, reader).open(exam_id)
    for i in reading.regions:
        corrections.assess_lesion(reading, i, status="accepted" if i in keep else "rejected")
    corrections.assess_lesion(reading, 1, **first)
    corrections.assess_breast(reading, "right", bpe=right)
    corrections.assess_breast(reading, "left", bpe=left)
    reading.finish()
    return reading


def rows(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def decide(table, **decisions):
    """As a spreadsheet saves it: semicolons, a byte-order mark, ids as numbers, and a column of the user's."""
    edited = [
        row | {"id": row["id"].lstrip("0"), "decision": decisions.get(row["subject"].split()[0], ""), "why": "seen"}
        for row in rows(table)
    ]
    with table.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=";").writerows([edited[0].keys(), *(row.values() for row in edited)])


@pytest.fixture
def campaign(tmp_path):
    batch = write_batch(tmp_path / "batch", dict.fromkeys(("001", "002", "003", "004"), 0.9))
    campaign = create_campaign(batch, tmp_path / "campaign")
    read(campaign, "anna", "001", [1, 2], "mild", "mild", birads="5", pathology="invasive carcinoma")
    read(campaign, "ben", "001", [1], "marked", "mild", birads="4B")
    read(campaign, "anna", "002", [], "minimal", "minimal")
    read(campaign, "ben", "002", [], "minimal")
    read(campaign, "anna", "003", [1, 3], "marked")
    read(campaign, "ben", "003", [1, 3], "marked")
    read(campaign, "anna", "004", [1])
    Worklist(campaign, "ben").open("004").skip("motion")
    return campaign


@pytest.fixture
def compare(campaign, tmp_path):
    """Gives the summary, and the consensus as imported."""

    def run():
        table = tmp_path / f"read-{len(list(tmp_path.glob('*.csv')))}.csv"
        assert main(["agreement", str(campaign.folder), "-o", str(tmp_path / "out")]) == 0
        assert main(["import", "results", str(tmp_path / "out" / "consensus"), "-o", str(table)]) == 0
        return json.loads((tmp_path / "out" / "agreement.json").read_text()), {
            row.id: row for row in read_cohort(table)
        }

    return run


def test_two_balls_give_the_overlap_the_gap_and_the_ball_between_them():
    small, large = ball(8), ball(12)
    assert dice([small], [large]) == pytest.approx(2 * 8**3 / (8**3 + 12**3), abs=0.02)
    assert (dice([small], []), dice([], [])) == (0, None)
    assert surface_distances_mm(small, large).mean() == pytest.approx(4, abs=0.5)
    assert dice([mean_outline([small, large])], [ball(10)]) > 0.93
    assert dice([mean_outline([small, small])], [small]) == 1


def test_the_figures_are_right_and_what_is_unsettled_is_unknown(campaign, compare, tmp_path):
    summary, table = compare()
    (pair,) = summary["pairs"]
    assert [pair[name] for name in ("exams", "lesions_of_both", "only_first", "only_second")] == [3, 3, 1, 0]
    kappa = cohen_kappa_score([1, 1, 0, 3], [3, 1, 0, 3], labels=range(4), weights="quadratic")
    assert pair["kappa_bpe"] == {"value": round(kappa, 3), "n": 4} and pair["kappa_density"]["value"] is None
    masks = [read_analysis(campaign.reading(name, "001")).masks.lesions > 0 for name in ("anna", "ben")]
    overlap = 2 * (masks[0] & masks[1]).sum() / (masks[0].sum() + masks[1].sum())
    assert [row["dice"] for row in rows(tmp_path / "out" / "pairs.csv")] == [f"{overlap:.3f}", "", "1.0"]
    assert summary["readers"]["ben"] | {"minutes": 0} == {
        "reviewed": 3,
        "without_lesion": 1,
        "skipped": 1,
        "not_reviewed": 0,
        "minutes": 0,
    }

    assert summary["disagreements"] == {"open": 3} and table.keys() == {"001", "002", "003"}
    cells = [table["001"].columns.get(name, "") for name in ("birads", "malignancy", "bpe", "bpe_right", "bpe_left")]
    assert table["001"].lesions is None and cells == ["", "", "", "", "mild"]
    assert not read_volume(table["002"].lesions).array.any() and table["002"].columns["bpe_left"] == "minimal"
    assert read_volume(table["003"].lesions).array.max() == 2 and table["003"].patient == "0003"


def test_decisions_settle_disagreements_until_a_reader_changes_their_mind(campaign, compare, tmp_path, capsys):
    compare()
    disagreements = tmp_path / "out" / "disagreements.csv"
    clean = disagreements.read_bytes()
    decide(disagreements, lesion="carl")
    typed = disagreements.read_bytes()
    assert main(["agreement", str(campaign.folder), "-o", str(tmp_path / "out")]) == 2
    assert "'carl' is not one of: anna | ben | none" in capsys.readouterr().err and disagreements.read_bytes() == typed

    disagreements.write_bytes(clean)
    decide(disagreements, lesion="Anna", birads="4c", bpe_right="Moderate")
    summary, table = compare()
    assert summary["disagreements"] == {"settled": 3} and read_volume(table["001"].lesions).array.max() == 2
    assert [table["001"].columns[name] for name in ("birads", "malignancy", "bpe")] == ["4C", "malignant", "moderate"]

    read(campaign, "ben", "001", [1], "minimal", "mild")
    Worklist(campaign, "ben").open("003").skip("on second thoughts")
    summary, table = compare()
    assert (
        summary["disagreements"] == {"open": 1, "settled": 2, "outdated": 1} and not table["001"].columns["bpe_right"]
    )
    assert {row["why"] for row in rows(disagreements) if row["decision"]} == {"seen"}
    assert sorted(path.name for path in (tmp_path / "out" / "consensus").iterdir()) == ["001", "002"]


def test_a_third_reader_makes_a_majority(campaign, compare):
    read(campaign, "carl", "001", [1], "marked", "mild", birads="3")
    summary, table = compare()
    assert len(summary["pairs"]) == 3 and summary["disagreements"] == {"open": 1, "majority": 2}
    assert read_volume(table["001"].lesions).array.max() == 1 and table["001"].columns["bpe"] == "marked"


def test_a_third_readers_outline_does_not_change_a_pairs_figures():
    labels = np.zeros(GRID.shape, np.uint8)
    labels[5:8, 5:8, 5:8], labels[5:8, 5:8, 20:23] = 1, 2
    apart, bridge = lesion_regions(labels, GRID), lesion_regions((labels > 0).view(np.uint8), GRID)
    marks = {"anna": {1: apart[1]}, "ben": {1: apart[2]}, "carl": bridge}
    pair = Pair("anna", "ben")
    pair.add("exam", {name: Opinion(Review(), lesions, {}) for name, lesions in marks.items()})
    figures = pair.summary()
    assert [figures[name] for name in COUNTS] == [0, 1, 1] and figures["mean_surface_mm"]["n"] == 0


def test_joined_copies_of_the_table_lose_no_decision_and_excel_can_read_the_names(tmp_path):
    table = tmp_path / "disagreements.csv"

    def decision():
        disputes = Disputes(table)
        decided = disputes.decide("001", "lesion", "müller: no lesion", ["müller", "ben"], False)
        disputes.write(table)
        return decided

    assert decision() is None and table.read_bytes().startswith(codecs.BOM_UTF8)
    blank = table.read_text(encoding="utf-8")
    table.write_text(blank.replace("open,", "open,Müller") + blank, encoding="utf-8")
    assert decision() == "müller"
    table.write_text(blank.replace("open,", "open,Müller") + blank.replace("open,", "open,ben"), encoding="utf-8")
    with pytest.raises(InputError, match=r"'ben'.*'Müller'"):
        decision()
