"""Any command of ``breast-dce``, from a Slicer without a window. The engine writes straight to Slicer's terminal."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from collections.abc import Sequence

from slicer.i18n import tr as _

from breast_dce.core.errors import InputError
from BreastDCELib import dependencies
from BreastDCELib.engine import command
from BreastDCELib.settings import Settings
from BreastDCETrainingLib.trainer import TIED

DONE, FAILED, REFUSED = 0, 1, 2


def run(arguments: Sequence[str]) -> int:
    """The exit status. Two options are the script's own: ``--engine-python PATH`` and ``--install``."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--engine-python", default=Settings.saved().python)
    parser.add_argument("--install", action="store_true")
    try:
        own, rest = parser.parse_known_args(arguments)
        if not rest:
            raise InputError(_("Give a command after '--': train, evaluate, batch or another that '-- --help' lists."))
        examining = rest[0] == "doctor"
        if not own.engine_python and (own.install or not examining):
            _provide(consent=own.install)
        entry, rest = ("breast_dce.cli.doctor", rest[1:]) if examining else (TIED, [str(os.getpid()), *rest])
        line, environment = command(own.engine_python, entry, rest)
        status = subprocess.run(line, stdin=subprocess.DEVNULL, env=environment).returncode
    except (InputError, argparse.ArgumentError) as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        return REFUSED
    if status not in (DONE, FAILED, REFUSED):
        message = _("The engine was ended from outside (status {status}), which often means that memory ran out.")
        print(message.format(status=status), file=sys.stderr, flush=True)
        return FAILED
    return status


def _provide(consent: bool) -> None:
    """Nobody could answer a dialog."""
    if lacking := dependencies.missing(dependencies.ENGINE):
        if not consent:
            message = _(
                "Slicer's Python lacks {names}. Add --install to download them, or name another Python that has "
                "them with --engine-python."
            )
            raise InputError(message.format(names=", ".join(lacking)))
        dependencies.install(lacking)
