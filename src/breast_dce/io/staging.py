"""Changing a folder all at once, or not at all.

A writer fills a hidden work folder, and holds a file lock in it. The system releases that lock when the process dies,
so the next writer can tell a killed run's files from those of a run that goes on.
"""

from __future__ import annotations

import glob
import os
import random
import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from breast_dce.core.errors import InputError

_PARTIAL = ".partial-"
_READY = ".ready"
_OBSOLETE = ".obsolete"
_LOCK, _FILES, _COMMITTING = "lock", "files", "committing"
_PATIENCE_S = 60


@contextmanager
def staged(folder: Path, before_commit: Callable[[Path], None] = lambda _: None) -> Iterator[Path]:
    """Give an empty folder whose files go into ``folder`` when the block ends without an error.

    A new folder appears in one rename. An existing one may be a mount point or hold the user's own files, so it
    stays: one rename inside it marks the new files as ready, and ``settle`` moves them, now or after a crash.

    ``before_commit`` gets the stage at a moment when no other writer can change ``folder`` first. It may raise.
    """
    folder = folder.resolve()
    existed = folder.exists()
    settle(folder)
    remove_abandoned(stages_of(folder))
    with _work_folder(folder) as work:
        yield work / _FILES
        if existed:
            with _only_writer(folder, work):
                _move_ready_files(folder)
                before_commit(work / _FILES)
                (work / _FILES).rename(folder / _READY)
                _move_ready_files(folder)
        elif folder.exists() and any(folder.iterdir()):
            raise InputError(f"Another run has written {folder} meanwhile, and it was left as it is. Run this again.")
        else:
            before_commit(work / _FILES)
            (work / _FILES).rename(folder)


def remove_on_commit(stage: Path, names: list[str]) -> None:
    """Have these files of the existing folder deleted when the stage goes in."""
    if names:
        (stage / _OBSOLETE).write_text("\n".join(names), encoding="utf-8")


def settle(folder: Path) -> None:
    """Finish a change that was ready, or wait for the writer that is doing so. Safe to interrupt."""
    if (folder / _READY).is_dir():
        with _work_folder(folder) as work, _only_writer(folder, work):
            _move_ready_files(folder)


def is_empty(folder: Path) -> bool:
    """Tell whether a folder holds only hidden files, once any interrupted change is finished."""
    settle(folder)
    return all(path.name.startswith(".") for path in folder.iterdir())


def stages_of(folder: Path) -> list[Path]:
    """List the work folders of the changes to a folder that go on, or were killed."""
    return [*folder.glob(f"{_PARTIAL}*"), *folder.parent.glob(f".{glob.escape(folder.name)}{_PARTIAL}*")]


def stages_within(parent: Path) -> list[Path]:
    """List the work folders that lie in ``parent``: its own, and those of subfolders that did not exist yet."""
    return [*parent.glob(f"{_PARTIAL}*"), *parent.glob(f".*{_PARTIAL}*")]


def remove_abandoned(stages: Iterable[Path]) -> None:
    """Delete those of the work folders whose process is dead."""
    for work in stages:
        with suppress(OSError):
            # A writer adds its files only once it holds the lock.
            starting = set(os.listdir(work)) <= {_LOCK} and time.time() - work.stat().st_mtime < _PATIENCE_S  # noqa: PTH208
            if not starting and not _is_in_use(work):
                # Some network disks keep locks to one computer. After the rename, a live run cannot commit a part.
                shutil.rmtree(work.rename(work.with_name(f"{work.name}x")))


@contextmanager
def _work_folder(folder: Path) -> Iterator[Path]:
    # Slicer loads this module before it has installed any package.
    from filelock import FileLock

    token = f"{_PARTIAL}{uuid.uuid4().hex[:8]}"
    work = folder / token if folder.exists() else folder.with_name(f".{folder.name}{token}")
    with ExitStack() as closing:
        closing.callback(shutil.rmtree, work, ignore_errors=True)
        try:
            work.mkdir(parents=True)
            closing.enter_context(FileLock(work / _LOCK))
            (work / _FILES).mkdir()
        except OSError as error:
            raise InputError(f"Cannot write to {folder} ({error.strerror}). Choose another folder.") from error
        closing.callback(shutil.rmtree, work / _FILES, ignore_errors=True)
        yield work


def _is_in_use(work: Path) -> bool:
    from filelock import FileLock

    try:
        with FileLock(work / _LOCK, timeout=0):
            return False
    except OSError:  # The timeout is one.
        return True


@contextmanager
def _only_writer(folder: Path, work: Path) -> Iterator[None]:
    """Wait until no other live writer commits to the folder.

    Each writer raises a flag before it looks for the others'. A shared lock file would have to stay in the folder for
    good, and be writable by everyone who edits it.
    """
    flag, deadline = work / _COMMITTING, time.monotonic() + _PATIENCE_S
    while True:
        flag.touch()
        others = [other.parent for other in folder.glob(f"{_PARTIAL}*/{_COMMITTING}") if other != flag]
        if not others:
            break
        flag.unlink()
        if time.monotonic() > deadline:
            raise InputError(f"Another run keeps {folder} locked. If there is none, delete {others[0]}.")
        remove_abandoned(others)
        time.sleep(random.uniform(0.001, 0.05))
    try:
        yield
    finally:
        flag.unlink(missing_ok=True)


def _move_ready_files(folder: Path) -> None:
    ready = folder / _READY
    if not ready.is_dir():
        return
    if (ready / _OBSOLETE).exists():
        for path in map(folder.joinpath, (ready / _OBSOLETE).read_text(encoding="utf-8").splitlines()):
            if path.resolve().is_relative_to(folder.resolve()):
                path.unlink(missing_ok=True)
        (ready / _OBSOLETE).unlink()
    for parent, _, names in os.walk(ready):
        target = folder / Path(parent).relative_to(ready)
        target.mkdir(exist_ok=True)
        for name in names:
            Path(parent, name).replace(target / name)
    shutil.rmtree(ready)
