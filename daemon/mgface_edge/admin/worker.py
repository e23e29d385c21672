"""Processes that do the daemon's heavy admin work, so that its memory, its time and a crash all spare the door."""

import atexit
import logging
import multiprocessing
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import ExitStack
from functools import cache
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from pebble import ProcessExpired, ProcessPool

from mgface_edge.errors import UserError
from mgface_edge.memory import limit_heap_growth
from mgface_edge.tasks import every

Result = TypeVar("Result")

IDLE_SECONDS = 300
BUSY_SECONDS = 20
SILENT_SECONDS = 300
NICENESS = 10

_to_daemon: Connection
"""In a worker process."""


class WorkerProcess:
    """Starts when it is needed, does one job at a time, and ends when the daemon does."""

    def __init__(self) -> None:
        self._busy = threading.Lock()
        self._pool: ProcessPool | None = None
        self._used_at = 0.0

    def run(self, job: Callable[..., Result], callback: Callable[[Any], object] | None = None) -> Result:
        """`job` and its result must pickle. With `callback`, the job is given a function that calls it here."""
        if not self._busy.acquire(timeout=BUSY_SECONDS):
            raise UserError("The console is busy with other pictures", "Try again in a moment.")
        try:
            future = self._schedule(job, callback is not None)
            future.add_done_callback(self._wake)
            try:
                while self._ours.poll(SILENT_SECONDS) and (call := self._ours.recv()) and callback:
                    self._ours.send(callback(*call))
            finally:
                if not future.done():
                    self.stop()
            return future.result(0)
        except (ProcessExpired, BrokenExecutor, CancelledError, TimeoutError):
            self.stop()
            raise UserError("The work on these pictures broke off", "Try again, with smaller ones.") from None
        finally:
            self._used_at = time.monotonic()
            self._busy.release()

    def prepare(self, job: Callable[[], object]) -> None:
        """If it is not running, starts it with this job and doesn't wait. The real job meets any error again."""
        if self._pool is None and self._busy.acquire(blocking=False):
            try:
                self._used_at = time.monotonic()
                self._schedule(job, False)
            finally:
                self._busy.release()

    def stop_if_idle(self) -> None:
        if time.monotonic() - self._used_at > IDLE_SECONDS and self._busy.acquire(blocking=False):
            try:
                self.stop()
            finally:
                self._busy.release()

    def stop(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.stop()
            pool.join()

    def _schedule(self, job: Callable[..., Result], calls_back: bool) -> "Future[Result]":
        if not (self._pool and self._pool.active):
            spawn = multiprocessing.get_context("spawn")  # a fork would copy the camera, the relay and held locks
            self._ours, theirs = spawn.Pipe()
            self._wake = lambda _: theirs.send(())
            self._pool = ProcessPool(1, initializer=_start, initargs=[theirs], context=spawn)
            housekeeping(self.stop_if_idle)
        return self._pool.schedule(job, args=[_call_back] if calls_back else [])


@cache
def housekeeping(job: Callable[[], object]) -> None:
    """Runs `job` every few seconds from now on, however often it is asked for."""
    task = ExitStack()
    task.enter_context(every(5, job))
    atexit.register(task.close)


def _start(connection: Connection) -> None:
    global _to_daemon
    _to_daemon = connection
    os.nice(NICENESS)
    limit_heap_growth()
    logging.basicConfig(format="%(message)s")


def _call_back(value: object) -> Any:
    _to_daemon.send((value,))
    return _to_daemon.recv()


_shared = WorkerProcess()
run, prepare = _shared.run, _shared.prepare
"""For jobs of a few seconds at most: every admin shares this process."""
