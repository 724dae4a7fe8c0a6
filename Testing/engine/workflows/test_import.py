import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from breast_dce.cli.main import main
from breast_dce.core.exam import DceExam
from breast_dce.core.grid import bounding_box
from breast_dce.core.review import BreastReview, LesionReview, Review
from breast_dce.io.cohort import read_cohort
from breast_dce.io.load import load_exam
from breast_dce.io.nifti import read_volume
from breast_dce.io.slice_table import read_slice_table
from exams import write_phases
from real_data import truth, unpacked
from results import write_result
from studies import clean, flat, numbered, study, tag

BOXES = "Patient ID,Start Row,End Row,Start Column,End Column,Start Slice,End Slice\n"
CLINICAL = "Information,,,\nPatient ID,Bilateral Information,Tumor Location,Mol Subtype\n,{0=no 1=yes},L=left,\n"


@pytest.fixture
def imported(tmp_path, capsys):
    """Runs the command. Gives the rows by id, and what was printed."""

    def run(source, path, *options, name="cohort.csv"):
        assert main(["import", source, str(path), "-o", str(tmp_path / "made" / name), *map(str, options)]) == 0
        rows = read_cohort(tmp_path / "made" / name) if source != "breastdm" else []
        return {row.id: row for row in rows}, capsys.readouterr().out

    return run


def save(phases, folder, patient, number=1, **attributes):
    tag(phases, PatientID=patient, StudyInstanceUID=f"1.2.{number}", **attributes)
    for index, image in enumerate(flat(phases)):
        (folder / f"s{image.SeriesNumber}").mkdir(parents=True, exist_ok=True)
        image.save_as(folder / f"s{image.SeriesNumber}" / f"{number}-{index}", enforce_file_format=True)


def test_each_study_of_a_tree_becomes_a_row_that_loads_and_the_rest_is_explained(tmp_path, imported, capsys):
    tree = tmp_path / "tree"
    save(study()[:2], tree / "mixed", "007", 1, StudyDate="20210101")
    save(study()[:3], tree / "mixed", "007", 2, StudyDate="20190101")
    save(study(), tmp_path / "loose", "=a/b", 3, StudyDate="20200101")
    shutil.make_archive(tree / "deep" / "packed", "zip", tmp_path / "loose")
    save([phase[:9] + phase[10:] for phase in study()[:2]], tree / "gap", "gap", 4)
    (tree / "bad.zip").write_bytes(b"PK")
    (tree / "deep" / "circle").symlink_to(tree)

    assert main(["import", "dicom", str(tree), "--dry-run", "-o", str(tmp_path / "made" / "cohort.csv")]) == 0
    assert not (tmp_path / "made").exists()
    inventory = capsys.readouterr().out
    for fact in ("3 exam(s) of 2 patient(s)", "axial, 64x44, pre + 2", "lacks 1 of its 20 slices", "not a zip"):
        assert fact in inventory
    assert "Phantom^" not in inventory

    rows, _ = imported("dicom", tree)
    rows = {key.rpartition("-")[0]: row for key, row in rows.items()}
    found = {key: (row.patient, len(load_exam([row.exam], row.selection).phases)) for key, row in rows.items()}
    assert found == {"007-20190101": ("007", 3), "007-20210101": ("007", 2), "=a_b-20200101": ("=a/b", 4)}
    assert rows["=a_b-20200101"].columns["exam"] == "../tree/deep/packed.zip"


@pytest.mark.parametrize("date", ["20190101", "20200101", "20210101"])
def test_an_exam_keeps_its_id_when_another_visit_is_imported(tmp_path, imported, date):
    patient = "a patient id that is too long to fit into the name of a folder"
    save(study()[:2], tmp_path / "tree" / "first", patient, 2, StudyDate="20200101")
    (first,), _ = imported("dicom", tmp_path / "tree")
    save(study()[:2], tmp_path / "tree" / "other", patient, 1, StudyDate=date)
    rows, _ = imported("dicom", tmp_path / "tree", name="both.csv")
    assert len(rows) == 2 and rows[first].exam.name == "first"


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("against_the_normal", [False, True])
def test_a_duke_box_holds_the_pixels_that_its_numbers_name(tmp_path, imported, turned, against_the_normal):
    exam = clean()
    if turned:
        flips = (slice(None), slice(None, None, -1), slice(None, None, -1))
        exam = DceExam(exam.grid.cropped(flips), tuple(replace(p, array=p.array[flips]) for p in exam.phases))
    phases = study(exam)
    for images in phases:
        numbered(images, range(20, 0, -1) if against_the_normal else range(1, 21))
    save(phases, tmp_path / "duke" / "a", "Breast_MRI_001")
    (tmp_path / "Annotation_Boxes.csv").write_text(f"{BOXES}Breast_MRI_001,12,18,10,21,4,7")
    (tmp_path / "Clinical_and_Other_Features.csv").write_text(f"{CLINICAL}Breast_MRI_001,0,R,3")
    row = imported("duke", tmp_path / "duke")[0]["Breast_MRI_001"]

    named = [image.pixel_array[11:18, 9:21] for image in phases[0] if 4 <= image.InstanceNumber <= 7]
    mask, loaded = read_volume(row.lesions), load_exam([row.exam])
    assert mask.grid.matches(loaded.grid)
    assert np.array_equal(loaded.phases[0].array[mask.array > 0], np.ravel(named))
    assert row.columns["side"] == ("left" if turned else "right")
    assert ("other breast" in row.columns.get("import_warnings", "")) == turned


def test_the_studys_rule_leaves_out_bilateral_cancers_and_short_series(tmp_path, imported):
    patients = {"kept": ("NC", 4, 7), "both": (1, 4, 7), "short": (0, 3, 7), "beyond": (0, 4, 21)}
    for number, (patient, (_, phases, _)) in enumerate(patients.items()):
        save(study()[:phases], tmp_path / patient, patient, number)
    boxes = "".join(f"{patient},1,2,1,2,4,{last}\n" for patient, (_, _, last) in patients.items())
    (tmp_path / "Annotation_Boxes.csv").write_text(BOXES + boxes)
    clinical = "".join(f"{patient},{bilateral},,0\n" for patient, (bilateral, _, _) in patients.items())
    (tmp_path / "Clinical_and_Other_Features.csv").write_text(CLINICAL + clinical)
    rows, printed = imported("duke", tmp_path)
    assert list(rows) == ["kept"]
    for reason in ("both: the cancer is bilateral", "short: it has 2 post", "beyond: its box runs from slice '4' to"):
        assert reason in printed
    assert set(imported("duke", tmp_path, "--all", name="all.csv")[0]) == {"kept", "both", "short"}


def test_dukes_published_box_lands_on_the_cancer(imported):
    (row,) = imported("duke", unpacked("duke-153"), "--tables", unpacked("tables"))[0].values()
    mask = read_volume(row.lesions)
    corners = mask.grid.to_lps(np.transpose([(part.start, part.stop - 1) for part in bounding_box(mask.array)]))
    assert np.sort(corners, axis=0) == pytest.approx(np.array(truth("duke-153")["box_lps_mm"]), abs=0.1)
    assert (row.id, row.columns["side"], row.columns["malignancy"]) == ("Breast_MRI_153", "right", "malignant")
    assert row.columns["lesions_complete"] == "no"


def test_mama_mia_gets_its_masks_times_and_columns_from_the_published_table(tmp_path, imported):
    for patient in ("DUKE_002", "DUKE_001", "OTHER_1"):
        for index, path in enumerate(write_phases(clean(), tmp_path / "images" / patient)):
            path.rename(path.with_name(f"{patient.lower()}_{index:04}.nii"))
    (tmp_path / "segmentations" / "expert").mkdir(parents=True)
    (mask := tmp_path / "segmentations" / "expert" / "duke_002.nii.gz").touch()
    (tmp_path / "train_test_splits.csv").write_text("train_split,test_split\nDUKE_001,DUKE_002\nDUKE_005,\n")
    shutil.copy(unpacked("tables") / "MAMA-MIA_clinical_and_imaging_info.xlsx", tmp_path)
    rows, printed = imported("mama-mia", tmp_path)
    (row,) = rows.values()
    assert (row.id, row.lesions.resolve(), row.columns["published_split"]) == ("DUKE_002", mask, "test")
    assert (row.patient, row.columns["split"], row.columns["lesions_complete"]) == ("Breast_MRI_002", "test", "no")
    assert (row.columns["site"], row.columns["tumor_subtype"]) == ("DUKE", "triple_negative")
    assert [phase.time_s for phase in load_exam([row.exam], row.selection).phases] == [None, 0, 123, 246]
    assert "DUKE_001: it has 4 NIfTI file(s), and the table says 5" in printed
    assert "OTHER_1: the clinical table has no such patient" in printed


@pytest.mark.parametrize("with_dukes_table", [False, True])
def test_mama_mia_labels_are_complete_only_where_other_tumours_are_ruled_out(tmp_path, imported, with_dukes_table):
    facts = {"ISPY2_100001": "0,0", "ISPY2_100002": "0,1", "ISPY2_100003": "1,0", "ISPY1_1004": "0,"}
    facts |= {"DUKE_005": "0,0", "DUKE_006": "0,0"}
    columns = "patient_id,dataset,view,num_phases,acquisition_times,breast_density"
    lines = [f"{columns},bilateral_breast_cancer,multifocal_cancer"]
    for patient, cells in facts.items():
        (tmp_path / "images" / patient).mkdir(parents=True)
        (tmp_path / "images" / patient / "0.nii").touch()
        lines.append(f"{patient},{patient.partition('_')[0]},axial,1,,,{cells}")
    (tmp_path / "clinical_and_imaging_info.csv").write_text("\n".join(lines))
    if with_dukes_table:
        headings = "Patient ID,Bilateral Information,Tumor Location,Mol Subtype,Multicentric/Multifocal"
        duke = f"{headings},Contralateral Breast Involvement\nBreast_MRI_005,NC,L,0,0,0\nBreast_MRI_006,0,L,0,0,1"
        (tmp_path / "Clinical_and_Other_Features.csv").write_text(duke)
    rows, printed = imported("mama-mia", tmp_path)
    complete = {row.patient for row in rows.values() if row.columns["lesions_complete"] == "yes"}
    assert complete == ({"ISPY2-100001", "Breast_MRI_005"} if with_dukes_table else {"ISPY2-100001"})
    assert printed.count("train_test_splits was not found") == 1


def test_breastdm_becomes_a_slice_table_with_each_patient_in_one_split(tmp_path, imported):
    mask = np.zeros((20, 30), np.uint8)
    mask[4:9, 10:16] = 255
    for split, patient in (("train", "Be-1801"), ("val", "Ma-1802"), ("test", "Be-1801")):
        for kind, suffix in (("images", "jpg"), ("labels", "png")):
            for sequence in ("VIBRANT", "VIBRANT+C2", "SUB2"):
                (folder := tmp_path / "seg" / split / kind / f"BreaDM-{patient}" / sequence).mkdir(parents=True)
                Image.fromarray(mask).save(folder / f"p-032.{suffix}")
    assert "test/BreaDM-Be-1801: the patient is also in train" in imported("breastdm", tmp_path)[1]
    rows = read_slice_table(tmp_path / "made" / "cohort.csv")
    labels = [(row.columns["malignancy"], row.columns["split"]) for row in rows]
    assert labels == [("benign", "train"), ("malignant", "validation")]
    assert (rows[0].box_px, list(rows[0].images)) == ((10, 4, 16, 9), ["pre", "post2", "sub2"])


def test_only_what_a_reader_has_settled_becomes_a_label(tmp_path, imported):
    out, rejected = tmp_path / "out", LesionReview("rejected")
    cancer = LesionReview("accepted", birads="4C", pathology="invasive carcinoma")
    breasts = {"right": BreastReview("4A", "mild", "b"), "left": BreastReview("1", "marked")}
    write_result(out / "judged", Review({1: cancer, 2: rejected, 3: LesionReview("accepted")}, breasts))
    write_result(out / "clear", Review(dict.fromkeys((1, 2, 3), rejected)))
    write_result(out / "other editor", keep=[2])
    write_result(out / "half", Review({1: cancer}))
    write_result(out / "graded", Review(breasts={"left": BreastReview(bpe="mild")}))
    write_result(out / "unread")
    with (out / "summary.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "patient", "site"), ("judged", "007", "Oslo")])

    rows, printed = imported("results", out)
    shutil.rmtree(out)
    graded = rows.pop("graded")
    assert graded.lesions is None and [graded.columns[f"bpe{end}"] for end in ("", "_right", "_left")] == [
        "mild",
        "",
        "mild",
    ]
    labels = {key: np.unique(read_volume(row.lesions).array).tolist() for key, row in rows.items()}
    assert labels == {"clear": [0], "judged": [0, 1, 3], "other editor": [0, 2]}
    judged = rows["judged"]
    stated = [judged.columns[name] for name in ("patient", "site", "malignancy", "birads", "bpe", "density")]
    assert stated == ["007", "Oslo", "malignant", "4C", "marked", "b"]
    assert [judged.columns[name] for name in ("bpe_right", "bpe_left", "density_right")] == ["mild", "marked", "b"]
    assert rows["clear"].columns["malignancy"] == ""
    exam = load_exam([judged.exam], judged.selection)
    assert [phase.time_s for phase in exam.phases] == [None, 0, 120, 240]
    assert exam.grid.matches(read_volume(judged.lesions).grid)
    for reason in ("half: lesion 2, 3 is neither", "graded: Grades only, since no reader", "unread: no reader"):
        assert reason in printed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("dicom . -o new.csv", "no MR image"),
        ("dicom gone -o new.csv", "no folder"),
        ("dicom .", "--dry-run"),
        ("dicom . -o new.xlsx", "written as CSV"),
        ("dicom . -o mine.csv", "may hold your own changes"),
        ("duke . -o new.csv --tables .", "Annotation_Boxes"),
        ("mama-mia . -o new.csv", "images/DUKE_001"),
        ("breastdm . -o new.csv", "seg/train"),
        ("results . -o new.csv", "no result folder"),
    ],
)
def test_an_import_that_cannot_work_is_refused_and_writes_nothing(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.csv").write_text("mine")
    assert main(["import", *arguments.split()]) == 2
    assert cause in capsys.readouterr().err
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("mine.csv", "mine")]
