"""Reading from disk in a thread, while the window stays alive. To whoever follows it, it looks like a ``Job``."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Any

from slicer.i18n import tr as _

from breast_dce.core.errors import InputError
from breast_dce.core.events import Progress

if TYPE_CHECKING:
    from breast_dce.workflows.session import Session

_YIELD_S = 0.01
_thread = ThreadPoolExecutor(1)
"""One, so that an exam that was given up is not still being read, or begun, when it is asked for again."""


class Loading:
    """``work`` must not touch the scene."""

    def __init__(self, work: Callable[[], Any]) -> None:
        self.cancelled = False
        self._future = _thread.submit(work)

    @classmethod
    def of_session(cls, opening: Callable[[], Session]) -> Loading:
        """Its result is an ``Opened``."""
        from BreastDCELib.scene.opened import Opened

        return cls(lambda: Opened(opening()))

    def running(self) -> bool:
        # Slicer keeps Python's interpreter lock while it is idle, so the thread runs only while this waits.
        return not self.cancelled and not wait([self._future], _YIELD_S).done

    def events(self) -> list[Progress]:
        return []

    def cancel(self) -> None:
        self.cancelled = True
        self._future.cancel()

    kill = cancel

    def failure(self) -> str | None:
        if self.cancelled:
            return _("Cancelled.")
        error = self._future.exception()
        if isinstance(error, MemoryError):
            return _("There is not enough memory to open this exam. Close other programs, and try again.")
        return str(error) if isinstance(error, InputError | OSError) else None

    def result(self) -> Any:
        return self._future.result()
