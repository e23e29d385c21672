"""A door's reports to the owner: how it is, and its log. The answers show how fresh its roster is."""

import math
import secrets
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from mgface_edge.audit.merging import Excerpt, Mark, excerpt, last_written
from mgface_edge.errors import UserError
from mgface_edge.replication.channel import Channel
from mgface_edge.replication.door_status import REPORT_SECONDS
from mgface_edge.replication.envelope import agree, seal, unseal
from mgface_edge.replication.membership import Membership
from mgface_edge.replication.messages import Answer, DoorStatus, Report, Version, topic_of

NEWS_SECONDS = 0.5
"""How often it looks for something new to report."""
_REREAD_SECONDS = 300  # two writes in one tick of the file system's clock look like one


class Reporter:
    """Times are on the monotonic clock."""

    def __init__(self, home: Path, channel: Channel, membership: Membership) -> None:
        self._home, self._channel = home, channel
        self._key = agree(membership.private_key, membership.owner_public_key)
        self._topic = topic_of(membership.owner_key, "report", membership.door)
        self.answer_topic = topic_of(membership.owner_key, "answer", membership.door)
        self._asked: deque[tuple[str, float]] = deque(maxlen=20)
        self._response = ""
        self._taken: Mark | None = None
        self._told: DoorStatus | None = None
        self._log: Excerpt | None = None
        self._log_read_for: object = None
        self._looked_at = self._sent_at = -math.inf
        self.newest: tuple[Version, float] | None = None
        """The owner's order at some moment after that time."""

    def report_soon(self) -> None:
        self._told = None

    def report(self, standing: DoorStatus, *, now: bool = False) -> None:
        """Call often; it sends when there is news, and every few seconds."""
        clock = time.monotonic()
        if not now and clock - self._looked_at < NEWS_SECONDS:
            return
        self._looked_at, log = clock, self._excerpt(clock)
        new_entries = log and self._taken and (log.entries or log.after != self._taken)
        if new_entries or standing != self._told or clock - self._sent_at >= REPORT_SECONDS:
            self._asked.append((challenge := secrets.token_hex(8), clock))
            report = Report(challenge=challenge, response=self._response, standing=standing, log=log)
            self._channel.send(self._topic, seal(self._key, self._topic, report.encode()))
            self._told, self._sent_at = standing, clock
            if new_entries:
                self._taken = None  # no more until the owner says what it has

    def hear(self, payload: bytes) -> None:
        answer = Answer.decode(unseal([self._key], self.answer_topic, payload))
        asked_at = dict(self._asked).get(answer.response)
        if asked_at is None:
            return
        while self._asked.popleft()[0] != answer.response:
            pass
        self._response, self._taken, self.newest = answer.challenge, answer.log, (answer.order, asked_at)
        self._looked_at = -math.inf
        if not answer.believed:
            self.report_soon()

    def _excerpt(self, clock: float) -> Excerpt | None:
        wanted = (self._taken, last_written(self._home), clock // _REREAD_SECONDS)
        if wanted != self._log_read_for:
            self._log, self._log_read_for = None, wanted
            with suppress(UserError):  # the recorder reports a broken log
                self._log = excerpt(self._home, self._taken)
        return self._log
