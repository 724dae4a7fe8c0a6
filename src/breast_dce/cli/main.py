"""The ``breast-dce`` command. Commands import the engine only when they run, so that help is instant."""

from __future__ import annotations

import gc
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

from breast_dce import __version__
from breast_dce.cli.analyze import analyze, demo, measure
from breast_dce.cli.batch import batch
from breast_dce.cli.campaign import agreement, campaign
from breast_dce.cli.compare import compare
from breast_dce.cli.compare_grades import compare_grades
from breast_dce.cli.doctor import doctor
from breast_dce.cli.download import download
from breast_dce.cli.evaluate import evaluate
from breast_dce.cli.export import export
from breast_dce.cli.import_cohort import import_
from breast_dce.cli.inspect import inspect
from breast_dce.cli.labels import labels
from breast_dce.cli.recipes import recipes
from breast_dce.cli.terminal import say
from breast_dce.cli.train import train
from breast_dce.core.errors import InputError
from breast_dce.core.shortages import shortage_message

REFUSED, INTERRUPTED = 2, 130
_STOPS = (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM))
_CLEAN_UP_S = 3

app = App(
    name="breast-dce",
    help="Analyse breast DCE-MRI. Research software, not a medical device.",
    version=__version__,
    help_format="plaintext",
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
_COMMANDS: tuple[Callable[..., int | None], ...] = (
    demo,
    inspect,
    analyze,
    measure,
    export,
    download,
    import_,
    labels,
    batch,
    campaign,
    agreement,
    train,
    evaluate,
    compare,
    compare_grades,
    recipes,
)
for order, command in enumerate(_COMMANDS):
    app.command(command, sort_key=order)
app.command(doctor, sort_key=len(_COMMANDS), default_parameter=Parameter(negative=()))


def run() -> None:
    """The process's entry point."""
    # Importing torch makes a million lasting objects. Searching them for garbage, again at exit, costs a second.
    gc.set_threshold(200_000)
    # A polite kill, or a closed terminal, cleans up as Ctrl-C does. nohup's choice to ignore the latter stands.
    for number in _STOPS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    status = main()
    if status == INTERRUPTED:
        # All is cleaned up. Python would still wait for threads that read an exam which nobody wants.
        sys.stdout.flush()
        os._exit(status)
    if "ants" not in sys.modules:  # antspyx takes whatever is not collected for a leak, and says so at length.
        gc.freeze()
    sys.exit(status)


def _interrupt(*_: object) -> None:
    """A second signal must not break off the clean-up, unless that hangs."""
    since = time.monotonic()
    for number in _STOPS:
        signal.signal(number, lambda *_: time.monotonic() - since > _CLEAN_UP_S and os._exit(INTERRUPTED))
    raise KeyboardInterrupt


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        status = app(arguments, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        say(f"Error: {error} See 'breast-dce --help'.", sys.stderr)
        return REFUSED
    except Exception as error:
        shortage = shortage_message(error)
        if not (shortage or isinstance(error, InputError | OSError)):
            raise
        say(f"Error: {shortage or error}", sys.stderr)
        return REFUSED if isinstance(error, InputError) and not shortage else 1
    except KeyboardInterrupt:
        say("Stopped.", sys.stderr)
        return INTERRUPTED
    return status or 0
