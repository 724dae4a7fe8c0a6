"""Where the engine and the resources are: beside the module in a package, and one folder up in a checkout."""

from pathlib import Path

_MODULE = Path(__file__).resolve().parents[1]
_PACKAGED = (_MODULE / "breast_dce").is_dir()
ENGINE = _MODULE if _PACKAGED else _MODULE.parent / "src"


def resource(name: str) -> Path:
    return (_MODULE if _PACKAGED else _MODULE.parent) / "Resources" / name
