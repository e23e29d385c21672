"""A door's copy of the site's people. It takes the owner's changes strictly in order, so none undoes a later one."""

from collections.abc import Collection

from pydantic import Field

from mgface_edge.people.revocations import Revocation
from mgface_edge.people.store import POLL_SECONDS, Reader, Store, Writer
from mgface_edge.replication.messages import (
    HAND_BACK_ENTRIES,
    HandBack,
    Page,
    PageEntry,
    Record,
    SignedPerson,
    SignedRevocation,
    Version,
)
from mgface_edge.replication.protocol1 import join_record

SET_ASIDE_BYTES = 200_000
"""Of people in one report."""


class Position(Record):
    """How far a copy has got."""

    owner_key: str = ""
    epoch: int = Field(0, alias="era")
    protocol: int = 1
    revision: int = 0
    stamp: str = ""
    checkpoint: str | None = None
    """The owner's signature for that revision and stamp."""
    complete: bool = Field(False, alias="whole")
    """It has caught up at least once in this epoch. Until then it may hold someone whom a later page suspends."""

    def leads_to(self, page: Page) -> bool:
        """Whether the page goes on from here, in the same history."""
        if page.epoch != self.epoch or not page.since <= self.revision < page.through:
            return False
        return self.protocol == 1 or page.stamps[self.revision - page.since :][:1] == (self.stamp,)


class Replica:
    def __init__(self, store: Store, owner_key: str) -> None:
        self._store, self._owner_key = store, owner_key
        self.position = Position()
        self.people = 0
        self._has_set_aside = False
        self.needs_scrub = False
        """The file may still hold bytes of someone who was erased."""

    def refresh(self) -> None:
        """The gallery's file may have been replaced."""
        with self._store.reading(POLL_SECONDS) as gallery:
            self.position, self.people = self._position_in(gallery), len(gallery)
            self._has_set_aside = bool(gallery.set_aside)

    def advance(self, goal: Version, protocol: int, pages: Collection[Page] = ()) -> None:
        """Take those pages that follow on, all or none. A new epoch starts from nobody, but keeps every revocation."""
        with self._store.writing(POLL_SECONDS, for_owner=True) as gallery:
            position = self._position_in(gallery)
            if (position.epoch, position.protocol) != (goal.epoch, protocol):
                if position.owner_key:
                    gallery.set_everyone_aside()
                else:  # they are another site's, whose owner alone could lift a revocation
                    gallery.forget_site()
                gallery.start_afresh()
                position = Position(owner_key=self._owner_key, epoch=goal.epoch, protocol=protocol)
                self.needs_scrub |= self.people > 0
            while page := max(filter(position.leads_to, pages), key=lambda page: page.through, default=None):
                for change in page.changes:
                    if change.revision > position.revision:
                        self._apply(gallery, change)
                stamp = page.stamps[-1] if page.stamps else ""
                position = position.replace(revision=page.through, stamp=stamp, checkpoint=page.checkpoint)
            position = position.replace(complete=position.complete or position.revision >= goal.revision)
            gallery.note_copied(position.encode().decode())
            people, has_set_aside = len(gallery), bool(gallery.set_aside)
        self.position, self.people, self._has_set_aside = position, people, has_set_aside

    def hand_back(self, after: int) -> HandBack:
        with self._store.reading(POLL_SECONDS) as gallery:
            rows = gallery.revocations.signed(after, HAND_BACK_ENTRIES)
        entries = tuple(SignedRevocation(entry=entry.to_json(), signature=signature) for _, entry, signature in rows)
        return HandBack(after=after, through=rows[-1][0] if rows else after, entries=entries)

    def set_aside(self) -> tuple[SignedPerson, ...]:
        """Some of those whom this epoch's pages have not brought back."""
        if not (self._has_set_aside and self.position.complete and self.position.protocol > 1):
            return ()
        with self._store.reading(POLL_SECONDS) as gallery:
            return tuple(map(SignedPerson.model_validate, gallery.set_aside.first(SET_ASIDE_BYTES)))

    def drop_set_aside(self, person_ids: Collection[str]) -> None:
        with self._store.writing(POLL_SECONDS, for_owner=True) as gallery:
            for person_id in person_ids:
                gallery.set_aside.drop(person_id)

    def empty(self) -> None:
        with self._store.writing(POLL_SECONDS, for_owner=True) as gallery:
            gallery.start_afresh()
            gallery.forget_site()
            gallery.note_copied(None)
        self.position, self.people, self.needs_scrub = Position(), 0, True

    def scrub(self) -> None:
        self.needs_scrub = False  # if this fails, the daemon's hourly maintenance tries again
        self._store.scrub()

    def _apply(self, gallery: Writer, change: PageEntry) -> None:
        self.needs_scrub |= not change.record
        if signatures := {Revocation.from_json(each.entry): each.signature for each in change.revocations}:
            gallery.learn(signatures, {entry.id: signature for entry, signature in signatures.items()})
        if change.record and change.person_id not in gallery.erasures:
            gallery.put(record := join_record(change.record, change.rest_of_record))
            gallery.set_aside.note_signature(change.person_id, change.signature)
            gallery.set_aside.drop(change.person_id, record.version)
        else:
            gallery.erase(change.person_id)
            gallery.set_aside.drop(change.person_id)

    def _position_in(self, gallery: Reader) -> Position:
        position = Position.model_validate_json(gallery.copied or "{}")
        return position if position.owner_key == self._owner_key else Position()
