import pytest

from breast_dce.core.errors import InputError
from breast_dce.io.cohort import read_cohort
from breast_dce.io.grades import parse_grade, read_grades

TYPED = {
    "bpe": (
        "minimal|MINIMAL |1|a|1.0|1E+00|Minimal BPE",
        "Mild|2|B|2,0|II|mild background parenchymal enhancement",
        "moderate.|3|(c)|Mod|3 - moderate",
        "Marked|4|d|IV|severe",
    ),
    "density": (
        "a|A|1|fatty|Almost entirely fat|ACR A",
        "b|2.0|Scattered|type B|scattered areas of fibroglandular density|BI-RADS b",
        "C|3|heterogeneously dense|c: heterogeneous fibroglandular tissue|ACR3",
        "d|4|Extremely dense|extreme|Category D",
    ),
}


def grades_of(tmp_path, headings, *lines, names=(), without=()):
    table = tmp_path / "exams.csv"
    table.write_text("\n".join([f"patient,exam,{headings}", *(f"P{n},{n},{line}" for n, line in enumerate(lines))]))
    return read_grades(table, read_cohort(table), "bpe", names, without)


@pytest.mark.parametrize("subject", TYPED)
def test_grades_are_read_as_people_type_them(subject):
    for grade, cells in enumerate(TYPED[subject]):
        assert {cell: parse_grade(cell, subject) for cell in cells.split("|")} == dict.fromkeys(cells.split("|"), grade)
    assert {parse_grade(cell, subject) for cell in ("", " ", "NA", "n/a", "-", "Unknown")} == {None}


@pytest.mark.parametrize(
    "cell",
    ["0", "5", "-1", "2.5", "2.2", "12", "mild to moderate", "mild-moderate", "b/c", "not marked", ">2", "fatty"],
)
def test_what_is_not_one_grade_is_never_guessed(cell):
    with pytest.raises(ValueError, match="minimal, mild, moderate, marked, or 1 to 4"):
        parse_grade(cell, "bpe")


def test_all_faulty_grades_are_named_at_once(tmp_path):
    with pytest.raises(InputError, match=r"(?s)row 2, bpe: 'high'.*row 4, bpe_left: '7'"):
        grades_of(tmp_path, "BPE,BPE left", "high,", "mild,", ",7")


def test_a_breasts_grade_goes_before_the_exams_and_an_ungraded_breast_stays_unknown(tmp_path):
    grades = grades_of(tmp_path, "bpe,bpe_right,Left BPE,bpe_phrase", "2,,,text", "4,4,1,", "4,,4,", ",,,")
    assert grades == [{"both": 1}, {"right": 3, "left": 0}, {"left": 3}, {}]


def test_readers_are_averaged_and_go_before_the_report(tmp_path):
    headings = "bpe,bpe_reader1,Reader 2 BPE,bpe_reader_ann_right,bpe_left_reader_ann"
    lines = "1,2,2,,", "1,2,3,,", "1,2,2,4,1", "4,,,,"
    assert grades_of(tmp_path, headings, *lines) == [{"both": 1}, {"both": 2}, {"right": 2, "left": 1}, {"both": 3}]
    assert grades_of(tmp_path, headings, *lines, names=["BPE"]) == [{"both": 0}] * 3 + [{"both": 3}]
    assert grades_of(tmp_path, headings, *lines, names=["bpe_reader_ann_right"])[2] == {"right": 3}
    with pytest.raises(InputError, match="has no column report"):
        grades_of(tmp_path, headings, *lines, names=["report"])


def test_a_column_that_is_compared_is_no_part_of_the_truth(tmp_path):
    headings, lines = "bpe,bpe_reader1,bpe_reader2", ("1,2,4", "1,,")
    assert grades_of(tmp_path, headings, *lines, without=["BPE"]) == [{"both": 2}, {}]
    assert grades_of(tmp_path, headings, *lines, without=["bpe_reader2"]) == [{"both": 1}, {"both": 0}]
