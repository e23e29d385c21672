"""How an owner that was restored, or put back from an image of its card, finds that out and learns what it lost.

It believes only its own signature, on what the broker retains and on what the doors hand back.
"""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress

from mgface_edge.audit.entries import record_admin
from mgface_edge.errors import UserError
from mgface_edge.people.database import GALLERY_FILE
from mgface_edge.people.merge import Merge
from mgface_edge.people.store import POLL_SECONDS, Reader, Store
from mgface_edge.replication.channel import Channel
from mgface_edge.replication.checkpoints import (
    Checkpoint,
    SiteRevocations,
    open_checkpoint,
    open_person,
    open_revocation,
)
from mgface_edge.replication.envelope import Unreadable, new_key, verify
from mgface_edge.replication.messages import PROTOCOL, Contents, DoorReport, HandBack, KeyGrant
from mgface_edge.replication.registry import DoorRegistration, LiveRegistry

log = logging.getLogger(__name__)

ASK_DOORS_SECONDS = 2
"""How long an owner that may have been rolled back waits for its doors, before it publishes anything."""
_MOST_SECONDS = 15  # however much a door says that it has left to hand back


class Recovery:
    """For one connection to the broker."""

    def __init__(self, store: Store, registry: LiveRegistry, lock_down: Callable[[], None]) -> None:
        self._store, self._registry, self._lock_down = store, registry, lock_down
        self._unchecked: set[Checkpoint] = set()
        self._needs_epoch = False
        self._cursors: dict[str, int] = {}
        self._awaited: set[str] = set()
        self._asked_at = self._wait_until = -math.inf
        self.is_checked = False
        """The last `check` went through, so the gallery may be published."""

    @property
    def is_waiting(self) -> bool:
        """A door may yet show that another was removed, or that someone was suspended."""
        awaited = self._awaited & self._registry.current.holders.keys()
        return bool(awaited) and time.monotonic() < min(self._wait_until, self._asked_at + _MOST_SECONDS)

    def read_broker(self, channel: Channel, contents: Contents) -> None:
        before = self._registry.current
        retained = Checkpoint(version=contents.version, stamp=None)
        if contents.checkpoint:
            retained = open_checkpoint(before.owner_key, contents.checkpoint)
        else:  # an owner that was put back to protocol 1 may have published since
            self._needs_epoch = contents.version.epoch == before.epoch
        is_ours = retained.version[:2] <= before.version(0)[:2] and set(contents.doors) == set(before.holders)
        if not (contents.checkpoint and is_ours):
            for name in {*contents.doors, *(name for name, door in before.doors.items() if door.invitation)}:
                with suppress(Unreadable):
                    topic = before.topic("pass", name)
                    grant = KeyGrant.decode(verify(before.owner_key, topic, channel.fetch(topic) or b""))
                    if name not in before.doors or grant.version[:2] > before.version(0)[:2]:
                        self._recover_door(name, grant)
        self._hear_checkpoint(retained)
        if not contents.checkpoint or before.to_hand_back:
            self._wait_for_doors()

    def hear(self, door: str, report: DoorReport, *, believed: bool) -> None:
        registry = self._registry.current
        for signed in report.checkpoints:
            self._hear_checkpoint(open_checkpoint(registry.owner_key, signed))
        if not believed:
            return
        has_more = door in registry.to_hand_back and report.status.protocol >= PROTOCOL
        if has_more and not (report.hand_back and self._take_back(door, report.hand_back)):
            return
        self._awaited.discard(door)
        if report.status.version.epoch == registry.epoch:  # until then it may still be reading the old pages
            self._registry.amend(lambda registry: registry.replace(to_hand_back=registry.to_hand_back - {door}))

    def hand_back_after(self, door: str) -> int | None:
        return self._cursors.get(door, 0) if door in self._registry.current.to_hand_back else None

    def take_people(self, door: str, report: DoorReport) -> tuple[str, ...]:
        """Those whom the door has set aside, once its revocations are here. Returns the ids that it may drop."""
        registry, records = self._registry.current, []
        is_due = self.is_checked and not self.is_waiting and door not in registry.to_hand_back
        if not (report.set_aside and is_due and report.status.version.epoch == registry.epoch):
            return ()
        for signed in report.set_aside:
            with suppress(Unreadable):
                records.append((open_person(registry.signing_key, signed), signed.revocation_ids))
        with suppress(UserError):  # `check` reports a broken gallery, and the door offers them again
            with self._store.writing(POLL_SECONDS) as gallery:
                merge = Merge(gallery)
                for record, known in records:
                    merge.add(record, known)
                held = {one.person.id for one, _ in records if gallery.version(one.person.id) >= one.version}
            if taken := merge.result.taken:
                log.warning("The door %s handed back %d people who were added or changed later.", door, len(taken))
                record_admin(self._store.home, "person_recovered", sorted(taken), "daemon", door=door)
            return tuple(signed.person_id for signed in report.set_aside if signed.person_id not in held)
        return ()

    def check(self, last_head: Checkpoint | None) -> tuple[int, str | None]:
        """Begins a new epoch unless the gallery goes on from all that was signed. Returns its revision and stamp."""
        registry, self.is_checked = self._registry.current, False
        if not (self._store.home / GALLERY_FILE).exists():
            raise UserError(f"The gallery in {self._store.home} is gone", "Put it back, or run `mgface-edge restore`.")
        signed = [each for each in (*self._unchecked, last_head) if each and each.version.epoch >= registry.epoch]
        with self._store.reading(POLL_SECONDS) as gallery:
            replaced = gallery.gallery_id != registry.gallery_id
            if replaced and not gallery.revision and registry.holders:
                raise UserError("The gallery is new and empty, so the doors keep their people", "Restore a backup.")
            rolled_back = not all(_goes_on_from(gallery, registry.epoch, checkpoint) for checkpoint in signed)
            stamp = gallery.stamp(gallery.revision)
        if replaced or rolled_back or self._needs_epoch or registry.protocol < PROTOCOL:
            log.warning("The owner was restored or upgraded, so each door now takes all of its people again.")
            # By the clock if it can, so that two restores of one backup do not begin the same epoch.
            epoch = max(int(time.time()), registry.epoch + 1, *(each.version.epoch + 1 for each in signed))
            key = new_key()
            self._registry.amend(lambda registry: registry.in_epoch(epoch, gallery.gallery_id, key))
            self._cursors.clear()
            self._wait_for_doors()
        self._unchecked, self._needs_epoch, self.is_checked = set(), False, True
        return gallery.revision, stamp

    def _wait_for_doors(self) -> None:
        self._awaited, self._asked_at = set(self._registry.current.holders), time.monotonic()
        self._wait_until = self._asked_at + ASK_DOORS_SECONDS

    def _recover_door(self, name: str, grant: KeyGrant) -> None:
        """`grant` is newer than anything that the registry has of this name."""
        ours = self._registry.current.doors.get(name, DoorRegistration())
        if ours.holder and ours.invitation and ours.invitation != grant.invitation:
            self._learn(SiteRevocations(removed=frozenset([ours.invitation])))
        removed = self._registry.current.revocations.removed
        if grant.holder not in (None, ours.holder) and grant.invitation not in removed:
            door = DoorRegistration(holder=grant.holder, recovered_invitation=grant.invitation)
            self._registry.amend(lambda registry: registry.with_door(name, door))
            self._needs_epoch = True

    def _hear_checkpoint(self, checkpoint: Checkpoint) -> None:
        self._unchecked.add(checkpoint)
        self._learn(checkpoint.revocations)
        heard = checkpoint.version.policy_revision
        self._registry.amend(lambda registry: registry.replace(policy_revision=max(registry.policy_revision, heard)))

    def _learn(self, heard: SiteRevocations) -> None:
        known = self._registry.current.revocations
        if (merged := known.merged(heard)) == known:
            return
        if merged.lockdowns - known.lockdowns:
            self._lock_down()
        self._needs_epoch |= merged.removed != known.removed  # the keys that were made then are lost too
        self._registry.amend(lambda registry: registry.with_revocations(heard))

    def _take_back(self, door: str, batch: HandBack) -> bool:
        """True once the door has no more."""
        if batch.after != self._cursors.get(door, 0):
            return False
        if not batch.entries:
            return True
        revocations = []
        for signed in batch.entries:
            with suppress(Unreadable):
                revocations.append(open_revocation(self._registry.current.owner_key, signed))
        with suppress(UserError):  # `check` reports a broken gallery, and the door offers them again
            with self._store.writing(POLL_SECONDS) as gallery:
                changed = gallery.learn(revocations)
            self._cursors[door] = batch.through
            if door in self._awaited:
                self._wait_until = max(self._wait_until, time.monotonic() + ASK_DOORS_SECONDS / 2)
            if changed:
                log.warning("The door %s handed back revocations of %d people.", door, len(changed))
                record_admin(self._store.home, "revocation_recovered", sorted(changed), "daemon", door=door)
        return False


def _goes_on_from(gallery: Reader, epoch: int, checkpoint: Checkpoint) -> bool:
    stamp = gallery.stamp(checkpoint.version.revision)
    return checkpoint.version.epoch == epoch and stamp is not None and checkpoint.stamp in (None, stamp)
