"""Enhancing spots that were looked at, and were not marked as lesions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

from breast_dce.core.grid import Array, Box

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
