"""The owner's memory of how each door was when it last reported."""

import math
import secrets
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import ClassVar

from pydantic import AwareDatetime, Field

from mgface_edge.errors import UserError
from mgface_edge.replication.messages import DoorActivity, DoorReport, DoorStatus, Record
from mgface_edge.replication.monitor import aged
from mgface_edge.replication.places import HEARD_FILE
from mgface_edge.replication.saved import Saved

REPORT_SECONDS = 10
OFFLINE_SECONDS = 2.5 * REPORT_SECONDS
STUCK_SECONDS = REPORT_SECONDS / 2
_SAVE_NEWS_SECONDS = 1
_SAVE_TIMES_SECONDS = 600  # to spare the SD card


class LastReport(Record):
    time: AwareDatetime
    online: bool
    status: DoorStatus = Field(alias="standing")


class SavedReports(Saved):
    FILE: ClassVar[str] = HEARD_FILE
    IF_DAMAGED: ClassVar[str] = "Delete it: the doors report again."

    doors: dict[str, LastReport]


class DoorStatusTable:
    """By public key, so a door that takes over a name starts with none. Any thread may read it."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._reports: dict[str, LastReport] = {}
        with suppress(UserError):
            self._reports |= saved.doors if (saved := SavedReports.load(home)) else {}
        self._activity: dict[str, DoorActivity | None] = {}
        self._challenges: dict[str, str] = {}
        self._heard_at: dict[str, float] = {}
        self._moved_at: dict[str, float] = {}
        self._saved_at = -math.inf
        self._has_news = False

    def last_report(self, holder: str) -> LastReport | None:
        return self._reports.get(holder)

    def activity(self, holder: str) -> DoorActivity | None:
        activity = self._activity.get(holder) if self.is_online(holder) else None
        return activity and aged(activity, time.monotonic() - self._heard_at[holder])

    def is_online(self, holder: str) -> bool:
        return time.monotonic() - self._heard_at.get(holder, -math.inf) <= OFFLINE_SECONDS

    def challenge(self, holder: str) -> str:
        return self._challenges.setdefault(holder, secrets.token_hex(8))

    def believe(self, holder: str, report: DoorReport) -> bool:
        """Only a report that repeats the last challenge, so a replay can't make a dead door look well."""
        if report.response != self.challenge(holder):
            return False
        del self._challenges[holder]
        before, now = self._reports.get(holder), time.monotonic()
        if not (before and holder in self._moved_at and before.status.version == report.status.version):
            self._moved_at[holder] = now
        self._has_news |= not (before and before.online and before.status == report.status)
        self._reports[holder] = LastReport(time=datetime.now(UTC), online=True, status=report.status)
        self._activity[holder], self._heard_at[holder] = report.activity, now
        return True

    def has_stood_still(self, holder: str) -> bool:
        """True once for each few seconds in which its version has not changed."""
        if stood_still := self._heard_at[holder] - self._moved_at[holder] >= STUCK_SECONDS:
            self._moved_at[holder] = self._heard_at[holder]
        return stood_still

    def save(self, *, now: bool = False) -> None:
        """Call often; it writes seldom."""
        clock = time.monotonic()
        for holder, last in self._reports.items():
            if last.online and not self.is_online(holder):
                self._reports[holder], self._has_news = last.replace(online=False), True
        if now or clock - self._saved_at >= (_SAVE_NEWS_SECONDS if self._has_news else _SAVE_TIMES_SECONDS):
            self._saved_at, self._has_news = clock, False
            with suppress(UserError):  # health reports the disk, and the doors must still be served
                SavedReports(doors=self._reports).save(self._home)
