"""The segments of an export, each with how it was made: by the software, by a reader, or by both."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from breast_dce.core.findings import Findings
from breast_dce.core.grid import Array
from breast_dce.core.masks import SIDE_LABELS
from breast_dce.core.orientation import Reorientation
from breast_dce.core.result import Analysis
from breast_dce.io.result_folder.edits import edited_files
from breast_dce.io.result_folder.layout import read_record
from breast_dce.io.result_folder.reading import read_automatic_mask
from breast_dce.reports.dicom_seg import BREAST, GLAND, LESION, AlgorithmType, Segment


def anatomy_segments(folder: Path, analysis: Analysis, turn: Reorientation) -> list[Segment]:
    """Returns each breast, then the fibroglandular tissue. ``turn`` leads to the source's axis order."""
    masks, edited, given = analysis.masks, edited_files(folder), _given(folder)

    def made_by(mask: str) -> AlgorithmType:
        return "MANUAL" if mask in given else "SEMIAUTOMATIC" if mask in edited else "AUTOMATIC"

    breast, fgt = made_by("otsu" if analysis.review.breast_mask == "otsu" else "breast"), made_by("fgt")
    segments = [
        Segment(f"{side.capitalize()} breast", turn.array(masks.breast), label, BREAST, side, breast)
        for side, label in SIDE_LABELS.items()
    ]
    segments.append(Segment("Fibroglandular tissue", turn.array(masks.fgt), 1, GLAND, None, fgt))
    return [segment for segment in segments if (segment.labels == segment.value).any()]


def lesion_segments(folder: Path, analysis: Analysis, findings: Findings, turn: Reorientation) -> list[Segment]:
    """Returns the lesions in the order of their ids."""
    labels = analysis.masks.lesions
    if labels is None:
        return []
    searched = analysis.heatmaps and "lesions" not in _given(folder)
    detected = read_automatic_mask(folder, "lesions") if searched else np.zeros_like(labels)
    return [
        Segment(f"Lesion {one.id}", turn.array(labels), one.id, LESION, one.side, _made_by(labels, one.id, detected))
        for one in sorted(findings.lesions or (), key=lambda lesion: lesion.id)
    ]


def _given(folder: Path) -> set[str]:
    """Returns the masks that the user gave to the analysis. No algorithm of ours made them, so they count as manual."""
    return set(read_record(folder).get("given", ()))


def _made_by(labels: Array, lesion_id: int, detected: Array) -> AlgorithmType:
    """A lesion stems from a detected one if it overlaps the one of its id, or lies mostly in any, as after a split."""
    under = detected[labels == lesion_id]
    if under.min() == under.max() != 0 and np.count_nonzero(detected == under[0]) == under.size:
        return "AUTOMATIC"
    return "SEMIAUTOMATIC" if lesion_id in under or 2 * np.count_nonzero(under) > under.size else "MANUAL"
