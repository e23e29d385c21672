"""The time of day, and whether to believe it. A Pi has no battery for its clock, and a door may have no network."""

import contextlib
import logging
import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from mgface_edge.errors import UserError
from mgface_edge.files import write_private

log = logging.getLogger(__name__)

_BEFORE_THIS_SOFTWARE = datetime(2025, 1, 1, tzinfo=UTC)
_SMALL_STEP = timedelta(minutes=2)
_LONGEST_OFF = timedelta(days=180)
_SYNC_IS_FRESH = timedelta(minutes=40)  # systemd-timesyncd polls at least every 34 minutes
_SAVE_EVERY = timedelta(minutes=10)
_NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Moment:
    time: datetime
    """What the clock says; aware, UTC."""
    latest: datetime
    """The latest believable time seen on this device: whatever had expired by then stays expired."""
    trusted: bool


@dataclass(frozen=True)
class _Memory:
    latest: datetime
    boot_id: str = "unknown"
    """The boot in which the clock was last believed."""
    booted: datetime = _NEVER
    """When that boot was, by the clock then. Only a step changes the answer."""
    doubted_from: datetime = _NEVER
    """Where the clock jumped forward to with nothing to vouch for it, so that a reboot does not end the doubt."""

    @classmethod
    def parse(cls, text: str) -> "_Memory":
        latest, *rest = text.split()
        if not rest:
            return cls(_parse_time(latest))
        boot_id, booted, doubted_from = rest
        return cls(_parse_time(latest), boot_id, _parse_time(booted), _parse_time(doubted_from))

    def __str__(self) -> str:
        return " ".join([self.latest.isoformat(), self.boot_id, self.booted.isoformat(), self.doubted_from.isoformat()])


def _parse_time(text: str) -> datetime:
    return datetime.fromisoformat(text).astimezone(UTC)


def _uptime_seconds() -> float:
    """Time asleep included."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class SiteClock:
    """Doubts a clock that contradicts what the home remembers. All the SiteClocks of a home share that memory."""

    def __init__(
        self,
        home: Path,
        wall: Callable[[], datetime] = lambda: datetime.now(UTC),
        sysroot: Path = Path("/"),
        uptime_seconds: Callable[[], float] = _uptime_seconds,
    ) -> None:
        self._file = home / "clock"
        self._wall, self._uptime_seconds = wall, uptime_seconds
        self._timesync = sysroot / "run/systemd/timesync"
        self._set_at_boot = (sysroot / "sys/class/rtc/rtc0").exists() or not self._timesync.exists()
        self._boot_id = uuid.uuid4().hex
        with contextlib.suppress(OSError):
            self._boot_id = (sysroot / "proc/sys/kernel/random/boot_id").read_text().strip()
        self._lock = threading.RLock()
        self._memory: _Memory | None = None
        self._on_disk: _Memory | None = None
        self._saved: _Memory | None = None

    def read(self) -> Moment:
        with self._lock:
            self._recall()
            now = self._wall()
            if self._just_synchronised(now):
                self._believe(now)
            trusted = self._weigh(now)
            return Moment(now, self._memory.latest if self._memory else now, trusted)

    def confirm(self) -> Moment:
        """An admin says that the clock is right. That holds for every process, until a reboot or another step."""
        with self._lock:
            self._recall()
            self._believe(self._wall())
            self._saved = None
            self.remember()
            return self.read()

    def remember(self) -> None:
        """Call often; it writes seldom, to spare the SD card."""
        with self._lock:
            self.read()
            if self._memory is None or not _worth_saving(self._memory, self._saved):
                return
            saving = self._saved = self._memory
        try:
            write_private(self._file, str(saving).encode())
        except UserError as error:
            log.warning("%s", error)

    def _recall(self) -> None:
        """Take up what another process has written."""
        with contextlib.suppress(OSError, ValueError, OverflowError):
            on_disk = _Memory.parse(self._file.read_text())
            if on_disk not in (self._on_disk, self._saved):
                self._memory = self._saved = on_disk
            self._on_disk = on_disk

    def _weigh(self, now: datetime) -> bool:
        memory, booted = self._memory or _Memory(now), self._booted(now)
        if memory.boot_id == self._boot_id:
            step = booted - memory.booted
            if step > _SMALL_STEP:
                self._memory = replace(memory, doubted_from=min(memory.doubted_from, now - _SMALL_STEP))
            plausible, booted = abs(step) <= _SMALL_STEP, memory.booted
        else:
            plausible = self._set_at_boot and now - memory.latest <= _LONGEST_OFF and now < memory.doubted_from
        trusted = plausible and now >= max(_BEFORE_THIS_SOFTWARE, memory.latest - _SMALL_STEP)
        if trusted:
            self._memory = _Memory(max(memory.latest, now), self._boot_id, booted)
        return trusted

    def _booted(self, now: datetime) -> datetime:
        return now - timedelta(seconds=self._uptime_seconds())

    def _believe(self, now: datetime) -> None:
        if now >= _BEFORE_THIS_SOFTWARE:
            self._memory = _Memory(now, self._boot_id, self._booted(now))

    def _just_synchronised(self, now: datetime) -> bool:
        try:
            synchronised = datetime.fromtimestamp((self._timesync / "synchronized").stat().st_mtime, UTC)
        except OSError:
            return False
        self._set_at_boot = True
        # A sync older than the latest time seen says nothing about a step back made since.
        since_latest = self._memory is None or not now < self._memory.latest < now + _SYNC_IS_FRESH
        return since_latest and timedelta(0) <= now - synchronised < _SYNC_IS_FRESH


def _worth_saving(memory: _Memory, saved: _Memory | None) -> bool:
    return (
        saved is None
        or (memory.boot_id, memory.doubted_from) != (saved.boot_id, saved.doubted_from)
        or abs(memory.booted - saved.booted) > _SMALL_STEP
        or abs(memory.latest - saved.latest) >= _SAVE_EVERY
    )
