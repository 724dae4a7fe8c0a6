"""The engine as a child process. It writes to a file, so following it needs no thread and never blocks."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from slicer.i18n import tr as _

from breast_dce.core.events import Progress
from BreastDCELib import application, locations

GRACE_S = 2.0
"""How long a cancelled engine may take to clean up."""
_REFUSED, _SIGNALLED = 2, 128


def command(python: str, entry: str, arguments: Sequence[str | Path]) -> tuple[list[str], dict[str, str]]:
    """The command line and the environment that run ``entry``, a module of the engine."""
    path, environment = application.interpreter(python)
    search = os.pathsep.join(filter(None, [str(locations.ENGINE), environment.get("PYTHONPATH")]))
    environment |= {"PYTHONPATH": search, "PYTHONIOENCODING": "utf-8", "PYTHONSAFEPATH": "1"}
    return [path, "-m", entry, *map(str, arguments)], environment


class Job:
    """One run of ``breast-dce`` with the given arguments."""

    def __init__(
        self, python: str, arguments: Sequence[str | Path], scratch: Path, entry: str = "breast_dce.cli.viewer"
    ) -> None:
        line, environment = command(python, entry, arguments)
        self._log = scratch / f"{uuid.uuid4().hex}.log"
        self._read = 0
        self._lines: list[str] = []
        self._cancelled_at: float | None = None
        self._cleaning_up = False
        with self._log.open("wb") as log, self._log.with_suffix(".out").open("wb") as out:
            self.process = subprocess.Popen(
                line,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=log,
                env=environment,
                # PythonSlicer is a launcher. Only a signal to the whole group reaches the Python behind it.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )

    @property
    def cancelled(self) -> bool:
        return self._cancelled_at is not None

    def running(self) -> bool:
        if self._cancelled_at is not None and time.monotonic() - self._cancelled_at > GRACE_S:
            self._stop(force=True)
        return self._lives()

    def events(self) -> list[Progress]:
        """Those that have come since the last call."""
        with self._log.open("rb") as log:
            log.seek(self._read)
            text = log.read()
        whole = text[: text.rfind(b"\n") + 1]
        self._read += len(whole)
        events = []
        for line in whole.decode("utf-8", "replace").splitlines():
            try:
                events.append(Progress(**json.loads(line)))
            except (ValueError, TypeError):
                self._lines.append(line)
        return events

    def printed(self) -> str:
        """The standard output of a job that has ended."""
        return self._log.with_suffix(".out").read_text(encoding="utf-8", errors="replace").strip()

    def cancel(self) -> None:
        if not self.cancelled:
            self._cancelled_at = time.monotonic()
            self._stop(force=False)

    def kill(self) -> None:
        self._cancelled_at = time.monotonic()
        self._stop(force=True)
        self.process.wait()

    def failure(self) -> str | None:
        """Why a job that has ended failed, in words for the reader."""
        self.events()
        status, output = self.process.returncode, "\n".join(self._lines).strip()
        if status == 0:
            return None
        if status == _REFUSED and "Error: " in output:
            return output.partition("Error: ")[2]
        if status < 0 or status > _SIGNALLED or not output:
            cause = _("It was ended from outside (status {status}), which often means that memory ran out.")
            cause = cause.format(status=status)
        else:
            cause = output.splitlines()[-1]
        return _("The engine stopped unexpectedly. {cause}\nEarlier results and edits are untouched.").format(
            cause=cause
        )

    def _lives(self) -> bool:
        if self.process.poll() is None:
            return True
        # The launcher dies of a polite signal at once, while the Python behind it may be stuck.
        if self._cleaning_up:
            try:
                os.killpg(self.process.pid, 0)
            except (ProcessLookupError, PermissionError):
                self._cleaning_up = False
        return self._cleaning_up

    def _stop(self, force: bool) -> None:
        if not self._lives():
            return
        if os.name == "nt":
            line = ["taskkill", "/T", "/F", "/PID", str(self.process.pid)]
            subprocess.run(line, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)
        else:
            self._cleaning_up = not force
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL if force else signal.SIGTERM)
