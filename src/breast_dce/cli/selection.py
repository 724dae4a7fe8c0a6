"""The options that override which images make up an exam, for every command that loads one."""

from __future__ import annotations

from dataclasses import dataclass

from cyclopts import Parameter

from breast_dce.core.errors import InputError
from breast_dce.io.selection import Selection


@Parameter(name="*", group="Choosing the phases")
@dataclass(frozen=True, kw_only=True)
class SelectionOptions:
    study: int | None = None
    """Which of several studies in the folder, by its number in the list."""
    phases: str | None = None
    """The series in time order, pre-contrast first, by label or description: 2,4,7 or 3:2,3:3."""
    times: str | None = None
    """The start of each post-contrast phase in seconds: 0,90,180."""
    injection: float | None = None
    """Seconds from the injection to the start of the first post-contrast phase."""

    def selection(self) -> Selection:
        try:
            times_s = tuple(map(float, _entries(self.times)))
        except ValueError:
            raise InputError(f"--times {self.times} is not a list of seconds. Write it like 0,90,180.5.") from None
        return Selection(self.study, _entries(self.phases), times_s, self.injection)


def _entries(text: str | None) -> tuple[str, ...]:
    return tuple(entry.strip() for entry in (text or "").split(",") if entry.strip())
