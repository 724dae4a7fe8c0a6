import csv

import openpyxl
import pytest

from breast_dce.core.errors import InputError
from breast_dce.io.cohort import read_cohort
from breast_dce.io.selection import Selection
from breast_dce.io.table import csv_writer

CLEAN = "id,patient,exam,site\n007,0012,scans/a,Zürich\n7,12,scans/b.zip,Oslo\n"


def cohort(folder, text):
    (folder / "c.csv").write_bytes(text.encode())
    return read_cohort(folder / "c.csv")


def facts(rows):
    return [(row.id, row.patient, row.exam, row.columns["site"]) for row in rows]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "sep=;\n" + text.replace(",", ";"),
        lambda text: text.replace(",", "\t"),
        lambda text: '"' + text.strip().replace(",", '";"').replace("\n", '"\n"') + '"',
        lambda text: "Our cohort, 2024\n,,,\n" + text.replace("\n", "\n\n,,,\n"),
        lambda text: text.replace("patient,exam", " Patient , EXAM"),
        lambda text: text.replace("scans/", ".\\scans\\"),
        lambda text: text.replace("\n7", "\nid,patient,exam,site\n7"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, saved):
    assert facts(cohort(tmp_path, saved(CLEAN))) == [
        ("007", "0012", tmp_path / "scans/a", "Zürich"),
        ("7", "12", tmp_path / "scans/b.zip", "Oslo"),
    ]


def test_a_workbook_keeps_the_zeros_that_it_shows_and_may_begin_with_notes(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet()
    for cells in (["Title"], [], ["ID", "Patient", "Exam", "Site"], [7, "0012", "scans/a", "Zürich"]):
        sheet.append(cells)
    sheet.append([7, 12.0, "scans/b.zip", "Oslo"])
    sheet["A4"].number_format = "000"
    book.save(tmp_path / "c.xlsx")
    assert facts(read_cohort(tmp_path / "c.xlsx")) == facts(cohort(tmp_path, CLEAN))


def test_the_id_is_by_default_the_name_of_the_exam(tmp_path):
    rows = cohort(tmp_path, "patient,exam,lesions\n1,x/a/,m.nii\n2,x\\b.nii.gz,")
    assert [(row.id, row.lesions) for row in rows] == [("a", tmp_path / "m.nii"), ("b.nii.gz", None)]


def test_a_rows_choice_of_images_goes_before_the_general_one(tmp_path):
    (row,) = cohort(tmp_path, 'patient,exam,Use Study,use_phases\n1,a,2,"3, 5"')
    assert row.selection_over(Selection(1, (), (0, 60))) == Selection(2, ("3", "5"), (0, 60))


def test_all_faulty_rows_are_named_at_once(tmp_path):
    faults = {
        "É,1,a,": "same folder as that of row 2",
        "e\u0301,1,a,": "same folder as that of row 2",
        "../up,1,a,": "cannot name a folder",
        "a\\b,1,a,": "cannot name a folder",
        "dot.,1,a,": "cannot name a folder",
        "NUL,1,a,": "reserved",
        "Summary.csv,1,a,": "reserved",
        f"{'x' * 201},1,a,": "longer than",
        "b,,a,": "no value for patient",
        "c,1,a,soon": "use_times",
        'd,1,a,"9,1"': "do not rise",
    }
    with pytest.raises(InputError) as refusal:
        cohort(tmp_path, "\n".join(["id,patient,exam,use_times", "é,1,a,", *faults]))
    for number, (line, cause) in enumerate(zip(str(refusal.value).splitlines()[1:], faults.values(), strict=True), 3):
        assert f"row {number}:" in line
        assert cause in line


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Title\npatient;path\n1;a", r"lacks the columns: exam\. .*'patient', 'path'"),
        ('patient,exam,note\n1,a,"open\n2,b,\n', "stray quote"),
        ("patient,exam\n1,x/dce\n2,y/dce", "give ids in a column 'id'"),
    ],
)
def test_a_table_that_cannot_be_used_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        cohort(tmp_path, text)


def test_text_never_becomes_a_formula_and_reads_back_as_it_was(tmp_path):
    texts = ["=1+1", "+A1", "-A1", "@SUM(A1)", "a;=1+1", "-3.5", "it's"]
    with csv_writer(tmp_path / "c.csv", ["patient", "exam", "=note"]) as write:
        for number, text in enumerate(texts):
            write([text, number, -1.23456])
    with (tmp_path / "c.csv").open(newline="", encoding="utf-8-sig") as file:
        headings, *lines = csv.reader(file)
    assert [line[0] for line in lines] == ["'=1+1", "'+A1", "'-A1", "'@SUM(A1)", "a;'=1+1", "-3.5", "it's"]
    assert (headings[2], lines[0][2]) == ("'=note", "-1.235")
    assert [row.patient for row in read_cohort(tmp_path / "c.csv")] == texts
