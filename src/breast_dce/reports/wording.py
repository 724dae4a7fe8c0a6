"""The phrases that the page and the text to paste share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from breast_dce.core.findings import Curve, Findings, Grade, GradeSource, Lesion, Node, Triple
from breast_dce.core.masks import Side
from breast_dce.core.result import ModelInfo
from breast_dce.core.review import LesionReview

DISCLAIMER = "Research software, not a medical device. Not for diagnosis or treatment."
NO_LESION = "No lesion is marked. That does not exclude disease."
DOUBTFUL = "This mark is doubtful. Density and BPE are measured as if it were absent, until it is accepted or redrawn."
FGT_NAMES = {"a": "almost entirely fat", "b": "scattered", "c": "heterogeneous", "d": "extreme"}
GRADE_SOURCES: dict[GradeSource, str] = {
    "estimate": "estimated",
    "calibrated": "by the site's scale",
    "model": "by a model",
    "reader": "by the reader",
}
MODEL_NAMES = {
    "anatomy": "Tissue segmenter",
    "candidates": "Candidate classifier",
    "malignancy": "Malignancy model",
    "bpe-grader": "BPE grader",
    "density-grader": "FGT grader",
    "bpe-scale": "BPE scale",
    "density-scale": "FGT scale",
}
_MODEL_OF_SOURCE = {"model": "grader", "calibrated": "scale"}


def headline(findings: Findings) -> str:
    if findings.lesions is None:
        return f"Lesions were not assessed. {findings.unknown['lesions']}"
    count = len(findings.lesions)
    marked = f"{count} {'lesion is' if count == 1 else 'lesions are'} marked"
    pending = any(findings.review.lesion(lesion.id).status != "accepted" for lesion in findings.lesions)
    return f"{marked}{' for review' if pending else ', and accepted by the reader'}." if count else NO_LESION


def nodes(findings: Findings) -> str:
    """Say how many lymph nodes were found in each place, and how thick the thickest is. Empty if not looked for."""
    if not findings.nodes:
        return "" if findings.nodes is None else "No lymph node was found. The axillae may be out of view."
    places: dict[str, list[float]] = {}
    for node in findings.nodes:
        places.setdefault(f"{node.side} {node.place}", []).append(node.short_axis_mm)
    parts = (
        f"{len(sizes)} {place}, short axis {'up to ' * (len(sizes) > 1)}{max(*sizes, 1):.0f} mm"
        for place, sizes in sorted(places.items(), reverse=True)
    )
    return f"Lymph nodes found, normal or not: {'; '.join(parts)}."


def dismissed(findings: Findings) -> str:
    """Count the dismissed candidates by what they were taken for. Empty if there is none."""
    counts = Counter(one.kind for one in findings.dismissed or ())
    parts = ", ".join(f"{count} as {kind}" for kind, count in counts.most_common())
    return parts and f"Dismissed candidates: {parts}."


def node_size(node: Node) -> str:
    return f"{max(node.short_axis_mm, 1):.0f} × {max(node.long_axis_mm, 1):.0f} mm"


def coordinates(lps_mm: Triple) -> str:
    """Write a position as scanners do, such as "R 93, A 107, I 41 mm"."""
    parts = (f"{letters[int(mm > 0)]} {abs(mm):.0f}" for letters, mm in zip(("RL", "AP", "IS"), lps_mm, strict=True))
    return f"{', '.join(parts)} mm"


def lesion_review(review: LesionReview) -> str:
    """What the reader says of a lesion. Empty if nothing."""
    nouns = {"shape": "shape", "margin": "margin", "distribution": "distribution", "pattern": "enhancement"}
    described = [review.kind, *(f"{term} {noun}" for name, noun in nouns.items() if (term := getattr(review, name)))]
    parts = [
        review.status if review.status != "unreviewed" else None,
        review.birads and f"BI-RADS {review.birads}",
        ", ".join(filter(None, described)),
        review.pathology and f"pathology: {review.pathology}",
        review.note.strip().rstrip("."),
    ]
    return "; ".join(filter(None, parts))


def exam_review(findings: Findings) -> list[str]:
    """Sentences on what the reader says of the whole exam."""
    review = findings.review
    rated = [f"{side} breast BI-RADS {birads}" for side in ("right", "left") if (birads := review.breast(side).birads)]
    lines = [f"Reader's assessment: {'; '.join(rated)}."] if rated else []
    if rejected := review.rejected_lesions:
        lines.append(f"Marks that the reader rejected, and that are left out: {', '.join(map(str, rejected))}.")
    if review.breast_mask == "otsu":
        lines.append("The reader chose the Otsu breast mask for the measurements.")
    return lines


def breasts_shown(findings: Findings) -> str:
    sides = list(findings.density or ())
    return "both breasts" if len(sides) == 2 else f"{sides[0]} breast" if sides else "no breast found"


def protocol(findings: Findings) -> str:
    posts = len(findings.phases) - 1
    return f"pre-contrast and {posts} post-contrast phase{'s' * (posts > 1)}" if posts else "a single T1"


def category(grade: Grade) -> str:
    """Both neighbours near a cut-off."""
    return " to ".join(
        f"{FGT_NAMES[name]} ({name})" if name in FGT_NAMES else name
        for name in grade.between or (grade.category or "not assessed",)
    )


def class_probabilities(grade: Grade) -> str:
    """Empty unless a grader saw this breast. They stay the grader's where the reader has overruled it."""
    return ", ".join(f"{name} {probability(share)}" for name, share in (grade.probabilities or {}).items())


def grade_origin(findings: Findings, subject: str, grades: Mapping[Side, Grade] | None) -> str:
    """A sentence on the grader or the site's scale behind these "bpe" or "density" grades. Empty if there is none."""
    sources = {"model" if grade.probabilities else grade.source for grade in (grades or {}).values()}
    kinds = {f"{subject}-{name}" for source, name in _MODEL_OF_SOURCE.items() if source in sources}
    return " ".join(_origin(model) for model in findings.models if model.kind in kinds)


def probability(share: float) -> str:
    """Never 0 or 1, which no model can know."""
    return "under 0.01" if share < 0.01 else "over 0.99" if share > 0.99 else f"{share:.2f}"


def malignancy(lesion: Lesion) -> str:
    """The model's probability and the spread of its folds. Empty if no model saw this outline."""
    share, spread = lesion.malignancy.probability, lesion.malignancy.spread
    return "" if share is None else probability(share) + (f" ± {spread:.2f}" if spread else "")


def malignancy_origin(findings: Findings) -> str:
    """What must be said beside any probability of malignancy. Empty if none is given."""
    if not any(map(malignancy, findings.lesions or ())):
        return ""
    caution = (
        "A probability of malignancy is a model's output, ± the standard deviation of its folds. It holds only for "
        "lesions like those that the model was trained on, and is not a diagnosis."
    )
    return " ".join([caution, *(_origin(model) for model in findings.models if model.kind == "malignancy")])


def _origin(model: ModelInfo) -> str:
    return f"{MODEL_NAMES[model.kind]}: {model.name}, trained on {model.trained_on.rstrip('.')}."


def asymmetry(points: float) -> str:
    if abs(points) < 0.05:
        return "the same on both sides"
    return f"{abs(points):.1f} points higher on the {'left' if points > 0 else 'right'}"


def position(lesion: Lesion) -> str:
    location = lesion.location
    parts = [f"{lesion.side} breast" if lesion.side else "side unknown"]
    if location.clock_hour:
        parts.append(f"{location.clock_hour} o'clock ({location.quadrant})")
    elif location.quadrant:
        parts.append(location.quadrant)
    if location.depth_third:
        parts.append(f"{location.depth_third} third")
    if location.center_to_nipple_mm is not None:
        parts.append(f"{location.center_to_nipple_mm / 10:.1f} cm from the nipple")
    return ", ".join(parts)


def size(lesion: Lesion) -> str:
    return " × ".join(f"{max(diameter, 1):.0f}" for diameter in lesion.diameters_mm) + " mm"


def volume(ml: float) -> str:
    return "under 0.01 ml" if 0 < ml < 0.01 else f"{ml:.{0 if ml >= 100 else 1 if ml >= 1 else 2}f} ml"


def gap(mm: float) -> str:
    return "touching" if mm < 0.5 else f"{max(mm, 1):.0f} mm"


def appearance(lesion: Lesion) -> str:
    morphology = lesion.morphology
    if morphology is None:
        return "too small to describe"
    nouns = {"shape": "shape", "margin": "margin", "pattern": "enhancement"}
    return ", ".join(
        f"{getattr(morphology, name)} {noun}{' (borderline)' * (name in morphology.borderline)}"
        for name, noun in nouns.items()
        if getattr(morphology, name)
    )


def course(curve: Curve) -> str:
    rise = f"{curve.rise} rise ({signed(curve.early_percent)})"
    if curve.type is None or curve.late_change_percent is None:
        return rise
    return f"{rise}, {curve.type} ({signed(curve.late_change_percent)})"


def signed(percent: float) -> str:
    return f"{round(percent):+d}%".replace("-", "−") if round(percent) else "0%"
