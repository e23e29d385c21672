"""A file that only a passphrase opens: AES-256-GCM as one stream, so memory stays flat.

Writing needs only a public key made from the passphrase, so a board can make backups that it cannot read.
"""

import io
import os
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from mgface_edge.errors import UsageError, UserError
from mgface_edge.files import private_file

MAGIC = b"mgface-edge backup 2\n"
"""Then the salt, the nonce, a one-time X25519 public key, the ciphertext and its tag."""
MAGIC_1 = b"mgface-edge backup 1\n"
"""The same without the public key: scrypt gives the AES key itself."""
SALT_BYTES, NONCE_BYTES, KEY_BYTES, TAG_BYTES = 16, 12, 32, 16
SCRYPT_N = 2**16
"""64 MB. Both formats fix it."""
CHUNK_BYTES = 1 << 20
MIN_PASSPHRASE_CHARS = 8


@dataclass(frozen=True)
class BackupKey:
    """It encrypts, and cannot decrypt. Both parts are in hex."""

    salt: str
    public_key: str

    @staticmethod
    def from_passphrase(passphrase: str) -> "BackupKey":
        if len(passphrase) < MIN_PASSPHRASE_CHARS:
            raise UsageError(
                f"The passphrase has fewer than {MIN_PASSPHRASE_CHARS} characters", "Use a few unrelated words."
            )
        salt = os.urandom(SALT_BYTES)
        private_key = X25519PrivateKey.from_private_bytes(_stretch(passphrase, salt))
        return BackupKey(salt.hex(), private_key.public_key().public_bytes_raw().hex())


class _Encrypting(io.RawIOBase):
    def __init__(self, file: IO[bytes], encryptor: Any) -> None:
        self._file = file
        self._encryptor = encryptor

    def write(self, data: Any) -> int:
        self._file.write(self._encryptor.update(data))
        return len(data)


@contextmanager
def encrypting(path: Path, key: BackupKey) -> Iterator[Any]:
    """A stream to write to."""
    one_time, nonce = X25519PrivateKey.generate(), os.urandom(NONCE_BYTES)
    encryptor = Cipher(algorithms.AES(_agree(one_time, bytes.fromhex(key.public_key))), modes.GCM(nonce)).encryptor()
    with private_file(path) as file:
        file.write(MAGIC + bytes.fromhex(key.salt) + nonce + one_time.public_key().public_bytes_raw())
        yield _Encrypting(file, encryptor)
        file.write(encryptor.finalize() + encryptor.tag)


def is_backup(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(MAGIC)).startswith(MAGIC[:-2])
    return False


def decrypt(path: Path, passphrase: str, into: IO[bytes]) -> None:
    """What `into` holds may be used only if this returns."""
    with path.open("rb") as file:
        if (start := file.read(len(MAGIC))) not in (MAGIC, MAGIC_1):
            if start.startswith(MAGIC[:-2]) and len(start) == len(MAGIC):
                raise UserError(f"{path} was made by a newer mgface-edge", "Upgrade mgface-edge to restore it.")
            raise UserError(f"{path} is not a backup", "Give a file that `mgface-edge backup` wrote.")
        try:
            key, nonce = _stretch(passphrase, file.read(SALT_BYTES)), file.read(NONCE_BYTES)
            if start == MAGIC:
                key = _agree(X25519PrivateKey.from_private_bytes(key), file.read(KEY_BYTES))
            decryptor = Cipher(algorithms.AES(key), modes.GCM(nonce)).decryptor()
            held = b""
            while chunk := file.read(CHUNK_BYTES):
                held += chunk
                into.write(decryptor.update(held[:-TAG_BYTES]))
                held = held[-TAG_BYTES:]
            decryptor.finalize_with_tag(held)
        except (InvalidTag, ValueError) as error:
            raise UserError(
                f"The passphrase is wrong, or {path} is damaged", "Try again, or use another copy. Nothing was changed."
            ) from error


def _stretch(passphrase: str, salt: bytes) -> bytes:
    secret = unicodedata.normalize("NFC", passphrase).encode(errors="surrogateescape")
    return Scrypt(salt, length=KEY_BYTES, n=SCRYPT_N, r=8, p=2).derive(secret)


def _agree(private_key: X25519PrivateKey, public_key: bytes) -> bytes:
    shared = private_key.exchange(X25519PublicKey.from_public_bytes(public_key))
    return HKDF(SHA256(), KEY_BYTES, salt=None, info=MAGIC).derive(shared)
