import json
from collections import Counter

import numpy as np
import openpyxl
import pytest

from breast_dce.core.exam import Timing
from breast_dce.io.result_folder.choice import phase_records, recorded_timing
from breast_dce.measure.timing import early_and_late, seconds_since_injection
from real_data import unpacked
from studies import clean


def starts(gaps_s):
    return [None, 0, *np.cumsum(gaps_s).tolist()]


@pytest.mark.parametrize(
    ("spacing_s", "posts", "roles"),
    [(30, 12, (3, 12)), (45, 8, (2, 8)), (60, 9, (2, 8)), (90, 6, (1, 5)), (120, 5, (1, 4)), (300, 2, (1, 2))],
)
def test_all_exams_of_a_protocol_get_one_choice(spacing_s, posts, roles):
    rng = np.random.default_rng(0)
    for _ in range(50):
        assert early_and_late(starts(spacing_s * rng.uniform(0.9, 1.1, posts - 1))) == roles


def test_each_collection_in_mama_mia_has_one_early_phase():
    path = unpacked("tables") / "MAMA-MIA_clinical_and_imaging_info.xlsx"
    headings, *rows = openpyxl.load_workbook(path, read_only=True).worksheets[0].values
    early = Counter()
    for row in (dict(zip(headings, row, strict=False)) for row in rows):
        if row.get("acquisition_times"):
            early[row["dataset"], early_and_late([None, *json.loads(row["acquisition_times"])[1:]])[0]] += 1
    # The exceptions have their first two phases at most 73 s apart.
    assert early == {
        ("DUKE", 1): 291,
        ("NACT", 1): 64,
        ("ISPY1", 1): 151,
        ("ISPY1", 2): 7,
        ("ISPY2", 1): 957,
        ("ISPY2", 2): 3,
    }


def test_a_known_injection_moves_the_clock_and_the_choice():
    times_s = starts([60] * 7)
    assert seconds_since_injection(times_s, Timing(60))[:2] == [90, 150]
    assert early_and_late(times_s, Timing(60)) == (1, 7)


def test_ultrafast_phases_do_not_shorten_the_ordinary_ones_after_them():
    assert seconds_since_injection(starts([5] * 10 + [90, 90]))[-4:] == [47.5, 95, 185, 275]


def test_a_result_of_an_earlier_version_keeps_its_early_phase():
    times_s = starts([85] * 4)
    assert early_and_late(times_s, recorded_timing({"phases": [{"time_s": None}]})) == (2, 5)
    assert early_and_late(times_s, recorded_timing({"phases": phase_records(clean())})) == (1, 5)
