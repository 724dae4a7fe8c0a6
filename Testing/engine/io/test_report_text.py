import textwrap
from dataclasses import replace

import pytest

from analyses import phantom_analysis
from breast_dce.core.review import BreastReview, LesionReview, Review
from breast_dce.io.report_text.radiology import read_radiology
from breast_dce.measure.findings import measure_findings
from breast_dce.reports.text import report_text
from report_samples import labels_of, readings_of, samples

SAMPLES = [*samples("radiology"), *samples("pathology")]


def wrong_labels(text, kind, answers):
    return labels_of(text, kind).items() - {(name, value.rstrip("?")) for name, value in answers.items()}


def test_each_invented_report_gives_the_labels_that_are_due_and_no_other():
    for kind, text, answers in SAMPLES:
        assert not wrong_labels(text, kind, answers), text
        assert labels_of(text, kind).keys() >= {name for name, value in answers.items() if "?" not in value}, text


def wrapped(text, width):
    return "\n".join(textwrap.fill(line, width, break_long_words=False) for line in text.split("\n"))


@pytest.mark.parametrize(
    "change",
    [
        str.upper,
        str.lower,
        lambda text: text.replace("\n", "\r\n").replace(" ", "\u00a0"),
        lambda text: wrapped(text, 40),
        lambda text: wrapped(text.upper(), 60),
    ],
)
def test_letter_case_and_line_breaks_never_make_a_label_wrong(change):
    assert not [
        (change(text), wrong) for kind, text, answers in SAMPLES if (wrong := wrong_labels(change(text), kind, answers))
    ]


def test_a_name_is_never_quoted_wherever_it_stands():
    for kind, text, _ in SAMPLES[::4]:
        words = text.split(" ")[:12]
        for place in range(len(words)):
            named = " ".join([*words[:place], "Quillfeather", *words[place:]])
            assert "quillfeather" not in str(readings_of(named, kind)).lower()


@pytest.mark.parametrize(
    ("text", "phrase", "reason"),
    [
        ("There is mild to moderate BPE.", "mild to moderate bpe", "a range or choice: mild, moderate"),
        ("The prior MRI shows marked BPE.", "marked bpe", "said of the past or of another exam"),
        ("BPE is mild. BPE is marked.", "bpe is mild | bpe is marked", "the report contradicts itself"),
        ("No mass.", "", "not stated"),
    ],
)
def test_an_abstention_gives_its_phrase_and_reason(text, phrase, reason):
    label = read_radiology(text)["bpe"][None]
    assert (label.value, label.phrase, label.reason) == (None, phrase, reason)


def test_a_report_and_a_review_rank_categories_alike():
    for right, left in (("6", "4B"), ("6", "0"), ("6", "3"), ("0", "4")):
        review = Review(breasts={"right": BreastReview(right), "left": BreastReview(left)})
        read = labels_of(f"Right: BI-RADS {right}. Left: BI-RADS {left}.", "radiology")
        assert read["birads"] == review.as_cells(())["birads"] == (right if left == "3" else left)


def test_our_own_text_to_paste_reads_back():
    review = Review(
        {1: LesionReview("accepted", "4B", pathology="invasive carcinoma"), 2: LesionReview(pathology="high-risk")},
        {"right": BreastReview("4B", "mild", "d"), "left": BreastReview("2", "marked", "d")},
    )
    findings = measure_findings(replace(phantom_analysis(), review=review))
    text = report_text(findings)
    assert labels_of(text, "radiology") == {
        **{"bpe": "marked", "bpe_right": "mild", "bpe_left": "marked", "density": "d"},
        **{"birads": "4B", "birads_right": "4B", "birads_left": "2"},
    }
    assert labels_of(text, "pathology") == {
        "pathology": "malignant",
        "pathology_right": "malignant",
        "pathology_left": "high-risk",
    }


@pytest.mark.parametrize("source", ["estimate", "calibrated", "model"])
def test_our_own_estimates_never_come_back_as_labels(source):
    findings = measure_findings(phantom_analysis())
    bpe = {side: replace(grade, source=source) for side, grade in findings.bpe.items()}
    density = {"right": replace(findings.density["right"], source="reader"), "left": findings.density["left"]}
    text = report_text(replace(findings, bpe=bpe, density=density))
    for pasted in (text, *text.split("\n"), *(wrapped(text, width) for width in range(30, 90, 7))):
        assert labels_of(pasted, "radiology") == {}, pasted
    assert read_radiology(text)["bpe"][None].reason == "a program's estimate, not a reader's grade"
    assert labels_of(f"There is marked BPE.\n{text}", "radiology") == {"bpe": "marked"}
