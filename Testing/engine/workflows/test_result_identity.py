import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

import breast_dce
from breast_dce import InputError
from breast_dce.cli.main import main
from breast_dce.io.masks.paths import MaskPaths
from breast_dce.io.nifti import read_volume
from breast_dce.io.result_folder import layout
from breast_dce.io.result_folder.identity import is_same_study
from breast_dce.io.result_folder.saving import report_is_current
from breast_dce.io.selection import Selection
from breast_dce.io.staging import staged
from breast_dce.phantom import PhantomSpec, make_phantom
from breast_dce.workflows import corrections
from breast_dce.workflows.batch.exam import Request, Settings, update_result
from breast_dce.workflows.session import Session
from exams import write_phases
from mask_files import nifti
from results import contents

SETTINGS = Settings("none", (), "", "cpu")
LONG_AGO = (10**18, 10**18)


def update(root, exam="anna", patient="anna", **masks):
    """What a batch's worker does for the row with the id 'one'."""
    request = Request(root / exam, root / "out" / "one", Selection(), MaskPaths(**masks), {"patient": patient})
    return update_result(request, SETTINGS)


def fingerprint(folder):
    return layout.read_record(folder)["fingerprint"]


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    """Two exams whose files have the same names, sizes and times."""
    root = tmp_path_factory.mktemp("identity")
    for seed, name in enumerate(("anna", "berta")):
        exam = make_phantom(PhantomSpec(plane="sagittal", side="left", pixel_mm=3.0, posts=1, seed=seed)).exam
        for path in write_phases(exam, root / name):
            os.utime(path, ns=LONG_AGO)
    assert update(root).action == "analysed"
    breast_dce.analyze(root / "berta", root / "bertas", register="none")
    return root


@pytest.fixture
def root(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "moved")


@pytest.fixture
def folder(root):
    return root / "out" / "one"


def edit(folder, label, name="lesions.nii.gz"):
    lesions = read_volume(folder / "automatic" / "lesions.nii.gz")
    os.utime(nifti(folder / name, (lesions.array == 1) * np.uint8(label), lesions.grid), ns=LONG_AGO)


def put_in_bertas_result(root, folder):
    with staged(folder) as stage:
        shutil.copytree(root / "bertas", stage, dirs_exist_ok=True)


def test_another_exams_result_is_replaced_only_when_asked(root, folder):
    before = contents(folder)
    command = ["analyze", str(root / "berta"), "-o", str(folder), "--register", "none"]
    assert main(command) == 2 and contents(folder) == before
    assert main([*command, "--overwrite"]) == 0 and fingerprint(folder) == fingerprint(root / "bertas")
    edit(folder, 7)
    with pytest.raises(InputError, match="edited masks"):
        breast_dce.analyze(root / "anna", folder, overwrite=True)


def test_only_a_study_that_names_itself_is_known_again_with_other_series():
    exam, named = make_phantom(PhantomSpec(pixel_mm=8.0, posts=0)).exam, {"PatientID": "1", "StudyInstanceUID": "1.2"}
    assert is_same_study({"origin": named}, replace(exam, origin=named))
    assert not is_same_study({"origin": named}, replace(exam, origin=named | {"PatientID": "2"}))
    assert not is_same_study({"origin": {}}, replace(exam, origin={}))


@pytest.mark.parametrize("job", ["measure", "analyze"])
def test_a_run_that_another_exams_analysis_overtakes_changes_nothing(root, folder, job):
    def overtake(step):
        if step.stage == "report" and not step.file:
            put_in_bertas_result(root, folder)

    with pytest.raises(InputError, match=r"analysed again meanwhile|another exam"):
        if job == "measure":
            breast_dce.remeasure(folder, on_progress=overtake)
        else:
            breast_dce.analyze(root / "anna", folder, register="none", on_progress=overtake)
    assert contents(root / "bertas").items() <= contents(folder).items() and not list(folder.glob(".*"))


def test_measurements_of_a_mask_that_was_edited_meanwhile_are_not_written(folder):
    with pytest.raises(InputError, match="edited while"):
        breast_dce.remeasure(folder, on_progress=lambda step: step.stage == "report" and edit(folder, 7))
    assert not report_is_current(folder)


def test_an_open_review_is_not_saved_into_another_exams_result(root, folder):
    session = Session(folder)
    corrections.assess_lesion(session, 1, status="accepted")
    put_in_bertas_result(root, folder)
    with pytest.raises(InputError, match="another exam"):
        session.save()
    assert not (folder / "review.json").exists()


def test_a_deleted_mask_and_one_under_another_name_are_named(folder, capsys):
    edit(folder, 7, "lesions (1).nii.gz")
    (folder / "lesions.nii.gz").unlink()
    assert main(["measure", str(folder)]) == 0
    printed = capsys.readouterr().out
    assert "lesions.nii.gz is missing" in printed and "Not measured: lesions (1).nii.gz" in printed
    (folder / "lesions (1).nii.gz").rename(folder / "Lesions.nii.gz")
    findings = breast_dce.remeasure(folder)
    assert [lesion.id for lesion in findings.lesions] == [7] and "missing" not in " ".join(findings.warnings)


def test_a_batch_measures_each_edit_whatever_its_file_time(root, folder):
    assert update(root).action == "kept"
    for label in (7, 8):
        edit(folder, label)
        assert [update(root).action for _ in range(2)] == ["measured", "kept"]
        assert layout.read_json(folder / "result.json")["lesions"][0]["id"] == label
    shutil.copy2(folder / "automatic" / "lesions.nii.gz", folder)
    assert update(root).action == "measured"


@pytest.mark.parametrize("swap", ["row", "files"])
def test_a_batch_tells_exams_apart_that_have_the_same_names_sizes_and_times(root, folder, swap):
    assert update(root).action == "kept"
    if swap == "files":
        shutil.copytree(root / "berta", root / "anna", dirs_exist_ok=True)
    assert update(root, "berta" if swap == "row" else "anna").action == "analysed"
    assert fingerprint(folder) == fingerprint(root / "bertas")


def test_a_batch_gives_no_id_to_another_patient_and_keeps_whose_edits_they_are(root, folder):
    assert "another patient" in update(root, "berta", "berta").reason
    edit(folder, 7)
    (root / "out" / "summary.csv").write_text("id,patient,status\none,berta,failed\n")
    assert main(["import", "results", str(root / "out"), "-o", str(root / "read.csv")]) == 0
    assert "one,anna," in (root / "read.csv").read_text()


def test_another_exam_in_a_batchs_folder_is_never_listed_under_the_first(root, folder, first_run, capsys):
    put_in_bertas_result(root, folder)
    edit(folder, 7, "lesions.nii")
    (root / "out" / "summary.csv").write_text("id,patient,status\none,anna,done\n")
    assert main(["campaign", str(root / "out"), "-o", str(root / "campaign")]) == 2
    assert main(["import", "results", str(root / "out"), "--dry-run"]) == 2
    assert capsys.readouterr().err.count("another exam than the batch") == 2
    assert "edited masks" in update(root).reason
    (folder / "lesions.nii").unlink()
    assert update(root).action == "analysed" and fingerprint(folder) == fingerprint(first_run / "out" / "one")


def test_a_batch_follows_the_content_of_a_given_mask(root, folder):
    for label, action in ((3, "analysed"), (3, "kept"), (4, "analysed")):
        edit(root / "bertas", label, "mask.nii")
        assert update(root, lesions=root / "bertas" / "mask.nii").action == action
        assert [lesion["id"] for lesion in layout.read_json(folder / "result.json")["lesions"]] == [label]


def test_a_killed_export_does_not_stop_the_next(folder, tmp_path):
    written = breast_dce.export(folder, tmp_path / "out")
    (tmp_path / "out" / ".ready").mkdir()
    for name in written[1:]:
        (tmp_path / "out" / name).rename(tmp_path / "out" / ".ready" / name)
    assert (
        breast_dce.export(folder, tmp_path / "out") == written == sorted(p.name for p in (tmp_path / "out").iterdir())
    )
