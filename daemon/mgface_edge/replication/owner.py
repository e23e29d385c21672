"""The owner's side: it lets doors in, publishes the policy and the roster, and takes the doors' reports."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mgface_edge.audit.entries import record_admin
from mgface_edge.audit.merging import Mark, merge
from mgface_edge.errors import UserError
from mgface_edge.people.database import GALLERY_FILE, GalleryBusy
from mgface_edge.people.store import POLL_SECONDS, Store
from mgface_edge.replication.channel import Channel
from mgface_edge.replication.delivery import Delivery
from mgface_edge.replication.door_status import DoorStatusTable
from mgface_edge.replication.envelope import Unreadable, agree, seal, sign, unseal
from mgface_edge.replication.messages import (
    Answer,
    Claim,
    Head,
    KeyGrant,
    Keys,
    Policy,
    Report,
    Version,
    page_after,
    topic_of,
)
from mgface_edge.replication.publisher import Publisher, broadcast, read_contents
from mgface_edge.replication.registry import DoorRegistration, Registry, amend

log = logging.getLogger(__name__)


class Owner:
    """`policy` is given the one last published, and returns the one in force. One Owner at a time may use a home."""

    def __init__(self, home: Path, channel: Channel, policy: Callable[[Policy], Policy]) -> None:
        self._home, self._channel, self._policy = home, channel, policy
        self._store = Store(home)
        self._roll = DoorStatusTable(home)
        self.registry = Registry.require(home)
        self.delivery = Delivery()
        self._revision = 0
        self._session: int | None = None
        self._publisher: Publisher | None = None
        self._head_sent: Version | None = None
        self._passes_sent: dict[str, tuple[DoorRegistration, str]] = {}
        self._resent: dict[str, Version] = {}
        self.has_published = False
        """All that was in the home at the last step has gone to the broker."""

    def step(self) -> None:
        """Call in a loop. It waits for a moment when there is nothing to do."""
        mail = self._channel.take(POLL_SECONDS if self.has_published or not self._channel.session else 0)
        self.has_published = False
        self.registry = Registry.require(self._home)
        self._amend(lambda registry: registry.replace(policy=self._policy(registry.policy)))
        try:
            self._read_gallery()
            if publisher := self._connect():
                self._attend(mail, publisher)
                self._send_news()
                self.has_published = publisher.send_some(self.registry)
        except GalleryBusy:
            self._send_news()
        except UserError:
            self._send_news()  # a lockdown does not need the gallery
            raise
        self._roll.save()

    def close(self) -> None:
        self._roll.save(now=True)

    @property
    def _order(self) -> Version:
        return self.registry.order(self._revision)

    def _topic(self, *leaf: str) -> str:
        return topic_of(self.registry.owner_key, *leaf)

    def _amend(self, change: Callable[[Registry], Registry]) -> None:
        if change(self.registry) != self.registry:
            self.registry = amend(self._home, change)

    def _read_gallery(self) -> None:
        if not (self._home / GALLERY_FILE).exists():
            raise UserError(f"The gallery in {self._home} is gone", "Put it back, or run `mgface-edge restore`.")
        with self._store.reading(POLL_SECONDS) as gallery:
            replaced = gallery.gallery_id != self.registry.gallery_id or gallery.revision < self._revision
        if replaced:
            self._begin_era(gallery.gallery_id)
        self._revision = gallery.revision

    def _begin_era(self, gallery_id: str, later_than: int = 0) -> None:
        log.warning("This gallery is not the one that the doors last had, so each now takes all of it again.")
        self._amend(lambda registry: registry.in_new_era(gallery_id, later_than))

    def _notice_rollback(self, seen: Version) -> None:
        """Someone has heard more from this owner than it remembers saying: its card was restored from an image."""
        if seen > self._order or (seen.era == self._order.era and seen.revision > self._revision):
            self._begin_era(self.registry.gallery_id, later_than=seen.era)

    def _connect(self) -> Publisher | None:
        session = self._channel.session
        if session != self._session:
            self._session, self._publisher, self._head_sent, self._passes_sent = session, None, None, {}
        if session and not self._publisher and (contents := read_contents(self._channel, self.registry)):
            self._notice_rollback(contents.order)
            self._publisher = Publisher(self._store, self._channel, contents, self.delivery)
        return self._publisher

    def _attend(self, mail: dict[str, bytes], publisher: Publisher) -> None:
        for topic, payload in mail.items():
            kind, door = topic.split("/")[-2:]
            with suppress(Unreadable):
                if kind == "claim":
                    self._hear_claim(door, payload)
                else:
                    self._hear_report(door, payload, publisher)
        for door, seat in self.registry.seats.items():
            if seat.has_expired:
                self._reseat(door, seat, DoorRegistration())
        doors = [door for door, seat in self.registry.seats.items() if seat.secret]
        self._channel.watch([self._topic(kind, door) for door in doors for kind in ("claim", "report")])

    def _reseat(self, door: str, old: DoorRegistration, new: DoorRegistration) -> None:
        """Unless a command has changed the seat meanwhile."""
        self._amend(lambda registry: registry.with_seat(door, new) if registry.seats[door] == old else registry)

    def _hear_claim(self, door: str, payload: bytes) -> None:
        seat, topic = self.registry.seats.get(door, DoorRegistration()), self._topic("claim", door)
        claim = Claim.decode(unseal([seat.secret] if seat.secret else [], topic, payload))
        agree(self.registry.private_key, claim.public_key)  # a key that can't be used must not take the seat
        if seat.is_open:
            self._reseat(door, seat, seat.replace(holder=claim.public_key))
            record_admin(self._home, "door_joined", actor="daemon", door=door)
            log.info("The door %s has joined.", door)
        self._passes_sent.pop(door, None)

    def _hear_report(self, door: str, payload: bytes, publisher: Publisher) -> None:
        if not (holder := self.registry.seats.get(door, DoorRegistration()).holder):
            return
        key = agree(self.registry.private_key, holder)
        report = Report.decode(unseal([key], self._topic("report", door), payload))
        if believed := self._roll.believe(holder, report):
            theirs = report.standing.order
            self._notice_rollback(theirs)
            if theirs != self._order and self._roll.has_stood_still(holder):  # the broker has lost something
                self._head_sent = None
                self._passes_sent.pop(door, None)
                was_resent = self._resent.get(door) == theirs
                if was_resent and theirs.revision < self._revision and "roster_stale" in report.standing.faults:
                    self.delivery.note_stuck_door()
                self._resent[door] = theirs
                publisher.send_again(page_after(theirs.revision))
        answer = Answer(
            challenge=self._roll.challenge(holder),
            response=report.challenge,
            believed=believed,
            order=self._order,
            log=self._take_log(door, report),
        )
        topic = self._topic("answer", door)
        self._channel.send(topic, seal(key, topic, answer.encode()))

    def _take_log(self, door: str, report: Report) -> Mark | None:
        try:
            return merge(self._home, door, report.log) if report.log else None
        except UserError:  # the recorder reports a broken log, and the door keeps its entries
            return None

    def _send_news(self) -> None:
        if not self._channel.session:
            return
        registry = self.registry
        for door, seat in registry.seats.items():
            if self._passes_sent.get(door) != (seat, registry.roster_keys[-1]):
                self._send_pass(door, seat)
                self._passes_sent[door], self._head_sent = (seat, registry.roster_keys[-1]), None
        if self._head_sent != self._order:
            broadcast(self._channel, registry, Head(order=self._order, policy=registry.policy), "head")
            self._head_sent = self._order

    def _send_pass(self, door: str, seat: DoorRegistration) -> None:
        registry, topic, sealed = self.registry, self._topic("pass", door), b""
        if seat.holder:
            keys = Keys(roster_keys=registry.roster_keys)
            sealed = seal(agree(registry.private_key, seat.holder), topic, keys.encode())
        message = KeyGrant(order=self._order, invitation=seat.invitation, holder=seat.holder, sealed_keys=sealed.hex())
        self._channel.send(topic, sign(registry.signing_key, topic, message.encode()), retain=True)
        if not seat.is_open:
            self._channel.send(self._topic("claim", door), b"", retain=True)
