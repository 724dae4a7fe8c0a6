"""The plumbing of models' predictions. The weights here are random, and what they say means nothing."""

import json
import shutil

import numpy as np
import pytest
import torch
from torch import nn

import breast_dce
from breast_dce import InputError
from breast_dce.cli.main import main
from breast_dce.core.grid import Volume
from breast_dce.io.nifti import read_volume, write_volume
from breast_dce.measure.findings import measure_findings
from breast_dce.networks.malignancy import CROP_INPUTS, CropClassifier, MalignancyCard
from breast_dce.networks.model_folder import MALIGNANCY, save_model
from breast_dce.phantom import PhantomSpec, make_phantom
from breast_dce.workflows import engine
from breast_dce.workflows.predict import predict_again
from devices import GPUS
from exams import write_phases


def malignancy_model(folder, seed=0, phases=2, size_unit="mm"):
    torch.manual_seed(seed)
    card = MalignancyCard(
        task=MALIGNANCY,
        architecture="resnet18",
        inputs=CROP_INPUTS,
        trained_on="nobody <at all>",
        seen_patients=[],
        stages=1,
        phases=phases,
        size_unit=size_unit,
        temperatures=[1.0, 2.0],
    )
    folder.mkdir(exist_ok=True)
    save_model(nn.ModuleList(CropClassifier("resnet18", 1, phases) for _ in range(2)), card, folder)
    return folder


@pytest.fixture(scope="module")
def exam(tmp_path_factory):
    spec = PhantomSpec(plane="sagittal", side="left", pixel_mm=2, posts=2)
    return write_phases(make_phantom(spec).exam, tmp_path_factory.mktemp("exam") / "files")


@pytest.fixture(scope="module")
def plain(exam):
    breast_dce.analyze(exam, folder := exam[0].parents[1] / "plain")
    return folder


@pytest.fixture
def scored(plain, tmp_path):
    folder = shutil.copytree(plain, tmp_path / "result")
    return folder, probabilities(breast_dce.remeasure(folder, models=[malignancy_model(tmp_path / "model")]))


def probabilities(findings):
    return {lesion.id: lesion.malignancy.probability for lesion in findings.lesions}


def shrink_first_lesion(folder):
    lesions = read_volume(folder / "lesions.nii.gz")
    _, rows, _ = np.nonzero(lesions.array == 1)
    upper = lesions.array[:, : int(rows.mean())]
    upper[upper == 1] = 0
    write_volume(folder / "lesions.nii.gz", Volume(lesions.array, lesions.grid))


def test_analyze_gives_each_lesion_a_probability_with_its_spread_and_origin(exam, scored, tmp_path):
    folder, later = scored
    assert main(["analyze", *map(str, exam), "-o", str(folder), "--model", str(tmp_path / "model")]) == 0
    result = json.loads((folder / "result.json").read_text())
    assert len(result["lesions"]) >= 2
    for lesion in result["lesions"]:
        assert lesion["malignancy"]["probability"] == pytest.approx(later[lesion["id"]], abs=1e-4)
        assert lesion["malignancy"]["spread"] > 0 and "probability" not in lesion["unknown"]
    assert {model["kind"]: model["trained_on"] for model in result["models"]}["malignancy"] == "nobody <at all>"
    assert "nobody &lt;at all&gt;" in (folder / "report.html").read_text(encoding="utf-8")

    assert set(probabilities(breast_dce.analyze(exam, folder)).values()) == {None}
    assert not (folder / "predictions.json").exists()


def test_an_edit_takes_away_that_lesions_probability_until_it_is_scored_again(scored):
    folder, before = scored
    shrink_first_lesion(folder)
    assert probabilities(measure_findings(breast_dce.read_analysis(folder))) == before | {1: None}
    predict_again(folder)
    after = probabilities(measure_findings(breast_dce.read_analysis(folder)))
    assert after[1] not in (None, before[1]) and after[2] == before[2]
    assert probabilities(breast_dce.remeasure(folder)) == after


@pytest.mark.parametrize("fate", ["deleted", "trained anew"])
def test_without_the_same_model_an_edited_lesion_stays_unknown(scored, fate, tmp_path):
    folder, before = scored
    shutil.rmtree(tmp_path / "model") if fate == "deleted" else malignancy_model(tmp_path / "model", seed=1)
    shrink_first_lesion(folder)
    findings = breast_dce.remeasure(folder)
    assert probabilities(findings) == before | {1: None}
    assert "has not seen" in next(lesion for lesion in findings.lesions if lesion.id == 1).unknown["probability"]


@pytest.mark.parametrize(("card", "cause"), [({"phases": 8}, "takes 8 post"), ({"size_unit": "px"}, "in pixels")])
def test_a_model_whose_inputs_the_exam_lacks_is_refused(exam, plain, card, cause, tmp_path):
    model = malignancy_model(tmp_path / "model", **card)
    with pytest.raises(InputError, match=cause):
        breast_dce.analyze(exam, tmp_path / "result", models=model)
    with pytest.raises(InputError, match=cause):
        breast_dce.remeasure(plain, models=[model])
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_measure_refuses_a_detector_and_two_models_of_a_kind(plain, tmp_path):
    with pytest.raises(InputError, match="new analysis"):
        breast_dce.remeasure(plain, models=["starter-resnet"])
    with pytest.raises(InputError, match="both malignancy"):
        breast_dce.remeasure(plain, models=[malignancy_model(tmp_path / str(seed), seed) for seed in (0, 1)])


def test_registration_goes_on_from_the_same_phase_when_memory_runs_out(exam, plain, tmp_path, monkeypatch):
    real, calls = engine.register_phases, []

    def failing_once(exam, *arguments):
        calls.append(len(exam.posts))
        for index, outcome in enumerate(real(exam, *arguments)):
            if index == 1:
                raise torch.OutOfMemoryError
            yield outcome

    monkeypatch.setattr(engine, "register_phases", failing_once)
    findings = breast_dce.analyze(exam, tmp_path / "result")
    assert calls == [2, 1] and "The GPU ran out of memory, so registration ran on the CPU." in findings.warnings
    resumed, whole = (read_volume(folder / "phase-2.nii").array for folder in (tmp_path / "result", plain))
    assert np.linalg.norm(resumed - whole) < 1e-3 * np.linalg.norm(whole)
    if not GPUS:  # Else the two come from different devices.
        assert (tmp_path / "result" / "phase-2.nii").read_bytes() == (plain / "phase-2.nii").read_bytes()
