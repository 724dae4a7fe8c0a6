"""The findings as plain text, for pasting into a radiology report."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from breast_dce.core.findings import Findings, Grade, Lesion
from breast_dce.core.masks import Side
from breast_dce.reports import wording

_ADVICE = re.compile(r"\s--[a-z]|breast-dce |Give it in LPS")
"""A sentence that tells how to run the program, which has no place in a patient's report."""


def report_text(findings: Findings) -> str:
    symmetry = {True: ", symmetric", False: ", asymmetric", None: ""}[findings.bpe_symmetric]
    lines = [
        f"Breast MRI, {wording.breasts_shown(findings)}: {wording.protocol(findings)}.",
        *(f"Caution: {caution}" for caution in map(_without_advice, findings.warnings)),
        "",
        f"Amount of fibroglandular tissue: {_categories(findings.density, findings.unknown.get('density'))}",
        f"Background parenchymal enhancement: {_categories(findings.bpe, findings.unknown.get('bpe'), symmetry)}",
        "",
        wording.headline(findings),
    ]
    for lesion in findings.lesions or ():
        lines += ["", " ".join(_lesion_sentences(lesion))]
        if said := wording.lesion_review(findings.review.lesion(lesion.id)):
            lines.append(f"Reader: {said}.")
    if findings.nodes:
        lines += ["", wording.nodes(findings)]
    if overall := wording.exam_review(findings):
        lines += ["", *overall]
    notes = (
        _basis(findings, "density", findings.density, "Gland, as a share of the breast"),
        _basis(findings, "bpe", findings.bpe, "Share of the gland that enhances"),
        wording.malignancy_origin(findings),
    )
    lines += ["", *filter(None, notes), f"Measured by BreastDCE. {wording.DISCLAIMER}"]
    # Warnings quote file names and DICOM tags, which can hold line breaks and terminal codes.
    return "".join("".join(char if char.isprintable() else " " for char in line) + "\n" for line in lines)


def _without_advice(warning: str) -> str:
    """The first sentence says what was found, and always stays."""
    found, *rest = re.split(r"(?<=\.) ", warning)
    return " ".join([found, *(sentence for sentence in rest if not _ADVICE.search(sentence))])


def _categories(grades: Mapping[Side, Grade] | None, reason: str | None, remark: str = "") -> str:
    if grades is None:
        return f"not assessed. {reason}"
    names = {side: wording.category(grade) for side, grade in grades.items()}
    remark += _sources(grades)
    if len(names) == 2 and names["right"] == names["left"]:
        return f"{names['right']} in both breasts{remark}."
    return " and ".join(f"{name} in the {side} breast" for side, name in names.items()) + f"{remark}."


def _sources(grades: Mapping[Side, Grade]) -> str:
    """A line may be pasted alone, and must not then pass for a reader's grade."""
    graded = {side: grade.source for side, grade in grades.items() if grade.category}
    unread = {side: wording.GRADE_SOURCES[source] for side, source in graded.items() if source != "reader"}
    parts = set(unread.values()) if len(set(graded.values())) == 1 else map(" ".join, unread.items())
    return f" ({', '.join(parts)})" if unread else ""


def _basis(findings: Findings, subject: str, grades: Mapping[Side, Grade] | None, measure: str) -> str:
    """The measurement behind each category, and who or what chose the category."""
    parts = [
        f"{side} {'not measured' if grade.percent is None else f'{grade.percent:.1f}%'}"
        + (f" (category {wording.GRADE_SOURCES[grade.source]})" if grade.category else "")
        for side, grade in (grades or {}).items()
    ]
    return f"{measure}: {', '.join(parts)}. {wording.grade_origin(findings, subject, grades)}".strip() if parts else ""


def _lesion_sentences(lesion: Lesion) -> Iterator[str]:
    yield f"Lesion {lesion.id}{' (doubtful)' * lesion.doubtful}: {wording.position(lesion)}."
    yield f"{wording.size(lesion)}, {wording.volume(lesion.volume_ml)}; {wording.appearance(lesion)}."
    if lesion.kinetics:
        yield f"Worst curve: {wording.course(lesion.kinetics.worst)}."
        if shares := lesion.kinetics.shares_percent:
            yield f"Enhancing part: {', '.join(f'{share:.0f}% {kind}' for kind, share in shares.items())}."
    location = lesion.location
    gaps = {"nipple": location.nipple_mm, "skin": location.skin_mm, "chest wall": location.chest_wall_mm}
    if known := [f"{name} {wording.gap(mm)}" for name, mm in gaps.items() if mm is not None]:
        yield f"From its nearest edge: {', '.join(known)}."
    if lesion.malignancy.baum_score is not None:
        yield f"Baum score {lesion.malignancy.baum_score} of 8 (rule-based, not a diagnosis)."
    if probability := wording.malignancy(lesion):
        yield f"Model's probability of malignancy {probability} (not a diagnosis)."
