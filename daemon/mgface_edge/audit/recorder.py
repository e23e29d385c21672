"""The daemon's writer of the audit log: a slow, full or broken disk never holds up the door."""

import logging
import math
import queue
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from mgface_edge.audit.entries import INDEXES, Entry, append, open_log
from mgface_edge.audit.retention import purge_old, trim_to_size
from mgface_edge.audit.settings import LogSettings
from mgface_edge.clock import SiteClock
from mgface_edge.errors import UserError
from mgface_edge.faults import Fault
from mgface_edge.tasks import running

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
        self._task = ExitStack()
        self._broken = False
        self._trimmed_at = -math.inf
        self._tidied_at = -math.inf

    def __enter__(self) -> Self:
        self._task.enter_context(running("log", self._write_until_closed, wake=lambda: self._arrivals.put(None)))
        return self

    def __exit__(self, *_: object) -> None:
        self._task.close()

    def record(self, entry: Entry) -> None:
        self._arrivals.put(entry)

    def faults(self) -> list[Fault]:
        full = time.monotonic() - self._trimmed_at < FULL_FAULT_SECONDS
        found = {Fault.LOG_BROKEN: self._broken, Fault.LOG_FULL: full}
        return [fault for fault, present in found.items() if present]

    def _write_until_closed(self, _: object) -> None:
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
            with open_log(self._home) as database:  # an older log gets them here, where nobody waits
                database.executescript(INDEXES)
            self._tidied_at = now
        if trim_to_size(self._home, self._settings):
            if Fault.LOG_FULL not in self.faults():
                log.warning("The log is full, so its oldest entries go early. Raise log.max_megabytes to keep them.")
            self._trimmed_at = now
