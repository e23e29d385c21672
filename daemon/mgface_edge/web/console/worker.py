"""A process that does the console's work on pictures, so that its memory, its time and a crash all spare the door."""

import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

from mgface_edge.errors import UserError

Result = TypeVar("Result")

IDLE_SECONDS = 300
BUSY_SECONDS = 10
SILENT_SECONDS = 300


class WorkerProcess:
    """It starts when it is needed, does one job at a time, and ends when it is idle or the daemon has gone."""

    def __init__(self) -> None:
        self._busy = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._retirement: threading.Timer | None = None

    def run(self, job: Callable[..., Result], callback: Callable[[Any], object] | None = None) -> Result:
        """`job` and its result must pickle. With `callback`, the job is given a function that calls it here."""
        if not self._busy.acquire(timeout=BUSY_SECONDS):
            raise UserError("The console is busy with other pictures", "Try again in a moment.")
        try:
            kind, value = self._converse(job, callback)
        except (EOFError, OSError):
            self._stop()
            raise UserError("The work on these pictures broke off", "Try again, with smaller ones.") from None
        except Exception:
            self._stop()
            raise
        finally:
            self._retire_later()
            self._busy.release()
        if kind == "error":
            raise value
        return value

    def prepare(self, job: Callable[[], object]) -> None:
        """If it is not running, start it with this job and don't wait."""

        def quietly() -> None:
            with suppress(UserError):  # the real job will meet it too
                self.run(job)

        if not self._running and not self._busy.locked():
            threading.Thread(target=quietly, daemon=True).start()

    def _converse(self, job: Callable[..., object], callback: Callable[[Any], object] | None) -> tuple[str, Any]:
        if self._running is None:
            ours, theirs = Pipe()
            with theirs:
                command = [sys.executable, "-P", "-c", f"from {__name__} import work; work({theirs.fileno()})"]
                process = subprocess.Popen(command, pass_fds=[theirs.fileno()], start_new_session=True)
            self._running = process, ours
        link = self._running[1]
        link.send((job, callback is not None))
        while link.poll(SILENT_SECONDS):
            kind, value = link.recv()
            if kind != "call" or callback is None:
                return kind, value
            link.send(callback(value))
        raise TimeoutError

    def _retire_later(self) -> None:
        def retire() -> None:
            with self._busy:
                self._stop()

        if self._retirement:
            self._retirement.cancel()
        self._retirement = threading.Timer(IDLE_SECONDS, retire)
        self._retirement.daemon = True
        self._retirement.start()

    def _stop(self) -> None:
        if self._running:
            (process, link), self._running = self._running, None
            process.kill()
            process.wait()
            link.close()


def work(descriptor: int) -> None:
    """The helper's side."""

    def call(value: object) -> Any:
        link.send(("call", value))
        return link.recv()

    with Connection(descriptor) as link, suppress(EOFError, ConnectionError):
        while True:
            link.send(_outcome(call, *link.recv()))


def _outcome(call: Callable[[object], Any], job: Callable[..., object], calls_back: bool) -> tuple[str, object]:
    try:
        return "result", job(call) if calls_back else job()
    except UserError as error:
        return "error", error
