"""The label maps that every measurement starts from."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from breast_dce.core.grid import Array, Grid
from breast_dce.core.orientation import Reorientation

Side = Literal["right", "left"]
SIDE_LABELS: dict[Side, int] = {"right": 1, "left": 2}

AIR, SUPERFICIAL, CHEST = 0, 1, 2
"""Labels of ``Masks.body``. Superficial is all tissue outside the chest wall; the chest includes pectoral muscle."""
OTSU_BREAST, OTSU_THORAX = 1, 2
"""Labels of the study's Otsu mask."""


@dataclass(frozen=True, eq=False)
class Masks:
    """Unsigned-integer z-y-x arrays on the exam's grid.

    ``breast`` holds ``SIDE_LABELS`` and includes the skin. ``fgt`` is 0 or 1. ``lesions`` holds lesion ids, and is
    None when lesions could not be looked for. A nipple that was not found has no entry.

    ``doubt`` says why the automatic masks cannot be trusted. Then no distance is measured, and neither density nor BPE
    until they are ``checked``: the breast mask was edited, or it was given together with the FGT mask.
    """

    grid: Grid
    body: Array
    breast: Array
    fgt: Array
    lesions: Array | None
    nipples_lps_mm: dict[Side, tuple[float, float, float]]
    doubt: str | None = None
    checked: bool = False

    def reoriented(self, turn: Reorientation) -> Masks:
        return replace(
            self,
            grid=turn.grid(self.grid),
            body=turn.array(self.body),
            breast=turn.array(self.breast),
            fgt=turn.array(self.fgt),
            lesions=None if self.lesions is None else turn.array(self.lesions),
        )
