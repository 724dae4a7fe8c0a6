"""The command for the training module: ``python -m breast_dce.cli.tied PID ARGUMENTS`` stops when process PID ends.

Without that, a Slicer that is killed would leave a training behind that runs for hours, out of anyone's sight.
"""

from __future__ import annotations

import signal
import sys
import threading
import time
from contextlib import suppress

import psutil

from breast_dce.cli.main import run

_LOOK_S = 0.2


def _stop_after(owner: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        while owner.is_running() and owner.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_LOOK_S)
    signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    pid = int(sys.argv.pop(1))
    # An engine in a container cannot see Slicer's process.
    with suppress(psutil.NoSuchProcess):
        threading.Thread(target=_stop_after, args=(psutil.Process(pid),), daemon=True).start()
    run()
