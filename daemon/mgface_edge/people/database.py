"""The gallery's SQLite file: its schema, its transactions, and its faults in a user's words.

It uses the rollback journal: a write-ahead log keeps old pages after an erasure, and needs free space even to read.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from cryptography.exceptions import InvalidTag

from mgface_edge.errors import UserError
from mgface_edge.files import cannot_write, write_private
from mgface_edge.home import make_home
from mgface_edge.people.cipher import Cipher, make_key

GALLERY_FILE = "gallery.db"
KEY_FILE = "gallery.key"
LOCK_WAIT_SECONDS = 60

# Step n takes a gallery from version n to n + 1. A released step never changes: add another.
# Every BLOB but a fingerprint is sealed by the Cipher. `revision` counts changes here; `version` counts one person's.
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
)


class GalleryBusy(UserError):
    """Another command holds the gallery. Nothing is wrong with it."""


@contextmanager
def transaction(
    home: Path, *, write: bool, wait_seconds: float = LOCK_WAIT_SECONDS
) -> Iterator[tuple[sqlite3.Connection, Cipher]]:
    """One transaction on a connection of its own, so any thread may call. A gallery not yet made reads as empty."""
    path = home / GALLERY_FILE
    with _explained(path):
        if not path.exists():
            if not write:
                with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
                    _migrate(db, cipher := Cipher(os.urandom(32)))
                    yield db, cipher
                return
            make_key(make_home(home) / KEY_FILE)
            write_private(path, b"", replace=False)
        cipher = Cipher.from_file(home / KEY_FILE)
        with closing(_connect(path, wait_seconds)) as db:
            if _schema_version(db) != len(MIGRATIONS):
                _migrate(db, cipher)
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            # Opening one value proves the key before anything is written under it.
            cipher.open(db.execute("SELECT key FROM fingerprint_keys").fetchone()[0], "fingerprint key")
            yield db, cipher
            db.execute("COMMIT")


def vacuum(home: Path) -> None:
    """Write the file afresh. `secure_delete` zeroes a deleted row, but not copies left when SQLite once moved it."""
    path = home / GALLERY_FILE
    with _explained(path), closing(_connect(path, LOCK_WAIT_SECONDS)) as db:
        (revision,) = db.execute("SELECT revision FROM state").fetchone()
        db.execute("VACUUM")
        db.execute("UPDATE state SET needs_scrub = 0 WHERE revision = ?", (revision,))


def _connect(path: Path, wait_seconds: float) -> sqlite3.Connection:
    db = sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, timeout=wait_seconds, isolation_level=None)
    try:
        db.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = EXTRA;")
    except sqlite3.Error:
        db.close()
        raise
    return db


def _schema_version(db: sqlite3.Connection) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]


def _migrate(db: sqlite3.Connection, cipher: Cipher) -> None:
    db.execute("BEGIN IMMEDIATE")
    version = _schema_version(db)
    if version > len(MIGRATIONS):
        raise UserError(
            f"The gallery was written by a newer mgface-edge (schema {version})", "Upgrade mgface-edge to open it."
        )
    for step in MIGRATIONS[version:]:
        for statement in step:
            db.execute(statement)
    if version == 0:
        db.execute("INSERT INTO fingerprint_keys VALUES (?)", (cipher.seal(os.urandom(32), "fingerprint key"),))
    db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
    db.execute("COMMIT")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    rebuild = f"Move {GALLERY_FILE} and {KEY_FILE} away, then run `mgface-edge restore` or enrol again."
    try:
        yield
    except InvalidTag as error:
        raise UserError(
            f"The gallery {path} does not open with the key beside it",
            f"Put its own key back. If it is lost: {rebuild}",
        ) from error
    except sqlite3.DatabaseError as error:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_BUSY:
                raise GalleryBusy("Another command is using the gallery", "Try again when it has finished.") from error
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                raise UserError(
                    f"The disk that holds {path} is full or failing ({error})",
                    "Free some space and run the command again; the gallery is whole.",
                ) from error
            case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM:
                raise UserError(
                    f"Cannot use the gallery {path} ({error})", "Run this as the user who owns it, on a writable disk."
                ) from error
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB | sqlite3.SQLITE_ERROR:
                raise UserError(f"The gallery {path} is damaged ({error})", rebuild) from error
        raise
    except OSError as error:
        if error.filename is None or not path.is_relative_to(error.filename):
            raise
        raise cannot_write(path, error) from error
