import json
import os
import signal
import subprocess
import sys
import time

import pytest

import breast_dce
from breast_dce.cli.main import main
from real_data import unpacked

_PRINT_PRECISION = "from breast_dce.networks.device import *; print(network_dtype(torch.device('cpu')))"
WATCHED_DEMO = """
import sys
from breast_dce.cli.main import main
sys.addaudithook(lambda event, _: event.startswith(("socket.connect", "socket.get", "socket.send")) and print(event))
sys.exit(main(["demo", "-o", sys.argv[1]]))
"""


def test_the_demo_finds_the_phantoms_lesions_and_opens_no_connection(tmp_path):
    run = subprocess.run([sys.executable, "-c", WATCHED_DEMO, tmp_path / "démo 1"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "socket" not in run.stdout
    assert "Registering phase 3 of 3" in run.stderr
    assert "washout" in run.stdout
    lesions = json.loads((tmp_path / "démo 1" / "result.json").read_text())["lesions"]
    found = {(lesion["side"], lesion["kinetics"]["mean"]["type"]) for lesion in lesions}
    assert len(lesions) == 3
    assert found == {("right", "washout"), ("left", "plateau"), ("left", "persistent")}


def test_help_does_not_import_the_engine():
    script = "import sys; from breast_dce.cli.main import main; main(['--help']); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "analyze" in printed
    assert not {"numpy", "torch"} & set(printed)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["analyze", "missing\x1b[2J", "-o", "out"], "missing?[2J"),
        (["analyze", "exam"], "--output"),
        (["analyze", "exam", "-o", "out", "--register", "best"], "best"),
        (["measure", "."], "not a result"),
        (["analyse"], "analyse"),
    ],
)
def test_bad_input_gets_status_2_and_one_message(arguments, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(arguments) == 2
    printed = capsys.readouterr().err
    assert printed.count("Error: ") == 1
    assert cause in printed
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("stage", ["Reading the exam", "Registering phase 1"])
def test_ctrl_c_pressed_twice_leaves_nothing_and_no_traceback(stage, tmp_path):
    command = [sys.executable, "-m", "breast_dce", "demo", "-o", tmp_path / "out"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=_as_in_a_terminal) as process:
        next(line for line in process.stderr if stage in line)
        for _ in range(2):
            process.send_signal(signal.SIGINT)
            time.sleep(0.01)
        said = process.stderr.read()
    assert (process.returncode, said.splitlines()[-1]) == (130, "Stopped.")
    assert "Traceback" not in said and not list(tmp_path.iterdir())


def _as_in_a_terminal():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_a_processor_without_bfloat16_gets_float32_and_finds_the_same_lesions(tmp_path):
    exam = unpacked("ispy1-1002")
    script = f"import sys, torch, breast_dce; {_PRINT_PRECISION}; breast_dce.analyze(*sys.argv[1:])"
    capped = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    run = subprocess.run([sys.executable, "-c", script, exam, tmp_path / "a"], env=capped, capture_output=True)
    assert run.stdout.split() == [b"torch.float32"], run.stderr
    usual = breast_dce.analyze(exam, tmp_path / "b").lesions
    lesions = json.loads((tmp_path / "a" / "result.json").read_text())["lesions"]
    assert len(lesions) == len(usual) > 0
    for lesion, other in zip(lesions, usual, strict=True):
        assert lesion["center_lps_mm"] == pytest.approx(other.center_lps_mm, abs=1)
        assert (lesion["score"], lesion["volume_ml"]) == pytest.approx(
            (other.score, other.volume_ml), abs=0.03, rel=0.03
        )
