"""What was measured in an exam. ``docs/measurements.md`` defines each figure.

What could not be measured is None, and an ``unknown`` table nearby gives the reason under the field's name.
"""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from breast_dce.core.candidates import Kind, NodePlace
from breast_dce.core.masks import Side
from breast_dce.core.result import Contrast, ModelInfo, Motion
from breast_dce.core.review import Review

Triple = tuple[float, float, float]
CurveType = Literal["persistent", "plateau", "washout"]
Rise = Literal["slow", "medium", "fast"]
Shape = Literal["round", "oval", "irregular"]
Margin = Literal["well defined", "ill defined"]
Pattern = Literal["homogeneous", "heterogeneous", "rim"]
Depth = Literal["anterior", "middle", "posterior"]
GradeSource = Literal["estimate", "calibrated", "model", "reader"]

CURVE_LABELS: dict[CurveType, int] = {"persistent": 1, "plateau": 2, "washout": 3}
"""Values of the kinetic map, in rising order of suspicion. 0 is not enhancing."""


@dataclass(frozen=True)
class PhaseInfo:
    """``time_s`` is as in ``Phase``. ``since_injection_s`` is the estimated middle of the phase.

    ``gain`` is the receiver's gain relative to the pre-contrast phase, by which the phase was divided.
    """

    time_s: float | None
    since_injection_s: float | None
    role: Literal["pre", "early", "late"] | None
    source: str
    motion: Motion | None
    gain: float | None = None


@dataclass(frozen=True)
class Curve:
    """``enhancement_percent`` has a value for each phase, and starts at 0."""

    enhancement_percent: tuple[float, ...]
    early_percent: float
    rise: Rise
    late_change_percent: float | None
    type: CurveType | None


@dataclass(frozen=True)
class Kinetics:
    """``enhancing_percent`` is a share of the lesion; ``shares_percent`` divides that part by curve type."""

    mean: Curve
    worst: Curve
    worst_lps_mm: Triple
    enhancing_percent: float
    shares_percent: dict[CurveType, float] | None


@dataclass(frozen=True)
class Location:
    """``center_to_nipple_mm`` starts at the lesion's centre, and the other distances at its nearest edge."""

    clock_hour: int | None
    quadrant: str | None
    depth_third: Depth | None
    center_to_nipple_mm: float | None
    nipple_mm: float | None
    skin_mm: float | None
    chest_wall_mm: float | None


@dataclass(frozen=True)
class Morphology:
    """Three descriptors, each followed by the figures that decided it. ``borderline`` names the close calls."""

    shape: Shape
    ellipsoid_overlap: float
    elongation: float
    margin: Margin | None
    edge_width_mm: float | None
    pattern: Pattern | None
    variation: float | None
    core_to_rim: float | None
    borderline: tuple[str, ...] = ()


@dataclass(frozen=True)
class BaumParts:
    """Points: up to 1 for shape and for border, and up to 2 for each of the others."""

    shape: int | None
    border: int | None
    pattern: int | None
    initial_rise: int | None
    later_course: int | None


@dataclass(frozen=True)
class Malignancy:
    """``baum_category`` is the BI-RADS category that Baum's table gives to the score. It is no reader's assessment.

    ``probability`` is a model's, and ``spread`` the standard deviation of its folds.
    """

    baum_score: int | None
    baum_category: int | None
    baum_parts: BaumParts
    probability: float | None = None
    spread: float | None = None


@dataclass(frozen=True)
class Lesion:
    """``score`` is the detectors'. ``pieces`` counts the separate parts of the outline.

    A ``doubtful`` mark is not taken out of the gland for density and BPE, until a reader accepts or redraws it.
    """

    id: int
    score: float | None
    side: Side | None
    center_lps_mm: Triple
    volume_ml: float
    diameters_mm: Triple
    pieces: int
    location: Location
    morphology: Morphology | None
    kinetics: Kinetics | None
    functional_volume_ml: float | None
    malignancy: Malignancy
    unknown: dict[str, str]
    doubtful: bool = False


@dataclass(frozen=True)
class Node:
    """A lymph node, normal or not. ``id`` is its label in the map of candidates."""

    id: int
    side: Side
    place: NodePlace
    center_lps_mm: Triple
    short_axis_mm: float
    long_axis_mm: float
    volume_ml: float


@dataclass(frozen=True)
class Dismissed:
    """Enhancement that the classifier took for something else than a lesion. A reader can restore it by its ``id``."""

    id: int
    kind: Kind
    side: Side
    center_lps_mm: Triple
    volume_ml: float
    lesion_probability: float


@dataclass(frozen=True)
class Grade:
    """A measurement and its category. ``between`` names both neighbours where the measurement is near a cut-off.

    ``probabilities`` are a grader's, by category.
    """

    percent: float | None
    category: str | None
    source: GradeSource
    between: tuple[str, str] | None
    probabilities: dict[str, float] | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Bpe(Grade):
    """``percent`` is the share of fibroglandular tissue that enhances."""

    median_enhancement_percent: float | None
    enhancing_ml: float | None


@dataclass(frozen=True)
class Density(Grade):
    """``percent`` is fibroglandular tissue's share of the breast."""

    breast_ml: float | None
    fgt_ml: float | None


@dataclass(frozen=True)
class Findings:
    """``lesions``, ``nodes`` and ``dismissed`` are None where they were not looked for, and empty where none was found.

    Lesions that the reader rejected are left out. ``review`` holds the reader's own assessment. An asymmetry is
    the left breast's percentage less the right one's.
    """

    phases: tuple[PhaseInfo, ...]
    contrast: Contrast
    lesions: tuple[Lesion, ...] | None
    bpe: dict[Side, Bpe] | None
    bpe_symmetric: bool | None
    density: dict[Side, Density] | None
    models: tuple[ModelInfo, ...]
    unknown: dict[str, str]
    warnings: tuple[str, ...]
    review: Review = field(default_factory=Review)
    bpe_asymmetry_points: float | None = None
    fgt_asymmetry_points: float | None = None
    nodes: tuple[Node, ...] | None = None
    dismissed: tuple[Dismissed, ...] | None = None

    def as_json(self) -> dict[str, Any]:
        """The measured part of ``result.json``, in plain types."""
        return _plain(asdict(self))


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if hasattr(value, "item"):
        value = value.item()
    if isinstance(value, float):
        return round(value, 5) if math.isfinite(value) else None
    return value
