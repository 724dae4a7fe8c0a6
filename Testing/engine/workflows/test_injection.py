"""The time of the injection reaches a result, and stays in it."""

import json

from breast_dce.cli.main import main
from breast_dce.io.cohort import read_cohort
from breast_dce.io.selection import Selection
from breast_dce.phantom.dicom import write_dicom
from studies import clean


def test_the_injection_survives_measuring_again(tmp_path):
    write_dicom(clean(interval_s=60.0), tmp_path / "exam")
    result = tmp_path / "result"
    analyze = ["analyze", str(tmp_path / "exam"), "-o", str(result), "--register", "none", "--injection", "45"]
    for command in (analyze, ["measure", str(result)]):
        assert main(command) == 0
        phases = json.loads((result / "result.json").read_text())["phases"]
        assert [phase["since_injection_s"] for phase in phases] == [None, 75, 135, 195]
        assert [phase["role"] for phase in phases] == ["pre", "early", None, "late"]


def test_a_row_overrides_the_general_injection_even_with_zero(tmp_path):
    (table := tmp_path / "cohort.csv").write_text("patient;exam;use_injection\n1;a;0\n2;b;\n3;c;22,5\n")
    chosen = [row.selection_over(Selection(injection_s=30)) for row in read_cohort(table)]
    assert [selection.injection_s for selection in chosen] == [0, 30, 22.5]


def test_a_column_named_injection_counts_where_it_holds_a_time(tmp_path):
    (table := tmp_path / "cohort.csv").write_text("patient,exam,Injection\n1,a,35 s\n2,b,left arm\n3,c,-\n")
    assert [row.selection.injection_s for row in read_cohort(table)] == [35, None, None]
