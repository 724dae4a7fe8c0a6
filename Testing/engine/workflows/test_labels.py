import csv

import pytest

from breast_dce.cli.labels import labels
from breast_dce.core.errors import InputError
from breast_dce.io.cohort import read_cohort
from breast_dce.io.grades import read_grades
from breast_dce.io.report_text.source import MAX_REPORT_CHARACTERS

REPORT = (
    "Patient: Ann Quillfeather\nFINDINGS: BPE is mild on the right and marked on the left.\nExtreme FGT.\nBI-RADS 4"
)


def table(folder, *rows):
    rows = [{"patient": f"p{number}", "exam": f"exams/e{number}"} | row for number, row in enumerate(rows)]
    with (folder / "cohort.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list({name: None for row in rows for name in row}))
        writer.writeheader()
        writer.writerows(rows)
    return folder / "cohort.csv"


def labelled(cohort, name="new.csv", **options):
    labels(cohort, output=cohort.parent / name, **options)
    return [row.columns for row in read_cohort(cohort.parent / name)]


def test_a_file_and_a_cell_give_the_same_labels_in_the_columns_that_training_reads(tmp_path):
    (tmp_path / "ann q.txt").write_text(REPORT, encoding="utf-8-sig", newline="\r\n")
    cohort = table(
        tmp_path,
        {"report": "ann q.txt", "pathology_report": "Left breast, core: DCIS."},
        {"report": REPORT, "pathology_report": "Radial scar."},
        {"report": "N/A"},
    )
    first, second, third = labelled(cohort)
    for row in (first, second):
        assert [row[name] for name in ("bpe", "bpe_right", "density", "birads")] == ["marked", "mild", "d", "4"]
        assert row["bpe_report_phrase"] == "bpe is mild on the right and marked on the left"
    assert (first["malignancy"], first["malignancy_left"]) == ("malignant", "malignant")
    assert (second["pathology"], second["malignancy"]) == ("high-risk", "")
    assert (third["bpe_report_note"], third["pathology_report_note"]) == ("not stated", "no report")
    new = tmp_path / "new.csv"
    assert read_grades(new, read_cohort(new), "bpe") == [{"right": 1, "left": 3}] * 2 + [{}]


def test_a_label_that_the_table_has_is_kept_and_a_difference_is_told(tmp_path, capsys):
    row = {"report": REPORT, "bpe": "minimal", "density": "4", "pathology_report": "Adenosis.", "pathology": "DCIS"}
    (new,) = labelled(table(tmp_path, row))
    assert (new["bpe"], new["density"], new["density_report_note"], new["malignancy"]) == ("minimal", "4", "", "")
    assert "bpe_left" not in new
    assert "row 2: the table's label is kept; the report gives bpe marked" in capsys.readouterr().out


@pytest.mark.parametrize(("cell", "report"), [("Yes", "DCIS."), ("1.0", "DCIS."), ("FALSE", "Adenosis.")])
def test_a_malignancy_that_training_reads_does_not_differ_from_a_report_that_agrees(tmp_path, cell, report):
    (new,) = labelled(table(tmp_path, {"pathology_report": report, "malignancy": cell}))
    assert (new["malignancy"], new["malignancy_report_note"]) == (cell, "")


def test_a_cell_that_says_unknown_is_filled(tmp_path):
    (new,) = labelled(table(tmp_path, {"report": REPORT, "density": "NA", "birads": "-"}))
    assert (new["density"], new["birads"]) == ("d", "4")


def test_labelling_a_labelled_table_changes_nothing(tmp_path):
    first = labelled(table(tmp_path, {"report": REPORT, "pathology_report": "ADH", "split": ""}, {"report": "BPE?"}))
    assert labelled(tmp_path / "new.csv", "again.csv") == first
    assert first[0]["split"] == ""


def test_paths_lead_to_the_same_files_from_another_folder(tmp_path):
    (tmp_path / "r.txt").write_text(REPORT)
    (tmp_path / "mask.nii").touch()
    row = {"Befund": "r.txt", "lesions": "masks\\1.nii", "outline": "mask.nii", "site": "a/b", "note": "=1+1"}
    (new,) = labelled(table(tmp_path, row), "deep/er/new.csv", radiology="Befund")
    moved = ["../../exams/e0", "../../r.txt", "../../masks/1.nii", "../../mask.nii", "a/b"]
    assert [new[name] for name in ("exam", "befund", "lesions", "outline", "site")] == moved
    assert ",'=1+1," in (tmp_path / "deep/er/new.csv").read_text()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        ("Mild BPE, 5 µm".encode("cp1252"), "not UTF-8"),
        ("Mild BPE".encode("utf-16-le"), "not plain text"),
        (b"{\\rtf1 Mild BPE}", "not plain text"),
        (b"x" * (MAX_REPORT_CHARACTERS + 1), "longer than"),
        (b"mild BPE " * 600, "a sentence is longer"),
    ],
    ids=["missing", "cp1252", "utf-16", "rtf", "long", "endless"],
)
def test_a_report_that_cannot_be_read_is_named_by_its_row_and_the_others_go_on(tmp_path, capsys, content, cause):
    if content:
        (tmp_path / "Quillfeather.txt").write_bytes(content)
    cohort = table(tmp_path, {"report": "Quillfeather.txt"}, {"report": "Mild BPE."})
    assert labels(cohort, output=tmp_path / "new.csv") == 1
    assert [row.columns["bpe"] for row in read_cohort(tmp_path / "new.csv")] == ["", "mild"]
    said = capsys.readouterr().out
    assert "row 2, report" in said and cause in said and "Quillfeather" not in said


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cohort.csv", {"radiology": "text"}, "exists"),
        ("new.xlsx", {"radiology": "text"}, "written as CSV"),
        ("new.csv", {}, "--radiology or --pathology"),
        ("new.csv", {"radiology": "txt"}, "no column 'txt'"),
        ("new.csv", {"pathology": "pathology"}, "Rename it"),
    ],
)
def test_a_refusal_leaves_the_folder_as_it_was(tmp_path, name, options, message):
    cohort = table(tmp_path, {"text": REPORT, "pathology": "Fibroadenoma."})
    before = cohort.read_bytes()
    with pytest.raises(InputError, match=message):
        labels(cohort, output=tmp_path / name, **options)
    assert (list(tmp_path.iterdir()), cohort.read_bytes()) == ([cohort], before)
