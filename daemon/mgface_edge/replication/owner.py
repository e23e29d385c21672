"""The owner's side: it lets doors in, publishes the policy and the people, and takes the doors' reports."""

import logging
import math
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mgface_edge.audit.entries import record_admin
from mgface_edge.audit.merging import Mark, merge
from mgface_edge.errors import UserError
from mgface_edge.people.database import GalleryBusy
from mgface_edge.people.store import POLL_SECONDS, Store
from mgface_edge.replication.channel import Channel
from mgface_edge.replication.checkpoints import Checkpoint
from mgface_edge.replication.commands import CommandQueue
from mgface_edge.replication.delivery import Delivery
from mgface_edge.replication.door_info import DoorInfo
from mgface_edge.replication.door_status import DoorStatusTable
from mgface_edge.replication.envelope import Unreadable, agree, seal, sign, sign_text, unseal
from mgface_edge.replication.messages import (
    PROTOCOL,
    Claim,
    DoorReport,
    DoorStatus,
    Head,
    KeyGrant,
    OwnerAnswer,
    Policy,
    SiteKeys,
    Version,
    page_after,
)
from mgface_edge.replication.overview import describe_doors
from mgface_edge.replication.protocol1 import readable_policy
from mgface_edge.replication.publisher import Publisher, broadcast, read_contents
from mgface_edge.replication.recovery import Recovery
from mgface_edge.replication.registry import DoorRegistration, LiveRegistry, Registry

log = logging.getLogger(__name__)


class Owner:
    """One Owner at a time may use a home. `step` runs on one thread; any other may use `doors` and `commands`."""

    def __init__(
        self, home: Path, channel: Channel, policy: Callable[[Policy], Policy], lock_down: Callable[[], None]
    ) -> None:
        """`policy` is given the one last published, and returns the one in force. After `lock_down`, it must say so."""
        self._home, self._channel, self._policy, self._lock_down = home, channel, policy, lock_down
        self._store, self._registry = Store(home), LiveRegistry(home)
        self.table, self.delivery, self.commands = DoorStatusTable(home), Delivery(), CommandQueue(channel.wake)
        self._recovery = Recovery(self._store, self._registry, self._recover_lockdown)
        self._revision = 0
        self._stamp: str | None = None
        self._session: int | None = None
        self._publisher: Publisher | None = None
        self._head: Checkpoint | None = None
        self._head_sent: Checkpoint | None = None
        self._grants_sent: dict[str, tuple[DoorRegistration, str]] = {}
        self._resent: dict[str, Version] = {}
        self._is_busy, self._is_checked = True, False
        self.steps, self.connected_at = 0, -math.inf
        self.has_published = False
        """All that was in the home at the last step has gone to the broker."""

    @property
    def registry(self) -> Registry:
        return self._registry.current

    @property
    def is_recovering(self) -> bool:
        """It may have lost revocations that the broker or a door still has."""
        return bool(self.registry.holders) and (not self._is_checked or self._recovery.is_waiting)

    @property
    def is_connected(self) -> bool:
        return self._publisher is not None

    def wake(self) -> int:
        """Begins the next step now. Returns the number of steps so far."""
        self._channel.wake()
        return self.steps

    def doors(self) -> list[DoorInfo]:
        return describe_doors(self.registry, self._revision if self._is_checked else None, self.table)

    def step(self) -> None:
        """Call in a loop. It waits for a moment when there is nothing to do."""
        inbox = self._channel.take(0 if self._is_busy else POLL_SECONDS)
        self._is_busy = published = False
        try:
            if self._registry.unsaved and self._policy(self.registry.policy).lockdown:
                self._lock_down()  # saved without it, the registry would take a restart for its end
            before = self.registry.policy_revision
            self._registry.refresh()
            if self.registry.policy_revision < before:  # the file was put back, so ask the broker again
                self._session = None
            if self._connect():
                self._read(inbox)
                published = self._publish()
            else:
                self._update_policy()
        finally:
            self.table.save()
            self.has_published, self._is_checked = published, bool(self._publisher and self._recovery.is_checked)
            self.steps += 1

    def close(self) -> None:
        self.table.save(now=True)

    def _connect(self) -> bool:
        if (session := self._channel.session) != self._session:
            self._session, self._publisher, self._head_sent, self._grants_sent = session, None, None, {}
        if session and not self._publisher and (contents := read_contents(self._channel, self.registry)):
            self._recovery = Recovery(self._store, self._registry, self._recover_lockdown)
            self._recovery.read_broker(self._channel, contents)
            self._publisher = Publisher(self._store, self._channel, contents, self.delivery)
            if not self._head:  # for a lockdown's head, should the gallery be unreadable
                self._revision = contents.version.revision
            self.connected_at = time.monotonic()
            self._watch()
            self._prompt(*self.registry.holders)
        return self._publisher is not None

    def _read(self, inbox: list[tuple[str, bytes]]) -> None:
        for topic, payload in inbox:
            kind, name = topic.split("/")[-2:]
            with suppress(Unreadable):
                (self._hear_claim if kind == "claim" else self._hear_report)(name, payload)
        for name, door in self.registry.doors.items():
            if door.has_expired:
                self._register(name, door, DoorRegistration())
        self._watch()
        self._prompt(*self.commands.doors_to_prompt())

    def _publish(self) -> bool:
        """A lockdown does not need the gallery, so the head goes out whatever is wrong with that."""
        assert self._publisher
        epoch = self.registry.epoch
        try:
            with suppress(GalleryBusy):
                self._revision, self._stamp = self._recovery.check(self._head)
                self._head = self._checkpoint()
        finally:
            self._update_policy()
            if self.registry.epoch != epoch:
                self._prompt(*self.registry.holders)
            if not self._recovery.is_waiting:
                self._send_news()
        if self._recovery.is_waiting or not self._recovery.is_checked:
            return False
        with suppress(GalleryBusy):
            self._is_busy = not self._publisher.send_some(self.registry, self._checkpoint())
            return not self._is_busy
        return False

    def _checkpoint(self) -> Checkpoint:
        registry = self.registry
        return Checkpoint(version=registry.version(self._revision), stamp=self._stamp, revocations=registry.revocations)

    def _update_policy(self) -> None:
        policy, lockdown_id = self._policy(self.registry.policy), secrets.token_hex(4)
        self._registry.amend(lambda registry: registry.with_policy(policy, lockdown_id))

    def _recover_lockdown(self) -> None:
        before = self._policy(self.registry.policy)
        self._lock_down()
        if self._policy(self.registry.policy).lockdown > before.lockdown:
            log.warning("The site is in a lockdown that this owner had lost. `mgface-edge door normal` ends it.")

    def _watch(self) -> None:
        names = [name for name, door in self.registry.doors.items() if door.invitation]
        self._channel.watch([self.registry.topic(kind, name) for name in names for kind in ("claim", "report")])

    def _register(self, name: str, old: DoorRegistration, new: DoorRegistration) -> None:
        """Unless a command has changed that door meanwhile."""
        self._registry.amend(
            lambda registry: registry.with_door(name, new) if registry.doors[name] == old else registry
        )

    def _hear_claim(self, name: str, payload: bytes) -> None:
        door, topic = self.registry.doors.get(name, DoorRegistration()), self.registry.topic("claim", name)
        claim = Claim.decode(unseal([door.secret] if door.secret else [], topic, payload))
        agree(self.registry.private_key, claim.public_key)  # a key that can't be used must not take the name
        if door.is_open:
            self._register(name, door, door.replace(holder=claim.public_key))
            # It may be joining again, because this owner was restored from before it first did.
            self._registry.amend(lambda registry: registry.replace(to_hand_back=registry.to_hand_back | {name}))
            record_admin(self._home, "door_joined", actor="daemon", door=name)
            log.info("The door %s has joined.", name)
        self._grants_sent.pop(name, None)

    def _hear_report(self, name: str, payload: bytes) -> None:
        if not (holder := self.registry.doors.get(name, DoorRegistration()).holder):
            return
        key, commands = agree(self.registry.private_key, holder), []
        report = DoorReport.decode(unseal([key], self.registry.topic("report", name), payload))
        believed = self.table.believe(holder, report)
        self._recovery.hear(name, report, believed=believed)
        for result in report.results:
            self.commands.hear(name, result)
        if believed:
            self._send_what_is_missing(name, holder, report.status)
            commands = self.commands.take(name)
        answer = OwnerAnswer(
            challenge=self.table.challenge(holder),
            response=report.challenge,
            believed=believed,
            version=self.registry.version(self._revision),
            log=self._take_log(name, report),
            hand_back_after=self._recovery.hand_back_after(name),
            unwanted=self._recovery.take_people(name, report) if believed else (),
            commands=tuple(
                sign_text(self.registry.signing_key, f"command {report.challenge}", each.encode()) for each in commands
            ),
        )
        self._answer(name, answer)

    def _send_what_is_missing(self, name: str, holder: str, status: DoorStatus) -> None:
        assert self._publisher
        theirs, ours = status.version, self.registry.version(self._revision)
        if status.protocol < PROTOCOL and theirs.epoch == ours.epoch and theirs.revision < ours.revision:
            with suppress(UserError):
                self._publisher.send_part_after(self.registry, self._checkpoint(), theirs.revision)
        if theirs != ours and self.table.has_stood_still(holder):  # the broker has lost something
            self._grants_sent.pop(name, None)
            if self._resent.get(name) == theirs and theirs.revision < ours.revision and "roster_stale" in status.faults:
                self.delivery.note_stuck_door()
            self._resent[name] = theirs
            self._publisher.send_again(page_after(theirs.revision))

    def _take_log(self, name: str, report: DoorReport) -> Mark | None:
        try:
            return merge(self._home, name, report.log) if report.log else None
        except UserError:  # the recorder reports a broken log, and the door keeps its entries
            return None

    def _prompt(self, *names: str) -> None:
        for name in names:
            self._answer(name, OwnerAnswer())

    def _answer(self, name: str, answer: OwnerAnswer) -> None:
        if holder := self.registry.doors.get(name, DoorRegistration()).holder:
            topic = self.registry.topic("answer", name)
            self._channel.send(topic, seal(agree(self.registry.private_key, holder), topic, answer.encode()))

    def _send_news(self) -> None:
        registry = self.registry
        for name, door in registry.doors.items():
            if self._grants_sent.get(name) != (door, registry.site_keys[-1]):
                self._send_grant(name, door)
                self._grants_sent[name], self._head_sent = (door, registry.site_keys[-1]), None
        if self._head_sent != (checkpoint := self._checkpoint()):
            readable = readable_policy(registry.policy)
            head = Head(
                version=checkpoint.version,
                policy=readable,
                full_policy=None if readable is registry.policy else registry.policy,
                checkpoint=checkpoint.signed(registry.signing_key) if registry.protocol == PROTOCOL else None,
            )
            broadcast(self._channel, registry, head, "head")
            self._head_sent = checkpoint

    def _send_grant(self, name: str, door: DoorRegistration) -> None:
        registry, topic, sealed = self.registry, self.registry.topic("pass", name), b""
        if door.holder:
            sealed = seal(agree(registry.private_key, door.holder), topic, SiteKeys(keys=registry.site_keys).encode())
        version = registry.version(self._revision)
        grant = KeyGrant(version=version, invitation=door.invitation, holder=door.holder, sealed_keys=sealed.hex())
        self._channel.send(topic, sign(registry.signing_key, topic, grant.encode()), retain=True)
        if not door.is_open:
            self._channel.send(registry.topic("claim", name), b"", retain=True)
