"""Enhancing spots that were looked at, and were not marked as lesions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from breast_dce.core.grid import Array, Box, Grid

Kind = Literal["lesion", "vessel", "lymph node", "nipple or skin", "background enhancement", "artefact"]
KINDS: tuple[Kind, ...] = get_args(Kind)
NodePlace = Literal["axillary", "internal mammary"]


@dataclass(frozen=True, eq=False)
class Candidate:
    """``mask`` is its outline in ``box`` of the exam's grid. ``lesion_probability`` is the classifier's.

    A lymph node with a ``node_place`` is reported as a node. Every other candidate is dismissed.
    ``side_label`` is one of ``SIDE_LABELS``.
    """

    id: int
    kind: Kind
    side_label: int
    lesion_probability: float
    box: Box
    mask: Array
    node_place: NodePlace | None = None


def candidate_labels(candidates: Sequence[Candidate], grid: Grid) -> Array:
    """Draw the candidates into a label map of their ids."""
    labels = np.zeros(grid.shape, np.uint8 if len(candidates) < 256 else np.uint16)
    for candidate in candidates:
        labels[candidate.box][candidate.mask] = candidate.id
    return labels
