"""Where a batch's exams run: what any kind of workers offer, and local processes."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from queue import LifoQueue
from typing import Any

_CLEAN_UP_S = 5


class WorkerLost(Exception):
    """The process that held an exam is gone."""


@dataclass(frozen=True)
class Workers:
    """``slots()`` is how many exams can run now. A future raises one of ``lost`` if its worker died."""

    executor: Executor
    slots: Callable[[], int]
    lost: tuple[type[Exception], ...]


@contextmanager
def local_workers(environments: Sequence[dict[str, str]]) -> Iterator[Workers]:
    """A process for each set of environment variables."""
    with _Processes(environments) as executor:
        yield Workers(executor, lambda: len(environments), (WorkerLost,))


class _Processes(Executor):
    """``ProcessPoolExecutor`` fails every exam when one process dies. Here each process stands alone."""

    def __init__(self, environments: Sequence[dict[str, str]]) -> None:
        self._all = [_Process(environment) for environment in environments]
        self._idle: LifoQueue[_Process] = LifoQueue()
        for process in self._all:
            self._idle.put(process)
        self._threads = ThreadPoolExecutor(len(self._all))

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        return self._threads.submit(self._call, (function, arguments, named))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Work that still goes on is interrupted."""
        for process in self._all:
            process.stop()
        self._threads.shutdown(cancel_futures=True)
        for process in self._all:
            process.join()

    def _call(self, call: object) -> Any:
        process = self._idle.get()
        try:
            return process.call(call)
        finally:
            self._idle.put(process)


class _Process:
    """Started on first use, and again after its death."""

    def __init__(self, environment: dict[str, str]) -> None:
        self._environment = environment
        self._process: Any = None
        self._stopped = False
        self._starting = threading.Lock()

    def call(self, call: object) -> Any:
        with self._starting:
            if not self._stopped and not (self._process and self._process.is_alive()):
                self._start()
        try:
            self._pipe.send(call)
            value, error = self._pipe.recv()
        except (EOFError, OSError):
            self.join()
            raise WorkerLost(f"exit status {self._process.exitcode}") from None
        if error:
            raise error
        return value

    def stop(self) -> None:
        with self._starting:
            self._stopped = True
            if self._process:
                self._leash.close()

    def join(self) -> None:
        if self._process:
            self._process.join()

    def _start(self) -> None:
        # Forking a process that has threads, or CUDA, is not safe.
        context = multiprocessing.get_context("spawn")
        (self._pipe, pipe), (leash, self._leash) = context.Pipe(), context.Pipe(duplex=False)
        self._process = context.Process(target=_serve, args=(pipe, leash, self._environment))
        with pipe, leash:
            self._process.start()


def _serve(pipe: Any, leash: Any, environment: dict[str, str]) -> None:
    """A worker's life. It ends when the coordinator lets go of the leash, whether on purpose or by dying."""
    os.environ.update(environment)
    # Ctrl-C reaches every process of the terminal, but only the coordinator may act on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    busy = threading.Event()
    threading.Thread(target=_watch, args=(leash, busy), daemon=True).start()
    with suppress(KeyboardInterrupt, EOFError, ConnectionError):
        while True:
            function, arguments, named = pipe.recv()
            busy.set()
            try:
                answer: tuple[Any, Exception | None] = function(*arguments, **named), None
            except Exception as error:
                answer = None, error
            busy.clear()
            pipe.send(answer)
    os._exit(1)


def _watch(leash: Any, busy: threading.Event) -> None:
    with suppress(EOFError, OSError):
        leash.recv()
    if busy.is_set():
        # The interrupt lets the exam remove what it has written so far.
        signal.raise_signal(signal.SIGTERM)
        time.sleep(_CLEAN_UP_S)
    os._exit(0)
