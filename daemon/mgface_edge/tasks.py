"""The one way to run a background job. A job that fails is logged, run again and shown in health."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from mgface_edge.errors import UserError

log = logging.getLogger(__name__)

FAILURE_SHOWN_SECONDS = 60.0
_failures: dict[str, tuple[float, str]] = {}


@contextmanager
def running(
    name: str,
    job: Callable[[threading.Event], object],
    wake: Callable[[], object] = lambda: None,
    retry_seconds: float = 1.0,
    stop_seconds: float = 15.0,
) -> Iterator[None]:
    """Runs `job(stopped)` on a thread until it returns. `wake` ends a wait on anything but `stopped`."""
    stopped = threading.Event()

    def supervise() -> None:
        while True:
            try:
                job(stopped)
                return
            except Exception as error:
                _note_failure(name, error)
            if retry_seconds and stopped.wait(retry_seconds):
                return

    thread = threading.Thread(target=supervise, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        wake()
        thread.join(stop_seconds)  # a job that hangs must not keep the process from ending
        _failures.pop(name, None)


def every(seconds: float, job: Callable[[], object], name: str | None = None) -> AbstractContextManager[None]:
    """The first run is after `seconds`."""

    def repeat(stopped: threading.Event) -> None:
        while not stopped.wait(seconds):
            job()

    return running(name or job.__qualname__, repeat, retry_seconds=0)


def failing() -> list[str]:
    """The names of the jobs that failed lately."""
    now = time.monotonic()
    return sorted(name for name, (at, _) in list(_failures.items()) if now - at < FAILURE_SHOWN_SECONDS)


def _note_failure(name: str, error: Exception) -> None:
    if name not in failing() or _failures[name][1] != repr(error):
        log.error("The task %s failed, and runs again. %s", name, error, exc_info=not isinstance(error, UserError))
    _failures[name] = time.monotonic(), repr(error)
