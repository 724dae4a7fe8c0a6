"""Invented reports, model-labelled. An answer lists every label that is due, and any other must stay empty."""

from pathlib import Path

from breast_dce.io.report_text.pathology import read_pathology
from breast_dce.io.report_text.radiology import read_radiology


def readings_of(text, kind):
    return read_radiology(text) if kind == "radiology" else {"pathology": read_pathology(text)}


def labels_of(text, kind):
    return {
        f"{name}_{side}" if side else name: label.value
        for name, reading in readings_of(text, kind).items()
        for side, label in reading.items()
        if label.value
    }


def samples(kind):
    """A line of answers after "##", and then the text. The rules may abstain from an answer that ends in "?"."""
    blocks = (Path(__file__).parent / "io" / "reports" / f"{kind}.txt").read_text(encoding="utf-8").split("\n##")
    for block in blocks[1:]:
        answers, text = block.split("\n", 1)
        yield kind, text.strip(), dict(answer.split("=") for answer in answers.split())
