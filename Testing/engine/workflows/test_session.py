import json
import shutil
from dataclasses import asdict

import numpy as np
import pytest

from breast_dce import InputError, analyze, read_analysis, remeasure
from breast_dce.core.grid import Volume
from breast_dce.core.review import LesionReview
from breast_dce.io.load import load_exam
from breast_dce.io.nifti import write_volume
from breast_dce.io.result_folder.choice import recorded_choice
from breast_dce.io.result_folder.edits import edited_files
from breast_dce.io.result_folder.saving import report_is_current
from breast_dce.io.selection import Selection
from breast_dce.measure.findings import measure_findings
from breast_dce.workflows import corrections
from breast_dce.workflows.preview import write_preview
from breast_dce.workflows.session import Session
from exams import standard_phantom, write_phases


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("session")
    paths = write_phases(standard_phantom(posts=2)[0].exam, folder / "exam")
    analyze(paths, folder / "result")
    return paths, folder / "result"


@pytest.fixture
def session(analysed, tmp_path):
    return Session(shutil.copytree(analysed[1], tmp_path / "result"))


def everything(session):
    return tuple(slice(0, size) for size in session.grid.shape)


def halved(session, lesion_id):
    """The id of the half that is taken off."""
    region, new_id = session.regions[lesion_id], corrections.new_lesion_id(session)
    labels = session.masks["lesions"][region.box].copy()
    labels[: len(labels) // 2][region.mask[: len(labels) // 2]] = new_id
    corrections.redraw(session, "lesions", region.box, labels)
    return new_id


def test_after_any_edits_and_undos_the_saved_folder_measures_as_the_session_does(session):
    def lesion():
        return int(rng.choice(list(session.regions)))

    def split():
        region = session.regions[lesion()]
        corrections.split(session, region.grid.cropped(region.box).to_lps(np.argwhere(region.mask)[0]))

    rng = np.random.default_rng(3)
    edits = [
        lambda: corrections.assess_lesion(session, lesion(), status=str(rng.choice(["accepted", "rejected"]))),
        lambda: corrections.assess_lesion(session, lesion(), note=f"note {rng.integers(9)}"),
        lambda: corrections.assess_breast(session, "left", density=str(rng.choice(list("abcd")))),
        lambda: corrections.accept_registration(session, int(rng.integers(1, 3)), bool(rng.integers(2))),
        lambda: corrections.choose_breast_mask(session, str(rng.choice(["otsu", "anatomical"]))),
        lambda: corrections.move_nipple(session, "right", rng.normal((-80, -100, 0), 5)),
        lambda: corrections.Threshold(session, lesion()).move(rng.uniform(0.3, 0.7)),
        split,
        session.undo,
        session.redo,
    ]
    first = session.findings
    for turn in rng.permutation(3 * len(edits)):
        edits[turn % len(edits)]()
        assert session.lesions.keys() == session.regions.keys()
        session.save()
        assert measure_findings(read_analysis(session.folder)) == session.findings
    while session.history.undoing:
        session.undo()
    session.save()
    assert session.findings == first and edited_files(session.folder) == {}


def test_a_decision_alone_holds_the_outlines_through_a_new_analysis_until_edits_are_discarded(analysed, session):
    corrections.assess_lesion(session, 1, status="rejected")
    session.save()
    findings = analyze(analysed[0], session.folder, register="none")
    assert np.array_equal(Session(session.folder).masks["lesions"], session.masks["lesions"])
    assert 1 not in [lesion.id for lesion in findings.lesions]
    assert remeasure(session.folder).as_json() == findings.as_json()

    findings = analyze(analysed[0], session.folder, register="none", discard_edits=True)
    assert 1 in [lesion.id for lesion in findings.lesions] and not (session.folder / "review.json").exists()


def test_no_figure_from_before_an_edit_is_left_beside_it(session):
    assert report_is_current(session.folder)
    corrections.Threshold(session, 1).move(0.8)
    session.save_edits()
    assert not report_is_current(session.folder) and not (session.folder / "result.json").exists()
    remeasure(session.folder)
    assert report_is_current(session.folder)


def test_an_id_is_never_given_out_twice_even_after_reopening(session):
    highest = halved(session, 1)
    corrections.assess_lesion(session, highest, birads="3")
    corrections.merge(session, 1, highest)
    session.save()
    reopened = Session(session.folder)
    assert corrections.new_lesion_id(reopened) == highest + 1
    assert reopened.review.lesion(1).birads == "3" and highest not in reopened.review.lesions


def test_an_id_above_255_survives(session):
    region = session.regions[1]
    session.edit(session.patch("lesions", region.box, region.mask * np.uint16(300)))
    session.save()
    assert 300 in Session(session.folder).regions


def test_a_mask_from_another_editor_is_carried_on_in_one_file(session):
    write_volume(session.folder / "lesions.nii", Volume(session.masks["lesions"] == 1, session.grid))
    session = Session(session.folder)
    corrections.Threshold(session, 1).move(0.8)
    session.save()
    assert np.array_equal(Session(session.folder).masks["lesions"], session.masks["lesions"])


def test_an_edit_that_would_swap_the_sides_is_refused_and_changes_nothing(session):
    before = session.masks["breast"].copy()
    with pytest.raises(InputError, match="gives the right breast the label 2"):
        session.edit(session.patch("breast", everything(session), np.uint8(2) * (before != 0)))
    assert np.array_equal(session.masks["breast"], before) and session.is_saved


def test_the_otsu_mask_takes_its_sides_from_the_anatomical_one(session):
    corrections.choose_breast_mask(session, "otsu")
    used, anatomical = session.analysis.masks.breast, session.masks["breast"]
    both = (used != 0) & (anatomical != 0)
    assert np.array_equal(used != 0, session.masks["otsu"]) and np.mean(used[both] == anatomical[both]) > 0.99


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ({"lesions": {"1": {"birads": "7"}}}, "birads is '7'"),
        ({"lesions": {"1": {"colour": "red"}}}, "colour"),
        ({"breasts": {"both": {}}}, "both"),
        ({"breast_mask": None}, "breast_mask"),
        ({"lesions": []}, "review.json"),
    ],
)
def test_a_review_file_that_makes_no_sense_is_refused_by_name(session, content, named):
    (session.folder / "review.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=named):
        read_analysis(session.folder)


def test_paint_on_the_breast_mask_takes_the_side_that_it_lies_on(session):
    before = session.masks["breast"].copy()
    expected, painted = before.copy(), before.astype(np.uint16)
    z, y, x = np.argwhere(before == 2).mean(axis=0).astype(int)
    assert before[z, y, x] == 2 and before[z, 0, x] == 0
    painted[z, : y + 1, x], expected[z, : y + 1, x] = 1, 2
    corrections.redraw(session, "breast", everything(session), painted)
    assert np.array_equal(session.masks["breast"], expected)


@pytest.mark.parametrize("mask", ["breast", "fgt", "otsu"])
def test_pieces_of_a_mask_that_an_editor_gave_new_labels_stay_in_it(session, mask):
    before = session.masks[mask].copy()
    pieces = before.astype(np.uint16)
    pieces[::2][before[::2] != 0] = 7
    corrections.redraw(session, mask, everything(session), pieces)
    assert np.array_equal(session.masks[mask], before) and session.is_saved


def test_a_merge_keeps_the_graver_assessment_and_all_that_was_said(session):
    other = halved(session, 1)
    corrections.assess_lesion(session, 1, birads="2", pathology="benign", shape="oval", note="cyst?")
    said = LesionReview("accepted", "5", shape="round", margin="spiculated", pathology="high-risk", note="biopsy")
    corrections.assess_lesion(session, other, **asdict(said))
    corrections.merge(session, 1, other)
    assert asdict(session.review.lesion(1)) == asdict(said) | {"shape": "oval", "note": "cyst?; biopsy"}


def test_a_proven_cancer_stays_one_whatever_it_is_merged_with(session):
    other = halved(session, 1)
    corrections.assess_lesion(session, 1, birads="4C")
    corrections.assess_lesion(session, other, birads="6")
    corrections.merge(session, 1, other)
    assert session.review.lesion(1).birads == "6"


def test_no_merge_joins_two_breasts_or_a_rejected_lesion_with_another(session):
    by_side = {lesion.side: lesion.id for lesion in session.lesions.values()}
    with pytest.raises(InputError, match="different breasts"):
        corrections.merge(session, by_side["right"], by_side["left"])
    other = halved(session, 1)
    corrections.assess_lesion(session, 1, status="rejected")
    for pair in ((1, other), (other, 1)):
        with pytest.raises(InputError, match="Lesion 1 is rejected"):
            corrections.merge(session, *pair)


def test_an_edit_may_reach_the_limit_of_lesions_but_not_pass_it(session):
    labels = np.zeros(session.grid.shape, np.uint16)
    labels.flat[:101] = np.arange(11, 112)
    with pytest.raises(InputError, match="101 lesions"):
        corrections.redraw(session, "lesions", everything(session), labels)
    assert session.is_saved
    labels.flat[0] = 0
    corrections.redraw(session, "lesions", everything(session), labels)
    session.save_edits()
    assert len(Session(session.folder).regions) == 100


def test_a_nipple_goes_only_on_its_own_breast(session):
    left = session.nipples_lps_mm["left"]
    with pytest.raises(InputError, match="other breast"):
        corrections.move_nipple(session, "right", left)
    corrections.redraw(session, "breast", everything(session), np.uint8(session.masks["breast"] == 1))
    with pytest.raises(InputError, match="no left breast"):
        corrections.move_nipple(session, "left", left)


def test_the_functional_volume_leaves_out_a_neighbour_whether_rejected_or_not(session):
    whole_ml = session.lesions[1].functional_volume_ml
    other = halved(session, 1)
    half_ml = session.lesions[1].functional_volume_ml
    corrections.assess_lesion(session, other, status="rejected")
    assert session.lesions[1].functional_volume_ml == half_ml < 0.8 * whole_ml


@pytest.mark.parametrize("names", [("p1_0", "p1_1", "p1_2"), ("Doe pre", "Doe post 1", "Doe post 2")])
def test_the_choice_behind_a_result_is_found_again_among_files(analysed, tmp_path, names):
    def previewed(files):
        write_preview(files, None, tmp_path)
        return json.loads((tmp_path / "preview.json").read_text())

    paths = [shutil.copy(path, tmp_path / f"{name}.nii") for path, name in zip(analysed[0], names, strict=True)]
    labels = paths[0].name, paths[2].name
    exam = load_exam(paths, Selection(phases=labels, times_s=(60,)))
    record = {"origin": {}, "phases": [{"source": phase.source, "time_s": phase.time_s} for phase in exam.phases]}
    assert recorded_choice(record, previewed(paths)) == (labels, (0,))
    assert recorded_choice(record, previewed(paths[:2])) is None is recorded_choice(record, previewed(paths[:1]))
