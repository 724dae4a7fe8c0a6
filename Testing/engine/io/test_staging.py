import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from breast_dce.core.errors import InputError
from breast_dce.io.staging import is_empty, remove_on_commit, settle, staged


def texts(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


def write_until_killed(folder, moves):
    """The process dies after moving this many files in, or before its commit if that is None."""
    allowed, replace = iter(range(moves or 0)), Path.replace

    def dying(source, target):
        if next(allowed, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)
        return replace(source, target)

    Path.replace = dying
    with staged(folder) as stage:
        for name in "abc":
            (stage / name).write_text("new")
        remove_on_commit(stage, ["a", "stale"])
        if moves is None:
            dying(None, None)


def killed_run(folder, moves):
    process = multiprocessing.get_context("fork").Process(target=write_until_killed, args=(folder, moves))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL


def write_nothing(folder):
    with staged(folder):
        pass


@pytest.mark.parametrize("next_step", [settle, is_empty, write_nothing])
@pytest.mark.parametrize("moves", [0, 1, 2])
def test_a_kill_while_files_move_in_is_made_good_by_the_next_reader_or_writer(tmp_path, moves, next_step):
    for name in ("a", "b", "stale", "mine"):
        (tmp_path / name).write_text("old")
    killed_run(tmp_path, moves)
    next_step(tmp_path)
    assert texts(tmp_path) == dict.fromkeys("abc", "new") | {"mine": "old"}


@pytest.mark.parametrize("exists", [False, True])
def test_the_next_run_deletes_what_a_killed_one_left_at_once(tmp_path, exists):
    if exists:
        (tmp_path / "result").mkdir()
    killed_run(tmp_path / "result", None)
    assert list(tmp_path.rglob("a"))
    write_nothing(tmp_path / "result")
    assert list(tmp_path.rglob("*")) == [tmp_path / "result"]


def test_a_run_that_goes_on_keeps_its_files(tmp_path):
    with staged(tmp_path) as stage:
        (stage / "a").write_text("slow")
        write_nothing(tmp_path)
    assert texts(tmp_path) == {"a": "slow"}


def test_two_runs_into_one_new_folder_do_not_mix(tmp_path):
    with pytest.raises(InputError, match="Another run"), staged(tmp_path / "result") as slow:
        (slow / "a").write_text("slow")
        with staged(tmp_path / "result") as quick:
            (quick / "b").write_text("quick")
    assert texts(tmp_path / "result") == {"b": "quick"} and len(texts(tmp_path)) == 1


def test_writers_commit_one_at_a_time(tmp_path):
    def count_up(stage):
        counts = {(tmp_path / name).read_text() for name in "ab"}
        assert len(counts) == 1
        for name in "ab":
            (stage / name).write_text(str(int(*counts) + 1))
        remove_on_commit(stage, ["a", "b"])

    def write(_):
        with staged(tmp_path, count_up):
            pass

    for name in "ab":
        (tmp_path / name).write_text("0")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(40)))
    write_nothing(tmp_path)
    assert texts(tmp_path) == {"a": "40", "b": "40"}
