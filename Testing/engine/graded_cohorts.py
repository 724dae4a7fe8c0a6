"""Tables of graded phantoms whose true masks stand in for the pipeline's, which would take a second each."""

from dataclasses import replace
from functools import cache

import numpy as np

from analyses import analysis_of
from breast_dce.core.orientation import Reorientation
from breast_dce.core.review import BREAST_TERMS
from breast_dce.io.table import csv_writer
from breast_dce.phantom import make_phantom
from breast_dce.phantom.graded import graded_spec
from breast_dce.workflows import graded_cohort

PIXEL_MM = 4.0


@cache
def graded_analysis(number, **changes):
    phantom = make_phantom(replace(graded_spec(number, PIXEL_MM)[0], **changes))
    turn = Reorientation.to_standard(phantom.exam.grid)
    return analysis_of(phantom.exam.reoriented(turn), phantom.masks.reoriented(turn))


def skip_the_pipeline(monkeypatch):
    """An exam's file is empty, and its name is the phantom's number, with an "x" for a failed injection."""

    def analysis(row, *_):
        whole = graded_analysis(int(row.exam.name.strip("x")))
        failed = replace(whole, contrast=replace(whole.contrast, arrived=False))
        return failed if "x" in row.exam.name else whole

    monkeypatch.setattr(graded_cohort, "_analysed", analysis)


def graded_rows(numbers, shuffled=False):
    grades = [graded_spec(number, PIXEL_MM)[1:] for number in numbers]
    grades = np.random.default_rng(0).permutation(grades) if shuffled else grades
    return [
        {"patient": f"P{number}", "exam": str(number), "bpe": BREAST_TERMS["bpe"][bpe], "density": "abcd"[density]}
        for number, (bpe, density) in zip(numbers, grades, strict=True)
    ]


def write_table(path, rows):
    headings = list({name: None for row in rows for name in row})
    with csv_writer(path, headings) as write:
        for row in rows:
            if not (path.parent / row["exam"]).exists():
                (path.parent / row["exam"]).touch()
            write(row.get(name, "") for name in headings)
    return path
