"""What models say, in the panel. The weights here are random, and their figures mean nothing."""

import os
import subprocess
import sys

import numpy as np
import pytest

from breast_dce import read_analysis
from breast_dce.core.grid import Volume
from breast_dce.core.result import ModelInfo, Predictions
from breast_dce.io.annotation import write_seg_nrrd
from breast_dce.io.result_folder.predictions import write_predictions
from breast_dce.measure.findings import measure_findings
from breast_dce.measure.predictions import tissue_key
from breast_dce.workflows import corrections
from results import write_result
from slicer_host.application import CHECKOUT
from slicer_host.checks import SUB, WASHOUT, coloured, figures, in_scene, select


@pytest.fixture
def folder(tmp_path):
    write_result(tmp_path / "result", pixel_mm=2.5)
    return tmp_path / "result"


def test_an_added_malignancy_model_is_used_at_once_and_asked_again_after_an_edit(folder, reader, tmp_path):
    script = "import pathlib, sys, test_predictions as made; made.malignancy_model(pathlib.Path(sys.argv[1]))"
    tests = CHECKOUT / "Testing" / "engine"
    environment = os.environ | {"PYTHONPATH": str(tests)}
    subprocess.run(
        [sys.executable, "-c", script, tmp_path / "mine"], cwd=tests / "workflows", env=environment, check=True
    )
    reader.open_folder(folder)
    reader.go_to(1)
    reader.click("advancedFold")
    reader.click("modelButton", answer=str(tmp_path / "mine"))
    reader.click("advancedFold")
    reader.wait()
    reader.go_to(3)
    lesion = select(reader, WASHOUT)
    first = lesion.malignancy
    assert f"malignancy {first.probability:.2f} ± {first.spread:.2f}" in reader.text("detailsLabel")
    assert "nobody <at all>" in reader.text("detailsLabel")

    reader.slide("thresholdSlider", 85)
    assert "No probability of malignancy. Asking mine" in reader.text("detailsLabel")
    reader.until(lambda: reader.logic.predicting.running)
    reader.press("A")
    reader.wait()
    second = reader.case.lesions[lesion.id].malignancy.probability
    assert second not in (None, first.probability) and reader.text("problemLabel") == ""
    assert figures(folder).items() >= reader.case.findings.as_json().items()


def test_a_graders_classes_and_a_scale_are_shown_with_their_source(folder, reader):
    analysis = read_analysis(folder)
    findings, shares = measure_findings(analysis), {"minimal": 0.1, "mild": 0.2, "moderate": 0.6, "marked": 0.1}
    kinds = {"bpe-grader": "our grader", "density-scale": "our scale"}
    predictions = Predictions(
        models=tuple(ModelInfo(kind, name, "0" * 64, "nobody") for kind, name in kinds.items()),
        folders=kinds,
        grades={"bpe": {"right": shares, "left": shares}},
        tissue_key=tissue_key(analysis, findings.density, findings.bpe),
        cut_offs={"density": [1, 2, 3]},
    )
    write_predictions(folder, predictions)
    reader.open_folder(folder)
    assert "by a model\nGrader: minimal 0.10, mild 0.20, moderate 0.60" in reader.text("rightBpeLabel")
    assert "by the site's scale" in reader.text("leftDensityLabel")
    assert all(f"{name}, trained on nobody" in reader.text("tissueLabel") for name in kinds.values())


def test_the_tissue_overlays_the_slabs_and_the_asymmetry_follow_an_edit(folder, reader):
    def seen():
        pictures = [reader.find(f"{side}MiddleSlab").pixmap().toImage() for side in ("right", "left")]
        return coloured(reader.view(SUB))[:, : reader.view(SUB).width() // 2].sum(), *pictures

    reader.open_folder(folder)
    reader.go_to(4)
    reader.click("slabFold")
    reader.pick("overlayCombo", "FGT mask")
    session, text = reader.case.session, reader.text("tissueLabel")
    painted, right, left = seen()
    box = (slice(0, session.grid.shape[0]), slice(0, session.grid.shape[1]), slice(0, 30))
    for mask in ("fgt", "breast"):
        reader.case.act(corrections.redraw, mask, box, 0 * session.masks[mask][box])
    reader.wait()
    assert seen()[0] < painted and seen()[1] != right and seen()[2] == left and not left.isNull()
    assert f"FGT: {abs(session.findings.fgt_asymmetry_points):.1f} points" in reader.text("tissueLabel") != text
    reader.pick("overlayCombo", "BPE map")
    volume = reader.case.overlays.volumes["bpe"].GetImageData()
    counted = np.count_nonzero(np.asarray(volume.GetPointData().GetScalars()))
    enhancing_ml = sum(grade.enhancing_ml for grade in session.findings.bpe.values())
    assert counted * session.grid.voxel_ml == pytest.approx(enhancing_ml, abs=0.02)
    reader.click("slabFold")


def test_outlines_from_another_program_become_lesions(folder, reader, tmp_path):
    reader.open_folder(folder)
    session = reader.case.session
    before = in_scene(reader.case, "lesions")
    labels = ((before == 1) & np.roll(before == 1, 2, axis=2)) + 2 * (session.masks["breast"] == 2)
    labels[0, 0, :2] = 3
    names = {1: "Tumour", 2: "Breast", 3: "Tumour bed"}
    write_seg_nrrd(tmp_path / "mine.seg.nrrd", Volume(labels.astype(np.uint8), session.grid), names)
    (tmp_path / "notes.dcm").write_text("no outline")
    reader.click("importButton", answer=[str(tmp_path / "notes.dcm")])
    assert "not a whole DICOM SEG" in reader.text("problemLabel")
    reader.host.dialogs.answers += [[str(tmp_path / "mine.seg.nrrd")], False]
    reader.click("importButton")
    reader.wait()
    assert "Tumour bed" in reader.host.dialogs.questions[-1]
    said = reader.text("noticeLabel")
    assert "'Tumour' became lesion 1" in said and "lesion mask: segment 'Breast', segment 'Tumour bed'" in said
    assert np.array_equal(in_scene(reader.case, "lesions"), np.where(before == 1, labels == 1, before))
    assert reader.case.selected == 1 and session.review.lesion(1).status == "accepted"
