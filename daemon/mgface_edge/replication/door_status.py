"""The owner's memory of how each door was when it last reported."""

import math
import secrets
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import ClassVar

from pydantic import AwareDatetime

from mgface_edge.errors import UserError
from mgface_edge.replication.messages import DoorStatus, Record, Report
from mgface_edge.replication.places import HEARD_FILE
from mgface_edge.replication.saved import Saved

REPORT_SECONDS = 10
OFFLINE_SECONDS = 2.5 * REPORT_SECONDS
STUCK_SECONDS = REPORT_SECONDS / 2
_SAVE_NEWS_SECONDS = 1
_SAVE_TIMES_SECONDS = 600  # to spare the SD card


class LastHeard(Record):
    time: AwareDatetime
    online: bool
    standing: DoorStatus


class Heard(Saved):
    FILE: ClassVar[str] = HEARD_FILE
    IF_DAMAGED: ClassVar[str] = "Delete it: the doors report again."

    doors: dict[str, LastHeard]
    """By public key, so a door that takes over a name starts with none."""


class DoorStatusTable:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._doors: dict[str, LastHeard] = {}
        with suppress(UserError):
            self._doors |= heard.doors if (heard := Heard.load(home)) else {}
        self._challenges: dict[str, str] = {}
        self._heard_at: dict[str, float] = {}
        self._moved_at: dict[str, float] = {}
        self._saved_at = -math.inf
        self._has_news = False

    def challenge(self, holder: str) -> str:
        return self._challenges.setdefault(holder, secrets.token_hex(8))

    def believe(self, holder: str, report: Report) -> bool:
        """Only a report that repeats the last challenge, so a replay can't make a dead door look well."""
        if report.response != self.challenge(holder):
            return False
        del self._challenges[holder]
        before, now = self._doors.get(holder), time.monotonic()
        if not (before and holder in self._moved_at and before.standing.order == report.standing.order):
            self._moved_at[holder] = now
        self._has_news |= not (before and before.online and before.standing == report.standing)
        self._doors[holder] = LastHeard(time=datetime.now(UTC), online=True, standing=report.standing)
        self._heard_at[holder] = now
        return True

    def has_stood_still(self, holder: str) -> bool:
        return self._heard_at[holder] - self._moved_at[holder] >= STUCK_SECONDS

    def save(self, *, now: bool = False) -> None:
        """Call often; it writes seldom."""
        clock = time.monotonic()
        for holder, last in self._doors.items():
            if last.online and clock - self._heard_at.get(holder, -math.inf) > OFFLINE_SECONDS:
                self._doors[holder], self._has_news = last.replace(online=False), True
        if now or clock - self._saved_at >= (_SAVE_NEWS_SECONDS if self._has_news else _SAVE_TIMES_SECONDS):
            self._saved_at, self._has_news = clock, False
            Heard(doors=self._doors).save(self._home)
