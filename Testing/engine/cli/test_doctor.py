import json
import os
import subprocess
import sys

import pytest

from breast_dce.core.requirements import Requirement
from breast_dce.workflows import doctor

NO_NETWORK = """
import os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(9))
"""


def examined(folder, **modules):
    """The exit status and the checks, with these modules in place of the installed ones. The network is a crash."""
    for name, source in (modules | {"sitecustomize": NO_NETWORK}).items():
        (folder / f"{name}.py").write_text(source)
    search = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    line = [sys.executable, "-m", "breast_dce", "doctor", "--json"]
    run = subprocess.run(line, env=os.environ | {"PYTHONPATH": search}, capture_output=True, text=True)
    report = json.loads(run.stdout)
    assert run.stderr == "" and report.pop("ok") == (run.returncode == 0)
    return run.returncode, {check["name"]: check for group in report.values() for check in group}


def test_a_whole_installation_is_healthy_without_any_network(tmp_path):
    status, checks = examined(tmp_path)
    assert status == 0
    assert checks["precision"]["found"] in ("float32", "bfloat16")
    assert {"python", "torch", "device", "starter-resnet", "starter-yolo", "antspyx"} <= checks.keys()


def test_each_fault_is_named_with_its_remedy_and_what_depends_on_it_is_not_blamed(tmp_path):
    status, checks = examined(
        tmp_path,
        numpy="print('noise'); raise OSError('DLL load failed')",
        torch="import os; os._exit(132)",
        jinja2="__version__ = '2.11.3'",
        SimpleITK="",
    )
    found = {name: (check["status"], check["found"]) for name, check in checks.items()}
    assert status == 1
    assert found["numpy"] == ("broken", "OSError: DLL load failed")
    assert found["torch"] == ("broken", "it crashes Python")
    assert found["jinja2"] == ("wrong version", "2.11.3") and found["rich"][0] == "ok"
    assert found["scipy"] == ("untried", "needs numpy") and found["device"] == ("untried", "needs torch")
    assert '--force-reinstall "torch>=2.6" "torchvision>=' in checks["torch"]["remedy"]


@pytest.mark.parametrize(
    ("trial", "arguments", "remedy"),
    [(doctor._device, ["tpu"], "Choose one of: auto, cpu"), (doctor._models, [["nowhere"], "cpu"], "is not a model")],
)
def test_a_device_or_a_model_that_is_not_there_is_reported_in_the_engines_words(trial, arguments, remedy):
    (check,) = doctor._tried("it", trial, *arguments)
    assert check.status == "broken" and remedy in check.remedy


@pytest.mark.parametrize(
    ("text", "version", "admitted"),
    [
        ("torch>=2.2", "2.14.1+cu130", True),
        ("torch>=2.2", "2.1.2", False),
        ("a<8.5,>=8.4", "8.5.0", False),
        ("a>=8.4,<8.5", "8.4.190", True),
        ("a==5.12.4.0", "5.12.4", True),
        ("a>=3.0", "3.0.0rc1", True),
        ("a", "1", True),
    ],
)
def test_versions_are_compared_by_their_numbers(text, version, admitted):
    assert Requirement(text).admits(version) is admitted
