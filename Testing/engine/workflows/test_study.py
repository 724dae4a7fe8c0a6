"""Each family of published recipes trains, resumes, evaluates and predicts, at a small input size."""

import csv
import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image

from breast_dce.core.errors import InputError
from breast_dce.core.exam import DceExam, Phase
from breast_dce.core.grid import Grid, Volume
from breast_dce.imaging.otsu import otsu_mask
from breast_dce.inference import study_malignancy
from breast_dce.inference.malignancy import check_exam
from breast_dce.inference.study_detectors import load_study_detector
from breast_dce.io.nifti import write_volume
from breast_dce.io.patient_digests import known_patients
from breast_dce.measure.regions import lesion_regions
from breast_dce.networks.model_folder import STARTERS, WEIGHTS
from breast_dce.networks.study_models import read_ensemble
from breast_dce.networks.yolo.dataset import Samples, SliceDataset
from breast_dce.networks.yolo.library import import_ultralytics
from breast_dce.workflows.evaluate import evaluate_model
from breast_dce.workflows.train import train_model
from devices import GPUS
from exams import standard_phantom, write_phases
from slice_tables import make_crop_rows, make_rows, write_table

CPU = torch.device("cpu")
SIDE, PIXEL_MM = 128, 2.5
SMALL = ["input_px=32", "batch_size=16"]
Y, X = np.indices((SIDE, SIDE)) + 0.5


def chest(rng):
    """Four phases of two breasts with a mass that washes out, and a heart that is brighter. Also the mass's box."""
    body = (Y > 70) | (np.hypot(abs(X - 64) - 30, (Y - 70) / 2.2) < 26)
    x, y = 64 + rng.choice([-1, 1]) * rng.integers(24, 36), rng.integers(36, 60)
    mass, heart = np.hypot(X - x, Y - y) < 6, np.hypot(X - 64, Y - 104) < 18
    rises = [0 * X, 1.6 * mass + 2.5 * heart, 1.3 * mass + 1.2 * heart, 1.0 * mass + 0.8 * heart]
    phases = [np.abs(500 * body * (1 + rise) + rng.normal(0, 15, X.shape)).astype(np.float32) for rise in rises]
    return phases, (x - 6, y - 6, x + 6, y + 6)


def chest_table(folder, turns=0):
    rng, rows = np.random.default_rng(0), []
    for patient, index in np.ndindex(10, 2):
        phases, box = chest(rng)
        row = {"patient": f"c{patient}", "slice": index, "mm_per_px": PIXEL_MM}
        for name, image in zip(("pre", "post1", "post2", "post3"), phases, strict=True):
            row[name] = f"c{patient}-{index}-{name}.png"
            Image.fromarray(np.rot90(image, turns).astype(np.uint16)).save(folder / row[name])
        box = (SIDE - np.roll(box, 2)) if turns else box
        rows.append(row | dict(zip(("x0", "y0", "x1", "y1"), box, strict=True)))
    return write_table(folder / "chests.csv", rows)


def chest_exam():
    """One slice, and the centre of its mass."""
    phases, (x0, y0, x1, y1) = chest(np.random.default_rng(1))
    grid = Grid.axial((1, SIDE, SIDE), PIXEL_MM)
    center = grid.to_lps((0, (y0 + y1 - 1) / 2, (x0 + x1 - 1) / 2))
    return DceExam(grid, tuple(Phase(image[None]) for image in phases)), center


def train_with_a_stop(name, table, folder, settings):
    def stop(progress):
        if progress.epoch == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_model(name, table, folder, settings=settings, device="cpu", on_progress=stop)
    events = []
    card = train_model(name, table, folder, settings=settings, device="cpu", on_progress=events.append)
    assert any("Resuming after epoch 1" in one.message for one in events)
    return card


def evaluated(model, table, folder):
    metrics = evaluate_model(model, table, folder, seen="skip", device="cpu")
    with (folder / "predictions.csv").open(encoding="utf-8-sig") as file:
        return metrics, next(csv.reader(file))


def weights(model):
    return safetensors.torch.load_file(model / WEIGHTS)


def test_a_patch_detector_learns_and_hands_its_frozen_layers_to_an_ensemble_that_learns(tmp_path):
    table, source = chest_table(tmp_path), tmp_path / "source"
    card = train_with_a_stop("RD4", table, source, [*SMALL, "epochs=3", "patches_per_class=8"])
    assert (card.whole_slices, card.classes, card.phases, len(card.losses[0])) == (True, 3, 3, 3)
    assert weights(source)["mean"].tolist() == pytest.approx(card.moments[0])
    metrics, headings = evaluated(source, table, tmp_path / "scores")
    assert headings == ["patient", "slice", "x", "y", "score"]
    # A GPU rounds otherwise, which so short a training does not even out.
    assert min(metrics[name] for name in ("study_roc_auc", "pixel_roc_auc")) > (0.9 if GPUS else 0.95)
    assert min(metrics[name] for name in ("study_average_precision", "study_cpm", "average_precision")) > 0.25

    detector, (exam, center) = load_study_detector(source, CPU), chest_exam()
    heat, boxes = detector.heat(exam, otsu_mask(exam.pre.array))
    hot = heat.grid.to_lps(np.argwhere(heat.array >= detector.threshold))
    assert np.linalg.norm(hot.mean(axis=0) - center) < 20
    assert (boxes, detector.info.kind, heat.array.min()) == ((), "resnet", 0)
    with pytest.raises(InputError, match="takes 3 post-contrast phases, and the exam has 2"):
        detector.check(replace(exam, phases=exam.phases[:3]))
    with pytest.raises(InputError, match="axial slices of both breasts"):
        detector.check(replace(exam, grid=Grid.axial(exam.grid.shape, (1, 1, 2.5))))
    with pytest.raises(InputError, match="is a resnet18, and the recipe trains a resnet34"):
        train_model("RA10", table, tmp_path / "target", settings=[f"start={source}"])

    rows = [row | {"birads": 5 if row["patient"] == "p1" else "4a"} for row in make_crop_rows(tmp_path, 50)]
    crops, model = write_table(tmp_path / "crops.csv", rows), tmp_path / "ensemble"
    settings = ["input_px=32", "batch_size=4", "epochs=3", "folds=2", f"start={source}"]
    ensemble = train_with_a_stop("RN18_duke_ft789_normDuke_CL3_TP3", crops, model, settings)
    assert set(card.seen_patients) < set(ensemble.seen_patients)
    assert known_patients(["p1", "p49"], ensemble.seen_patients) == {"p49"}
    before, after = weights(source), weights(model)
    changed = {name for name in before if not torch.equal(before[name], after[f"1.{name}"])}
    assert changed == {name for name in before if name.startswith(("stages.layer4.", "head."))}
    others = write_table(tmp_path / "others.csv", make_crop_rows(tmp_path, 4, "q"))
    metrics, headings = evaluated(model, others, tmp_path / "ensemble scores")
    assert headings[:2] == ["patient", "score"]
    assert [metrics["roc_auc"], *(own["roc_auc"] for own in metrics["per_slice"].values())] == [1] * 6

    loaded, radius = read_ensemble(model), np.hypot(X - 30, Y - 50)[None] / 10
    middle, rim = 60 + 120 * (radius < 0.55), 60 + 120 * ((radius > 0.55) & (radius < 0.9))
    region = lesion_regions((radius < 1).astype(np.uint8), exam.grid)[1]
    scores = []
    for posts in ((middle, rim), (rim, middle)):
        lesion = replace(exam, phases=tuple(Phase(image.astype(np.float32)) for image in (0 * rim, *posts)))
        check_exam(loaded, lesion)
        scores.append(study_malignancy.score_lesion(loaded, lesion, region, CPU)["calibrated_mean"])
    assert scores[0] < 0.5 < scores[1]


def test_cut_outs_serve_two_classes_and_what_cannot_be_served_is_refused_with_its_cause(tmp_path):
    rows = make_rows(tmp_path, slices=1)
    table = write_table(tmp_path / "windows.csv", rows)
    card = train_model("RD6", table, tmp_path / "model", settings=[*SMALL, "epochs=1", "patches_per_class=1"])
    assert (card.whole_slices, card.field_mm, card.phases) == (False, 8 * 20, 2)
    one_phase = write_table(tmp_path / "one.csv", [row | {"post2": ""} for row in rows])
    for name, refused, settings, cause in [
        ("RD20", table, [], "thorax.*RD18"),
        ("RD6", table, ["patch_mm=70"], "No breast patch fits"),
        ("RD6", one_phase, [], "row 2: it has 1 post-contrast phase"),
        ("RD6", chest_table(tmp_path, turns=2), [], "breasts pointing up"),
    ]:
        with pytest.raises(InputError, match=cause):
            train_model(name, refused, tmp_path / "refused", settings=settings)


def test_an_exam_table_trains_a_detector_and_scores_it_by_3d_lesions_and_by_windows(tmp_path):
    _, exam, masks = standard_phantom(pixel_mm=5.0, motion_mm=0.0)
    write_phases(exam, tmp_path / "exam")
    write_volume(tmp_path / "lesions.nii", Volume(masks.lesions, exam.grid))
    rows = [{"patient": name, "id": name, "exam": "exam", "lesions": "lesions.nii"} for name in "abc"]
    table, model = write_table(tmp_path / "exams.csv", rows), tmp_path / "model"
    card = train_model("RD7", table, model, settings=[*SMALL, "epochs=1", "patches_per_class=5"])
    assert (card.whole_slices, card.field_mm, card.phases) == (True, 320, 1)
    metrics, headings = evaluated(model, table, tmp_path / "scores")
    assert (metrics["exams"], metrics["lesions"], headings[2]) == (1, 3, "x_lps_mm")
    assert None not in [metrics[name] for name in ("lesion_cpm", "study_cpm", "study_roc_auc", "pixel_roc_auc")]
    assert evaluated(model, table, tmp_path / "from the cache")[0] == metrics


def test_mosaics_are_padded_with_black_and_keep_the_order_and_ratios_of_the_phases():
    image = np.broadcast_to(np.array([200, 100, 0], np.uint8)[:, None, None], (3, 40, 30))
    samples, settings = Samples([image], [np.array([[0.2, 0.2, 0.8, 0.8]])]), import_ultralytics().utils.DEFAULT_CFG
    for augment in (True, False):
        early, middle, late = SliceDataset(samples, imgsz=64, augment=augment, hyp=settings, data={})[0]["img"].float()
        assert (early.min(), early.max(), late.max()) == (0, 200, 0)
        assert (early - 2 * middle).abs().max() <= 3


WATCHED = """
import json, os, sys
from pathlib import Path

used = []

def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto", "pickle.find_class"):
        used.append(event)
        raise OSError(event)
    if event == "subprocess.Popen" and {"pip", "uv", "curl"} & set(str(arguments[1]).replace("'", " ").split()):
        used.append(event)
        raise OSError(event)

def die(progress):
    if progress.epoch == 2:
        print(json.dumps([used, "ultralytics.utils.callbacks.platform" in sys.modules]), flush=True)
        os._exit(9)

sys.addaudithook(watch)
from breast_dce.workflows.train import train_model
train_model("YD7", Path(sys.argv[1]), Path(sys.argv[2]), settings=sys.argv[3:], device="cpu", on_progress=die)
"""


def test_a_yolo_starts_from_a_folder_stays_offline_survives_a_kill_and_learns(tmp_path):
    # As in COCO's weights, the layers that tell classes do not fit, so nothing is found until they have learnt.
    unfit = {f"model.24.cv3.{level}.2.{part}": torch.zeros(80) for level in range(3) for part in ("weight", "bias")}
    start = weights(STARTERS["starter-yolo"]) | unfit
    safetensors.torch.save_file(start, tmp_path / "model.safetensors")
    table, model, home = chest_table(tmp_path), tmp_path / "model", tmp_path / "home"
    settings = ["architecture=yolov5n", f"start={tmp_path}", "input_px=128", "epochs=14", "learning_rate=0.02"]
    settings += ["batch_size=4", "slices_per_step=4", "mosaic=0", "scale=0.1"]
    home.mkdir()
    # Ultralytics keeps quiet by itself where it sees pytest.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST", "XDG", "GITHUB"))}
    env |= {"HOME": str(home), "USERPROFILE": str(home)}
    command = [sys.executable, "-c", WATCHED, table, model, *settings]
    killed = subprocess.run(command, env=env, cwd=home, capture_output=True, text=True)
    assert (killed.returncode, killed.stderr, json.loads(killed.stdout)) == (9, "", [[], False])
    assert not [*home.rglob("*ltralytics*"), *home.rglob("runs"), *tmp_path.rglob("*.pt"), *tmp_path.rglob("*.cache")]

    events, threads = [], torch.get_num_threads()
    card = train_model("YD7", table, model, settings=settings, device="cpu", on_progress=events.append)
    assert [one.epoch for one in events if one.message.startswith("Epoch")] == list(range(3, 15))
    assert (len(card.losses[0]), torch.get_num_threads()) == (14, threads)
    trained = weights(model)
    for name, frozen in (("model.9.cv2.conv.weight", True), ("model.10.conv.weight", False)):
        assert torch.equal(trained[name], start[name]) == frozen
    metrics, _ = evaluated(model, table, tmp_path / "scores")
    assert min(metrics[name] for name in ("study_average_precision", "average_precision", "pixel_roc_auc")) > 0.7

    exam, center = chest_exam()
    heat, (best, *_) = load_study_detector(model, CPU).heat(exam, otsu_mask(exam.pre.array))
    assert np.mean(best.corners_lps_mm, axis=0) == pytest.approx(center, abs=5)
    assert heat.array[*exam.grid.to_index(center).round().astype(int)] == pytest.approx(best.confidence)
