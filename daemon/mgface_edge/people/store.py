"""The gallery on disk: the only truth about who is enrolled. Names, crops and templates are all encrypted."""

import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from mgface_edge.errors import UserError
from mgface_edge.people.cipher import Cipher
from mgface_edge.people.database import GALLERY_FILE, LOCK_WAIT_SECONDS, transaction, vacuum
from mgface_edge.people.erasures import Erasures
from mgface_edge.people.person import Person
from mgface_edge.people.records import FaceSample, PersonRecord, Photo
from mgface_edge.people.sticks import Sticks

POLL_SECONDS = 0.25
"""How often a running daemon looks for changes."""
SLOW_SCRUB_BYTES = 5_000_000
JOINED_FILE = "joined.json"
"""While a home holds this file, its gallery is a copy of another door's."""


class Reader:
    """One consistent view. `since` is a revision: only people changed after it are given."""

    def __init__(self, db: sqlite3.Connection, cipher: Cipher) -> None:
        self._db = db
        self._cipher = cipher
        self.erasures = Erasures(db, cipher)
        self.sticks = Sticks(db)
        self.gallery_id, self.revision, self.needs_scrub, self.copied = db.execute(
            "SELECT gallery_id, revision, needs_scrub, copied FROM state"
        ).fetchone()

    def __len__(self) -> int:
        return self._db.execute("SELECT count(*) FROM people").fetchone()[0]

    def changes(self, since: int, through: int) -> list[tuple[int, str]]:
        """In order, the revision and id of each person whose last change or erasure lies in that span."""
        return self._db.execute(
            "SELECT revision, id FROM people WHERE revision BETWEEN :first AND :last UNION ALL "
            "SELECT revision, person_id FROM erasures WHERE revision BETWEEN :first AND :last ORDER BY 1",
            {"first": since + 1, "last": through},
        ).fetchall()

    def people(self, since: int = 0) -> list[Person]:
        rows = self._db.execute("SELECT id, record FROM people WHERE revision > ?", (since,))
        return [self._person(*row) for row in rows]

    def person(self, person_id: str) -> Person | None:
        row = self._db.execute("SELECT id, record FROM people WHERE id = ?", (person_id,)).fetchone()
        return row and self._person(*row)

    def photo_counts(self) -> dict[str, int]:
        return dict(self._db.execute("SELECT person_id, count(*) FROM photos GROUP BY person_id"))

    def photos(self, person_id: str) -> list[Photo]:
        rows = self._db.execute("SELECT id, record FROM photos WHERE person_id = ? ORDER BY rowid", (person_id,))
        return [self._photo(person_id, *row) for row in rows]

    def enrolled_files(self) -> set[tuple[str, str]]:
        """Person ids with digests."""
        rows = self._db.execute("SELECT person_id, id, record FROM photos")
        return {(row[0], self._photo(*row).digest) for row in rows}

    def templates(self, model_id: str, since: int = 0) -> Iterator[tuple[str, bytes]]:
        """Person ids with vectors, from that model alone."""
        rows = self._db.execute(
            "SELECT person_id, photo_id, vector FROM people CROSS JOIN photos ON person_id = people.id "
            "CROSS JOIN templates ON photo_id = photos.id WHERE model_id = ? AND revision > ?",
            (model_id, since),
        )
        for person_id, photo_id, sealed in rows:
            yield person_id, self._cipher.open(sealed, f"template {person_id} {photo_id} {model_id}")

    def photos_lacking(self, model_id: str, since: int = 0) -> list[tuple[str, str]]:
        """Person and photo ids that have no template from that model."""
        return self._db.execute(
            "SELECT person_id, photos.id FROM people CROSS JOIN photos ON person_id = people.id WHERE revision > ? "
            "AND NOT EXISTS (SELECT 1 FROM templates WHERE photo_id = photos.id AND model_id = ?)",
            (since, model_id),
        ).fetchall()

    def crop(self, person_id: str, photo_id: str) -> bytes | None:
        row = self._db.execute("SELECT jpeg FROM crops WHERE photo_id = ?", (photo_id,)).fetchone()
        return row and self._cipher.open(row[0], f"crop {person_id} {photo_id}")

    def version(self, person_id: str) -> int:
        """0 for someone who is not here."""
        return self._db.execute("SELECT coalesce(max(version), 0) FROM people WHERE id = ?", (person_id,)).fetchone()[0]

    def dossier(self, person: Person) -> PersonRecord:
        portraits = []
        for photo in self.photos(person.id):
            rows = self._db.execute("SELECT model_id, vector FROM templates WHERE photo_id = ?", (photo.id,))
            templates = {
                model_id: self._cipher.open(sealed, f"template {person.id} {photo.id} {model_id}")
                for model_id, sealed in rows
            }
            portraits.append(FaceSample(photo, self.crop(person.id, photo.id) or b"", templates))
        return PersonRecord(person, self.version(person.id), tuple(portraits))

    def _person(self, person_id: str, sealed: bytes) -> Person:
        return Person.from_json(json.loads(self._cipher.open(sealed, f"person {person_id}").decode()))

    def _photo(self, person_id: str, photo_id: str, sealed: bytes) -> Photo:
        return Photo(**json.loads(self._cipher.open(sealed, f"photo {person_id} {photo_id}")))


class Writer(Reader):
    """Changes that land together or not at all. Each person changed gets a revision of their own."""

    def __init__(self, db: sqlite3.Connection, cipher: Cipher, *, people_are_fixed: bool) -> None:
        super().__init__(db, cipher)
        self._people_are_fixed = people_are_fixed
        self._revisions: dict[str, int] = {}

    def put(self, dossier: PersonRecord) -> None:
        """Add a person, or replace all that is held of them."""
        self._check_own()
        person = dossier.person
        if person.id in self.erasures:
            raise UserError(f"{person.id} has been erased", "Enrol them again as a new person.")
        self._delete("DELETE FROM people WHERE id = ?", person.id)
        row = (person.id, self._revision_of(person.id), dossier.version, self._seal(person))
        self._db.execute("INSERT INTO people VALUES (?, ?, ?, ?)", row)
        for portrait in dossier.portraits:
            self._insert(person.id, portrait)

    def update(self, person_id: str, *portraits: FaceSample, **fields: Any) -> Person:
        """Add portraits and change the named fields, keeping whatever another command changed meanwhile."""
        self._check_own()
        before = self.person(person_id)
        if before is None:
            raise UserError(f"{person_id} was erased while this ran", "Run the command again.")
        person = replace(before, **fields)
        person.check_dates()
        self._db.execute(
            "UPDATE people SET record = ?, revision = ?, version = version + 1 WHERE id = ?",
            (self._seal(person), self._revision_of(person_id), person_id),
        )
        for portrait in portraits:
            self._insert(person_id, portrait)
        return person

    def add_template(self, person_id: str, photo_id: str, model_id: str, vector: bytes) -> None:
        """Does nothing for a photo that has gone."""
        sealed = self._cipher.seal(vector, f"template {person_id} {photo_id} {model_id}")
        self._db.execute(
            "INSERT OR IGNORE INTO templates SELECT id, ?, ? FROM photos WHERE id = ?", (model_id, sealed, photo_id)
        )
        self._db.execute("UPDATE people SET revision = ? WHERE id = ?", (self._revision_of(person_id), person_id))

    def remove_photo(self, person_id: str, photo_id: str) -> None:
        self._delete("DELETE FROM photos WHERE id = ?", photo_id)
        self.update(person_id)

    def erase(self, person_id: str) -> None:
        self._check_own()
        self.erasures.note(person_id, [photo.digest for photo in self.photos(person_id)], self._revision_of(person_id))
        self._delete("DELETE FROM people WHERE id = ?", person_id)

    def note_copied(self, position: str | None) -> None:
        """How far a copy has got. It lands with the changes that it counts."""
        self._db.execute("UPDATE state SET copied = ?", (position,))

    def start_afresh(self) -> None:
        """Drop everybody, without erasing them: they may be put again. Whoever was erased stays so."""
        self._check_own()
        self._db.execute("DELETE FROM people")
        self._db.execute("UPDATE state SET gallery_id = lower(hex(randomblob(8))), needs_scrub = 1")

    def _check_own(self) -> None:
        if self._people_are_fixed:
            raise UserError(
                "This door has joined a site, and its people come from the roster's owner",
                "Make the change there, and it reaches every door.",
            )

    def _revision_of(self, person_id: str) -> int:
        if person_id not in self._revisions:
            self._db.execute("UPDATE state SET revision = revision + 1")
            self._revisions[person_id] = self.revision + len(self._revisions) + 1
        return self._revisions[person_id]

    def _seal(self, person: Person) -> bytes:
        return self._cipher.seal(json.dumps(person.to_json()).encode(), f"person {person.id}")

    def _insert(self, person_id: str, portrait: FaceSample) -> None:
        photo = portrait.photo
        record = self._cipher.seal(json.dumps(vars(photo)).encode(), f"photo {person_id} {photo.id}")
        self._db.execute("INSERT INTO photos VALUES (?, ?, ?)", (photo.id, person_id, record))
        crop = self._cipher.seal(portrait.crop, f"crop {person_id} {photo.id}")
        self._db.execute("INSERT INTO crops VALUES (?, ?)", (photo.id, crop))
        for model_id, vector in portrait.templates.items():
            self.add_template(person_id, photo.id, model_id, vector)
        self.erasures.forget_file(photo.digest)

    def _delete(self, statement: str, key: str) -> None:
        if self._db.execute(statement, (key,)).rowcount:
            self._db.execute("UPDATE state SET needs_scrub = 1")


class Store:
    """Holds nothing open, so any thread or process may use it at any time."""

    def __init__(self, home: Path) -> None:
        self.home = home

    @property
    def is_copy(self) -> bool:
        return os.path.lexists(self.home / JOINED_FILE)

    @contextmanager
    def reading(self, wait_seconds: float = LOCK_WAIT_SECONDS) -> Iterator[Reader]:
        with transaction(self.home, write=False, wait_seconds=wait_seconds) as (db, cipher):
            yield Reader(db, cipher)

    @contextmanager
    def writing(self, wait_seconds: float = LOCK_WAIT_SECONDS, *, for_owner: bool = False) -> Iterator[Writer]:
        """In a copy, people change only `for_owner`."""
        with transaction(self.home, write=True, wait_seconds=wait_seconds) as (db, cipher):
            yield Writer(db, cipher, people_are_fixed=self.is_copy and not for_owner)

    def people(self) -> list[Person]:
        with self.reading() as gallery:
            return gallery.people()

    def scrub(self) -> None:
        """Clear the file of every trace of deleted rows. If this is cut short, the next call does it."""
        with self.reading() as gallery:
            needed = gallery.needs_scrub
        if needed:
            if (self.home / GALLERY_FILE).stat().st_size > SLOW_SCRUB_BYTES:
                time.sleep(3 * POLL_SECONDS)  # The rewrite shuts readers out, so let the daemon see the change first.
            vacuum(self.home)
