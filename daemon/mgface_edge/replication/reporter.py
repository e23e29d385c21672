"""A door's reports to the owner: how it is, its log, and what the owner asked for. The answers show how fresh it is."""

import math
import secrets
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from mgface_edge.audit.merging import Excerpt, Mark, excerpt, last_written
from mgface_edge.errors import UserError
from mgface_edge.replication.channel import Channel
from mgface_edge.replication.commands import CommandRunner
from mgface_edge.replication.door_status import REPORT_SECONDS
from mgface_edge.replication.envelope import agree, seal, unseal, verify_text
from mgface_edge.replication.membership import Membership
from mgface_edge.replication.messages import (
    DoorActivity,
    DoorCommand,
    DoorReport,
    DoorStatus,
    OwnerAnswer,
    Version,
    topic_of,
)
from mgface_edge.replication.monitor import is_news
from mgface_edge.replication.replica import Replica

NEWS_SECONDS = 0.5
"""How often it looks for new log entries."""
_REREAD_SECONDS = 300  # two writes in one tick of the file system's clock look like one


class Reporter:
    """Times are on the monotonic clock."""

    def __init__(
        self,
        home: Path,
        channel: Channel,
        membership: Membership,
        runner: CommandRunner,
        replica: Replica,
    ) -> None:
        self._home, self._channel, self._runner, self._replica = home, channel, runner, replica
        self._owner_key, self._key = membership.owner_key, agree(membership.private_key, membership.owner_public_key)
        self._topic = topic_of(membership.owner_key, "report", membership.door)
        self.answer_topic = topic_of(membership.owner_key, "answer", membership.door)
        self._challenges: deque[tuple[str, float]] = deque(maxlen=20)
        self._response = ""
        self._hand_back_after: int | None = None
        self._log_mark: Mark | None = None
        self._log: Excerpt | None = None
        self._log_read_for: object = None
        self._log_read_at = self._sent_at = -math.inf
        self._last_status: DoorStatus | None = None
        self._last_activity: DoorActivity | None = None
        self.newest: tuple[Version, float] | None = None
        """The owner's version at some moment after that time."""

    def report_soon(self) -> None:
        self._last_status = None

    def report(self, status: DoorStatus, activity: DoorActivity | None, checkpoints: tuple[str, ...]) -> None:
        """Call often; it sends when there is news, and every few seconds."""
        now, results = time.monotonic(), self._runner.results
        due = bool(results) or status != self._last_status or now - self._sent_at >= REPORT_SECONDS
        due |= activity is not None and is_news(activity, self._last_activity, now - self._sent_at)
        if not due and now - self._log_read_at < NEWS_SECONDS:
            return
        log = self._read_log(now)
        new_entries = log and self._log_mark and (log.entries or log.after != self._log_mark)
        if not (due or new_entries):
            return
        challenge = secrets.token_hex(8)
        report = DoorReport(
            challenge=challenge,
            response=self._response,
            status=status,
            log=log,
            activity=activity,
            checkpoints=checkpoints,
            results=(results.popleft(),) if results else (),  # one at a time, since a picture is large
        )
        with suppress(UserError):  # the follower reports a broken gallery
            if self._hand_back_after is not None:
                report = report.replace(hand_back=self._replica.hand_back(self._hand_back_after))
            elif not self._challenges:  # they are large, so only while the owner answers
                report = report.replace(set_aside=self._replica.set_aside())
        self._challenges.append((challenge, now))
        self._channel.send(self._topic, seal(self._key, self._topic, report.encode()))
        self._last_status, self._last_activity, self._sent_at = status, activity, now
        if new_entries:
            self._log_mark = None  # no more until the owner says what it has

    def hear(self, payload: bytes) -> None:
        answer = OwnerAnswer.decode(unseal([self._key], self.answer_topic, payload))
        if not answer.response:
            self.report_soon()
        if (challenged_at := dict(self._challenges).get(answer.response)) is None:
            return
        while self._challenges.popleft()[0] != answer.response:
            pass
        if not answer.believed or answer.hand_back_after != self._hand_back_after:
            self.report_soon()
        self._response, self._hand_back_after = answer.challenge, answer.hand_back_after
        self._log_mark = answer.log if answer.believed else None  # an owner that starts may have an older log
        self.newest, self._log_read_at = (answer.version, challenged_at), -math.inf
        for signed in answer.commands:
            command = DoorCommand.decode(verify_text(self._owner_key, f"command {answer.response}", signed))
            self._runner.submit(command, challenged_at)
        if answer.unwanted:
            with suppress(UserError):  # they are offered again
                self._replica.drop_set_aside(answer.unwanted)
                self.report_soon()

    def _read_log(self, now: float) -> Excerpt | None:
        self._log_read_at, wanted = now, (self._log_mark, last_written(self._home), now // _REREAD_SECONDS)
        if wanted != self._log_read_for:
            self._log, self._log_read_for = None, wanted
            with suppress(UserError):  # the recorder reports a broken log
                self._log = excerpt(self._home, self._log_mark)
        return self._log
