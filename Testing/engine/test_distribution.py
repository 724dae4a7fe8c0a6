"""What an installed copy holds and needs."""

import ast
import email
import re
import sys
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from breast_dce import __version__
from breast_dce.core.requirements import Requirement, engine_requirements

CHECKOUT = Path(__file__).parents[2]
FILES = [path for path in (CHECKOUT / "src").rglob("*") if path.is_file() and "__pycache__" not in path.parts]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    (path,) = WheelBuilder(str(CHECKOUT)).build(directory=str(tmp_path_factory.mktemp("dist")), versions=["standard"])
    with zipfile.ZipFile(path) as wheel:
        yield wheel


def test_the_wheel_holds_every_file_of_the_engine_with_its_starter_models_and_nothing_else(wheel):
    held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert held == {path.relative_to(CHECKOUT / "src").as_posix() for path in FILES}
    assert {f"breast_dce/starter/starter-{kind}/weights.safetensors" for kind in ("resnet", "yolo")} <= held
    assert len({name.lower() for name in held}) == len(held), "two paths differ only in case"


def test_the_wheel_requires_every_package_that_the_engine_imports(wheel):
    lines = email.message_from_bytes(wheel.read(f"breast_dce-{__version__}.dist-info/METADATA"))
    required = {
        Requirement(line).name for line in lines.get_all("Requires-Dist") if not re.search("== .(dev|host|test)", line)
    }
    nodes = [node for path in FILES if path.suffix == ".py" for node in ast.walk(ast.parse(path.read_bytes()))]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    imported = {name.partition(".")[0] for name in names} - {*sys.stdlib_module_names, "breast_dce"}
    homes = metadata.packages_distributions()
    assert not [name for name in imported if not required & {Requirement(home).name for home in homes[name]}]


def test_slicers_own_versions_meet_the_engines_requirements():
    lines = (CHECKOUT / "Testing" / "slicer-constraints.txt").read_text().splitlines()
    bundled = dict(line.split("==") for line in lines if not line.startswith("#"))
    shared = [requirement for requirement in engine_requirements()[""] if requirement.name in bundled]
    assert shared and all(requirement.admits(bundled[requirement.name]) for requirement in shared)


def test_the_citation_names_this_version():
    assert f"\nversion: {__version__}\n" in (CHECKOUT / "CITATION.cff").read_text(encoding="utf-8")
