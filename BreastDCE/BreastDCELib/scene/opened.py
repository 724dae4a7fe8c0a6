"""A result with all that its first view needs. Making it touches no node, so a thread can do that."""

from __future__ import annotations

from breast_dce.core.orientation import slice_axis
from breast_dce.measure.projection import projected
from breast_dce.measure.timing import early_and_late_of
from breast_dce.workflows.session import Session


class Opened:
    """An exam without a post-contrast phase has its one image for a ``subtraction``."""

    def __init__(self, session: Session) -> None:
        self.session = session
        session.measure()
        phases = session.analysis.exam.phases
        early = early_and_late_of(phases)[0] if len(phases) > 1 else 0
        self.subtraction = phases[early].array - phases[0].array if early else phases[0].array
        self.mip = projected(self.subtraction, session.projected_masks(), slice_axis(session.grid))
