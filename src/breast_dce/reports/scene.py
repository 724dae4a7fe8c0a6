"""What all of a report's pictures have in common."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from breast_dce.core.findings import Findings
from breast_dce.core.grid import Array, Box, Grid, bounding_box
from breast_dce.core.result import Analysis
from breast_dce.measure.candidates import candidate_region
from breast_dce.measure.regions import Region, lesion_regions

MARGIN_MM = 12.0
RINGED_DISMISSED = 10


@dataclass(frozen=True, eq=False)
class Scene:
    """``box`` holds the breasts and the lesions. ``regions`` has the reported lesions, in the order of the report.
    ``nodes`` has the lymph nodes, and ``dismissed`` the dismissed candidates that are likeliest to be lesions.

    ``tissue_level`` is the signal of unenhanced gland. Subtractions are never windowed much tighter than that, so
    that an exam with little enhancement looks dark.
    """

    analysis: Analysis
    box: Box
    regions: dict[int, Region]
    nodes: dict[int, Region]
    dismissed: dict[int, Region]
    phase_of_role: dict[str, int]
    tissue_level: float

    @classmethod
    def of(cls, analysis: Analysis, findings: Findings) -> Scene:
        masks, grid = analysis.masks, analysis.exam.grid
        outlined = lesion_regions(masks.lesions, grid) if findings.lesions and masks.lesions is not None else {}
        regions = {lesion.id: outlined[lesion.id] for lesion in findings.lesions or ()}
        boxes = [region.widened(MARGIN_MM)[0] for region in regions.values()]
        if findings.density:
            boxes.append(bounding_box(masks.breast, MARGIN_MM / grid.spacing_mm))
        else:
            boxes.append(tuple(slice(0, size) for size in grid.shape))
        box = box_around(boxes)
        candidates = {one.id: candidate_region(one, analysis) for one in analysis.candidates or ()}
        nodes = {node.id: candidates[node.id] for node in findings.nodes or ()}
        dismissed = {one.id: candidates[one.id] for one in (findings.dismissed or ())[:RINGED_DISMISSED]}
        sample = tuple(slice(part.start, part.stop, 3) for part in box)
        pre, gland = analysis.exam.phases[0].array[sample], masks.fgt[sample] != 0
        level = np.median(pre[gland]) if gland.any() else np.percentile(pre, 90)
        roles = {str(phase.role): index for index, phase in enumerate(findings.phases) if phase.role}
        return cls(analysis, box, regions, nodes, dismissed, roles, float(level))

    @property
    def grid(self) -> Grid:
        return self.analysis.exam.grid

    def phase(self, role: str) -> Array:
        return self.analysis.exam.phases[self.phase_of_role[role]].array


def box_around(boxes: list[Box]) -> Box:
    """Give the smallest box that holds all of these."""
    axes = zip(*boxes, strict=True)
    return tuple(slice(min(part.start for part in parts), max(part.stop for part in parts)) for parts in axes)
