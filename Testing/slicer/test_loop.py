"""From DICOM files to a fine-tuned detector, with no script between the steps."""

import csv
import json
import subprocess
import sys

import numpy as np

from breast_dce.cli.main import main
from breast_dce.io.cohort import read_cohort
from breast_dce.io.nifti import read_volume
from breast_dce.phantom import PhantomSpec, make_phantom
from breast_dce.phantom.dicom import dicom_series
from slicer_host.checks import MIP, WASHOUT

SPLITS = {"P1": "train", "P2": "validation", "P3": "test"}


def in_one_process(*commands):
    """Away from the host, whose OpenGL and torch's training do not go together. torch is imported only once."""
    script = "import json, sys; from breast_dce.cli.main import main; sys.exit(any(map(main, json.loads(sys.argv[1]))))"
    subprocess.run([sys.executable, "-c", script, json.dumps([command.split() for command in commands])], check=True)


def fill_column(table, column, value):
    with table.open(newline="", encoding="utf-8-sig") as file:
        rows = [row | {column: value(row)} for row in csv.DictReader(file)]
    with table.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])


def read_all(reader, campaign, name, percent):
    """Each reader rejects every proposal but the cancer's, adds that if it is missing, and outlines it their way."""
    reader.join(campaign, name)
    while case := reader.case:
        for row in range(len(case.lesions)):
            reader.click_cell("lesionTable", row, 1)
            reader.press("A" if np.linalg.norm(case.lesions[case.selected].center_lps_mm - WASHOUT) < 10 else "X")
        reader.wait()
        if not case.findings.lesions:
            reader.press("G")
        reader.drag(MIP, WASHOUT)
        reader.slide("thresholdSlider", percent)
        reader.go_to(4)
        reader.pick("rightBpeCombo", "mild")
        reader.press("D")
        reader.wait()
        assert reader.text("problemLabel") == ""
    reader.click("leaveCampaignButton")


def test_a_cohort_is_imported_analysed_read_twice_settled_and_trained_on(reader, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, patient in enumerate(SPLITS):
        (folder := tmp_path / "studies" / patient).mkdir(parents=True)
        exam = make_phantom(PhantomSpec(plane="sagittal", pixel_mm=3, posts=2, motion_mm=1, seed=seed)).exam
        for image in (image for series in dicom_series(exam) for image in series):
            image.PatientID = patient
            image.save_as(folder / f"{image.SOPInstanceUID}.dcm", enforce_file_format=True)
    assert main(["import", "dicom", "studies", "-o", "cohort.csv"]) == 0
    fill_column(tmp_path / "cohort.csv", "split", lambda row: SPLITS[row["patient"]])
    assert main(["batch", "cohort.csv", "-o", "results", "--workers", "1"]) == 0
    assert main(["campaign", "results", "-o", "campaign"]) == 0

    read_all(reader, tmp_path / "campaign", "anna", 45)
    read_all(reader, tmp_path / "campaign", "ben", 92)
    assert main(["agreement", "campaign", "-o", "agreement"]) == 0
    summary = json.loads((tmp_path / "agreement" / "agreement.json").read_text())
    assert summary["disagreements"] == {"open": 3} and 0 < summary["pairs"][0]["dice"]["value"] < 0.7
    fill_column(tmp_path / "agreement" / "disagreements.csv", "decision", lambda row: "anna")
    assert main(["agreement", "campaign", "-o", "agreement"]) == 0
    assert main(["import", "results", "agreement/consensus", "-o", "read.csv"]) == 0
    rows = read_cohort(tmp_path / "read.csv")
    assert {row.patient: row.columns["split"] for row in rows} == SPLITS
    for row in rows:
        mask = read_volume(row.lesions)
        assert np.linalg.norm(mask.grid.to_lps(np.argwhere(mask.array).mean(axis=0)) - WASHOUT) < 4

    lines = (tmp_path / "read.csv").read_text("utf-8-sig").splitlines()
    (tmp_path / "test.csv").write_text("\n".join(line for line in lines if line.startswith(("id,", "P3-"))))
    in_one_process(
        "train resnet-detector read.csv -o tuned --set start=starter-resnet --set epochs=1",
        "evaluate starter-resnet test.csv -o old",
        "evaluate tuned test.csv -o new",
    )
    old, new = (json.loads((tmp_path / name / "metrics.json").read_text()) for name in ("old", "new"))
    assert old["model"]["sha256"] != new["model"]["sha256"] and new["seen_patients_scored"] == 0
    assert old["lesions"] == new["lesions"] == 1 and new["lesion_sensitivity"] >= old["lesion_sensitivity"] > 0
