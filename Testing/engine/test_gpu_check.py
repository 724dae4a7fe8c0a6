import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from breast_dce.core.requirements import Requirement, requirements_of

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "gpu_check.py"
BARE = ("torch", "timm", "numpy", "scipy", "scikit-image")


def brought_by(names):
    """These packages, and all that pip installs with them."""
    installed, found, waiting = {Requirement(one.name).name for one in metadata.distributions()}, set(), set(names)
    while waiting:
        found.add(name := waiting.pop())
        waiting |= {requirement.name for requirement in requirements_of(name)[""]} & installed - found
    return found


def test_the_gpu_check_runs_with_only_the_packages_of_a_bare_gpu_machine(tmp_path):
    allowed = brought_by(BARE)
    blocked = [
        module
        for module, packages in metadata.packages_distributions().items()
        if module != "breast_dce" and not allowed & {Requirement(package).name for package in packages}
    ]
    assert {"ultralytics", "nibabel", "pydicom", "SimpleITK", "cyclopts", "sklearn", "psutil"} <= set(blocked)
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({blocked}))")
    line = [sys.executable, SCRIPT, "--device=cpu", "--pixel-mm=4", "--repeats=1"]
    run = subprocess.run(line, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "YOLO and the lesions are not checked" in run.stdout
    checked = [line.split(":")[0][10:] for line in run.stdout.splitlines() if line.startswith("  ok")]
    assert checked == ["aligned", "oblique", "last phase", "heat", "breast", "fgt"]
