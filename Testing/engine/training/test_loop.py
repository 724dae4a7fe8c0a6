import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

from breast_dce.core.errors import InputError
from breast_dce.io.slice_table import SliceRow
from breast_dce.networks.model_folder import CARD, WEIGHTS
from breast_dce.training.loop import Regimen, fit
from breast_dce.training.recipe import Recipe
from breast_dce.training.splits import split_patients
from breast_dce.training.spool import on_disk
from breast_dce.workflows.curves import CURVES
from breast_dce.workflows.jobs import TrainingJob
from slice_tables import make_crop_rows, write_table

SETTINGS = ["start=scratch", "epochs=3", "stages=1", "folds=2", "slices_per_batch=2"]
IN_EACH_PROCESS = f"""
import json, os, sys
from pathlib import Path
from breast_dce.cli.main import main
from breast_dce.training import malignancy, processes

drawn, weights, stop = [], [], None
fit, draw_apart = malignancy.fit, processes.draw_apart

def watched_fit(network, *rest):
    losses = fit(network, *rest)
    weights.append(sum(value.double().sum().item() for value in network.state_dict().values()))
    return losses

def watched_draw(rng, device):
    if len(drawn) == stop:
        processes.wait_for_all()
        raise KeyboardInterrupt
    draw_apart(rng, device)
    drawn.append(rng.bit_generator.state["state"]["state"])

malignancy.fit, processes.draw_apart = watched_fit, watched_draw
statuses = []
for name, stop in (("whole", None), ("resumed", 6 + 4), ("resumed", None)):
    settings = [word for setting in {SETTINGS} for word in ("--set", setting)]
    statuses.append(main(["train", "malignancy", "t.csv", "-o", f"out/{{name}}", "--device", "cpu", *settings]))
Path(f"{{os.environ['RANK']}}.json").write_text(json.dumps([statuses, drawn, weights]))
"""


def test_two_processes_draw_other_batches_keep_the_same_weights_and_resume(tmp_path):
    write_table(tmp_path / "t.csv", make_crop_rows(tmp_path, 4))
    (tmp_path / "each.py").write_text(IN_EACH_PROCESS)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # --multi_gpu picks the launcher that starts several processes, with or without a GPU.
    launch = f"--multi_gpu --num_processes 2 --main_process_ip 127.0.0.1 --main_process_port {port} each.py"
    done = subprocess.run(
        [sys.executable, "-m", "accelerate.commands.launch", *launch.split()],
        cwd=tmp_path,
        env=os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": socket.if_indextoname(1)},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    statuses, drawn, weights = zip(*(json.loads((tmp_path / f"{n}.json").read_text()) for n in "01"), strict=True)
    assert statuses[0] == statuses[1] == [0, 130, 0]
    assert not {*drawn[0]} & {*drawn[1]} and weights[0] == weights[1]
    assert drawn[1][:6] == drawn[1][6:]
    assert done.stdout.count("Wrote") == 2 and done.stderr.count("Fold 1 of 2. Epoch 1 of 3") == 2
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["resumed", "whole"]
    for name in (WEIGHTS, CARD, CURVES):
        assert (tmp_path / "out/whole" / name).read_bytes() == (tmp_path / "out/resumed" / name).read_bytes()


@pytest.mark.parametrize(("keep_best", "kept"), [(True, 1), (False, 3)])
def test_patience_ends_a_run_and_a_resume_replays_its_curve(tmp_path, keep_best, kept):
    scores, biases = iter([0.1, 0.75, float("nan"), 0.5]), []

    def run():
        network, steps = nn.Linear(1, 1), []

        def validate():
            biases.append(network.bias.item())
            return next(scores)

        regimen = Regimen(validate=validate, keep_best=keep_best, patience=2)
        recipe, rng = Recipe("", "", 9, 0.1, 0, 0, "", "", ""), np.random.default_rng(0)
        fit(network, lambda _: network(torch.ones(1)).sum(), rng, recipe, 2, tmp_path / "c", steps.append, regimen)
        assert network.bias.item() == biases[kept]
        return [(step.epoch, step.loss, step.validation) for step in steps]

    curve = run()
    assert [score for _, _, score in curve] == [0.1, 0.75, None, 0.5]
    assert run() == curve


@pytest.mark.parametrize(("column", "setting"), [("malignancy", ""), ("site", ""), ("field_t", "Field T")])
def test_patients_are_split_within_site_malignancy_or_a_column_that_the_user_names(tmp_path, column, setting):
    rows = [SliceRow(2, f"p{n}", "1", {}, 1, ((0, 0, 5, 5),), {column: str(n % 2)}) for n in range(40)]
    parts = split_patients(TrainingJob(tmp_path, None, print, tmp_path, {"stratify": setting}).usable(rows))
    assert sorted(parts[row.patient] for row in rows[::2]) == ["test"] * 4 + ["train"] * 14 + ["validation"] * 2
    with pytest.raises(InputError, match="no column 'scanner'"):
        TrainingJob(tmp_path, None, print, tmp_path, {"stratify": "scanner"}).usable(rows)


def test_ids_that_differ_in_letter_case_are_one_patient():
    parts = split_patients([SliceRow(2, f"{p}{n}", "1", {}, 1, ((0, 0, 5, 5),), {}) for n in range(10) for p in "pP"])
    assert all(parts[f"p{n}"] == parts[f"P{n}"] for n in range(10))


def test_arrays_on_disk_are_the_same_arrays():
    arrays = [np.arange(7, dtype=np.uint8), np.eye(3, dtype=np.float32)[:, ::-1], np.ones((0, 2)), np.array([True])]
    for mapped, array in zip(on_disk(iter(arrays)), arrays, strict=True):
        np.testing.assert_array_equal(mapped, array, strict=True)
        assert not mapped.flags.owndata
