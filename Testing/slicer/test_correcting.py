import numpy as np
import pytest
import slicer

from breast_dce.phantom.spec import LESIONS
from slicer_host.checks import (
    MIP,
    PERSISTENT,
    PLATEAU,
    POST,
    SUB,
    WASHOUT,
    figures,
    in_file,
    in_scene,
    select,
    slice_distance_mm,
)


def agreed(reader, mask="lesions", file=None):
    """The mask, once the scene and the saved file are seen to hold it voxel for voxel."""
    reader.wait()
    labels = in_scene(reader.case, mask)
    assert np.array_equal(labels, in_file(reader.case.session.folder, file or f"{mask}.nii.gz"))
    return labels


def effect(reader, name):
    reader.click(reader.panel.editor.widget.effects[name])


def test_keys_step_through_the_ranking_and_accept_or_reject(case, reader):
    first, second, third = case.lesions
    assert [row[4] for row in reader.rows("lesionTable")] == sorted(f"{x.score:.2f}" for x in case.lesions.values())[
        ::-1
    ]
    for key, selected in (("N", second), ("N", third), ("N", third), ("P", second), ("P", first), ("A", second)):
        reader.press(key)
        assert case.selected == selected == int(reader.rows("lesionTable")[reader.find("lesionTable").currentRow()][0])
        assert slice_distance_mm(reader.view(SUB), case.lesions[selected].center_lps_mm) < 2
    reader.press("X")
    reader.wait()
    assert [row[5].replace("doubtful", "") for row in reader.rows("lesionTable")] == ["accepted", "rejected", ""]
    assert [lesion["id"] for lesion in figures(case.session.folder)["lesions"]] == [first, third]
    assert f"Lesion {second}:" not in reader.text("reportText")
    assert (agreed(reader) == second).any()


def test_a_dismissed_candidate_can_be_shown_restored_and_dismissed_again(case, reader):
    reader.go_to(3)
    reader.find("candidatesFold").setProperty("collapsed", False)
    first, lesions = (*case.findings.nodes, *case.findings.dismissed)[0], set(case.lesions)
    assert not reader.find("restoreButton").isEnabled()
    reader.click_cell("candidateTable", 0, 0)
    assert reader.rows("candidateTable")[0][0] == f"C{first.id}"
    assert slice_distance_mm(reader.view(SUB), first.center_lps_mm) < 2
    reader.click("restoreButton")
    (restored,) = set(np.unique(agreed(reader)).tolist()) - lesions - {0}
    assert case.selected == restored and case.lesions[restored].volume_ml == pytest.approx(first.volume_ml)
    assert f"C{first.id}" not in [row[0] for row in reader.rows("candidateTable")]
    reader.click("undoButton")
    reader.wait()
    assert set(case.lesions) == lesions and reader.rows("candidateTable")[0][0] == f"C{first.id}"


def test_erasing_and_painting_refresh_the_numbers_and_can_be_undone(either_case, reader):
    case, original = either_case, agreed(reader)
    lesion, details = case.lesions[case.selected], reader.text("detailsLabel")
    center = np.array(lesion.center_lps_mm)
    reader.click("editButton")
    reader.drag(SUB, *(center + np.array([0, step, 0]) for step in range(0, 26, 2)))
    painted = agreed(reader)
    effect(reader, "Erase")
    reader.drag(POST, center)
    erased = agreed(reader)
    counts = [np.count_nonzero(labels == lesion.id) for labels in (original, painted, erased)]
    assert counts[0] < counts[1] > counts[2]
    assert case.lesions[lesion.id].volume_ml == pytest.approx(counts[2] * case.session.grid.voxel_ml)
    assert reader.text("detailsLabel") != details
    assert np.array_equal(in_file(case.session.folder, "automatic/lesions.nii.gz"), original)

    for key, labels in (("Ctrl+Z", painted), ("Ctrl+Z", original), ("Ctrl+Y", painted), ("Ctrl+Z", original)):
        reader.press(key)
        assert np.array_equal(agreed(reader), labels)
    assert reader.text("detailsLabel") == details and not reader.find("undoButton").isEnabled()
    reader.drag(POST, center)
    assert np.count_nonzero(agreed(reader) == lesion.id) < counts[0]


def test_a_lesion_that_was_deleted_grows_back_from_a_click_under_a_new_id(either_case, reader):
    case, ids = either_case, set(either_case.lesions)
    lesion, original, layer = case.lesions[case.selected], agreed(reader), case.outlines.layers["lesions"]
    layer.node.GetSegmentation().RemoveSegment(layer.segment_ids[lesion.id])
    reader.wait()
    assert set(case.lesions) == ids - {lesion.id}
    case.hanging.jump(lesion.kinetics.worst_lps_mm)
    reader.press("G")
    reader.drag(SUB, lesion.kinetics.worst_lps_mm)
    grown, was = agreed(reader) == max(ids) + 1, original == lesion.id
    assert case.selected == max(ids) + 1 and not reader.find("growButton").isChecked()
    assert 2 * (grown & was).sum() / (grown.sum() + was.sum()) > 0.8


def test_a_click_on_nothing_says_so_and_leaves_the_tool_in_hand(case, reader):
    select(reader, WASHOUT)
    reader.click("growButton")
    reader.drag(SUB, (-100, -10, 17))
    assert "Nothing enhances" in reader.text("problemLabel") and reader.find("growButton").isChecked()
    reader.drag(MIP, WASHOUT)
    assert "already" in reader.text("problemLabel")
    reader.press("Esc")
    assert not reader.find("growButton").isChecked() and not reader.find("undoButton").isEnabled()


def test_the_threshold_slider_moves_one_outline_live_and_is_one_undo(case, reader):
    lesion, original = select(reader, WASHOUT), agreed(reader)
    sizes = []
    for percent in (85, 60, 25):
        reader.slide("thresholdSlider", percent)
        sizes.append(np.count_nonzero(in_scene(case, "lesions") == lesion.id))
    assert sizes == sorted(set(sizes))
    others = (original != 0) & (original != lesion.id)
    assert np.array_equal(agreed(reader)[others], original[others])
    assert case.lesions[lesion.id].volume_ml > lesion.volume_ml
    reader.click("undoButton")
    assert np.array_equal(agreed(reader), original)


def test_merge_and_split_keep_every_other_id(case, reader):
    original, kept = agreed(reader), select(reader, PLATEAU)
    reader.click("mergeButton")
    reader.drag(MIP, PERSISTENT)
    merged = agreed(reader)
    (gone,) = set(np.unique(original)) - set(np.unique(merged))
    assert np.array_equal(merged, np.where(original == gone, kept.id, original))
    assert "separate pieces" in reader.text("noticeLabel")

    reader.click("splitButton")
    reader.drag(SUB, PERSISTENT)
    assert np.array_equal(agreed(reader), np.where(original == gone, len(LESIONS) + 1, original))
    assert reader.text("noticeLabel") == "" and case.selected == len(LESIONS) + 1


def test_a_lesion_is_drawn_by_hand_where_nothing_enhances(case, reader):
    select(reader, WASHOUT)
    reader.click("editButton")
    effect(reader, "Erase")
    reader.click("drawButton")
    reader.drag(POST, (-100, -10, 17), (-96, -10, 17))
    assert (agreed(reader) == 4).any() and case.selected == 4
    np.testing.assert_allclose(case.lesions[4].center_lps_mm, (-98, -10, 17), atol=3)
    assert reader.rows("lesionTable")[-1][0] == "4"


def test_a_segment_added_in_the_segment_editor_module_becomes_a_lesion(case, reader):
    node, mask = case.outlines.layers["lesions"].node, np.zeros(case.session.grid.shape, np.uint8)
    mask[30:33, 60:64, 50:54] = 1
    segment_id = node.GetSegmentation().AddEmptySegment()
    reader.wait()
    slicer.util.updateSegmentBinaryLabelmapFromArray(mask, node, segment_id)
    assert np.array_equal(agreed(reader) == 4, mask) and 4 in case.lesions


@pytest.mark.parametrize(
    ("mask", "file"), [("breast", "breast.nii.gz"), ("fgt", "fgt.nii.gz"), ("otsu", "breast-otsu-edited.nii.gz")]
)
def test_each_mask_is_corrected_with_the_editor(case, reader, mask, file):
    select(reader, WASHOUT)
    reader.go_to(2)
    reader.pick("maskCombo", "Otsu mask" if mask == "otsu" else "Anatomical mask")
    reader.wait()
    before, density = in_scene(case, mask), case.findings.density
    reader.click(f"edit{mask.capitalize()}Button")
    effect(reader, "Erase")
    reader.drag(POST, *((x, -45, 17) for x in range(-120, -40, 4)))
    after = agreed(reader, mask, file)
    assert 0 < np.count_nonzero(after != before) == np.count_nonzero(before) - np.count_nonzero(after)
    assert case.findings.density["right"] != density["right"]


def test_a_nipple_is_placed_or_dragged_and_the_distances_follow(case, reader):
    lesion, folder = select(reader, WASHOUT), case.session.folder
    reader.go_to(2)
    reader.click("rightNippleButton")
    reader.drag(POST, (-92, -88, 17))
    reader.wait()
    assert case.lesions[lesion.id].location.center_to_nipple_mm == pytest.approx(30, abs=2)
    reader.drag(POST, (-92, -88, 17), (-92, -93, 17), (-92, -98, 17))
    reader.wait()
    (saved,) = [entry for entry in figures(folder)["lesions"] if entry["id"] == lesion.id]
    assert saved["location"]["center_to_nipple_mm"] == pytest.approx(40, abs=2)
    points = case.nipples.node
    placed = slicer.util.arrayFromMarkupsControlPoints(points)
    points.SetNthControlPointPosition(0, *placed[1])
    reader.wait()
    assert "other breast" in reader.text("problemLabel")
    assert np.array_equal(slicer.util.arrayFromMarkupsControlPoints(points), placed)
    for _ in range(2):
        reader.click("undoButton")
    reader.wait()
    assert case.lesions[lesion.id].location == lesion.location


def test_a_phase_whose_correction_is_rejected_is_shown_and_measured_as_scanned(case, reader):
    lesion = select(reader, WASHOUT)
    reader.go_to(2)
    assert reader.rows("motionTable")[2][1].endswith(" mm")
    reader.click_cell("motionTable", 2, 0, tick=True)
    reader.wait()
    assert case.images.phase == 3 and "as scanned" in case.hanging.texts[SUB]["title"].GetInput()
    assert np.array_equal(slicer.util.arrayFromVolume(case.images.post), in_file(case.session.folder, "raw-3.nii"))
    assert case.lesions[lesion.id].kinetics.mean != lesion.kinetics.mean
    assert [phase["motion"]["applied"] for phase in figures(case.session.folder)["phases"][1:]] == [True, True, False]
    reader.click_cell("motionTable", 2, 0, tick=True)
    reader.wait()
    assert case.lesions[lesion.id] == lesion


def test_numbers_are_withheld_until_they_are_fresh(case, reader):
    reader.find("thresholdSlider").setValue(90)
    assert reader.rows("lesionTable")[0][2] == "…" and not reader.find("detailsLabel").isEnabled()
    reader.wait()
    assert reader.rows("lesionTable")[0][2].endswith("mm") and reader.find("detailsLabel").isEnabled()


def test_the_brush_never_gives_a_breast_the_other_side(either_case, reader):
    case, before = either_case, agreed(reader, "breast")
    lesion = max(case.lesions.values(), key=lambda lesion: lesion.side == "left")
    case.select(lesion.id)
    reader.go_to(2)
    reader.click("editBreastButton")
    reader.drag(POST, lesion.center_lps_mm)
    assert np.array_equal(agreed(reader, "breast")[before != 0], before[before != 0])


def test_islands_that_are_split_off_a_mask_are_folded_back(case, reader):
    layer, before = case.outlines.layers["fgt"], agreed(reader, "fgt").astype(np.uint8)
    half, segmentation = before.copy(), layer.node.GetSegmentation()
    half[..., half.shape[2] // 2 :] = 0
    for piece, segment_id in ((half, layer.segment_ids[1]), (before - half, segmentation.AddEmptySegment())):
        slicer.util.updateSegmentBinaryLabelmapFromArray(piece, layer.node, segment_id, case.images.post)
    assert np.array_equal(agreed(reader, "fgt"), before) and segmentation.GetNumberOfSegments() == 1


def test_more_segments_than_the_limit_are_taken_back(case, reader, monkeypatch):
    monkeypatch.setattr("breast_dce.workflows.session.MAX_LESIONS", 4)
    node, before = case.outlines.layers["lesions"].node, agreed(reader)
    for x in (10, 12):
        mask = np.zeros(before.shape, np.uint8)
        mask[30, 60, x] = 1
        slicer.util.updateSegmentBinaryLabelmapFromArray(mask, node, node.GetSegmentation().AddEmptySegment())
    assert np.array_equal(agreed(reader), before) and node.GetSegmentation().GetNumberOfSegments() == 3
    assert "taken back" in reader.text("problemLabel")
