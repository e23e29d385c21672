"""A few things, held in memory for a short time."""

import threading
from typing import Generic, TypeVar

Thing = TypeVar("Thing")


class Keepsakes(Generic[Thing]):
    """Each is dropped when its time is up, whether or not anyone asks. Safe from any thread."""

    def __init__(self, most: int, seconds: float) -> None:
        self._most, self.seconds = most, seconds
        self._kept: dict[str, tuple[Thing, threading.Timer]] = {}
        self._lock = threading.RLock()

    def keep(self, key: str, thing: Thing) -> None:
        timer = threading.Timer(self.seconds, self.drop, [key])
        timer.daemon = True
        with self._lock:
            self._kept[key] = thing, timer
            for oldest in list(self._kept)[: -self._most]:
                self.drop(oldest)
        timer.start()

    def drop(self, key: str) -> None:
        with self._lock:
            if kept := self._kept.pop(key, None):
                kept[1].cancel()

    def by_key(self) -> dict[str, Thing]:
        """Newest first."""
        with self._lock:
            return {key: thing for key, (thing, _) in reversed(self._kept.items())}
