import json
import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from breast_dce.cli.main import app
from slice_tables import make_rows, write_table
from slicer_host.application import CHECKOUT
from slicer_host.launcher import QT_OPTIONS, run_script
from slicer_host.reader import Reader
from slicer_host.training import TrainingHost

SCRIPT = CHECKOUT / "BreastDCETraining" / "BreastDCETraining.py"
SETTINGS = "start=scratch\n\n epochs = 4\nmosaics_per_batch=2"


@pytest.fixture
def trainer(host, reader):
    """A reader of the training panel. The review module has its default settings, before and after."""
    from PySide6.QtCore import QSettings

    reader.logic.settings.save()
    trainer = Reader(TrainingHost(host))
    yield trainer
    trainer.host.close()
    QSettings().remove("BreastDCE")


@pytest.fixture
def table(tmp_path):
    folder = tmp_path / "Köhort 乳腺"
    folder.mkdir()
    return write_table(folder / "slice table.csv", make_rows(folder, 3, 1))


def headless(*arguments):
    return run_script(["--no-splash", "--no-main-window", "--python-script", str(SCRIPT), "--", *map(str, arguments)])


def model(folder, **card):
    folder.mkdir()
    (folder / "card.json").write_text(json.dumps(card))
    return str(folder)


def test_a_training_is_drawn_cancelled_resumed_after_a_restart_and_used_for_review(host, reader, trainer, table):
    output = table.parent / "mödel 1"
    trainer.click("cohortButton", answer=[str(table)])
    trainer.find("outputEdit").setText(f' "{output}"')
    trainer.find("settingsEdit").setPlainText(SETTINGS)
    trainer.click("startButton")
    trainer.until(lambda: trainer.logic.curves or not trainer.logic.job)
    assert trainer.text("failureLabel") == "" and not trainer.find("settingsEdit").isEnabled()
    # As deaf to a polite request as a process in a long step of a network.
    os.killpg(trainer.logic.job.process.pid, signal.SIGSTOP)
    host.scene.Clear(0)
    trainer.click("stopButton")
    trainer.until(lambda: not trainer.logic.job)
    assert trainer.text("outcomeLabel").startswith("Cancelled") and not trainer.find("useButton").isEnabled()
    assert not list(table.parent.glob("*mödel 1.partial*")) and not output.exists()
    _, before = trainer.host.curves()["Loss, network 1"]

    trainer.host.close()
    trainer.__init__(TrainingHost(host))
    trainer.click("startButton")
    trainer.until(lambda: not trainer.logic.job)
    assert trainer.text("failureLabel") == "" and f"Wrote {output}" in trainer.text("outcomeLabel")
    (losses,) = json.loads((output / "card.json").read_bytes())["losses"]
    curves = trainer.host.curves()
    assert curves.pop("Loss, network 1") == [[1, 2, 3, 4], losses] and losses[: len(before)] == before
    assert [epochs for epochs, _ in curves.values()] == [[1, 2, 3, 4]], "the validation curve"

    earlier = model(table.parent / "earlier", task="detector", architecture="resnet34")
    yolo = model(table.parent / "yolo", task="detector", architecture="yolov5n")
    reader.logic.settings = replace(reader.logic.settings, models=(earlier, yolo))
    trainer.click("useButton")
    assert reader.logic.settings.models == tuple(reader.logic.settings.saved().models) == (yolo, str(output))
    assert reader.find("modelsEdit").text() == "yolo, mödel 1"


def test_the_panel_offers_each_recipes_settings_and_says_why_it_cannot_start(reader, trainer, tmp_path):
    trainer.pick("recipeCombo", "malignancy")
    assert "folds=5" in trainer.text("settingsEdit").splitlines()
    trainer.click("startButton")
    assert trainer.text("failureLabel").startswith("Choose a cohort table")
    replace(reader.logic.settings, python=str(tmp_path / "gone")).save()
    trainer.type("cohortEdit", "cohort.csv")
    trainer.click("outputButton", answer=str(tmp_path))
    trainer.click("startButton")
    assert "was not found" in trainer.text("failureLabel") and trainer.logic.job is None


def test_the_self_test_passes_and_leaves_no_curve(trainer, monkeypatch):
    monkeypatch.setattr("slicer.util.getModuleWidget", {"BreastDCETraining": trainer.host.widget}.get)
    trainer.host.module.BreastDCETrainingTest().runTest()
    assert trainer.host.curves() == {}


def test_the_check_of_the_installation_says_how_to_mend_a_python_without_any_package(reader, trainer, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    replace(reader.logic.settings, python=str(tmp_path / "bare" / "bin" / "python")).save()
    trainer.click("checkupButton")
    trainer.until(lambda: trainer.find("checkupButton").isEnabled())
    assert f'"{tmp_path / "bare" / "bin" / "python"}" -m pip install "cyclopts>=' in trainer.text("checkupText")


def test_a_script_evaluates_with_status_0(trainer, table, capfd):
    assert headless("evaluate", "starter-resnet", table, "-o", table.parent / "scores") == 0
    assert json.loads((table.parent / "scores" / "metrics.json").read_bytes())["patients"] == 3
    assert "On 3 patients" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Give a command"),
        (("train", "malignancy"), "See 'breast-dce --help'"),
        (("recipes", "--engine-python"), "expected one argument"),
        (("--engine-python", "nowhere", "recipes"), "nowhere, was not found"),
    ],
)
def test_a_script_refuses_with_status_2_and_one_message(trainer, capfd, arguments, message):
    assert headless(*arguments) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert line.startswith("Error: ") and message in line


def test_a_script_installs_only_when_told_to_and_still_ends_when_anything_fails(host, trainer, capfd, monkeypatch):
    host.packaging.absent.add("timm")
    monkeypatch.setattr(host.packaging, "installs", [])
    assert headless("--version") == 2 and not host.packaging.installs
    assert "lacks timm" in capfd.readouterr().err
    assert headless("--version", "--install") == 0 and len(host.packaging.installs) == 1
    monkeypatch.setattr(subprocess, "run", lambda line, **_: subprocess.CompletedProcess(line, -9))
    assert headless("recipes") == 1 and "memory ran out" in capfd.readouterr().err
    monkeypatch.setattr(subprocess, "run", None)
    assert headless("recipes") == 1 and "Traceback" in capfd.readouterr().err


def test_no_command_has_an_option_that_qt_would_swallow():
    def options(parent):
        for command in (parent[name] for name in parent if not name.startswith("-")):
            yield from options(command)
            if command.default_command:
                yield from (name for argument in command.assemble_argument_collection() for name in argument.names)

    names = {name.lstrip("-") for name in options(app) if name.startswith("-")}
    assert "set" in names and not names & QT_OPTIONS


def test_the_engine_stops_when_slicer_is_gone(tmp_path):
    with subprocess.Popen(["sleep", "600"]) as slicer:
        line = [sys.executable, "-m", "breast_dce.cli.tied", str(slicer.pid), "demo", "-o", tmp_path / "demo"]
        with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as engine:
            engine.stderr.readline()
            slicer.kill()
            assert engine.stderr.read().endswith("Stopped.\n")
    assert engine.returncode == 130 and not list(tmp_path.iterdir())
