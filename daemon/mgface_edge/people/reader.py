"""Reading the gallery. A damaged value costs only the person whose it is."""

import json
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from mgface_edge.errors import UserError
from mgface_edge.people.cipher import Cipher
from mgface_edge.people.credentials import check_pin, hash_pin
from mgface_edge.people.database import REBUILD, RecordDamaged
from mgface_edge.people.erasures import Erasures
from mgface_edge.people.lookups import bucket_of
from mgface_edge.people.person import Person, id_key
from mgface_edge.people.records import FaceSample, PersonRecord, Photo
from mgface_edge.people.revocation_store import RevocationTable
from mgface_edge.people.set_aside import SetAside
from mgface_edge.people.sticks import Sticks

BLOCK_SLOTS = 512
"""The templates of the people in this many slots are cached together: about 130 kB."""
_IN_BLOCK = f"people.slot BETWEEN ?1 * {BLOCK_SLOTS} AND (?1 + 1) * {BLOCK_SLOTS} - 1"


class GalleryPosition(NamedTuple):
    gallery_id: str = ""
    revision: int = 0
    stamp: str | None = ""


class Reader:
    """One consistent view. `since` is a revision: only people changed after it are given."""

    def __init__(self, db: sqlite3.Connection, cipher: Cipher) -> None:
        self._db = db
        self._cipher = cipher
        self.erasures = Erasures(db, cipher)
        self.revocations = RevocationTable(db, cipher)
        self.set_aside = SetAside(db, cipher)
        self.sticks = Sticks(db)
        self.gallery_id, self.revision, self.needs_scrub, self.copied, self.last_erasure = db.execute(
            "SELECT gallery_id, revision, needs_scrub, copied, last_erasure FROM state"
        ).fetchone()
        self.damaged: dict[str, str | None] = {}
        """The ids and names of those whose records this view has failed to read."""
        self.damaged_photos: set[tuple[str, str]] = set()
        """The same for a photo's details, crop or template: person and photo ids."""

    def __len__(self) -> int:
        return self._db.execute("SELECT count(*) FROM people").fetchone()[0]

    def check_structure(self) -> None:
        """Reads the whole file. Raises if it is damaged beyond single values."""
        if (finding := self._db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
            raise UserError(f"The gallery is damaged ({finding})", REBUILD)

    def stamp(self, revision: int) -> str | None:
        """A random id of the transaction that made a revision, which tells two histories apart. None if unmade."""
        query = "SELECT stamp FROM history WHERE first_revision <= ? ORDER BY first_revision DESC LIMIT 1"
        return (self._db.execute(query, (revision,)).fetchone() or [""])[0] if revision <= self.revision else None

    @property
    def position(self) -> GalleryPosition:
        return GalleryPosition(self.gallery_id, self.revision, self.stamp(self.revision))

    def follows(self, earlier: GalleryPosition) -> bool:
        return earlier.gallery_id == self.gallery_id and earlier.stamp == self.stamp(earlier.revision)

    def changes(self, since: int, through: int, limit: int = -1) -> list[tuple[int, str]]:
        """In order, the revision and id of each person whose last change or erasure lies in that span."""
        return self._db.execute(
            "SELECT revision, id FROM people WHERE revision BETWEEN :first AND :last UNION ALL "
            "SELECT revision, person_id FROM erasures WHERE revision BETWEEN :first AND :last ORDER BY 1 LIMIT :limit",
            {"first": since + 1, "last": through, "limit": limit},
        ).fetchall()

    def each_person(self, since: int = 0) -> Iterator[Person]:
        """Leaves out damaged records."""
        return self._people("revision > ?", since)

    def people(self, since: int = 0) -> list[Person]:
        return list(self.each_person(since))

    def intact_person(self, person_id: str) -> Person | None:
        return next(self._people("id = ?", person_id), None)

    def person(self, person_id: str) -> Person | None:
        """Raises RecordDamaged, since None would say that they were erased."""
        person = self.intact_person(person_id)
        if person is None and person_id in self.damaged:
            raise RecordDamaged(person_id, self.damaged[person_id])
        return person

    def named(self, text: str) -> list[Person]:
        """Those with that name or staff id, whatever its leading zeros."""
        key = id_key(text)
        return [one for one in self._look_up(text) if key and key in (id_key(one.name), id_key(one.staff_id or ""))]

    def badge_holder(self, badge: str) -> Person | None:
        return next((person for person in self._look_up(badge) if badge in person.badges), None)

    def hash_pin(self, pin: str) -> str:
        return hash_pin(check_pin(pin), self._cipher.keyed_hash(b"", b"pin salt")[:8].hex())

    def version(self, person_id: str) -> int:
        """0 for someone who is not here."""
        return self._db.execute("SELECT coalesce(max(version), 0) FROM people WHERE id = ?", (person_id,)).fetchone()[0]

    def seconds_expired(self) -> dict[str, float]:
        """By person id, how long the daemon has run since it saw that their validity had ended."""
        return dict(self._db.execute("SELECT person_id, running_seconds - since FROM expired, state"))

    def photo_counts(self) -> dict[str, int]:
        return dict(self._db.execute("SELECT person_id, count(*) FROM photos GROUP BY person_id"))

    def photo_ids(self, person_id: str) -> list[str]:
        return [row[0] for row in self._db.execute("SELECT id FROM photos WHERE person_id = ?", (person_id,))]

    def covered_photos(self) -> dict[str, str]:
        """Photo ids with their people's, for photos that are not matched since the eyes are covered."""
        return dict(self._db.execute("SELECT id, person_id FROM photos WHERE covered"))

    def photos(self, person_id: str) -> list[Photo]:
        return [photo for _, photo in self._photos("person_id = ?", person_id)]

    def enrolled_files(self) -> set[tuple[str, str]]:
        """Person ids with digests."""
        return {(person_id, photo.digest) for person_id, photo in self._photos("?", True)}

    def crop(self, person_id: str, photo_id: str) -> bytes | None:
        row = self._db.execute(
            "SELECT secret, jpeg FROM crops JOIN photos ON photo_id = id LEFT JOIN secrets USING (slot) WHERE id = ?",
            (photo_id,),
        ).fetchone()
        return row and self._open_photo("crop", person_id, photo_id, *row)

    def templates(self, model_id: str, since: int = 0) -> Iterator[tuple[str, bytes]]:
        """Person ids with vectors, from that model alone."""
        return self._templates(model_id, "revision > ?", since)

    def templates_of(self, person_id: str, model_id: str) -> list[bytes]:
        return [vector for _, vector in self._templates(model_id, "people.id = ?", person_id)]

    def block_numbers(self) -> range:
        return range(
            self._db.execute("SELECT coalesce(max(slot) / ? + 1, 0) FROM people", (BLOCK_SLOTS,)).fetchone()[0]
        )

    def templates_in_block(self, number: int, model_id: str) -> Iterator[tuple[str, bytes]]:
        return self._templates(model_id, _IN_BLOCK, number)

    def lacking_in_block(self, number: int, model_id: str) -> list[tuple[str, str]]:
        return self._lacking(model_id, _IN_BLOCK, number)

    def cached_blocks(self, model_id: str) -> set[int]:
        return {
            row[0] for row in self._db.execute("SELECT number FROM template_blocks WHERE model_id = ?", (model_id,))
        }

    def cached_block(self, number: int, model_id: str) -> bytes | None:
        query = "SELECT secret, block FROM template_blocks JOIN secrets USING (slot) WHERE number = ? AND model_id = ?"
        row = self._db.execute(query, (number, model_id)).fetchone()
        return row and self._cipher.for_row(row[0]).open_if_intact(row[1], f"block {number} {model_id}")

    def photos_lacking(self, model_id: str, since: int = 0) -> list[tuple[str, str]]:
        """Person and photo ids that have no template from that model. A block is cached only if it has none."""
        if since:
            return self._lacking(model_id, "revision > ?1", since)
        uncached = sorted(set(self.block_numbers()) - self.cached_blocks(model_id))
        return [ids for number in uncached for ids in self.lacking_in_block(number, model_id)]

    def record(self, person: Person) -> PersonRecord:
        """Without what is damaged."""
        samples = []
        for photo in self.photos(person.id):
            rows = self._db.execute(
                "SELECT model_id, secret, vector FROM templates JOIN photos ON photo_id = id "
                "JOIN secrets USING (slot) WHERE id = ?",
                (photo.id,),
            )
            templates = {
                model_id: vector
                for model_id, secret, sealed in rows
                if (vector := self._open_photo("template", person.id, photo.id, secret, sealed, model_id))
            }
            samples.append(FaceSample(photo, self.crop(person.id, photo.id) or b"", templates))
        return PersonRecord(person, self.version(person.id), tuple(samples))

    def _look_up(self, text: str) -> Iterator[Person]:
        return self._people("slot IN (SELECT slot FROM lookups WHERE bucket = ?)", bucket_of(self._cipher, text))

    def _people(self, condition: str, value: object) -> Iterator[Person]:
        # A damaged index can hide a row from an erasure, so that is checked here too.
        query = (
            "SELECT people.rowid, id, secret, record, name FROM people LEFT JOIN secrets USING (slot) "
            f"WHERE {condition} AND id NOT IN (SELECT person_id FROM erasures)"
        )
        for row, person_id, secret, sealed, sealed_name in self._db.execute(query, (value,)):
            cipher = self._cipher.for_row(secret)
            if plain := cipher.open_if_intact(sealed, f"person {person_id}"):
                yield Person.from_json(json.loads(plain.decode()))
            else:
                # The damage may be in the id, of which the index has a second copy.
                indexed = "SELECT id FROM people INDEXED BY sqlite_autoindex_people_1 WHERE +rowid = ? ORDER BY id"
                (person_id,) = self._db.execute(indexed, (row,)).fetchone() or (person_id,)
                name = cipher.open_if_intact(sealed_name, f"name {person_id}")
                self.damaged[person_id] = name.decode() if name else None

    def _photos(self, condition: str, value: object) -> Iterator[tuple[str, Photo]]:
        rows = self._db.execute(
            "SELECT person_id, id, secret, record FROM photos LEFT JOIN secrets USING (slot) "
            f"WHERE {condition} ORDER BY photos.rowid",
            (value,),
        )
        return ((row[0], Photo(**json.loads(plain))) for row in rows if (plain := self._open_photo("photo", *row)))

    def _templates(self, model_id: str, condition: str, value: object) -> Iterator[tuple[str, bytes]]:
        rows = self._db.execute(
            "SELECT person_id, photo_id, secret, vector FROM people CROSS JOIN photos ON person_id = people.id "
            "CROSS JOIN templates ON photo_id = photos.id LEFT JOIN secrets ON secrets.slot = photos.slot "
            f"WHERE {condition} AND model_id = ?2",
            (value, model_id),
        )
        for person_id, photo_id, secret, sealed in rows:
            if vector := self._open_photo("template", person_id, photo_id, secret, sealed, model_id):
                yield person_id, vector

    def _lacking(self, model_id: str, condition: str, value: object) -> list[tuple[str, str]]:
        return self._db.execute(
            f"SELECT person_id, photos.id FROM people CROSS JOIN photos ON person_id = people.id WHERE {condition} "
            "AND NOT EXISTS (SELECT 1 FROM templates WHERE photo_id = photos.id AND model_id = ?2)",
            (value, model_id),
        ).fetchall()

    def _open_photo(
        self, part: str, person_id: str, photo_id: str, secret: bytes, sealed: bytes, *model_id: str
    ) -> bytes | None:
        plain = self._cipher.for_row(secret).open_if_intact(
            sealed, " ".join(map(str, (part, person_id, photo_id, *model_id)))
        )
        if plain is None:
            self.damaged_photos.add((person_id, photo_id))
        return plain
