"""Breast DCE-MRI: registration, masks, lesions, BPE and density. Research software, not a medical device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from breast_dce.core.errors import InputError
    from breast_dce.core.findings import Findings
    from breast_dce.io.load import inspect_exam
    from breast_dce.io.result_folder import read_analysis
    from breast_dce.io.selection import Selection
    from breast_dce.workflows.analyze import analyze
    from breast_dce.workflows.export import export
    from breast_dce.workflows.measure import remeasure

__version__ = "0.4.0"
__all__ = ["Findings", "InputError", "Selection", "analyze", "export", "inspect_exam", "read_analysis", "remeasure"]

_HOMES = {
    "Findings": "core.findings",
    "InputError": "core.errors",
    "Selection": "io.selection",
    "analyze": "workflows.analyze",
    "export": "workflows.export",
    "inspect_exam": "io.load",
    "read_analysis": "io.result_folder",
    "remeasure": "workflows.measure",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command's help and the light layers never wait for the engine."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
