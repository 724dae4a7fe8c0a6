"""The packages that the engine needs. This uses the standard library alone, since any of them may be missing."""

from __future__ import annotations

import operator
import re
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

_BESIDE = Path(__file__).resolve().parents[2]
_PACKAGED = "Resources/BreastDCE-pyproject.toml"
_COMPARISONS = {">=": operator.ge, "<": operator.lt, "==": operator.eq}


@dataclass(frozen=True)
class Requirement:
    """``text`` is as pip takes it, as in ``torch>=2.2``."""

    text: str

    @property
    def name(self) -> str:
        return re.split(r"[^\w.-]", self.text)[0].lower().replace("_", "-")

    def admits(self, version: str) -> bool:
        bounds = re.findall(r"(>=|<|==)\s*([\d.]+)", self.text)
        return all(_COMPARISONS[sign](_release(version), _release(bound)) for sign, bound in bounds)


def engine_requirements() -> dict[str, list[Requirement]]:
    """By the name of their extra, and under "" those that are always needed."""
    # The copy that CMake puts beside the Slicer modules has no package metadata, and a checkout's can be out of date.
    pyproject = _BESIDE.parent / "pyproject.toml" if _BESIDE.name == "src" else _BESIDE / _PACKAGED
    if not pyproject.is_file():
        return requirements_of("breast-dce")
    project = tomllib.loads(pyproject.read_text(encoding="utf-8"))["project"]
    groups = {"": project["dependencies"], **project["optional-dependencies"]}
    return {extra: list(map(Requirement, texts)) for extra, texts in groups.items()}


def requirements_of(distribution: str) -> dict[str, list[Requirement]]:
    """An installed package's, in the form of ``engine_requirements``."""
    groups = defaultdict(list)
    for line in metadata.requires(distribution) or ():
        text, _, marker = line.partition(";")
        extra = re.search(r"extra == ['\"](.+?)['\"]", marker)
        groups[extra[1] if extra else ""].append(Requirement(text.strip()))
    return groups


def _release(version: str) -> list[int]:
    """2.2, 2.2.0 and 2.2.0+cpu are the same release."""
    numbers = re.findall(r"\d+", re.split(r"[^\d.]", version)[0])
    return [*map(int, numbers), 0, 0, 0, 0][:4]
