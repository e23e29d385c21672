"""Restoring a backup's people. Whatever this card or the backup has revoked stays revoked."""

import json
import tempfile
import zipfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from mgface_edge.errors import UserError
from mgface_edge.home import make_home
from mgface_edge.people.credentials import badge_digest
from mgface_edge.people.passphrase_file import decrypt
from mgface_edge.people.person import Person, text_key
from mgface_edge.people.records import PersonRecord
from mgface_edge.people.restore_files import RestoredFiles, restore_files
from mgface_edge.people.revocation_store import RevocationCopy
from mgface_edge.people.revocations import Revocation, enforce, implied_entries
from mgface_edge.people.store import Store, Writer


@dataclass
class Restored:
    made_at: datetime
    """By the clock and time zone of the board that made the backup."""
    files: RestoredFiles
    people: int = 0
    already_here: int = 0
    still_erased: int = 0
    newly_erased: list[str] = field(default_factory=list)
    restricted: set[str] = field(default_factory=set)
    """The ids of those whose access is now narrower than the card or the backup had it."""


def restore(home: Path, file: Path, passphrase: str, logged: Iterable[Revocation] = ()) -> Restored:
    """A new card becomes the backup's door. `logged` are revocations that only the card's audit log still knows."""
    try:
        # The unencrypted copy has no name, so a kill leaves nothing behind.
        with tempfile.TemporaryFile(dir=make_home(home)) as plain, ExitStack() as claims:
            decrypt(file, passphrase, plain)
            with zipfile.ZipFile(plain) as archive:
                made_at = datetime(*archive.getinfo("erasures.json").date_time)
                # The rules first: cut short the other way round, the people would be let in without them.
                restored = Restored(made_at, restore_files(home, archive, claims))
                if not Store(home).is_copy:  # a joined door's people come from its owner
                    with Store(home).writing() as gallery:
                        _Merge(gallery, archive, restored).run([*RevocationCopy(home).load(), *logged])
    except OSError as error:
        raise UserError(
            f"Cannot restore from {file}: {error.strerror}", f"Check the path, and that {home} has free space."
        ) from error
    return restored


class _Merge:
    """Of two copies of a person, the one with more edits gives the details. The revocations of both then apply."""

    def __init__(self, gallery: Writer, archive: zipfile.ZipFile, restored: Restored) -> None:
        self._gallery, self._archive, self._restored = gallery, archive, restored
        self._keeps_revocations = "revocations.json" in archive.namelist()
        self._put_ids: set[str] = set()
        self._was_erased = gallery.erasures.file_test()
        self._holders = {digest: person_id for person_id, digest in gallery.enrolled_files()}

    def run(self, own_entries: list[Revocation]) -> None:
        gallery, restored, read = self._gallery, self._restored, self._archive.read
        erasures = json.loads(read("erasures.json"))
        gallery.erasures.learn_files(erasures)
        gallery.sticks.learn(json.loads(read("sticks.json")))
        entries = [Revocation.implied(person_id, "erased") for person_id in erasures["ids"]]
        if self._keeps_revocations:
            entries += map(Revocation.from_json, json.loads(read("revocations.json")))
        changed = gallery.learn([*own_entries, *entries])
        restored.newly_erased = sorted(changed & gallery.erasures.ids())
        restored.restricted = changed - gallery.erasures.ids()
        with self._archive.open("people.jsonl") as lines:
            for line in lines:
                self._merge(PersonRecord.from_json(json.loads(line)))

    def _merge(self, theirs: PersonRecord) -> None:
        gallery, person = self._gallery, theirs.person
        digests, version = [sample.photo.digest for sample in theirs.samples], gallery.version(person.id)
        known_faces = [sample.photo.digest for sample in enforce(theirs, gallery.revocations.of(person.id)).samples]
        if person.id in gallery.erasures or (not version and any(map(self._was_erased, known_faces))):
            gallery.erasures.note_files(person.id, [*digests, *self._free_badges(person)])
            self._restored.still_erased += 1
        elif not version and (twin := self._enrolled_afresh(person, digests)):
            self._restrict(implied_entries(replace(person, id=twin)))
            self._restored.already_here += 1
        else:
            here = gallery.intact_person(person.id)
            if not self._keeps_revocations:  # an old backup can't say whether a group was gained here or lost there
                disputed = here.groups ^ person.groups if here else frozenset()
                self._restrict(
                    [*implied_entries(person), *(Revocation.implied(person.id, "group", g) for g in disputed)]
                )
            if here is None or theirs.version > version:
                self._put(replace(theirs, version=max(theirs.version, version)))
            elif not self._mend_photos(theirs):
                self._restored.already_here += 1

    def _enrolled_afresh(self, person: Person, digests: list[str]) -> str | None:
        """The id under which this card has them: with the same photo, or the same staff id."""
        same_photo = [self._holders[digest] for digest in digests if digest in self._holders]
        key = text_key(person.staff_id or "")
        same_id = [one.id for one in self._gallery.named(key) if text_key(one.staff_id or "") == key]
        return next((one for one in same_id + same_photo if one not in self._put_ids), None)

    def _free_badges(self, person: Person) -> list[str]:
        return [badge_digest(badge) for badge in person.badges if not self._gallery.badge_holder(badge)]

    def _restrict(self, entries: list[Revocation]) -> None:
        self._restored.restricted |= self._gallery.learn(entries)

    def _put(self, record: PersonRecord) -> None:
        gallery, person_id = self._gallery, record.person.id
        for badge in enforce(record, gallery.revocations.of(person_id)).person.badges:
            if (holder := gallery.badge_holder(badge)) and holder.id != person_id:  # each history gave it to another
                self._restrict([Revocation.new(one, "badge", badge) for one in (holder.id, person_id)])
        allowed = enforce(record, gallery.revocations.of(person_id))
        if allowed != record:
            self._restored.restricted.add(person_id)
            gone = [sample.photo.digest for sample in record.samples if sample not in allowed.samples]
            gallery.erasures.note_files(person_id, gone)
        gallery.put(allowed)
        self._put_ids.add(person_id)
        self._restored.people = len(self._put_ids)

    def _mend_photos(self, theirs: PersonRecord) -> bool:
        gallery, person_id = self._gallery, theirs.person.id
        person = gallery.intact_person(person_id)
        ours = person and gallery.record(person)
        good = [one for one in theirs.samples if one.crop and (person_id, one.photo.id) in gallery.damaged_photos]
        if ours and good:
            samples = {sample.photo.id: sample for sample in (*ours.samples, *good)}
            self._put(replace(ours, samples=tuple(samples.values())))
        return bool(good)
