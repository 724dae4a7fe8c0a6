"""Each library's own error for a lack of memory or disk space ends a command with one message."""

import importlib
from pathlib import Path

import numpy as np
import pytest
import SimpleITK
import torch

from breast_dce.cli.main import main
from breast_dce.core.errors import InputError


def on_a_full_gpu():
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")


def mistaken_for_damage():
    try:
        torch.empty(2**60, dtype=torch.uint8)
    except RuntimeError as error:
        raise InputError("The file is damaged.") from error


def run_with(job, monkeypatch):
    monkeypatch.setattr(importlib.import_module("breast_dce.workflows.export"), "export", lambda *_, **__: job())
    return main(["export", "result", "-o", "out"])


@pytest.mark.parametrize(
    ("job", "words"),
    [
        (lambda: np.empty(2**60, np.uint8), "computer ran out of memory"),
        (lambda: torch.empty(2**60, dtype=torch.uint8), "computer ran out of memory"),
        (lambda: SimpleITK.Image([2**20] * 3, SimpleITK.sitkUInt8), "computer ran out of memory"),
        (mistaken_for_damage, "computer ran out of memory"),
        (on_a_full_gpu, "GPU ran out of memory"),
        (lambda: Path("/dev/full").write_bytes(bytes(9)), "disk is full"),
        (lambda: np.ones(2**16).tofile("/dev/full"), "disk is full"),
    ],
)
def test_a_shortage_gives_a_message_and_status_1(job, words, monkeypatch, capsys):
    assert run_with(job, monkeypatch) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line


def test_another_error_keeps_its_traceback(monkeypatch):
    with pytest.raises(RuntimeError, match="size"):
        run_with(lambda: torch.ones(2) + torch.ones(3), monkeypatch)
