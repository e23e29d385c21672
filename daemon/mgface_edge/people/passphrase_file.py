"""A file under a passphrase: scrypt, then AES-256-GCM as one stream, so memory stays flat."""

import io
import os
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from mgface_edge.errors import UserError
from mgface_edge.files import private_file

MAGIC = b"mgface-edge backup 1\n"
"""Then the salt, the nonce, the ciphertext and its tag. The version fixes scrypt's cost, at 64 MB."""
SALT_BYTES, NONCE_BYTES, TAG_BYTES = 16, 12, 16
CHUNK_BYTES = 1 << 20


class _Encrypting(io.RawIOBase):
    def __init__(self, file: IO[bytes], encryptor: Any) -> None:
        self._file = file
        self._encryptor = encryptor

    def write(self, data: Any) -> int:
        self._file.write(self._encryptor.update(data))
        return len(data)


@contextmanager
def locking(path: Path, passphrase: str) -> Iterator[Any]:
    """A stream to write to."""
    header = os.urandom(SALT_BYTES + NONCE_BYTES)
    encryptor = _cipher(passphrase, header).encryptor()
    with private_file(path) as file:
        file.write(MAGIC + header)
        yield _Encrypting(file, encryptor)
        file.write(encryptor.finalize() + encryptor.tag)


def is_backup(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(MAGIC)).startswith(MAGIC[:-2])
    return False


def unlock(path: Path, passphrase: str, into: IO[bytes]) -> None:
    """What `into` holds may be used only if this returns."""
    with path.open("rb") as file:
        if (start := file.read(len(MAGIC))) != MAGIC:
            if start.startswith(MAGIC[:-2]) and len(start) == len(MAGIC):
                raise UserError(f"{path} was made by a newer mgface-edge", "Upgrade mgface-edge to restore it.")
            raise UserError(f"{path} is not a backup", "Give a file that `mgface-edge backup` wrote.")
        header = file.read(SALT_BYTES + NONCE_BYTES)
        try:
            decryptor = _cipher(passphrase, header).decryptor()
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


def _cipher(passphrase: str, header: bytes) -> Cipher[modes.GCM]:
    secret = unicodedata.normalize("NFC", passphrase).encode(errors="surrogateescape")
    key = Scrypt(header[:SALT_BYTES], length=32, n=2**16, r=8, p=2).derive(secret)
    return Cipher(algorithms.AES(key), modes.GCM(header[SALT_BYTES:]))
