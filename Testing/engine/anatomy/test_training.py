"""The recipe ``anatomy-segmenter``, on phantoms."""

import json

import numpy as np
import pytest

import breast_dce
from breast_dce.anatomy.training.phantoms import labelled_phantom
from breast_dce.core.errors import InputError
from breast_dce.core.grid import Volume
from breast_dce.io.nifti import write_volume
from breast_dce.networks.model_folder import CARD
from breast_dce.workflows.evaluate import evaluate_model
from breast_dce.workflows.train import train_model
from exams import standard_phantom, write_phases
from slice_tables import write_table

QUICK = ["epochs=1", "steps_per_epoch=2", "samples_per_step=1", "crop=0.5", "phantoms=0"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("scans")


@pytest.fixture(scope="module")
def rows(folder):
    for index in range(2):
        image, labels = labelled_phantom(np.random.default_rng(index), 2.5)
        write_volume(folder / f"t1-{index}.nii", image)
        write_volume(folder / f"tissues-{index}.nii", Volume(labels, image.grid))
    write_volume(folder / "fractions.nii", Volume(labels / np.float32(3), image.grid))
    write_volume(folder / "air.nii", Volume(np.zeros_like(labels), image.grid))
    return [
        {"patient": f"p{index}", "exam": f"t1-{index}.nii", "tissues": f"tissues-{index}.nii", "split": split}
        for index, split in enumerate(("train", "test"))
    ]


@pytest.fixture(scope="module")
def model(folder, rows):
    train_model("anatomy-segmenter", write_table(folder / "exams.csv", rows), folder / "model", settings=QUICK)
    return folder / "model"


def test_the_card_gives_the_figures_of_the_held_out_patient_and_evaluation_repeats_them(model, folder, rows, tmp_path):
    held_out = json.loads((model / CARD).read_text())["held_out"]
    assert held_out["patients"] == 1 and held_out["breast_dice"] > 0.85
    metrics = evaluate_model(model, write_table(folder / "test.csv", rows[1:]), tmp_path / "out")
    assert metrics["breast_dice"] == pytest.approx(held_out["breast_dice"], abs=0.005)


def test_an_analysis_uses_the_model_and_names_it(model, tmp_path):
    paths = write_phases(standard_phantom(pixel_mm=4.0)[1], tmp_path / "in")
    breast_dce.analyze(paths, tmp_path / "out", models=[model])
    names = [info.name for info in breast_dce.read_analysis(tmp_path / "out").models]
    assert "model" in names and "starter-anatomy" not in names


@pytest.mark.parametrize(
    ("name", "reason"),
    [("fractions.nii", "whole numbers"), ("air.nii", "shows no breast"), ("missing.nii", "no tissue map")],
)
def test_a_map_that_cannot_teach_is_refused_with_its_cause(folder, rows, tmp_path, name, reason):
    table = write_table(folder / "bad.csv", [rows[0] | {"tissues": name}, rows[1]])
    with pytest.raises(InputError, match=reason):
        train_model("anatomy-segmenter", table, tmp_path / "model", settings=QUICK)
    assert not (tmp_path / "model").exists()
