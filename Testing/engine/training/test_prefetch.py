import multiprocessing
import subprocess
import sys
from operator import methodcaller

import pytest
import torch

from breast_dce.training import prefetch

SPAWNED = """
import multiprocessing, sys
from multiprocessing.reduction import ForkingPickler
import numpy as np, torch
from breast_dce.training import prefetch
from breast_dce.training.batches import MosaicSampler
from breast_dce.training.spool import on_disk

multiprocessing.set_start_method(sys.argv[1])
image = np.random.default_rng(0).random((5, 200, 200), np.float32)
image[3:] = 0
image[3, 90:110, 90:110] = 1
sampler = MosaicSampler(on_disk([image] * 4), 1)
prefetch.usable_cores = lambda: 2
workers = prefetch.worker_count(torch.device("cuda"))
prefetch.worker_count = lambda _: workers
with prefetch.prefetched(sampler, 0, torch.device("cpu")) as batch_of:
    assert batch_of(5).inputs.equal(sampler(np.random.default_rng([0, 0, 5])).inputs)
    assert len(multiprocessing.active_children()) == 1
assert len(ForkingPickler.dumps(sampler)) < image.nbytes / 100
"""


def drawn(steps, seed=0):
    with prefetch.prefetched(methodcaller("random"), seed, torch.device("cpu")) as batch_of:
        return [batch_of(step) for step in steps]


def test_a_batch_depends_on_its_seed_and_step_but_not_on_workers_or_on_where_a_run_began(monkeypatch):
    alone = drawn(range(7))
    monkeypatch.setattr(prefetch, "worker_count", lambda _: 2)
    assert drawn(range(3, 7)) == alone[3:]
    assert len({*alone, *drawn(range(7), seed=1)}) == 14


def test_workers_end_with_a_run_that_is_stopped(monkeypatch):
    monkeypatch.setattr(prefetch, "worker_count", lambda _: 1)
    before = set(multiprocessing.active_children())
    with pytest.raises(KeyboardInterrupt), prefetch.prefetched(bool, 0, torch.device("cpu")) as batch_of:
        batch_of(0)
        assert set(multiprocessing.active_children()) - before
        raise KeyboardInterrupt
    assert not set(multiprocessing.active_children()) - before


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_workers_start_without_fork_and_get_no_copy_of_the_images(method):
    run = subprocess.run([sys.executable, "-c", SPAWNED, method], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
