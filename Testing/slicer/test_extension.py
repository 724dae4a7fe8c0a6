import ast
import json
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from breast_dce.phantom import PhantomSpec, make_phantom
from exams import write_phases
from slicer_host.application import CHECKOUT

MODULES, RESOURCES = [CHECKOUT / "BreastDCE", CHECKOUT / "BreastDCETraining"], CHECKOUT / "Resources"
SOURCES = {path: path.read_text(encoding="utf-8") for module in MODULES for path in module.rglob("*.py")}


def imports(source):
    nodes = list(ast.walk(ast.parse(source)))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return {*names, *(node.module for node in nodes if isinstance(node, ast.ImportFrom))}


def test_cmake_takes_every_script_of_the_modules_and_globs_the_rest():
    root = (CHECKOUT / "CMakeLists.txt").read_text()
    assert re.findall(r"add_subdirectory\((\w+)\)", root) == [module.name for module in MODULES]
    assert re.findall(r"GLOB_RECURSE .* (\S+)\)", root) == ["src/breast_dce/*", "Resources/*"]
    for module in MODULES:
        assert [path.stem for path in module.glob("*.py")] == [module.name]
        cmake = (module / "CMakeLists.txt").read_text()
        listed = set(re.findall(r"^  (\S+\.py)$", cmake, re.MULTILINE))
        assert "GLOB_RECURSE" in cmake or listed == {p.relative_to(module).as_posix() for p in module.rglob("*.py")}


def test_the_catalogue_entry_names_what_cmake_depends_on():
    entry = json.loads((CHECKOUT / "BreastDCE.json").read_bytes())
    depends = re.search(r'EXTENSION_DEPENDS "(.*)"', (CHECKOUT / "CMakeLists.txt").read_text())[1]
    assert entry["build_dependencies"] == depends.split()


def test_only_panels_and_settings_import_qt_only_one_file_calls_the_application_and_none_knows_the_host():
    with_qt = {
        path.name for path, source in SOURCES.items() if "qt" in imports(source) and path.parent.name != "panels"
    }
    assert with_qt == {"BreastDCE.py", "BreastDCETraining.py", "panel.py", "settings.py"}
    assert [path.name for path, source in SOURCES.items() if "slicer.app." in source] == ["application.py"]
    assert not [path for path, source in SOURCES.items() if re.search("PySide|slicer_host|slicer_core", source)]


def test_every_control_has_a_tooltip():
    controls = {"QPushButton", "QCheckBox", "QComboBox", "QSlider", "QSpinBox", "QTableWidget", "QListWidget"}
    widgets = [widget for path in RESOURCES.glob("UI/*.ui") for widget in ElementTree.parse(path).iter("widget")]
    bare = [
        w.get("name") for w in widgets if w.get("class") in controls and w.find("property[@name='toolTip']") is None
    ]
    assert widgets and not bare


def test_the_module_describes_itself(host):
    assert not host.description.icon.pixmap(32).isNull()
    assert "not a medical device" in host.description.helpText


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """The folder that CMake installs."""
    package = tmp_path_factory.mktemp("Extensiöns 1") / "qt-scripted-modules"
    for module in MODULES:
        shutil.copytree(module, package, dirs_exist_ok=True)
    shutil.copytree(RESOURCES, package / "Resources")
    shutil.copyfile(CHECKOUT / "pyproject.toml", package / "Resources" / "BreastDCE-pyproject.toml")
    shutil.copytree(CHECKOUT / "src" / "breast_dce", package / "breast_dce")
    return package


def python_in_host(*arguments):
    line = [sys.executable, *arguments]
    return subprocess.run(line, cwd=CHECKOUT / "Testing" / "host", capture_output=True, encoding="utf-8")


def test_the_packaged_panels_find_their_own_engine_and_resources_and_load_no_torch(package, tmp_path):
    script = (
        "import sys; from slicer_host.application import Host; from slicer_host.training import TrainingHost;"
        "host = Host(*sys.argv[1:]); TrainingHost(host, sys.argv[2]).close(); host.widget.cleanup();"
        "import breast_dce; print(breast_dce.__file__, 'torch' in sys.modules)"
    )
    run = python_in_host("-c", script, tmp_path, package)
    assert run.stdout.strip() == f"{package / 'breast_dce' / '__init__.py'} False", run.stderr


def test_the_packaged_script_runs_a_batch_and_ends_with_status_1_for_its_failed_exam(package, tmp_path):
    write_phases(make_phantom(PhantomSpec(pixel_mm=4, posts=0)).exam, tmp_path / "exäm 1")
    (tmp_path / "cohort.csv").write_text("patient,exam\na,exäm 1\nb,gone\n", encoding="utf-8")
    slicer = ["-m", "slicer_host.launcher", "--no-splash", "--no-main-window", "--python-script"]
    batch = ["batch", tmp_path / "cohort.csv", "-o", tmp_path / "résults"]
    run = python_in_host(*slicer, package / "BreastDCETraining.py", *batch)
    assert (run.returncode, run.stdout.partition("\n")[0]) == (1, "1 analysed, 1 failed."), run.stderr
    assert json.loads((tmp_path / "résults" / "exäm 1" / "result.json").read_bytes())["density"]


def test_the_self_test_passes_and_leaves_nothing_behind(host, reader):
    settings = reader.logic.settings
    host.module.BreastDCETest().runTest()
    assert reader.logic.settings == settings and reader.case is None
