"""The gallery's SQLite file: its transactions, and its faults in a user's words.

It uses the rollback journal: a write-ahead log keeps old pages after an erasure, and needs free space even to read.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from cryptography.exceptions import InvalidTag

from mgface_edge.errors import UserError
from mgface_edge.files import cannot_write, write_private
from mgface_edge.home import make_home
from mgface_edge.people.cipher import Cipher
from mgface_edge.people.migrations import MIGRATIONS, back_to_format_2, check_key, migrate, schema_version
from mgface_edge.people.revocation_store import RevocationCopy

GALLERY_FILE = "gallery.db"
KEY_FILE = "gallery.key"
LOCK_WAIT_SECONDS = 60
REBUILD = f"Move {GALLERY_FILE} and {KEY_FILE} away, then run `mgface-edge restore` or enrol again."


class GalleryBusy(UserError):
    """Another command holds the gallery. Nothing is wrong with it."""


class GalleryUnwritable(UserError):
    """The disk is full, failing or read-only."""


class RecordDamaged(UserError):
    def __init__(self, person_id: str, name: str | None) -> None:
        super().__init__(
            f"The record of {name or 'a person'} ({person_id}) is damaged, so they can't get in",
            f"Restore a backup, or run `mgface-edge people erase {person_id}` and enrol them again.",
        )
        self.person_id, self.name = person_id, name


@contextmanager
def transaction(
    home: Path, *, write: bool, wait_seconds: float = LOCK_WAIT_SECONDS
) -> Iterator[tuple[sqlite3.Connection, Cipher]]:
    """One transaction on a connection of its own, so any thread may call. A gallery not yet made reads as empty."""
    path = home / GALLERY_FILE
    with _explained(path):
        if not path.exists():
            with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
                cipher = Cipher.from_file(make_home(home) / KEY_FILE, create=True) if write else Cipher(os.urandom(32))
                migrate(db, cipher)
                if not write:
                    yield db, cipher
                    return
                write_private(path, db.serialize(), replace=False)  # whole, so an empty file is always damage
        cipher = Cipher.from_file(home / KEY_FILE)
        with closing(_connect(path, wait_seconds)) as db:
            if (version := schema_version(db)) == 0:
                raise UserError(f"The gallery {path} is damaged (it is empty)", REBUILD)
            if version != len(MIGRATIONS):
                migrate(db, cipher, RevocationCopy(home).load())
                with suppress(UserError):  # the next erasure, or the daemon, tries again
                    vacuum(home)
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            check_key(db, cipher)
            yield db, cipher
            db.execute("COMMIT")


def stored_format(home: Path) -> int | None:
    """Without migrating it. None if there is no gallery."""
    if not (path := home / GALLERY_FILE).exists():
        return None
    with _explained(path), closing(_connect(path, LOCK_WAIT_SECONDS)) as db:
        return schema_version(db)


def downgrade(home: Path, version: int) -> None:
    """Put the gallery, with every change made to it, back into the format that an older release opens."""
    if version < (stored_format(home) or 0) == len(MIGRATIONS):
        if version != 2:
            raise UserError(f"A gallery can't go back to format {version}", "Restore a backup made by that release.")
        with transaction(home, write=True) as (db, cipher):
            back_to_format_2(db, cipher)


def vacuum(home: Path) -> None:
    """Write the file afresh. `secure_delete` zeroes a deleted row, but not copies left when SQLite once moved it."""
    path = home / GALLERY_FILE
    with _explained(path), closing(_connect(path, LOCK_WAIT_SECONDS)) as db:
        (revision,) = db.execute("SELECT revision FROM state").fetchone()
        db.execute("VACUUM")
        db.execute("UPDATE state SET needs_scrub = 0 WHERE revision = ?", (revision,))


def _connect(path: Path, wait_seconds: float) -> sqlite3.Connection:
    db = sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, timeout=wait_seconds, isolation_level=None)
    db.text_factory = lambda text: text.decode(errors="replace")  # one damaged id must not fail a whole query
    try:
        db.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = EXTRA;")
    except sqlite3.Error:
        db.close()
        raise
    return db


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except InvalidTag as error:
        raise UserError(
            f"The gallery {path} does not open with the key beside it",
            f"Put its own key back. If it is lost: {REBUILD}",
        ) from error
    except UnicodeDecodeError as error:  # of SQLite's message, which quotes a damaged schema
        raise UserError(f"The gallery {path} is damaged", REBUILD) from error
    except sqlite3.DatabaseError as error:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_BUSY:
                raise GalleryBusy("Another command is using the gallery", "Try again when it has finished.") from error
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                raise GalleryUnwritable(
                    f"The disk that holds {path} is full or failing ({error})",
                    "Free some space and run the command again; the gallery is whole.",
                ) from error
            case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM:
                raise GalleryUnwritable(
                    f"Cannot use the gallery {path} ({error})", "Run this as the user who owns it, on a writable disk."
                ) from error
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB | sqlite3.SQLITE_ERROR:
                raise UserError(f"The gallery {path} is damaged ({error})", REBUILD) from error
        raise
    except OSError as error:
        if error.filename is None or not path.is_relative_to(error.filename):
            raise
        raise cannot_write(path, error) from error
