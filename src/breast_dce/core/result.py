"""Everything that an analysis produces before anything is measured."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from breast_dce.core.candidates import Candidate
from breast_dce.core.exam import DceExam
from breast_dce.core.grid import Array, Volume
from breast_dce.core.masks import Masks, Side
from breast_dce.core.review import Review


@dataclass(frozen=True)
class Motion:
    """How one post-contrast phase was registered.

    Displacements are taken inside the breasts. The residue is the mean of max(pre - post, 0) there, after smoothing
    the difference by one voxel. ``applied`` is False where the phase was kept as scanned.
    """

    method: str
    mean_mm: float
    max_mm: float
    residue_before: float
    residue_after: float
    applied: bool


@dataclass(frozen=True)
class Contrast:
    """Whether contrast agent arrived (None without a post-contrast phase), and the evidence in one sentence."""

    arrived: bool | None
    evidence: str


@dataclass(frozen=True)
class YoloBox:
    """One detection on one slice: two opposite corners."""

    corners_lps_mm: tuple[tuple[float, float, float], tuple[float, float, float]]
    confidence: float


@dataclass(frozen=True)
class ModelInfo:
    """Which model made the masks, a heatmap, a probability or a grade. ``sha256`` is that of its weights."""

    kind: str
    name: str
    sha256: str
    trained_on: str


@dataclass(frozen=True)
class Predictions:
    """What the models other than the detectors said. ``folders`` tells where each was found, by its kind.

    The kinds are "malignancy", "bpe-grader", "density-grader", "bpe-scale" and "density-scale". ``lesions`` maps an
    outline's key to its probability and the folds' spread. ``grades`` maps "bpe" or "density" to each side's class
    probabilities, which hold for ``tissue_key``. ``refusals`` says why a model gave no grade: by its kind if it
    failed its validation, and by its subject if this tissue is the cause. ``cut_offs`` are the scales'.
    """

    models: tuple[ModelInfo, ...] = ()
    folders: dict[str, str] = field(default_factory=dict)
    lesions: dict[str, list[float]] = field(default_factory=dict)
    grades: dict[str, dict[Side, dict[str, float]]] = field(default_factory=dict)
    tissue_key: str = ""
    refusals: dict[str, str] = field(default_factory=dict)
    cut_offs: dict[str, list[float]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Analysis:
    """Images and masks, in standard axis order.

    ``exam`` holds the corrected phases. ``raw_posts`` and ``motion`` have an entry a post-contrast phase; a motion is
    None where no registration was asked for. ``heatmaps`` maps "resnet", "yolo" and "fused" to volumes from 0 to 1,
    which share one grid that may be coarser and smaller than the exam's. ``scores`` maps a lesion id to its detection
    score, or to None where no detector ran. ``otsu`` is the study's mask: 1 breast, 2 thorax. Raw phases that were
    read from a result folder may be integers. ``rejected_voxels`` is true where a rejected lesion was taken out.

    ``candidates`` are the lymph nodes and all that was dismissed, or None where no classifier ran. ``doubtful`` maps
    the id of each doubtful mark to its ``mark_key``. ``gains`` are what the post-contrast phases were divided by, or
    None where the gain is unknown.
    """

    exam: DceExam
    raw_posts: Sequence[Array]
    motion: tuple[Motion | None, ...]
    contrast: Contrast
    masks: Masks
    otsu: Array
    heatmaps: dict[str, Volume] = field(default_factory=dict)
    boxes: tuple[YoloBox, ...] = ()
    scores: dict[int, float | None] = field(default_factory=dict)
    models: tuple[ModelInfo, ...] = ()
    warnings: tuple[str, ...] = ()
    review: Review = field(default_factory=Review)
    rejected_voxels: Array | None = None
    predictions: Predictions = field(default_factory=Predictions)
    candidates: tuple[Candidate, ...] | None = None
    doubtful: dict[int, list[int]] = field(default_factory=dict)
    gains: tuple[float, ...] | None = None
