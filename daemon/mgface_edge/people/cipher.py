"""Encryption of the gallery's values: AES-256-GCM, under a key for each row."""

import hashlib
import os
import sqlite3
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from mgface_edge.errors import UserError
from mgface_edge.files import load_key

KEY_BYTES = 32
NONCE_BYTES = 12


class Cipher:
    """`place` names the row that a value belongs in, so a value moved to another person's row does not open."""

    def __init__(self, key: bytes) -> None:
        self._key, self._aes = key, AESGCM(key)

    @staticmethod
    def from_file(key_file: Path, *, create: bool = False) -> "Cipher":
        try:
            return Cipher(load_key(key_file, KEY_BYTES, create=create))
        except OSError as error:
            raise UserError(
                f"Cannot read the gallery's key {key_file}: {error.strerror}",
                "Run this as the user who owns it. If it is lost, move gallery.db away and restore a backup.",
            ) from error
        except ValueError as error:
            raise UserError(
                f"The gallery's key {key_file} is damaged", "Move it and gallery.db away, then restore a backup."
            ) from error

    def seal(self, value: bytes, place: str) -> bytes:
        nonce = os.urandom(NONCE_BYTES)
        return nonce + self._aes.encrypt(nonce, value, place.encode())

    def open(self, sealed: bytes, place: str) -> bytes:
        return self._aes.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], place.encode())

    def open_if_intact(self, sealed: bytes, place: str) -> bytes | None:
        try:
            return self.open(sealed, place)
        except (InvalidTag, ValueError, TypeError):  # damage can also change a value's length or type
            return None

    def keyed_hash(self, value: bytes, purpose: bytes) -> bytes:
        return hashlib.blake2b(value, key=self._key, person=purpose, digest_size=KEY_BYTES).digest()

    def for_row(self, secret: object) -> "Cipher":
        """`secret` is the row's own, from the table `secrets`."""
        return Cipher(self.keyed_hash(secret if isinstance(secret, bytes) else b"", b"row key"))


def new_row_key(db: sqlite3.Connection, cipher: Cipher) -> tuple[int, Cipher]:
    """A slot in `secrets`, and the cipher for the row that names it. Deleting that row zeroes the slot, by a trigger.

    SQLite leaves stray copies of rows that it has moved, which only rewriting the whole file removes. Slots are
    only appended or overwritten at the same length, so they never move, and a zeroed secret is gone.
    """
    secret = os.urandom(KEY_BYTES)
    free = db.execute("SELECT min(slot) FROM free_slots").fetchone()[0]
    if free is None:
        return db.execute("INSERT INTO secrets VALUES (NULL, ?)", (secret,)).lastrowid or 0, cipher.for_row(secret)
    db.execute("DELETE FROM free_slots WHERE slot = ?", (free,))
    db.execute("UPDATE secrets SET secret = ? WHERE slot = ?", (secret, free))
    return free, cipher.for_row(secret)
