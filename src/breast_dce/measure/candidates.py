"""Measuring the lymph nodes and the dismissed candidates, and telling which marks are doubtful."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from breast_dce.core.candidates import Candidate
from breast_dce.core.findings import Dismissed, Node
from breast_dce.core.masks import SIDE_LABELS, Side
from breast_dce.core.result import Analysis
from breast_dce.measure.regions import Region, as_triple
from breast_dce.measure.size import diameters_mm

_SIDES: dict[int, Side] = {label: side for side, label in SIDE_LABELS.items()}


def candidate_region(candidate: Candidate, analysis: Analysis) -> Region:
    return Region(analysis.masks.grid, candidate.box, candidate.mask)


def standing_candidates(analysis: Analysis) -> Iterator[Candidate]:
    """Give the candidates that a reader has not made into lesions, whether by restoring them or by drawing."""
    lesions, rejected = analysis.masks.lesions, analysis.rejected_voxels
    for candidate in analysis.candidates or ():
        taken = np.zeros(np.count_nonzero(candidate.mask), bool)
        for mask in (lesions, rejected):
            taken |= mask is not None and mask[candidate.box][candidate.mask] != 0
        if taken.mean() <= 0.5:
            yield candidate


def measure_candidates(analysis: Analysis) -> tuple[tuple[Node, ...], tuple[Dismissed, ...]]:
    """Return the nodes, largest first, and the dismissed candidates, likeliest lesion first."""
    nodes, dismissed = [], []
    for one in standing_candidates(analysis):
        region, side = candidate_region(one, analysis), _SIDES[one.side_label]
        center = as_triple(region.center_lps_mm)
        if one.node_place:
            longest, _, shortest = diameters_mm(region)
            nodes.append(Node(one.id, side, one.node_place, center, shortest, longest, region.volume_ml))
        else:
            dismissed.append(Dismissed(one.id, one.kind, side, center, region.volume_ml, one.lesion_probability))
    return tuple(sorted(nodes, key=lambda node: -node.short_axis_mm)), tuple(dismissed)


def is_doubtful(analysis: Analysis, lesion_id: int, region: Region) -> bool:
    """Tell whether a lesion is a doubtful mark that still stands as it was proposed, and was not accepted."""
    return (
        analysis.doubtful.get(lesion_id) == mark_key(region) and analysis.review.lesion(lesion_id).status != "accepted"
    )


def mark_key(region: Region) -> list[int]:
    """Make a short description of an outline that changes when it is redrawn."""
    return [*(end for part in region.box for end in (part.start, part.stop)), int(np.count_nonzero(region.mask))]
