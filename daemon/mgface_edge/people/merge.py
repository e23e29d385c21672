"""Merging people from another history of the gallery: a backup's, or those that a door hands back to its owner."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from mgface_edge.people.credentials import badge_digest
from mgface_edge.people.person import Person, text_key
from mgface_edge.people.records import PersonRecord
from mgface_edge.people.revocations import Revocation, enforce, implied_entries
from mgface_edge.people.writer import Writer


@dataclass
class Merged:
    taken: set[str] = field(default_factory=set)
    """The ids of those who were added, or whose details now come from the other history."""
    already_here: int = 0
    still_erased: int = 0
    newly_erased: list[str] = field(default_factory=list)
    restricted: set[str] = field(default_factory=set)
    """The ids of those whose access is now narrower than one of the two histories had it."""


class Merge:
    """The other history's copy of a person gives the details if it has more edits, and knew all their revocations.

    The revocations of both apply either way.
    """

    def __init__(self, gallery: Writer, revocations: Iterable[Revocation] = (), *, is_old: bool = False) -> None:
        """`is_old` says that the other history is from gallery format 2 or earlier, which kept no revocations."""
        self._gallery, self._is_old, self.result = gallery, is_old, Merged()
        self._was_erased = gallery.erasures.file_test()
        changed = gallery.learn(revocations)
        self.result.newly_erased = sorted(one for one in changed if one in gallery.erasures)
        self.result.restricted = changed.difference(self.result.newly_erased)

    def add(self, theirs: PersonRecord, known: Container[str]) -> None:
        """`known` has the ids of the revocations that the other history had when this was its record."""
        gallery, person = self._gallery, theirs.person
        digests, version = [sample.photo.digest for sample in theirs.samples], gallery.version(person.id)
        entries = gallery.revocations.of(person.id)
        allowed = enforce(theirs, entries)
        known_faces = [sample.photo.digest for sample in allowed.samples]
        if person.id in gallery.erasures or (not version and any(map(self._was_erased, known_faces))):
            gallery.erasures.note_files(person.id, [*digests, *self._free_badges(person)])
            self.result.still_erased += 1
        elif not version and (twin := self._enrolled_afresh(person, digests)):
            self._restrict(implied_entries(replace(allowed.person, id=twin)))
            self.result.already_here += 1
        else:
            here = gallery.intact_person(person.id)
            if self._is_old:  # it can't say whether a group was gained here or lost there
                disputed = here.groups ^ person.groups if here else frozenset()
                self._restrict(
                    [*implied_entries(person), *(Revocation.implied(person.id, "group", g) for g in disputed)]
                )
            knew_all = self._is_old or all(entry.id in known for entry in entries)
            if here is None or (theirs.version > version and knew_all):
                ours = gallery.record(here).samples if here and not self._is_old else ()
                samples = {one.photo.id: one for one in theirs.samples} | {
                    one.photo.id: one for one in ours if one.crop
                }
                self._put(PersonRecord(person, max(theirs.version, version), tuple(samples.values())))
            elif theirs.version > version:
                self.result.restricted.add(person.id)
            elif not self._mend_photos(theirs):
                self.result.already_here += 1

    @cached_property
    def _photo_holders(self) -> dict[str, str]:
        return {digest: person_id for person_id, digest in self._gallery.enrolled_files()}

    def _enrolled_afresh(self, person: Person, digests: list[str]) -> str | None:
        """The id under which this gallery has them: with the same photo, or the same staff id."""
        same_photo = [self._photo_holders[digest] for digest in digests if digest in self._photo_holders]
        key = text_key(person.staff_id or "")
        same_id = [one.id for one in self._gallery.named(key) if text_key(one.staff_id or "") == key]
        return next((one for one in same_id + same_photo if one not in self.result.taken), None)

    def _free_badges(self, person: Person) -> list[str]:
        return [badge_digest(badge) for badge in person.badges if not self._gallery.badge_holder(badge)]

    def _restrict(self, entries: list[Revocation]) -> None:
        self.result.restricted |= self._gallery.learn(entries)

    def _put(self, record: PersonRecord) -> None:
        gallery, person_id = self._gallery, record.person.id
        for badge in enforce(record, gallery.revocations.of(person_id)).person.badges:
            if (holder := gallery.badge_holder(badge)) and holder.id != person_id:  # each history gave it to another
                self._restrict([Revocation.new(one, "badge", badge) for one in (holder.id, person_id)])
        allowed = enforce(record, gallery.revocations.of(person_id))
        if allowed != record:
            self.result.restricted.add(person_id)
            gone = [sample.photo.digest for sample in record.samples if sample not in allowed.samples]
            gallery.erasures.note_files(person_id, gone)
        gallery.put(allowed)
        self.result.taken.add(person_id)

    def _mend_photos(self, theirs: PersonRecord) -> bool:
        gallery, person_id = self._gallery, theirs.person.id
        person = gallery.intact_person(person_id)
        ours = person and gallery.record(person)
        good = [one for one in theirs.samples if one.crop and (person_id, one.photo.id) in gallery.damaged_photos]
        if ours and good:
            samples = {sample.photo.id: sample for sample in (*ours.samples, *good)}
            self._put(replace(ours, samples=tuple(samples.values())))
        return bool(good)
