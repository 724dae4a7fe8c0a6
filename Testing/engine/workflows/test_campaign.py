import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from analyses import phantom_analysis, with_phases
from breast_dce import InputError, read_analysis, remeasure
from breast_dce.cli.main import main
from breast_dce.core.result import ModelInfo, Motion
from breast_dce.core.review import LesionReview, Review
from breast_dce.io.cohort import read_cohort
from breast_dce.io.masks.lesions import PlacedLesions
from breast_dce.io.result_folder.borrowed import IMAGES_CHANGED
from breast_dce.io.result_folder.sheet import Ledger, Overtaken, Sheet, read_sheet
from breast_dce.workflows import corrections
from breast_dce.workflows.campaign.folder import create_campaign, open_campaign
from breast_dce.workflows.campaign.worklist import Worklist
from breast_dce.workflows.session import Session
from results import contents, write_batch, write_result


@pytest.fixture
def batch(tmp_path):
    return write_batch(tmp_path / "share" / "batch", {"sure": 0.99, "clean": 0.05, "doubtful": 0.55})


@pytest.fixture
def campaign(batch):
    return create_campaign(batch, batch.with_name("campaign"))


def judge(reading, status):
    for lesion_id in list(reading.regions):
        corrections.assess_lesion(reading, lesion_id, status=status)


def test_reviewed_without_a_lesion_skipped_and_not_reviewed_stay_apart_up_to_the_exam_table(campaign, tmp_path, capsys):
    before, worklist = contents(campaign.results), Worklist(campaign, "Anna")
    reading = worklist.open("sure")
    with pytest.raises(InputError, match="redraw lesion 1, 2, 3"):
        reading.finish()
    judge(reading, "rejected")
    reading.seconds += 42
    reading.finish()
    with pytest.raises(InputError, match="reason"):
        worklist.open("clean").skip(" ")
    worklist.open("clean").skip("=motion")
    worklist.open("doubtful")

    again = Worklist(open_campaign(campaign.folder), " anna ")
    assert [str(again.sheet(one)) for one in again.ids] == ["reviewed, no lesion", "skipped: =motion", "not reviewed"]
    assert (again.sheet("sure").seconds, again.sheet("sure").models[0]["name"]) == (42, "a-resnet")
    assert [again.next_after(one) for one in (None, "sure", "doubtful")] == ["doubtful", "doubtful", None]
    assert contents(campaign.results) == before
    assert not [path for path in campaign.folder.rglob("*") if path.is_symlink() or path.suffix == ".nii"]

    assert main(["import", "results", str(campaign.folder), "-o", str(tmp_path / "read.csv")]) == 0
    (row,) = read_cohort(tmp_path / "read.csv")
    assert (row.id, row.patient, row.columns["site"], row.columns["reader"]) == ("sure", "0sure", "Oslo", "anna")
    assert "doubtful: its status is 'not reviewed'" in capsys.readouterr().out

    corrections.assess_lesion(reading, 1, status="unreviewed")
    reading.save()
    assert str(read_sheet(reading.folder)) == "started"
    Worklist(campaign, "ben").open("sure")
    assert main(["import", "results", str(campaign.folder), "--dry-run"]) == 2
    assert "several readers" in capsys.readouterr().err


def test_a_reading_starts_from_the_proposal_whatever_others_have_done(campaign):
    write_result(campaign.results / "sure", Review({1: LesionReview("rejected")}), keep=[1])
    first = Worklist(campaign, "anna").open("sure")
    judge(first, "accepted")
    first.finish()
    second = Worklist(campaign, "ben")
    assert str(second.others["anna"]["sure"]) == "reviewed, 3 lesions"
    assert second.open("sure").review == Review() and list(second.open("sure").regions) == [1, 2, 3]


def test_the_least_certain_exams_can_come_first(campaign):
    worklist = Worklist(campaign, "anna")
    for order, ids in (("doubt", ["doubtful", "clean", "sure"]), ("suspicion", ["sure", "doubtful", "clean"])):
        worklist.sort(order)
        assert worklist.ids == ids


def test_a_blind_campaign_holds_nothing_of_the_proposal_the_pathology_or_other_readers(batch, tmp_path):
    campaign = create_campaign(batch, tmp_path / "blind", blind=True)
    Worklist(campaign, "ben").open("sure").finish()
    worklist = Worklist(campaign, "anna")
    reading = worklist.open("sure")
    assert reading.blind and reading.findings.lesions == () and not worklist.others
    assert not (reading.stored.heatmaps or reading.stored.boxes or reading.findings.models)
    assert not [name for name, data in contents(campaign.folder).items() if "heatmap" in name or b"malignant" in data]
    with pytest.raises(InputError, match="blind"):
        worklist.sort("doubt")
    corrections.grow(reading, (-92, -58, 17))
    reading.finish()
    assert [lesion.score for lesion in remeasure(reading.folder).lesions] == [None]


def test_a_campaign_of_grades_vouches_for_no_lesion(batch, tmp_path):
    campaign = create_campaign(batch, tmp_path / "grades", blind=True, grades_only=True)
    reading = Worklist(campaign, "anna").open("sure")
    with pytest.raises(InputError, match="Grade BPE"):
        reading.finish()
    corrections.assess_breast(reading, "left", density="c")
    reading.finish()
    assert main(["import", "results", str(campaign.folder), "-o", str(tmp_path / "read.csv")]) == 0
    (row,) = read_cohort(tmp_path / "read.csv")
    assert row.lesions is None and (row.columns["density"], row.columns["density_left"]) == ("c", "c")


def test_one_reader_on_two_computers_loses_neither_version(campaign):
    office, home = (Worklist(campaign, "anna").open("sure") for _ in range(2))
    judge(home, "accepted")
    home.finish()
    corrections.merge(office, 2, 3)
    office.seconds += 5
    office.save()
    office.leave()
    assert office.overtaken and list(Session(office.folder).regions) == [1, 2]
    with pytest.raises(Overtaken):
        office.skip("late")
    assert Session(home.folder).review == home.review and read_sheet(home.folder) == home.ledger.sheet


def test_of_writers_who_race_for_a_reading_exactly_one_wins(tmp_path):
    def write(ledger):
        try:
            ledger.record(Sheet(str(id(ledger))))
        except Overtaken:
            return None
        return ledger.sheet

    with ThreadPoolExecutor(4) as pool:
        for _ in range(20):
            won = filter(None, pool.map(write, [Ledger(tmp_path, Sheet("")) for _ in range(4)]))
            assert list(won) == [read_sheet(tmp_path)]


def test_a_later_analysis_changes_no_reading_and_other_images_are_announced_or_refused(campaign):
    worklist, result = Worklist(campaign, "anna"), campaign.results / "sure"
    reading = worklist.open("sure")
    judge(reading, "accepted")
    reading.finish()
    before, analysis = contents(campaign.folder), phantom_analysis(pixel_mm=5.0)

    blank = replace(analysis.masks, lesions=0 * analysis.masks.lesions)
    write_result(result, masks=blank, models=(ModelInfo("resnet", "newer", "1" * 64, "more"),))
    assert worklist.open("sure").findings == reading.findings
    write_result(result, motion=(Motion("ants", 1, 2, 2, 3, applied=False),) * 3)
    assert IMAGES_CHANGED in worklist.open("sure").findings.warnings
    write_result(result, exam=with_phases(analysis, lambda i, phase: replace(phase, array=i + phase.array)).exam)
    assert IMAGES_CHANGED in worklist.open("sure").findings.warnings
    write_result(result, exam=with_phases(analysis, lambda _, phase: replace(phase, array=2 * phase.array)).exam)
    with pytest.raises(InputError, match="another exam"):
        worklist.open("sure")
    worklist.skip_unopened("sure", "it does not open")
    assert contents(campaign.folder) == before


def test_a_campaign_works_wherever_its_disk_is_mounted(campaign, tmp_path):
    Worklist(campaign, "anna").open("sure")
    moved = open_campaign((tmp_path / "share").rename(tmp_path / "mount") / "campaign")
    assert len(read_analysis(moved.reading("anna", "sure")).exam.phases) == 4
    shutil.rmtree(moved.results)
    with pytest.raises(InputError, match="Keep the two folders together"):
        open_campaign(moved.folder)


@pytest.mark.parametrize("name", ["", "../ben", "a/b", "NUL", "Consensus", "none", ".x", "x" * 41])
def test_a_name_that_cannot_be_a_readers_folder_is_refused(campaign, name):
    with pytest.raises(InputError, match="cannot name"):
        Worklist(campaign, name)


def test_a_campaign_never_replaces_another_and_needs_a_batch(campaign, tmp_path, capsys):
    for source, output, cause in (
        (campaign.results, campaign.folder, "not empty"),
        (campaign.results, campaign.results / "inside", "inside the batch"),
        (campaign.results / "sure", tmp_path / "new", "no summary.csv"),
    ):
        assert main(["campaign", str(source), "-o", str(output)]) == 2
        assert cause in capsys.readouterr().err
    assert json.loads((campaign.folder / "campaign.json").read_text())["results"] == "../batch"


def test_imported_outlines_replace_the_lesions_under_them_in_one_step(batch):
    session = Session(batch / "sure")
    before, first = session.masks["lesions"].copy(), session.regions[1]
    corrections.assess_lesion(session, 1, birads="5")
    half = first.mask & (np.indices(first.mask.shape)[2] < 2)
    labels = np.zeros_like(before)
    labels[first.box][half], labels[0, 0, :2], labels[0, 2, :3], labels[0, 4, :2] = 7, 2, 9, 8
    corrections.assess_lesion(session, 3, birads="2")
    labels[0, 6, :2] = 3
    # Lesion 2 was only proposed, and gives its id up. Lesion 3 has been assessed, and keeps it.
    imported = PlacedLesions(labels, (), (), {}, frozenset({2, 3, 9}))
    assert corrections.take_outlines(session, imported) == ({7: 1, 9: 9, 2: 2, 3: 10, 8: 11}, {2: 12})
    assert np.count_nonzero(session.masks["lesions"] == 1) == half.sum() and session.review.lesion(1).birads == "5"
    assert np.array_equal(session.masks["lesions"] == 12, before == 2) and session.pending_lesions() == [3, 12]
    session.undo()
    assert corrections.take_outlines(session, PlacedLesions(labels * (labels == 7), (), (), {}, {7})) == ({7: 7}, {})
    assert 1 not in session.regions and {i: one.birads for i, one in session.review.lesions.items()} == {3: "2", 7: "5"}
    session.undo()
    assert np.array_equal(session.masks["lesions"], before)


@pytest.mark.parametrize("blind", [False, True])
def test_later_exams_join_a_campaign_whose_table_a_spreadsheet_has_saved(blind, tmp_path, capsys):
    batch = write_batch(tmp_path / "batch", {"007": 0.9, "008": 0.9})
    folder = create_campaign(batch, tmp_path / "campaign", blind=blind).folder
    (folder / "exams.csv").write_text("id;patient;site;note\n7;7;Oslo;mine\n")
    exams = open_campaign(folder).exams
    assert {exam.id: exam.columns["patient"] for exam in exams.values()} == {"007": "0007"}
    Worklist(open_campaign(folder), "anna").open("007").skip("motion")
    readings = contents(folder / "readers")

    write_batch(batch, {"new": 0.5})
    command = ["campaign", str(batch), "-o", str(folder)]
    assert main(command) == 2 and "--add" in capsys.readouterr().err
    assert main([*command, "--add", "--grades-only"]) == 2
    assert main([*command, "--add"]) == main([*command, "--add"]) == 0
    campaign, text = open_campaign(folder), (folder / "exams.csv").read_text()
    assert list(campaign.exams) == ["007", "new"] and Worklist(campaign, "anna").next_after(None) == "new"
    assert "mine" in text and ("malignant" in text) != blind and contents(folder / "readers") == readings
