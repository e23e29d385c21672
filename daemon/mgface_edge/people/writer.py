"""Changing the gallery. Whatever narrows someone's access is also kept as a revocation."""

import json
import secrets
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from mgface_edge.errors import UserError
from mgface_edge.people.cipher import Cipher, new_row_key
from mgface_edge.people.credentials import badge_digest
from mgface_edge.people.lookups import index_person
from mgface_edge.people.person import Person
from mgface_edge.people.reader import BLOCK_SLOTS, Reader
from mgface_edge.people.records import FaceSample, PersonRecord
from mgface_edge.people.revocations import Revocation, enforce, entries_for_edit, restrict

SMALL_GALLERY_BYTES = 1_200_000
"""Up to this size a deletion also rewrites the file, which writes three times as much."""


class Writer(Reader):
    """Changes that land together or not at all. Each person changed gets a revision of their own."""

    def __init__(self, db: sqlite3.Connection, cipher: Cipher, *, is_copy: bool, for_owner: bool) -> None:
        super().__init__(db, cipher)
        self._people_are_fixed, self._for_owner = is_copy and not for_owner, for_owner
        self._revisions: dict[str, int] = {}
        self.revoked: set[str] = set()
        """The ids of those who have gained a revocation."""

    def put(self, record: PersonRecord) -> None:
        """Add a person, or replace all that is held of them. Their known revocations are applied to it."""
        self._check_own()
        if record.person.id in self.erasures:
            raise UserError(f"{record.person.id} has been erased", "Enrol them again as a new person.")
        record = enforce(record, self.revocations.of(record.person.id))
        person = record.person
        self._claim_badges(person.id, person.badges)
        self._delete_person(person.id)
        slot, _ = new_row_key(self._db, self._cipher)
        self._db.execute(
            "INSERT INTO people (id, revision, version, record, slot) VALUES (?, 0, ?, x'', ?)",
            (person.id, record.version - 1, slot),
        )
        self._save(person)
        for sample in record.samples:
            self._add_sample(person.id, sample)

    def update(self, person_id: str, *samples: FaceSample, **fields: Any) -> Person:
        """Add samples and change the named fields, keeping whatever another command changed meanwhile."""
        self._check_own()
        before = self.person(person_id)
        if before is None:
            raise UserError(f"{person_id} was erased while this ran", "Run the command again.")
        person = replace(before, **fields)
        if (person.valid_from, person.valid_until) != (before.valid_from, before.valid_until):
            person.check_dates()
        self._claim_badges(person_id, set(person.badges) - set(before.badges))
        for entry in entries_for_edit(before, fields, self.revocations.of(person_id)):
            self._add_revocation(entry)
        if person.valid_until != before.valid_until:
            self._db.execute("DELETE FROM expired WHERE person_id = ?", (person_id,))
        self._save(person)
        for sample in samples:
            self._add_sample(person_id, sample)
        return person

    def add_template(self, person_id: str, photo_id: str, model_id: str, vector: bytes) -> None:
        """Does nothing for a photo that has gone."""
        query = "SELECT secret FROM photos JOIN secrets USING (slot) WHERE id = ?"
        if row := self._db.execute(query, (photo_id,)).fetchone():
            sealed = self._cipher.for_row(row[0]).seal(vector, f"template {person_id} {photo_id} {model_id}")
            self._db.execute("INSERT OR REPLACE INTO templates VALUES (?, ?, ?)", (photo_id, model_id, sealed))
            # The sign of a template's first number: see `templates.needs_retaking`.
            if vector[3:4] >= b"\x80":
                self._db.execute("UPDATE photos SET covered = 1 WHERE id = ?", (photo_id,))
            self._drop_cached_templates(person_id)
            self._touch(person_id)

    def remove_photo(self, person_id: str, photo_id: str) -> None:
        self._check_own()
        self._add_revocation(Revocation.new(person_id, "photo", photo_id))
        self._delete_photo(person_id, photo_id)
        self.update(person_id)

    def erase_face(self, person_id: str) -> Person:
        """Consent is withdrawn: their photos go, and are not enrolled again unnoticed."""
        self.learn(Revocation.new(person_id, "photo", photo_id) for photo_id in self.photo_ids(person_id))
        return self.update(person_id, consent_date=None, consent_reference=None)

    def erase(self, person_id: str) -> None:
        self._check_own()
        if person_id in self.erasures:
            return
        if self.version(person_id):
            self._note_erasure()
        badges = person.badges if (person := self.intact_person(person_id)) else ()
        self.erasures.note(person_id, self._revision_of(person_id))
        self.erasures.note_files(
            person_id, [*(photo.digest for photo in self.photos(person_id)), *map(badge_digest, badges)]
        )
        self._delete_person(person_id)
        self._db.execute("DELETE FROM revocations WHERE person_id = ?", (person_id,))
        self._add_revocation(Revocation.implied(person_id, "erased"))

    def learn(self, entries: Iterable[Revocation], signatures: Mapping[str, str] | None = None) -> set[str]:
        """Take revocations from another history, and apply them. Returns the ids of those whose records changed."""
        self._check_own()
        by_person = defaultdict(list)
        for entry in entries:
            by_person[entry.person_id].append(entry)
        changed = set()
        for person_id, own in by_person.items():
            if erased := [entry for entry in own if entry.kind == "erased"]:
                if self.version(person_id):
                    changed.add(person_id)
                self.erase(person_id)
            wanted = own
            if person_id in self.erasures:
                wanted = [entry for entry in erased if entry.id in (signatures or {})]
            new = [entry for entry in wanted if self._add_revocation(entry, (signatures or {}).get(entry.id))]
            if new and self.version(person_id) and self._enforce(person_id):
                changed.add(person_id)
        return changed

    def count_expiry(self, person_ids: Iterable[str], ran_seconds: float) -> None:
        """These are all who have expired. The count of one who is new among them starts now."""
        expired, counted = set(person_ids), self.seconds_expired().keys()
        self._db.execute("UPDATE state SET running_seconds = running_seconds + ?", (ran_seconds,))
        self._db.executemany("DELETE FROM expired WHERE person_id = ?", zip(counted - expired))
        self._db.executemany("INSERT INTO expired SELECT ?, running_seconds FROM state", zip(expired - counted))

    def cache_block(self, number: int, model_id: str, block: bytes) -> None:
        self._db.execute("DELETE FROM template_blocks WHERE number = ?", (number,))
        slot, cipher = new_row_key(self._db, self._cipher)
        row = (number, model_id, slot, cipher.seal(block, f"block {number} {model_id}"))
        self._db.execute("INSERT INTO template_blocks VALUES (?, ?, ?, ?)", row)

    def note_copied(self, position: str | None) -> None:
        """How far a copy has got. It lands with the changes that it counts."""
        self._db.execute("UPDATE state SET copied = ?", (position,))

    def start_afresh(self) -> None:
        """Drop everybody, without erasing them: they may be put again. Erasures and revocations stay."""
        self._check_own()
        self._db.execute("DELETE FROM people")
        self._db.execute("DELETE FROM template_blocks")
        self._db.execute("UPDATE state SET gallery_id = lower(hex(randomblob(8))), needs_scrub = 1")

    def set_everyone_aside(self) -> None:
        """Before `start_afresh`: those whom the owner has signed are kept out of the gallery."""
        for person_id, signature in self.set_aside.signed_people().items():
            if person := self.intact_person(person_id):
                record = self.record(person)
                self._db.execute("DELETE FROM people WHERE id = ?", (person_id,))  # first, so the file does not grow
                self.set_aside.add(record, signature, [entry.id for entry in self.revocations.of(person_id)])

    def forget_site(self) -> None:
        """For a door that leaves its site. Revocations go too, since they name badges and groups."""
        self.set_aside.clear()
        self._db.execute("DELETE FROM revocations WHERE person_id NOT IN (SELECT person_id FROM erasures)")

    def _enforce(self, person_id: str) -> bool:
        entries = self.revocations.of(person_id)
        removed = {entry.value for entry in entries if entry.kind == "photo"}
        digests = [photo.digest for photo in self.photos(person_id) if photo.id in removed]
        self.erasures.note_files(person_id, digests)
        photo_ids = [photo_id for photo_id in self.photo_ids(person_id) if photo_id in removed]
        for photo_id in photo_ids:
            self._delete_photo(person_id, photo_id)
        self._touch(person_id)
        before = self.intact_person(person_id)
        if before and (person := restrict(before, entries)) != before:
            self._save(person, edits=0)  # the edit is the other history's, whose record must still count as newer
            return True
        return bool(photo_ids)

    def _check_own(self) -> None:
        if self._people_are_fixed:
            raise UserError(
                "This door has joined a site, and its people come from the roster's owner",
                "Make the change there, and it reaches every door.",
            )

    def _claim_badges(self, person_id: str, badges: Iterable[str]) -> None:
        for badge in () if self._for_owner else badges:  # a copy may hear of a badge's new holder first
            if (holder := self.badge_holder(badge)) and holder.id != person_id:
                raise UserError(f"{holder.name} ({holder.id}) already has that badge", "Revoke it from them first.")
            self.erasures.forget_file(badge_digest(badge))

    def _add_revocation(self, entry: Revocation, signature: str | None = None) -> bool:
        if is_new := self.revocations.add(entry, signature):
            self.revoked.add(entry.person_id)
        return is_new

    def _revision_of(self, person_id: str) -> int:
        if not self._revisions:
            self._db.execute("INSERT OR REPLACE INTO history VALUES (?, ?)", (self.revision + 1, secrets.token_hex(8)))
        if person_id not in self._revisions:
            self._db.execute("UPDATE state SET revision = revision + 1")
            self._revisions[person_id] = self.revision + len(self._revisions) + 1
        return self._revisions[person_id]

    def _touch(self, person_id: str) -> None:
        self._db.execute("UPDATE people SET revision = ? WHERE id = ?", (self._revision_of(person_id), person_id))

    def _save(self, person: Person, edits: int = 1) -> None:
        query = "SELECT slot, secret FROM people JOIN secrets USING (slot) WHERE id = ?"
        slot, secret = self._db.execute(query, (person.id,)).fetchone()
        cipher = self._cipher.for_row(secret)
        record = cipher.seal(json.dumps(person.to_json()).encode(), f"person {person.id}")
        name = cipher.seal(person.name.encode(errors="replace"), f"name {person.id}")
        self._db.execute(
            "UPDATE people SET record = ?, name = ?, revision = ?, version = version + ? WHERE id = ?",
            (record, name, self._revision_of(person.id), edits, person.id),
        )
        index_person(self._db, self._cipher, slot, person)

    def _add_sample(self, person_id: str, sample: FaceSample) -> None:
        photo, (slot, cipher) = sample.photo, new_row_key(self._db, self._cipher)
        record = cipher.seal(json.dumps(vars(photo)).encode(), f"photo {person_id} {photo.id}")
        self._db.execute("INSERT INTO photos VALUES (?, ?, ?, ?, 0)", (photo.id, person_id, record, slot))
        crop = cipher.seal(sample.crop, f"crop {person_id} {photo.id}")
        self._db.execute("INSERT INTO crops VALUES (?, ?)", (photo.id, crop))
        self._drop_cached_templates(person_id)
        for model_id, vector in sample.templates.items():
            self.add_template(person_id, photo.id, model_id, vector)
        self.erasures.forget_file(photo.digest)

    def _drop_cached_templates(self, person_id: str) -> None:
        query = "DELETE FROM template_blocks WHERE number = (SELECT slot / ? FROM people WHERE id = ?)"
        self._db.execute(query, (BLOCK_SLOTS, person_id))

    def _delete_person(self, person_id: str) -> None:
        self._delete(person_id, "DELETE FROM people WHERE id = ?", person_id)

    def _delete_photo(self, person_id: str, photo_id: str) -> None:
        self._delete(person_id, "DELETE FROM photos WHERE id = ?", photo_id)
        self._note_erasure()

    def _delete(self, person_id: str, statement: str, row_id: str) -> None:
        self._drop_cached_templates(person_id)
        if self._db.execute(statement, (row_id,)).rowcount:
            self._db.execute(
                "UPDATE state SET needs_scrub = 1 "
                "WHERE (SELECT page_count * page_size FROM pragma_page_count, pragma_page_size) <= ?",
                (SMALL_GALLERY_BYTES,),
            )

    def _note_erasure(self) -> None:
        self._db.execute("UPDATE state SET last_erasure = lower(hex(randomblob(8)))")
