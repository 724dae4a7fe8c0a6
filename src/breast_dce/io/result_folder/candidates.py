"""The lymph nodes and dismissed candidates of a result: a label map, and a list in its record."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from breast_dce.core.candidates import Candidate
from breast_dce.core.grid import Array, Grid
from breast_dce.measure.regions import lesion_regions

_RECORDED = ("id", "kind", "side_label", "lesion_probability", "node_place")


def candidate_records(candidates: Sequence[Candidate] | None) -> list[dict[str, Any]] | None:
    return None if candidates is None else [{name: getattr(one, name) for name in _RECORDED} for one in candidates]


def recorded_candidates(records: Sequence[dict[str, Any]], labels: Array, grid: Grid) -> tuple[Candidate, ...]:
    regions = lesion_regions(labels, grid)
    outlined = ((one, regions[one["id"]]) for one in records if one["id"] in regions)
    return tuple(Candidate(box=region.box, mask=region.mask, **one) for one, region in outlined)
