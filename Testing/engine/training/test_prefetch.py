import multiprocessing

import pytest
import torch

from breast_dce.training import prefetch


def drawn(steps, seed=0):
    with prefetch.prefetched(lambda rng: rng.random(), seed, torch.device("cpu")) as batch_of:
        return [batch_of(step) for step in steps]


def test_a_batch_depends_on_its_seed_and_step_but_not_on_workers_or_on_where_a_run_began(monkeypatch):
    alone = drawn(range(7))
    monkeypatch.setattr(prefetch, "worker_count", lambda _: 2)
    assert drawn(range(3, 7)) == alone[3:]
    assert len({*alone, *drawn(range(7), seed=1)}) == 14


def test_workers_end_with_a_run_that_is_stopped(monkeypatch):
    monkeypatch.setattr(prefetch, "worker_count", lambda _: 1)
    before = set(multiprocessing.active_children())
    with pytest.raises(KeyboardInterrupt), prefetch.prefetched(lambda _: 0, 0, torch.device("cpu")) as batch_of:
        batch_of(0)
        assert set(multiprocessing.active_children()) - before
        raise KeyboardInterrupt
    assert not set(multiprocessing.active_children()) - before
