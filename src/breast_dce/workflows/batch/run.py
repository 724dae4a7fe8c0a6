"""Handing a cohort's exams to workers, and keeping count."""

from __future__ import annotations

import hashlib
import os
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Literal

import filelock

from breast_dce.core.errors import InputError
from breast_dce.core.events import OnProgress, Progress
from breast_dce.io.cohort import ExamRow, read_cohort
from breast_dce.io.selection import Selection
from breast_dce.io.staging import remove_abandoned, stages_within
from breast_dce.io.table import listed
from breast_dce.workflows.batch.capacity import this_machine, worker_environments
from breast_dce.workflows.batch.cluster import TlsFiles, cluster_workers
from breast_dce.workflows.batch.exam import Outcome, Request, Settings, SettingsRefused, update_result
from breast_dce.workflows.batch.notices import box_notices, measured_masks, stranded_edits
from breast_dce.workflows.batch.tables import write_tables
from breast_dce.workflows.batch.workers import Workers, local_workers
from breast_dce.workflows.campaign.folder import CARRIED

_LOOK_FOR_WORKERS_S = 2


@dataclass
class Tally:
    """``actions`` counts each ``Outcome.action``. ``failures`` gives the reason by the exam's id.

    ``analysed`` lists the ids of that action, and ``notices`` are for the user.
    """

    actions: Counter[str] = field(default_factory=Counter)
    failures: dict[str, str] = field(default_factory=dict)
    analysed: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def add(self, row: ExamRow, outcome: Outcome) -> None:
        self.actions[outcome.action] += 1
        if outcome.action == "analysed":
            self.analysed.append(row.id)
        if outcome.action == "failed":
            self.failures[row.id] = " ".join(outcome.reason.split())


def run_batch(
    cohort: Path,
    output: Path,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    tls: TlsFiles | None = None,
    register: Literal["fast", "ants", "none"] = "fast",
    models: Sequence[str] = (),
    device: str = "auto",
    selection: Selection | None = None,
    on_progress: OnProgress = lambda _: None,
) -> Tally:
    """Bring ``output/<id>`` up to date for each exam of a table, and write the cohort's tables and overview.

    Workers are spawned, so a script must call this under ``if __name__ == "__main__"``.
    """
    if workers is not None and workers < 1:
        raise InputError(f"--workers is {workers}. Give 1 or more, or leave it out.")
    rows, output, tally = read_cohort(cohort), output.resolve(), Tally()
    settings = Settings(register, *_identified(models), device.strip().lower())
    present = _present(rows, cohort, output, tally)
    if tally.failures:
        on_progress(Progress("batch", listed("These exams are left out:", [*tally.failures.values()]), 0))

    def start(pool: Workers, row: ExamRow) -> Future[Outcome]:
        chosen = row.selection_over(selection or Selection())
        cells = {name: row.columns.get(name, "") for name in CARRIED}
        request = Request(row.exam, output / row.id, chosen, measured_masks(row), cells)
        return pool.executor.submit(update_result, request, settings)

    def tell(message: str) -> None:
        on_progress(Progress("batch", message, tally.actions.total() / len(rows)))

    if scheduler is None:
        opening = local_workers(worker_environments(this_machine(settings.device), len(present), workers))
    else:
        opening = cluster_workers(scheduler, tls or TlsFiles(), workers, tell)
    with opening as pool, _locked(output):
        tell(f"{len(present)} exam(s), {pool.slots()} at a time" if pool.slots() else "Waiting for workers to join")
        since = time.monotonic()
        for row, outcome in _outcomes(present, pool, start):
            tally.add(row, outcome)
            left = len(rows) - tally.actions.total()
            analysed = tally.actions["analysed"]
            estimate = f", {time_left(left * (time.monotonic() - since) / analysed)}" if left and analysed else ""
            reason = f": {tally.failures[row.id]}" if outcome.action == "failed" else ""
            tell(f"{len(rows) - left} of {len(rows)}{estimate}. {row.id} {outcome.action}{reason}")
        write_tables(rows, tally.failures, output)
        remove_abandoned(stages_within(output))
        tally.notices += [*box_notices(rows), *stranded_edits(rows, tally.analysed, output)]
    return tally


def time_left(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    amount = f"{seconds:.0f} s" if seconds < 90 else f"{hours} h {minutes} min" if hours else f"{minutes} min"
    return f"about {amount} left"


def _outcomes(
    rows: Sequence[ExamRow], pool: Workers, start: Callable[[Workers, ExamRow], Future[Outcome]]
) -> Iterator[tuple[ExamRow, Outcome]]:
    """No exam is handed out before a worker is free, so that a dying worker takes only one with it."""
    waiting, running = deque(rows), dict[Future[Outcome], ExamRow]()
    while waiting or running:
        for _ in range(min(max(pool.slots(), 1) - len(running), len(waiting))):
            row = waiting.popleft()
            running[start(pool, row)] = row
        for future in wait(running, _LOOK_FOR_WORKERS_S, FIRST_COMPLETED).done:
            try:
                outcome = future.result()
            except SettingsRefused:
                raise
            except pool.lost:
                outcome = Outcome("failed", "Its worker was killed or crashed. If memory ran out, use fewer workers.")
            except Exception as error:
                outcome = Outcome("failed", f"The worker could not run it ({type(error).__name__}: {error}).")
            yield running.pop(future), outcome


def _present(rows: Sequence[ExamRow], cohort: Path, output: Path, tally: Tally) -> list[ExamRow]:
    for row in rows:
        # Unlike Path.exists, this takes a path that cannot be searched, or is too long, as missing.
        if not os.path.exists(row.exam):  # noqa: PTH110
            tally.add(row, Outcome("failed", f"Row {row.number}: there is no file or folder {row.exam}."))
        elif output.is_relative_to(row.exam.resolve()):
            raise InputError(f"{output} lies inside the exam of row {row.number}. Give a folder outside the exams.")
    if len(tally.failures) == len(rows):
        title = f"No exam of {cohort} was found. Paths start at the table's folder."
        raise InputError(listed(title, [*tally.failures.values()]))
    return [row for row in rows if row.id not in tally.failures]


def _identified(models: Sequence[str]) -> tuple[tuple[str, ...], str]:
    """The models as a worker in another folder finds them, and a digest of every model that may be used."""
    starters = {path.name: path for path in Path(str(resources.files("breast_dce") / "starter")).iterdir()}
    folders = {name: starters.get(name) or Path(name).resolve() for name in (*starters, *models)}
    files = {path for folder in folders.values() for path in (folder / "card.json", *folder.glob("*.safetensors"))}
    digests = sorted(hashlib.sha256(path.read_bytes()).digest() for path in files if path.is_file())
    names = tuple(name if name in starters else str(folders[name]) for name in models)
    # A folder that is no model must still differ from no folder, so that a worker gets to refuse it.
    own = bytes(len(set(models) - set(starters)))
    return names, hashlib.sha256(b"".join([*digests, own])).hexdigest()


@contextmanager
def _locked(output: Path) -> Iterator[None]:
    """The system lets go of the lock when its process dies."""
    lock = filelock.FileLock(output / ".batch.lock")
    try:
        output.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except filelock.Timeout as error:
        raise InputError(f"Another batch is writing to {output}. Wait for it, or give another folder.") from error
    except OSError as error:
        raise InputError(f"Cannot write to {output} ({error.strerror}). Choose another folder.") from error
    try:
        yield
    finally:
        lock.release()
