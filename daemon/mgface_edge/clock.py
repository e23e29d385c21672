"""The time of day, and whether to believe it. A Pi has no battery for its clock, and a door may have no network."""

import contextlib
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

log = logging.getLogger(__name__)

_BEFORE_THIS_SOFTWARE = datetime(2025, 1, 1, tzinfo=UTC)
_STEP_BACK = timedelta(minutes=2)
_LEAP_FORWARD = timedelta(days=180)
_SYNC_IS_FRESH = timedelta(minutes=40)  # systemd-timesyncd polls at least every 34 minutes
_SAVE_EVERY = timedelta(minutes=10)


@dataclass(frozen=True)
class Moment:
    time: datetime
    """What the clock says; aware, UTC."""
    latest: datetime
    """The latest believable time seen on this device: whatever had expired by then stays expired."""
    trusted: bool


class SiteClock:
    """Remembers in the home how far time has got, and doubts a clock that contradicts it."""

    def __init__(
        self, home: Path, wall: Callable[[], datetime] = lambda: datetime.now(UTC), sysroot: Path = Path("/")
    ) -> None:
        self._file = home / "clock"
        self._wall = wall
        self._timesync = sysroot / "run/systemd/timesync"
        self._set_at_boot = (sysroot / "sys/class/rtc/rtc0").exists() or not self._timesync.exists()
        self._lock = threading.Lock()
        self._latest: datetime | None = None
        with contextlib.suppress(OSError, ValueError):
            self._latest = datetime.fromisoformat(self._file.read_text()).astimezone(UTC)
        self._saved = self._latest

    def read(self) -> Moment:
        with self._lock:
            now = self._wall()
            if self._just_synchronised(now):
                self._believe(now)
            latest = self._latest or now
            trusted = (
                self._set_at_boot and now >= _BEFORE_THIS_SOFTWARE and -_STEP_BACK <= now - latest <= _LEAP_FORWARD
            )
            if trusted:
                self._latest = latest = max(latest, now)
            return Moment(now, latest, trusted)

    def confirm(self) -> Moment:
        """An admin says that the clock is right."""
        with self._lock:
            self._believe(self._wall())
        self._saved = None
        self.remember()
        return self.read()

    def remember(self) -> None:
        """Call often; it writes seldom, to spare the SD card."""
        moment = self.read()
        if not moment.trusted or (self._saved and abs(moment.latest - self._saved) < _SAVE_EVERY):
            return
        self._saved = moment.latest
        draft = self._file.with_suffix(".new")
        try:
            draft.write_text(moment.latest.isoformat())
            draft.replace(self._file)
        except OSError as error:
            log.warning("Cannot write %s (%s). Check the disk.", self._file, error.strerror)

    def _believe(self, now: datetime) -> None:
        if now >= _BEFORE_THIS_SOFTWARE:
            self._latest, self._set_at_boot = now, True

    def _just_synchronised(self, now: datetime) -> bool:
        try:
            synchronised = datetime.fromtimestamp((self._timesync / "synchronized").stat().st_mtime, UTC)
        except OSError:
            return False
        self._set_at_boot = True
        # A sync older than the latest time seen says nothing about a step back made since.
        since_latest = self._latest is None or not now < self._latest < now + _SYNC_IS_FRESH
        return since_latest and timedelta(0) <= now - synchronised < _SYNC_IS_FRESH
