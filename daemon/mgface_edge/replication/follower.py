"""A joined door's side: it claims its name, then follows what the owner has signed."""

import logging
import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from mgface_edge.clock import SiteClock
from mgface_edge.errors import UserError
from mgface_edge.files import write_private
from mgface_edge.people.database import GalleryBusy
from mgface_edge.people.store import POLL_SECONDS, Store
from mgface_edge.replication.channel import Channel
from mgface_edge.replication.door_status import REPORT_SECONDS
from mgface_edge.replication.envelope import Unreadable, agree, fingerprint, public_key, seal, unseal, verify
from mgface_edge.replication.membership import Membership
from mgface_edge.replication.messages import (
    Claim,
    DoorStatus,
    Head,
    KeyGrant,
    Keys,
    Page,
    Version,
    page_after,
    topic_of,
)
from mgface_edge.replication.places import SITE_LOCKDOWN_FILE
from mgface_edge.replication.replica import Replica
from mgface_edge.replication.reporter import Reporter

log = logging.getLogger(__name__)

PAGES_AHEAD = 16
"""A broker drops what a slow client has not read, so a door asks for a few pages at a time."""
QUIET_SECONDS = 3
"""Rewriting the file after an erasure holds up other changes, so it waits for a pause."""
BEHIND_SECONDS = 1.5 * REPORT_SECONDS
"""Long enough for a door to report that it is stuck, and for the owner to send the page again."""
_SAVE_TIME_SECONDS = 600  # to spare the SD card


class Follower:
    """`step` runs on one thread. Any other may read `membership`, `is_whole`, `is_stuck` and `stale_seconds`."""

    def __init__(
        self, home: Path, channel: Channel, membership: Membership, faults: Callable[[], Iterable[str]]
    ) -> None:
        self._home, self._channel, self._faults = home, channel, faults
        self.membership = self._saved = membership
        self.replica = Replica(Store(home), membership.owner_key)
        self._reporter = Reporter(home, channel, membership)
        self._clock = SiteClock(home)
        self._mail: dict[str, bytes] = {}
        self._pages: dict[int, Page] = {}
        self._session: int | None = None
        self._heard_head = False
        self._waiting_since = -math.inf  # a restart earns no more time
        self._checked_at = self._changed_at = self._saved_at = self._current_at = -math.inf
        moment = self._clock.read()
        if membership.current_at and moment.trusted and membership.current_at <= moment.latest:
            self._current_at = time.monotonic() - (moment.latest - membership.current_at).total_seconds()

    @property
    def is_whole(self) -> bool:
        head, position = self.membership.head, self.replica.position
        return head is not None and head.policy.rules is not None and position.whole and position.era == head.order.era

    @property
    def is_caught_up(self) -> bool:
        """With what the broker has sent since this began."""
        head = self.membership.head
        return self._heard_head and self.is_whole and head is not None and self._order >= head.order

    @property
    def is_stuck(self) -> bool:
        """The owner has signed for a change, which may be an erasure, and it does not come."""
        return self._is_behind and time.monotonic() - self._waiting_since > BEHIND_SECONDS

    @property
    def stale_seconds(self) -> float:
        return time.monotonic() - self._current_at

    def step(self) -> None:
        """Call in a loop. It waits for a moment when there is nothing to do."""
        self._mail |= self._channel.take(POLL_SECONDS)
        try:
            self._read_mail()
            with suppress(GalleryBusy):
                self._keep()
        finally:
            self._channel.watch(self._topics())
            self._speak()

    def close(self) -> None:
        self._speak(now=True)
        self._saved_at = -math.inf
        self._save()

    @property
    def _is_behind(self) -> bool:
        head = self.membership.head
        return head is not None and self.replica.position.revision < head.order.revision

    @property
    def _order(self) -> Version:
        head, position = self.membership.head, self.replica.position
        return Version(position.era, head.order.edition if head else 0, position.revision)

    def _topic(self, *leaf: str | int) -> str:
        return topic_of(self.membership.owner_key, *leaf)

    def _topics(self) -> list[str]:
        if self.membership.shut_out:
            return []
        first = page_after(self.replica.position.revision)
        pages = [self._topic("page", first + ahead) for ahead in range(PAGES_AHEAD) if self.replica.position.era]
        return [self._topic("pass", self.membership.door), self._topic("head"), self._reporter.answer_topic, *pages]

    def _read_mail(self) -> None:
        self._mail = {topic: self._mail[topic] for topic in self._topics() if topic in self._mail}
        for topic, payload in list(self._mail.items()):
            with suppress(Unreadable):
                if topic == self._reporter.answer_topic:
                    self._reporter.hear(payload)
                elif not self._hear_owner(topic, verify(self.membership.owner_key, topic, payload)):
                    continue
            del self._mail[topic]

    def _hear_owner(self, topic: str, signed: bytes) -> bool:
        """False if this door lacks the key, which may be on its way."""
        is_pass = topic == self._topic("pass", self.membership.door)
        try:
            body = signed if is_pass else unseal(self.membership.roster_keys, topic, signed)
        except Unreadable:
            return False
        try:
            if is_pass:
                self._hear_pass(topic, KeyGrant.decode(body))
            elif topic == self._topic("head"):
                self._hear_head(Head.decode(body))
            else:
                self._hear_page(Page.decode(body))
        except Unreadable:  # it may be a rule against someone, so it can't be passed over
            raise UserError("This door does not understand its owner", "Give both the same mgface-edge.") from None
        return True

    def _hear_pass(self, topic: str, heard: KeyGrant) -> None:
        own = self.membership
        if heard.order < own.floor:
            return
        if heard.invitation != fingerprint(own.secret) or heard.holder not in (None, public_key(own.private_key)):
            log.error("The owner has removed this door, or its token was used or has expired. Invite it again.")
            self._change(shut_out=True, roster_keys=(), head=None)
        elif heard.holder:
            key = agree(own.private_key, own.owner_public_key)
            keys = Keys.decode(unseal([key], topic, bytes.fromhex(heard.sealed_keys)))
            self._change(floor=heard.order, roster_keys=keys.roster_keys)

    def _hear_head(self, heard: Head) -> None:
        own = self.membership
        if heard.order >= max(own.floor, own.head.order if own.head else Version()):
            if not own.head or heard.order.era != own.head.order.era:
                self._pages.clear()
            if not self._is_behind:
                self._waiting_since = time.monotonic()
            self._change(head=heard)
            self._heard_head = True
            self._reporter.report_soon()

    def _hear_page(self, page: Page) -> None:
        held = self._pages.get(page.since)
        if not held or (page.era, page.through) >= (held.era, held.through):
            self._pages[page.since] = page

    def _change(self, **changes: Any) -> None:
        self.membership = self.membership.replace(**changes)

    def _keep(self) -> None:
        """Bring the home into line with what was heard."""
        self._save()
        head, replica, clock = self.membership.head, self.replica, time.monotonic()
        self._mark_lockdown(head is not None and head.policy.lockdown)
        if clock - self._checked_at >= REPORT_SECONDS or self._channel.session != self._session:
            replica.refresh()
            self._checked_at, self._session = clock, self._channel.session
            self._claim()
            self._reporter.report_soon()
        if self.membership.shut_out and replica.position.era:
            replica.empty()
        if head:
            self._advance(head.order)
        if replica.holds_traces and clock - self._changed_at >= QUIET_SECONDS:
            replica.scrub()

    def _advance(self, goal: Version) -> None:
        position = self.replica.position
        self._pages = {
            since: page
            for since, page in self._pages.items()
            if (page.era, page.through) > (position.era, position.revision)
        }
        follows_on = any(page.era == goal.era and page.since <= position.revision for page in self._pages.values())
        if follows_on or position.era != goal.era or (not position.whole and position.revision >= goal.revision):
            if position.era != goal.era:
                self._channel.watch(())  # so that the new era's pages are asked for anew
            self.replica.advance(goal, self._pages.values())
            self._changed_at = self._waiting_since = time.monotonic()
        if self._reporter.newest:
            order, asked_at = self._reporter.newest
            if self._order >= order and self._order.revision >= order.revision:
                self._current_at = max(self._current_at, asked_at)

    def _claim(self) -> None:
        own = self.membership
        if not (own.roster_keys or own.shut_out):
            topic, claim = self._topic("claim", own.door), Claim(public_key=public_key(own.private_key))
            self._channel.send(topic, seal(own.secret, topic, claim.encode()), retain=True)

    def _speak(self, *, now: bool = False) -> None:
        if self.membership.roster_keys and self._channel.session:
            standing = DoorStatus(order=self._order, people=self.replica.people, faults=tuple(self._faults()))
            self._reporter.report(standing, now=now)

    def _save(self) -> None:
        clock = time.monotonic()
        if clock - self._saved_at >= _SAVE_TIME_SECONDS and self._current_at > self._saved_at:
            moment, self._saved_at = self._clock.read(), clock
            self._change(current_at=moment.time - timedelta(seconds=self.stale_seconds) if moment.trusted else None)
        if self.membership is not self._saved and self.membership != self._saved:
            self.membership.save(self._home)
        self._saved = self.membership

    def _mark_lockdown(self, locked_down: bool) -> None:
        marker = self._home / SITE_LOCKDOWN_FILE
        if not locked_down:
            marker.unlink(missing_ok=True)
        elif not marker.exists():
            write_private(marker, b"")
