"""The gallery's schema: the steps up from every earlier format, and the step back for an upgrade that failed."""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from mgface_edge.errors import UserError
from mgface_edge.people.cipher import Cipher, new_row_key
from mgface_edge.people.lookups import index_person
from mgface_edge.people.person import Person
from mgface_edge.people.revocation_store import RevocationTable
from mgface_edge.people.revocations import Revocation, entries_for_edit, implied_entries

_COLUMNS_OF_3 = (
    ("people", "slot", "INTEGER"),
    ("people", "name", "BLOB"),  # a second copy, to say whose a damaged record is
    ("people", "signature", "TEXT"),  # at a joined door, the owner's
    ("photos", "slot", "INTEGER"),
    ("photos", "covered", "INTEGER NOT NULL DEFAULT 0"),
    ("state", "running_seconds", "REAL NOT NULL DEFAULT 0"),
    ("state", "last_erasure", "TEXT"),
)

# Step n takes a gallery from version n to n + 1. A released step never changes: add another.
# Every BLOB but a secret is encrypted. `revision` counts changes here; `version` counts one person's.
MIGRATIONS = (
    (
        "CREATE TABLE state (gallery_id TEXT NOT NULL, revision INTEGER NOT NULL, needs_scrub INTEGER NOT NULL)",
        "INSERT INTO state VALUES (lower(hex(randomblob(8))), 0, 0)",
        """CREATE TABLE people (
            id TEXT PRIMARY KEY, revision INTEGER NOT NULL, version INTEGER NOT NULL, record BLOB NOT NULL)""",
        "CREATE INDEX people_by_revision ON people (revision)",
        """CREATE TABLE photos (
            id TEXT PRIMARY KEY, person_id TEXT NOT NULL REFERENCES people ON DELETE CASCADE, record BLOB NOT NULL)""",
        "CREATE INDEX photos_by_person ON photos (person_id)",
        "CREATE TABLE crops (photo_id TEXT PRIMARY KEY REFERENCES photos ON DELETE CASCADE, jpeg BLOB NOT NULL)",
        """CREATE TABLE templates (
            photo_id TEXT NOT NULL REFERENCES photos ON DELETE CASCADE, model_id TEXT NOT NULL, vector BLOB NOT NULL,
            PRIMARY KEY (photo_id, model_id))""",
        "CREATE TABLE erasures (person_id TEXT PRIMARY KEY, revision INTEGER NOT NULL)",
        "CREATE TABLE erased_files (fingerprint TEXT PRIMARY KEY, person_id TEXT NOT NULL)",
        "CREATE TABLE fingerprint_keys (key BLOB NOT NULL)",
        "CREATE TABLE stick_signers (public_key TEXT PRIMARY KEY, paired INTEGER NOT NULL)",
        "CREATE TABLE used_sticks (id TEXT PRIMARY KEY)",
    ),
    (
        "ALTER TABLE state ADD COLUMN copied TEXT",
        "CREATE INDEX erasures_by_revision ON erasures (revision)",
    ),
    (
        "CREATE TABLE secrets (slot INTEGER PRIMARY KEY, secret BLOB NOT NULL)",
        "CREATE TABLE free_slots (slot INTEGER PRIMARY KEY)",
        *(f"ALTER TABLE {table} ADD COLUMN {column} {kind}" for table, column, kind in _COLUMNS_OF_3),
        "CREATE INDEX people_by_slot ON people (slot)",
        "CREATE INDEX covered_photos ON photos (person_id) WHERE covered",
        "CREATE TABLE lookups (bucket INTEGER, slot INTEGER, PRIMARY KEY (bucket, slot)) WITHOUT ROWID",
        "CREATE INDEX lookups_by_slot ON lookups (slot)",
        """CREATE TABLE revocations (
            number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, person_id TEXT NOT NULL,
            slot INTEGER NOT NULL, entry BLOB NOT NULL, signature TEXT)""",
        "CREATE INDEX revocations_by_person ON revocations (person_id)",
        "CREATE TABLE history (first_revision INTEGER PRIMARY KEY, stamp TEXT NOT NULL)",
        "INSERT INTO history SELECT 1, lower(hex(randomblob(8))) FROM state WHERE revision > 0",
        "CREATE TABLE expired (person_id TEXT PRIMARY KEY REFERENCES people ON DELETE CASCADE, since REAL NOT NULL)",
        """CREATE TABLE template_blocks (
            number INTEGER, model_id TEXT, slot INTEGER NOT NULL, block BLOB NOT NULL,
            PRIMARY KEY (number, model_id))""",
        """CREATE TABLE set_aside (
            person_id TEXT PRIMARY KEY, version INTEGER NOT NULL, slot INTEGER NOT NULL, record BLOB NOT NULL)""",
        *(
            f"""CREATE TRIGGER {table}_deleted AFTER DELETE ON {table} BEGIN
                UPDATE secrets SET secret = zeroblob(32) WHERE slot = old.slot;
                DELETE FROM lookups WHERE slot = old.slot;
                INSERT OR IGNORE INTO free_slots VALUES (old.slot);
            END"""
            for table in ("people", "photos", "revocations", "template_blocks", "set_aside")
        ),
    ),
)


def schema_version(db: sqlite3.Connection) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]


def check_key(db: sqlite3.Connection, cipher: Cipher) -> None:
    """Opening one value proves the key before anything is written under it."""
    cipher.open(db.execute("SELECT key FROM fingerprint_keys").fetchone()[0], "fingerprint key")


def migrate(db: sqlite3.Connection, cipher: Cipher, kept: Iterable[Revocation] = ()) -> None:
    """`kept` are the revocations from before a step back to format 2, which has no place for them."""
    db.execute("BEGIN IMMEDIATE")
    version = schema_version(db)
    if version > len(MIGRATIONS):
        raise UserError(
            f"The gallery was written by a newer mgface-edge (schema {version})", "Upgrade mgface-edge to open it."
        )
    for step in MIGRATIONS[version:]:
        for statement in step:
            db.execute(statement)
    if version == 0:
        db.execute("INSERT INTO fingerprint_keys VALUES (?)", (cipher.seal(os.urandom(32), "fingerprint key"),))
    elif version < 3:
        check_key(db, cipher)
        _give_rows_keys(db, cipher, kept)
    db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
    db.execute("COMMIT")


def back_to_format_2(db: sqlite3.Connection, cipher: Cipher) -> None:
    """Part of a transaction. Format 2 has no badges, PINs or passes, and a time is narrowed to whole days."""
    for person_id, secret, sealed in db.execute(
        "SELECT id, secret, record FROM people JOIN secrets USING (slot)"
    ).fetchall():
        if not (plain := cipher.for_row(secret).open_if_intact(sealed, f"person {person_id}")):
            db.execute("DELETE FROM people WHERE id = ?", (person_id,))
            continue
        record = json.dumps(in_whole_days(Person.from_json(json.loads(plain))).details()).encode()
        db.execute("UPDATE people SET record = ? WHERE id = ?", (cipher.seal(record, f"person {person_id}"), person_id))
    for person_id, photo_id, secret in db.execute(
        "SELECT person_id, id, secret FROM photos JOIN secrets USING (slot)"
    ).fetchall():
        _reseal_photo(db, person_id, photo_id, cipher.for_row(secret), cipher)
    for kind, names in (
        ("TRIGGER", "people_deleted photos_deleted"),
        ("INDEX", "people_by_slot covered_photos"),
        ("TABLE", "set_aside template_blocks revocations expired history lookups free_slots secrets"),
    ):
        for name in names.split():
            db.execute(f"DROP {kind} {name}")
    for table, column, _ in _COLUMNS_OF_3:
        db.execute(f"ALTER TABLE {table} DROP COLUMN {column}")
    db.execute("UPDATE state SET needs_scrub = 1")
    # So that a joined door, once upgraded, copies again what is dropped here.
    db.execute("UPDATE state SET copied = json_remove(copied, '$.protocol', '$.stamp', '$.checkpoint')")
    db.execute("PRAGMA user_version = 2")


def in_whole_days(person: Person) -> Person:
    """With only the days on which they are valid throughout."""
    start, end = person.valid_from, person.valid_until
    if isinstance(start, datetime):
        start = (start - timedelta(seconds=1)).date() + timedelta(days=start.year < 9999)
    if isinstance(end, datetime):
        end = end.date() - timedelta(days=1)
    return replace(person, valid_from=start, valid_until=end)


def _give_rows_keys(db: sqlite3.Connection, cipher: Cipher, kept: Iterable[Revocation]) -> None:
    revocations = RevocationTable(db, cipher)
    is_copy = db.execute("SELECT copied FROM state").fetchone()[0]  # whose owner may since have lifted a limit
    earlier = defaultdict(list)
    for entry in kept:
        earlier[entry.person_id].append(entry)
    for person_id, sealed in db.execute("SELECT id, record FROM people").fetchall():
        slot, own = new_row_key(db, cipher)
        name = None
        if plain := cipher.open_if_intact(sealed, f"person {person_id}"):
            person = Person.from_json(json.loads(plain))
            sealed, name = own.seal(plain, f"person {person_id}"), own.seal(person.name.encode(), f"name {person_id}")
            index_person(db, cipher, slot, person)
            entries = earlier.get(person_id, [])
            lifted_since = entries_for_edit(person, {}, entries)
            for entry in [] if is_copy else [*entries, *lifted_since, *implied_entries(person)]:
                revocations.add(entry)
        db.execute("UPDATE people SET slot = ?, record = ?, name = ? WHERE id = ?", (slot, sealed, name, person_id))
    for person_id, photo_id in db.execute("SELECT person_id, id FROM photos").fetchall():
        slot, own = new_row_key(db, cipher)
        db.execute("UPDATE photos SET slot = ? WHERE id = ?", (slot, photo_id))
        _reseal_photo(db, person_id, photo_id, cipher, own)
    for (person_id,) in db.execute("SELECT person_id FROM erasures").fetchall():
        revocations.add(Revocation.implied(person_id, "erased"))
    db.execute("UPDATE state SET needs_scrub = 1")


def _reseal_photo(db: sqlite3.Connection, person_id: str, photo_id: str, old: Cipher, new: Cipher) -> None:
    """A damaged value stays as it is."""
    ids = f"{person_id} {photo_id}"
    for table, column, key, place in (
        ("photos", "record", "id", "'photo ' || :ids"),
        ("crops", "jpeg", "photo_id", "'crop ' || :ids"),
        ("templates", "vector", "photo_id", "'template ' || :ids || ' ' || model_id"),
    ):
        query = f"SELECT rowid, {column}, {place} FROM {table} WHERE {key} = :photo"
        for row, sealed, label in db.execute(query, {"ids": ids, "photo": photo_id}).fetchall():
            if (plain := old.open_if_intact(sealed, label)) is not None:
                db.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (new.seal(plain, label), row))
