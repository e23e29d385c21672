"""Encryption of the gallery's values: AES-256-GCM, under a key in an owner-only file."""

import os
from pathlib import Path

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from mgface_edge.errors import UserError
from mgface_edge.files import write_private

KEY_BYTES = 32
NONCE_BYTES = 12


class Cipher:
    """`place` names the row that a value belongs in, so a value moved to another person's row does not open."""

    def __init__(self, key: bytes) -> None:
        self._aes = AESGCM(key)

    @staticmethod
    def from_file(key_file: Path) -> "Cipher":
        try:
            key = key_file.read_bytes()
        except OSError as error:
            raise UserError(
                f"Cannot read the gallery's key {key_file}: {error.strerror}",
                "Run this as the user who owns it. If it is lost, move gallery.db away and restore a backup.",
            ) from error
        if len(key) != KEY_BYTES:
            raise UserError(
                f"The gallery's key {key_file} is damaged", "Move it and gallery.db away, then restore a backup."
            )
        return Cipher(key)

    def seal(self, value: bytes, place: str) -> bytes:
        nonce = os.urandom(NONCE_BYTES)
        return nonce + self._aes.encrypt(nonce, value, place.encode())

    def open(self, sealed: bytes, place: str) -> bytes:
        return self._aes.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], place.encode())


def make_key(key_file: Path) -> None:
    """Make the key unless there is one."""
    write_private(key_file, os.urandom(KEY_BYTES), replace=False)
