"""How exams are analysed, and where their results go. Slicer remembers it, for both modules."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import qt

_KEY = "BreastDCE/settings"


@dataclass
class Settings:
    """An empty ``python`` is Slicer's own. ``models`` are folders that replace the starter model of their kind."""

    results: str = "~/BreastDCE"
    python: str = ""
    device: str = "auto"
    register: str = "fast"
    models: tuple[str, ...] = ()

    @classmethod
    def saved(cls) -> Settings:
        values = json.loads(qt.QSettings().value(_KEY) or "{}")
        return cls(**{name: values[name] for name in values.keys() & asdict(cls()).keys()})

    def save(self) -> None:
        qt.QSettings().setValue(_KEY, json.dumps(asdict(self)))

    @property
    def results_folder(self) -> Path:
        return Path(self.results).expanduser().resolve()
