"""The daemon's way into the log: a slow, full or broken disk never holds up the door."""

import logging
import math
import queue
import threading
import time
from pathlib import Path
from typing import Self

from mgface_edge.audit.entries import Entry, append
from mgface_edge.audit.retention import purge_old, trim_to_size
from mgface_edge.audit.settings import LogSettings
from mgface_edge.clock import SiteClock
from mgface_edge.errors import UserError

log = logging.getLogger(__name__)

TIDY_SECONDS = 3600
RETRY_SECONDS = 10
FULL_FAULT_SECONDS = 7 * 86_400
MAX_UNWRITTEN = 10_000


class Recorder:
    """While the log is broken, the newest entries wait in memory."""

    def __init__(self, home: Path, settings: LogSettings) -> None:
        self._home, self._settings = home, settings
        self._arrivals: queue.SimpleQueue[Entry | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._write_until_closed, name="log", daemon=True)
        self._broken = False
        self._trimmed_at = -math.inf
        self._tidied_at = -math.inf

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._arrivals.put(None)
        self._thread.join()

    def record(self, entry: Entry) -> None:
        self._arrivals.put(entry)

    def faults(self) -> list[str]:
        found = {"log_broken": self._broken, "log_full": time.monotonic() - self._trimmed_at < FULL_FAULT_SECONDS}
        return [fault for fault, present in found.items() if present]

    def _write_until_closed(self) -> None:
        unwritten: list[Entry] = []
        closed = False
        self._write(unwritten)
        while not closed:
            arrivals = self._take()
            closed = None in arrivals
            unwritten.extend(entry for entry in arrivals if entry)
            del unwritten[:-MAX_UNWRITTEN]
            self._write(unwritten)

    def _take(self) -> list[Entry | None]:
        try:
            first = self._arrivals.get(timeout=RETRY_SECONDS if self._broken else TIDY_SECONDS)
        except queue.Empty:
            return []
        return [first, *(self._arrivals.get() for _ in range(self._arrivals.qsize()))]

    def _write(self, unwritten: list[Entry]) -> None:
        try:
            append(self._home, unwritten)
            unwritten.clear()
            self._tidy()
        except UserError as error:
            if not self._broken:
                log.error("%s The door keeps working.", error)
            self._broken = True
        else:
            self._broken = False

    def _tidy(self) -> None:
        now = time.monotonic()
        if now - self._tidied_at >= TIDY_SECONDS:
            purge_old(self._home, self._settings, SiteClock(self._home).read())
            self._tidied_at = now
        if trim_to_size(self._home, self._settings):
            if "log_full" not in self.faults():
                log.warning("The log is full, so its oldest entries go early. Raise log.max_megabytes to keep them.")
            self._trimmed_at = now
