import csv
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

from analyses import phantom_analysis
from breast_dce.core.errors import InputError
from breast_dce.core.exam import Phase
from breast_dce.core.grid import Volume
from breast_dce.inference.malignancy import check_exam, score_lesion
from breast_dce.io.annotation import write_seg_nrrd
from breast_dce.io.cohort import read_cohort
from breast_dce.io.nifti import write_volume
from breast_dce.networks.malignancy import load_malignancy_model
from breast_dce.networks.model_folder import CARD, STARTERS, WEIGHTS
from breast_dce.phantom import PhantomLesion
from breast_dce.training.slices import load_slices
from breast_dce.workflows import exam_slices
from breast_dce.workflows.cohort_slices import crop_rows, slice_rows
from breast_dce.workflows.evaluate import evaluate_model
from breast_dce.workflows.jobs import Job, TrainingJob
from breast_dce.workflows.prepare import analyse_row
from breast_dce.workflows.tasks.exam_search import read_search, write_search
from breast_dce.workflows.train import train_model
from exams import standard_phantom, write_phases
from slice_tables import write_table

CPU = torch.device("cpu")


def phantom(index):
    """Two masses at one height. Every other exam's larger one is malignant, and washes out."""
    curve = ("persistent", "washout")[index % 2]
    lesions = (
        PhantomLesion((-90.0, -60.0 + 3 * index, 8.0), 24.0, curve),
        PhantomLesion((85.0, -52.0, 8.0), 17.0, curve),
    )
    return standard_phantom(pixel_mm=2.5, posts=2, motion_mm=0.0, lesions=lesions, seed=index)[1:]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("exams")


@pytest.fixture(scope="module")
def rows(folder):
    """Their masks are binary, named segments, labels and boxes."""
    rows = []
    for index, name in enumerate(("binary.nii.gz", "named.seg.nrrd", "labels.nii", "boxes.nii")):
        exam, masks = phantom(index)
        write_phases(exam, folder / f"e{index}")
        labels = masks.lesions.copy()
        if name.startswith("boxes"):
            for label in (1, 2):
                labels[*(slice(axis.min(), axis.max() + 1) for axis in np.nonzero(labels == label))] = 1
        if name.startswith("named"):
            labels[(labels == 0) & (masks.breast > 0)] = 3
            write_seg_nrrd(
                folder / name, Volume(labels, exam.grid), {1: "Breast mass", 2: "Left breast NME", 3: "Both breasts"}
            )
        else:
            write_volume(folder / name, Volume(labels > 0 if name.startswith("binary") else labels, exam.grid))
        split = ("train", "validation", "test", "train")[index]
        rows.append({"patient": f"p{index}", "exam": f"e{index}", "lesions": name, "malignancy": index % 2})
        rows[-1] |= {"split": split, "use_times": "0,120"}
    write_volume(folder / "empty.nii", Volume(np.zeros_like(labels), exam.grid))
    return rows


def job(table):
    return Job(table, CPU, lambda _: None, cache=Path(os.environ["BREAST_DCE_CACHE"]))


def predictions(folder):
    return list(csv.DictReader((folder / "predictions.csv").read_text("utf-8-sig").splitlines()))


def test_every_kind_of_mask_gives_each_lesion_its_box_on_each_slice(folder, rows):
    slices = slice_rows(job(write_table(folder / "all.csv", rows)), as_scanned=True)
    for index in range(4):
        exam, masks = phantom(index)
        own = {int(row.slice.partition("/")[2]): row for row in slices if row.exam == f"e{index}"}
        assert {z for z, row in own.items() if row.boxes_px} == {*np.nonzero(masks.lesions)[0]}
        assert sum(not row.boxes_px for row in own.values()) == 4
        z = round(exam.grid.to_index((0, 0, 8))[0])
        for label, box in zip((1, 2), own[z].boxes_px, strict=True):
            y, x = np.nonzero(masks.lesions[z] == label)
            assert box == pytest.approx((x.min(), y.min(), x.max() + 1, y.max() + 1), abs=index == 3)
        assert "lesion" not in own[z].images if index == 3 else (own[z].read("lesion") == masks.lesions[z]).all()
        pre = own[z].read("pre")
        assert np.corrcoef(pre.ravel(), exam.pre.array[z].ravel())[0, 1] > 0.999
        assert 0.7 < np.percentile(pre[masks.breast[z] > 0], 95) < 1.3
        assert {*np.unique(own[z].read("otsu"))} == {0, 1, 2}


def test_a_detector_is_shown_the_breasts_with_all_their_lesions_and_no_heart(folder, rows):
    slices = slice_rows(job(write_table(folder / "one.csv", rows[:1])), as_scanned=True)
    labelled = max(load_slices(slices), key=lambda one: one.lesion.sum())
    assert isinstance(labelled.phases.base, np.memmap)
    rise, inside = labelled.phases[2] - labelled.phases[0], np.zeros_like(labelled.lesion)
    for x0, y0, x1, y1 in np.floor(labelled.boxes + np.array([0, 0, 0.99, 0.99])).astype(int):
        assert labelled.lesion[y0:y1, x0:x1].mean() > 0.6
        inside[y0:y1, x0:x1] = True
    assert len(labelled.boxes) == 2 and not (labelled.lesion & ~inside).any()
    assert rise[labelled.lesion].mean() > 0.5 and not rise[-1].any()


def test_a_sagittal_exam_gives_axial_slices_with_square_pixels(tmp_path):
    ball = (PhantomLesion((-85.0, -55.0, 8.0), 24.0, "washout"),)
    _, exam, masks = standard_phantom(plane="sagittal", pixel_mm=2.5, motion_mm=0.0, lesions=ball)
    write_phases(exam, tmp_path / "e")
    write_volume(tmp_path / "m.nii", Volume(masks.lesions, exam.grid))
    table = write_table(tmp_path / "t.csv", [{"patient": 1, "exam": "e", "lesions": "m.nii"}])
    slices = slice_rows(job(table), background_share=1)
    row = max(slices, key=lambda row: row.read("lesion").sum())
    x0, y0, x1, y1 = row.box_px
    assert (len(slices), row.read("pre").shape, row.mm_per_px) == (72, (72, 51), pytest.approx(2.5))
    assert [(x1 - x0) * 2.5, (y1 - y0) * 2.5] == pytest.approx([24, 24], abs=4)
    assert (row.read("post1") - row.read("pre"))[row.read("lesion") > 0].mean() > 0.5


def test_an_empty_mask_means_no_lesion_and_no_mask_means_unknown(folder, rows, monkeypatch):
    asked = job(write_table(folder / "some.csv", [rows[0] | {"lesions": "empty.nii"}, rows[1] | {"lesions": ""}]))
    slices = slice_rows(asked)
    assert {(row.patient, row.boxes_px) for row in slices} == {("p0", ())}
    assert "means unknown: 1" in asked.warnings[0]
    monkeypatch.delattr(exam_slices, "analyse_row")
    assert slice_rows(asked) == slices
    with pytest.raises(InputError, match="row 2: the exam has too few phases for post3"):
        slice_rows(asked, ["post3"])


def test_what_a_mask_loses_is_said_each_time_and_the_table_can_say_what_a_segment_is(folder, rows):
    table = write_table(folder / "named.csv", rows[1:2])
    for _ in range(2):
        steps = []
        first = slice_rows(replace(job(table), on_progress=steps.append))
        assert "Row 2: Left out of the lesion mask: segment 'Both breasts'." in [step.message for step in steps]
    table = write_table(folder / "named.csv", [rows[1] | {"use_segments": "Left breast NME=ignore"}])
    assert [max(len(row.boxes_px) for row in slices) for slices in (first, slice_rows(job(table)))] == [2, 1]


def test_all_faults_of_paths_and_labels_are_named_before_any_exam_is_read(folder, rows, monkeypatch):
    monkeypatch.delattr(exam_slices, "analyse_row")
    faults = [{"exam": "gone"}, {"lesions": "gone.nii"}, {"malignancy": "maybe"}, {"split": "dev"}]
    table = write_table(folder / "bad.csv", [row | fault for row, fault in zip(rows, faults, strict=True)])
    causes = r"(?s)row 2: .*gone is missing.*row 3: .*gone.nii is.*row 4: .*'maybe'.*row 5: .*'dev'"
    with pytest.raises(InputError, match=causes):
        crop_rows(TrainingJob(table, CPU, print, folder, {}), ["malignancy"])


@pytest.mark.parametrize("output", ["new", "empty"])
def test_no_prepared_image_outlasts_a_command_unless_asked(tmp_path, folder, rows, monkeypatch, output):
    monkeypatch.delenv("BREAST_DCE_CACHE")
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "empty").mkdir()
    (killed := tmp_path / f".{output}.exams").mkdir()
    (killed / "left.npy").touch()
    table, during = write_table(folder / "two.csv", rows[:2]), []
    before = set(folder.rglob("*"))

    def stop_at_the_second_exam(step):
        if "exam 2" in step.message:
            during.extend(tmp_path.rglob("*-phase0.npy"))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_model(
            "resnet-detector", table, tmp_path / output, settings=["start=scratch"], on_progress=stop_at_the_second_exam
        )
    assert during and not [*tmp_path.rglob("*.np[yz]")] and set(folder.rglob("*")) == before

    evaluate_model("starter-resnet", write_table(table, rows[:1]), tmp_path / output)
    assert not [*tmp_path.rglob("*.np[yz]"), *tmp_path.rglob(".*")] and set(folder.rglob("*")) == before


def test_fine_tuning_on_exams_teaches_a_detector_that_finds_nothing(tmp_path, folder, rows):
    blind = shutil.copytree(STARTERS["starter-resnet"], tmp_path / "blind")
    weights = safetensors.torch.load((blind / WEIGHTS).read_bytes())
    weights["head.weight"].zero_()
    safetensors.torch.save_file(weights, blind / WEIGHTS)
    table, figures = write_table(folder / "all.csv", rows), []
    for settings in (["epochs=1", "learning_rate=1e-12"], ["epochs=8"]):
        settings = [f"start={blind}", "mosaics_per_batch=2", *settings]
        card = train_model("resnet-detector", table, tmp_path / str(len(figures)), settings=settings, device="cpu")
        figures.append(card.held_out["average_precision"])
    assert figures[0] < 0.4 and figures[1] > 0.7
    assert {*json.loads((blind / CARD).read_text())["seen_patients"]} < {*card.seen_patients}
    with pytest.raises(InputError, match="3 of the table's 4 patients"):
        evaluate_model(tmp_path / "1", table, tmp_path / "out")


def test_exams_are_scored_per_3d_lesion_by_the_marks_of_a_real_analysis(tmp_path, folder, rows):
    exam, masks = phantom(0)
    labels = (masks.lesions == 1).astype(np.uint8)
    labels[*np.rint(exam.grid.to_index((80, -40, -30))).astype(int)] = 2
    write_volume(folder / "other.nii", Volume(labels, exam.grid))
    table = write_table(folder / "scored.csv", [rows[0] | {"lesions": "other.nii"}, rows[1] | {"lesions": ""}])
    metrics = evaluate_model("starter-resnet", table, tmp_path)
    assert (metrics["exams"], metrics["lesions"], metrics["lesion_sensitivity"]) == (1, 2, 0.5)
    marks = [(row["exam"], row["lesions"]) for row in predictions(tmp_path) if row["marked"] == "yes"]
    assert {("e0", "1"), ("e0", "0"), ("e1", "")} == {*marks}
    assert metrics["false_marks_per_exam"] == marks.count(("e0", "0"))
    assert metrics["dice"] == pytest.approx(metrics["dice_of_marked_lesions"] / 2, abs=1e-4)
    assert metrics["dice_of_marked_lesions"] > 0.7
    assert metrics["pixel_roc_auc"] > 0.9 and 0.2 < metrics["average_precision"] < 0.9
    by_size = {size: one["lesion_sensitivity"] for size, one in metrics["by_size"].items()}
    assert by_size == {"up to 10 mm": 0, "20 to 50 mm": 1}
    assert all("<image" in part for part in (tmp_path / "report.html").read_text("utf-8").split('class="gallery"')[1:])

    write_table(table, [rows[0] | {"lesions": "other.nii", "lesions_complete": "no"}])
    partly = evaluate_model("starter-resnet", table, tmp_path)
    assert (partly["lesion_sensitivity"], partly["dice"]) == (0.5, metrics["dice"])
    assert {partly[name] for name in ("false_marks_per_exam", "lesion_cpm", "average_precision", "pixel_roc_auc")} == {
        None
    }
    assert {row["lesions"] for row in predictions(tmp_path) if row["marked"] == "yes"} == {"1", ""}


def test_a_faint_mark_is_one_candidate_even_if_its_peak_lies_beside_its_voxels(tmp_path):
    analysis = phantom_analysis(pixel_mm=4.0)
    grid = analysis.exam.grid
    ring, heat = np.zeros(grid.shape, np.uint8), np.zeros(grid.shape, np.float32)
    ring[8:11, 20:23, 20:23] = 1
    ring[9, 21, 21] = 0
    heat[9, 21, 21], heat[9, 21, 50] = 0.3, 0.2
    heatmaps = dict.fromkeys(("resnet", "fused"), Volume(heat, grid))
    analysis = replace(analysis, masks=replace(analysis.masks, lesions=ring), heatmaps=heatmaps, scores={1: 0.25})
    write_search(analysis, [], "resnet", 0.5, tmp_path, boxes_only=False)
    assert read_search(tmp_path).candidates.false.tolist() == [0.25, 0.2]


def test_a_malignancy_model_of_exams_scores_a_lesion_alike_in_evaluation_and_analysis(tmp_path, folder, rows):
    table = write_table(folder / "labelled.csv", [row | {"split": ""} for row in rows])
    settings = ["start=scratch", "stages=1", "folds=2", "epochs=8", "slices_per_batch=4"]
    card = train_model("malignancy", table, tmp_path / "m", settings=settings)
    assert (card.phases, card.size_unit, card.phase_step_s, card.held_out["patients"]) == (2, "mm", 120, 4)
    assert evaluate_model(tmp_path / "m", table, tmp_path / "out", seen="score")["roc_auc"] == 1
    model, row = load_malignancy_model(tmp_path / "m"), read_cohort(table)[1]
    analysis, lesions = analyse_row(row, tmp_path, CPU)
    exam = analysis.exam
    check_exam(model, exam)
    scores = score_lesion(model, exam, lesions[0], CPU)
    assert scores["calibrated_mean"] == pytest.approx(float(predictions(tmp_path / "out")[1]["score"]), abs=1e-5)

    pre = exam.phases[0]
    for posts, cause in (([0], "takes 2 post-contrast phases"), ([0, 6, 12], "120 s apart"), ([None] * 30, "the peak")):
        with pytest.raises(InputError, match=cause):
            check_exam(model, replace(exam, phases=(pre, *(Phase(pre.array, time_s) for time_s in posts))))
    with pytest.raises(InputError, match="in pixels"):
        check_exam(replace(model, card=replace(card, size_unit="px")), exam)
