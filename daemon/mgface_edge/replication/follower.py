"""A joined door's side: it claims its name, then follows what the owner has signed."""

import logging
import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from mgface_edge.access.lockdown import SITE_LOCKDOWN_FILE
from mgface_edge.clock import SiteClock
from mgface_edge.errors import UserError
from mgface_edge.people.database import GalleryBusy
from mgface_edge.people.store import POLL_SECONDS, Store
from mgface_edge.replication.channel import Channel
from mgface_edge.replication.checkpoints import checkpoints_to_keep, open_checkpoint
from mgface_edge.replication.commands import CommandRunner
from mgface_edge.replication.door_status import REPORT_SECONDS
from mgface_edge.replication.envelope import Unreadable, agree, fingerprint, public_key, seal, unseal, verify
from mgface_edge.replication.membership import Membership
from mgface_edge.replication.messages import (
    PAGE_REVISIONS,
    PROTOCOL,
    Claim,
    DoorActivity,
    DoorCommand,
    DoorStatus,
    Head,
    KeyGrant,
    Page,
    SiteKeys,
    Version,
    page_after,
    part_names,
    topic_of,
)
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


@dataclass(frozen=True)
class LocalDoor:
    """What a follower reports on, and runs the owner's commands at. The defaults are for a door that is not running."""

    state: Callable[[], tuple[Iterable[str], DoorActivity | None]] = lambda: ((), None)
    """Its faults and its activity."""
    run: Callable[[DoorCommand], str | None] | None = None


class Follower:
    """`step` runs on one thread. Any other may read `membership` and the properties."""

    def __init__(self, home: Path, channel: Channel, membership: Membership, door: LocalDoor) -> None:
        self._home, self._channel, self._door = home, channel, door
        self.membership = membership
        self.replica = Replica(Store(home), membership.owner_key)
        self._runner = CommandRunner(door.run, channel.wake)
        self.reporter = Reporter(home, channel, membership, self._runner, self.replica)
        self._clock = SiteClock(home)
        self._saved: Membership | None = None
        self._inbox: dict[str, bytes] = {}
        self._pages: dict[tuple[int, int], Page] = {}
        self._session: int | None = None
        self._heard_head = False
        self._waiting_since = -math.inf  # a restart earns no more time
        self._keyless_since = math.inf
        self._checked_at = self._changed_at = self._saved_at = self._current_at = -math.inf
        moment = self._clock.read()
        if membership.current_at and moment.trusted and membership.current_at <= moment.latest:
            self._current_at = time.monotonic() - (moment.latest - membership.current_at).total_seconds()

    @property
    def is_complete(self) -> bool:
        own, position = self.membership, self.replica.position
        if not (own.head and own.policy and own.policy.rules):
            return False
        return position.complete and position.epoch == own.head.version.epoch

    @property
    def is_caught_up(self) -> bool:
        """With what the broker has sent since this began."""
        head = self.membership.head if self._heard_head else None
        same_protocol = head is not None and head.protocol == self.replica.position.protocol
        return same_protocol and self.is_complete and not self._is_behind

    @property
    def is_stuck(self) -> bool:
        """The owner has signed for a change, which may be an erasure, and it does not come or can't be read."""
        since = min(self._waiting_since if self._is_behind else math.inf, self._keyless_since)
        return time.monotonic() - since > BEHIND_SECONDS

    @property
    def stale_seconds(self) -> float:
        return time.monotonic() - self._current_at

    def open(self) -> None:
        self.replica.refresh()
        self._save()

    def step(self) -> None:
        """Call in a loop. It waits for a moment when there is nothing to do."""
        try:
            for topic, payload in self._channel.take(POLL_SECONDS):
                if topic != self.reporter.answer_topic:
                    self._inbox[topic] = payload
                    continue
                with suppress(Unreadable):
                    self.reporter.hear(payload)
            self._read_inbox()
            self._save()
            with suppress(GalleryBusy):
                self._update_copy()
        finally:
            self._channel.watch(self._topics())
            self._report()

    def close(self) -> None:
        self._runner.close()
        self._report()
        self._saved_at = -math.inf
        self._save()

    @property
    def _is_behind(self) -> bool:
        head, position = self.membership.head, self.replica.position
        if head and head.checkpoint and position.checkpoint and head.version.revision == position.revision:
            # It may be of another history.
            return open_checkpoint(self.membership.owner_key, head.checkpoint).stamp not in (None, position.stamp)
        return head is not None and position.revision < head.version.revision

    @property
    def _version(self) -> Version:
        head, position = self.membership.head, self.replica.position
        return Version(position.epoch, head.version.policy_revision if head else 0, position.revision)

    def _topic(self, *leaf: str | int) -> str:
        return topic_of(self.membership.owner_key, *leaf)

    def _topics(self) -> list[str]:
        if self.membership.removed:
            return []
        first = page_after(self.replica.position.revision)
        names = [*part_names(first), *range(first + 1, first + PAGES_AHEAD)] if self.replica.position.epoch else []
        prefix = self._topic("page")
        pages = [f"{prefix}/{name}" for name in names]
        return [self._topic("pass", self.membership.door), self._topic("head"), self.reporter.answer_topic, *pages]

    def _read_inbox(self) -> None:
        self._inbox = {topic: self._inbox[topic] for topic in self._topics() if topic in self._inbox}
        for topic, payload in list(self._inbox.items()):
            with suppress(Unreadable):
                if not self._hear_owner(topic, verify(self.membership.owner_key, topic, payload)):
                    continue
            del self._inbox[topic]
        # An owner that has forgotten this door gives it no new key. One that answers it has not.
        if self._topic("head") not in self._inbox:
            self._keyless_since = math.inf
        elif self._keyless_since == math.inf or self._keyless_since < self._current_at:
            self._keyless_since = time.monotonic()

    def _hear_owner(self, topic: str, signed: bytes) -> bool:
        """False if this door lacks the key, which may be on its way."""
        is_grant = topic == self._topic("pass", self.membership.door)
        try:
            body = signed if is_grant else unseal(self.membership.site_keys, topic, signed)
        except Unreadable:
            return False
        try:
            if is_grant:
                self._hear_grant(topic, KeyGrant.decode(body))
            elif topic == self._topic("head"):
                self._hear_head(Head.decode(body))
            else:
                page = Page.decode(body)
                self._pages[page.since, page.through] = page
        except Unreadable:  # it may be a rule against someone, so it can't be passed over
            raise UserError("This door does not understand its owner", "Give both the same mgface-edge.") from None
        return True

    def _hear_grant(self, topic: str, grant: KeyGrant) -> None:
        own = self.membership
        if grant.version < own.floor:
            return
        if grant.invitation != fingerprint(own.secret) or grant.holder not in (None, public_key(own.private_key)):
            log.error("The owner has removed this door, or its token was used or has expired. Invite it again.")
            self._change(removed=True, site_keys=(), head=None, checkpoints=())
        elif grant.holder:
            key = agree(own.private_key, own.owner_public_key)
            keys = SiteKeys.decode(unseal([key], topic, bytes.fromhex(grant.sealed_keys)))
            self._change(floor=grant.version, site_keys=keys.keys)

    def _hear_head(self, head: Head) -> None:
        own = self.membership
        if head.version >= max(own.floor, own.head.version if own.head else Version()):
            if not self._is_behind:
                self._waiting_since = time.monotonic()
            kept = own.checkpoints
            if head.checkpoint:
                kept = checkpoints_to_keep(own.owner_key, kept, head.checkpoint)
            self._change(head=head, checkpoints=kept)
            self._heard_head = True
        self.reporter.report_soon()

    def _change(self, **changes: Any) -> None:
        self.membership = self.membership.replace(**changes)

    def _update_copy(self) -> None:
        head, replica, now = self.membership.head, self.replica, time.monotonic()
        if now - self._checked_at >= REPORT_SECONDS or self._channel.session != self._session:
            replica.refresh()
            self._checked_at, self._session = now, self._channel.session
            self._claim()
            self.reporter.report_soon()
        if self.membership.removed and replica.position.epoch:
            replica.empty()
        if head:  # copying everyone again in another protocol waits until the broker is there to send them
            self._advance(head.version, head.protocol if self._heard_head else replica.position.protocol)
        if replica.needs_scrub and now - self._changed_at >= QUIET_SECONDS:
            replica.scrub()

    def _advance(self, goal: Version, protocol: int) -> None:
        position = self.replica.position
        starts_again = (position.epoch, position.protocol) != (goal.epoch, protocol)
        completes = not position.complete and position.revision >= goal.revision
        if starts_again or completes or any(map(position.leads_to, self._pages.values())):
            self.replica.advance(goal, protocol, self._pages.values())
            self._changed_at = self._waiting_since = time.monotonic()
        if starts_again:
            self._channel.watch(())  # so that the first pages are asked for anew
        revision = self.replica.position.revision
        ahead = range(revision + 1, revision + 1 + (PAGES_AHEAD + 1) * PAGE_REVISIONS)
        self._pages = {span: page for span, page in self._pages.items() if page.through in ahead}
        if self.reporter.newest:
            version, challenged_at = self.reporter.newest
            if self._version >= version and self._version.revision >= version.revision:
                self._current_at = max(self._current_at, challenged_at)

    def _claim(self) -> None:
        own = self.membership
        if not (own.site_keys or own.removed):
            topic, claim = self._topic("claim", own.door), Claim(public_key=public_key(own.private_key))
            self._channel.send(topic, seal(own.secret, topic, claim.encode()), retain=True)

    def _report(self) -> None:
        own, proof = self.membership, self.replica.position.checkpoint
        if own.site_keys and self._channel.session:
            faults, activity = self._door.state()
            status = DoorStatus(
                version=self._version, people=self.replica.people, faults=tuple(faults), protocol=PROTOCOL
            )
            self.reporter.report(status, activity, (*own.checkpoints, proof) if proof else own.checkpoints)

    def _save(self) -> None:
        """Once the owner has been heard, memory is enough. Before, a home that can't be written may be out of date."""
        now = time.monotonic()
        if now - self._saved_at >= _SAVE_TIME_SECONDS and self._current_at > self._saved_at:
            moment, self._saved_at = self._clock.read(), now
            self._change(current_at=moment.time - timedelta(seconds=self.stale_seconds) if moment.trusted else None)
        own, marker = self.membership, self._home / SITE_LOCKDOWN_FILE
        has_heard = self._heard_head or own.removed
        with suppress(OSError):  # first, since an empty file fits on a full disk
            if not (own.policy and own.policy.lockdown):
                if self._heard_head and not own.removed:  # being shut out does not end a lockdown
                    marker.unlink()
            elif not marker.exists():
                marker.touch(0o600)
        try:
            self._saved = own if own is self._saved or own == self._saved else own.save(self._home)
        except UserError:
            if not has_heard:
                raise
