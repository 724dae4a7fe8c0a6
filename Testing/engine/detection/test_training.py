"""The recipe ``candidate-classifier``, on phantoms."""

import numpy as np
import pytest

import breast_dce
from breast_dce.core.candidates import KINDS
from breast_dce.core.grid import Volume
from breast_dce.detection.training.examples import Finder
from breast_dce.detection.training.sources import Source
from breast_dce.imaging.resample import CPU
from breast_dce.inference.heatmaps import load_detectors
from breast_dce.io.nifti import write_volume
from breast_dce.phantom import PhantomLesion
from breast_dce.workflows.train import train_model
from exams import find_anatomy, standard_phantom, starter_segmenter, write_phases
from slice_tables import write_table

QUICK = ["epochs=1", "batch=16", "copies_per_exam=1", "phantoms=0", "learning_rate=0.0001"]


def phantom(index):
    lesions = (PhantomLesion((-90.0, -55.0 + 3 * index, 8.0), 22.0, "washout"),)
    return standard_phantom(pixel_mm=2.5, posts=2, motion_mm=0.0, lesions=lesions, seed=index)[1:]


def test_a_model_is_trained_scored_on_the_held_out_patient_and_used(tmp_path):
    rows = []
    for index, split in enumerate(("train", "test")):
        exam, masks = phantom(index)
        write_phases(exam, tmp_path / f"e{index}")
        write_volume(tmp_path / f"l{index}.nii", Volume(masks.lesions, exam.grid))
        rows.append({"patient": f"p{index}", "exam": f"e{index}", "lesions": f"l{index}.nii", "split": split})
    table = write_table(tmp_path / "exams.csv", [row | {"use_times": "0,120"} for row in rows])
    held_out = train_model("candidate-classifier", table, tmp_path / "model", settings=QUICK).held_out
    assert (held_out["patients"], held_out["lesions"], held_out["lesion_sensitivity"]) == (1, 1, 1)

    findings = breast_dce.analyze(tmp_path / "e1", tmp_path / "out", models=[tmp_path / "model"])
    assert findings.lesions[0].center_lps_mm == pytest.approx((-90, -52, 8), abs=4)
    names = [info.name for info in breast_dce.read_analysis(tmp_path / "out").models]
    assert "model" in names and "starter-candidates" not in names


def test_a_mark_that_the_reader_rejected_is_taught_as_no_lesion():
    exam, masks = phantom(0)
    finder, anatomy = Finder(starter_segmenter(), load_detectors((), CPU)), find_anatomy(exam)

    def taught(lesions, **how):
        *_, allowed = finder.examples(Source(exam, anatomy, lesions, **how), 0, [], np.random.default_rng(0))
        return allowed[:, KINDS.index("lesion")]

    accepted, rejected = taught(masks.lesions != 0), taught(np.zeros(exam.grid.shape, bool))
    assert accepted.any() and not rejected.any() and len(rejected) >= len(accepted)
    assert taught(masks.lesions != 0, is_complete=False).all()
