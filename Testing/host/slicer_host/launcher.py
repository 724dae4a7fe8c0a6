"""``python -m slicer_host.launcher --no-splash --no-main-window --python-script SCRIPT -- ARGUMENTS``, as Slicer.

The rules are those of qSlicerCoreCommandOptions, qSlicerCoreApplication and ctkAbstractPythonManager in Slicer 5.12.
"""

import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import slicer

from slicer_host.application import Host

SLICER_FLAGS = {"--no-splash", "--no-main-window", "--testing", "--help", "-h", "--version", "--home"}
"""Slicer takes these wherever they stand before a lone ``--``."""
QT_OPTIONS = {"display", "geometry", "icon", "name", "platform", "plugin", "reverse", "session", "style", "title"}
QT_OPTIONS |= {"stylesheet", "visual", "widgetcount"}
"""Qt takes these, with one dash or two, even after it."""


class _NoWindow(Host):
    def _load(self, *_):
        self.window.hide()
        self.layout, slicer.util.mainWindow = None, lambda: None


def run_script(arguments):
    """The status that Slicer would end with, in a process that has a host."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    own = [argument for argument in arguments[:end] if argument not in SLICER_FLAGS]
    own.remove("--python-script")
    script, statuses = Path(own[0]), []
    slicer.app.commandOptions, slicer.app.exit = SimpleNamespace, statuses.append
    sys.argv = [*own, *arguments[end + 1 :]]
    sys.path.insert(0, str(script.parent))
    try:
        exec(script.read_text(encoding="ascii"), {"__name__": "__main__", "__file__": str(script)})
    finally:
        sys.path.remove(str(script.parent))
    assert statuses, "Slicer would never end"
    return statuses[-1]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        _NoWindow(home)
        status = run_script(sys.argv[1:])
    sys.exit(status)
