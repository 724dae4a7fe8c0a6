"""What a reader has decided about an exam, apart from the outlines. Whatever is None was not stated."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal

from breast_dce.core.masks import SIDE_LABELS, Side

Status = Literal["unreviewed", "accepted", "rejected"]
BreastMask = Literal["anatomical", "otsu"]

_BIRADS = ("0", "1", "2", "3", "4", "4A", "4B", "4C", "5", "6")
LESION_TERMS: dict[str, tuple[str, ...]] = {
    "status": ("unreviewed", "accepted", "rejected"),
    "birads": _BIRADS,
    "kind": ("mass", "non-mass enhancement", "focus"),
    "shape": ("round", "oval", "irregular"),
    "margin": ("circumscribed", "irregular", "spiculated"),
    "distribution": ("focal", "linear", "segmental", "regional", "multiple regions", "diffuse"),
    "pattern": ("homogeneous", "heterogeneous", "rim", "dark internal septations", "clumped", "clustered ring"),
    "pathology": ("benign", "high-risk", "in situ carcinoma", "invasive carcinoma"),
}
BREAST_TERMS: dict[str, tuple[str, ...]] = {
    "birads": _BIRADS,
    "bpe": ("minimal", "mild", "moderate", "marked"),
    "density": ("a", "b", "c", "d"),
}
BIRADS_RISING = ("1", "2", "3", "6", "0", "4", "4A", "4B", "4C", "5")
"""The ACR's order for an overall assessment, by what has to be done next: a new finding outranks a known cancer."""
_RISING = {
    "status": ("unreviewed", "rejected", "accepted"),
    "birads": BIRADS_RISING,
}


@dataclass(frozen=True)
class LesionReview:
    """``note`` is free text. Every other field takes its ``LESION_TERMS``."""

    status: Status = "unreviewed"
    birads: str | None = None
    kind: str | None = None
    shape: str | None = None
    margin: str | None = None
    distribution: str | None = None
    pattern: str | None = None
    pathology: str | None = None
    note: str = ""

    def __post_init__(self) -> None:
        _check_terms(self, LESION_TERMS)
        if not isinstance(self.note, str):
            raise ValueError(f"the note {self.note!r} is not text")


@dataclass(frozen=True)
class BreastReview:
    birads: str | None = None
    bpe: str | None = None
    density: str | None = None

    def __post_init__(self) -> None:
        _check_terms(self, BREAST_TERMS)


@dataclass(frozen=True)
class Review:
    """``rejected_phases`` are used as scanned. They go by ``Phase.source``, which outlasts a new choice of phases.

    ``last_lesion_id`` is the highest id that a lesion has ever had, so that none is given out twice.
    """

    lesions: dict[int, LesionReview] = field(default_factory=dict)
    breasts: dict[Side, BreastReview] = field(default_factory=dict)
    rejected_phases: tuple[str, ...] = ()
    breast_mask: BreastMask = "anatomical"
    last_lesion_id: int = 0

    def __post_init__(self) -> None:
        _check_terms(self, {"breast_mask": ("anatomical", "otsu")})
        if strange := set(self.breasts) - {"right", "left"}:
            raise ValueError(f"the side {strange.pop()!r} is not one of: right, left")

    def lesion(self, lesion_id: int) -> LesionReview:
        return self.lesions.get(lesion_id, LesionReview())

    def breast(self, side: Side) -> BreastReview:
        return self.breasts.get(side, BreastReview())

    @property
    def rejected_lesions(self) -> list[int]:
        return sorted(lesion_id for lesion_id, lesion in self.lesions.items() if lesion.status == "rejected")

    @property
    def is_graded(self) -> bool:
        return any(breast.bpe or breast.density for breast in self.breasts.values())

    def as_cells(self, lesion_ids: Collection[int] | None) -> dict[str, str | None]:
        """The labels of an exam table. ``lesion_ids`` are those that stand, and None while that is not settled."""
        ids = self.lesions.keys() - self.rejected_lesions if lesion_ids is None else lesion_ids
        lesions, breasts = [self.lesion(lesion_id) for lesion_id in ids], list(self.breasts.values())
        pathology = {lesion.pathology for lesion in lesions}
        malignant = any("carcinoma" in (finding or "") for finding in pathology)
        benign = lesion_ids is not None and pathology == {"benign"}
        # A lesion that nobody has judged may be graver than those that were.
        rated = lesion_ids is not None or highest("birads", breasts)
        cells = {
            "malignancy": "malignant" if malignant else "benign" if benign else None,
            "birads": highest("birads", [*breasts, *lesions]) if rated else None,
        }
        for name in ("bpe", "density"):
            cells[name] = highest(name, breasts)
            cells |= {f"{name}_{side}": getattr(self.breast(side), name) for side in SIDE_LABELS}
        return cells


def highest(name: str, entries: Iterable[object]) -> str | None:
    """The gravest term that the reviews of some lesions or breasts give for a field."""
    order = (LESION_TERMS | BREAST_TERMS | _RISING)[name]
    return max(filter(None, (getattr(entry, name) for entry in entries)), key=order.index, default=None)


def _check_terms(entry: object, terms: dict[str, tuple[str, ...]]) -> None:
    for name, allowed in terms.items():
        value = getattr(entry, name)
        if value not in allowed and value != getattr(type(entry), name):
            raise ValueError(f"{name} is {value!r}, which is not one of: {', '.join(allowed)}")
