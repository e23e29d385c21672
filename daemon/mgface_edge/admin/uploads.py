"""Holds what admins upload until it is used: on disk to spare memory, and gone with the daemon however it ends."""

import io
import os
import secrets
import shutil
import tempfile
import threading
import weakref
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from cachetools import TTLCache
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from mgface_edge.admin.context import Admin
from mgface_edge.admin.worker import housekeeping
from mgface_edge.errors import UserError
from mgface_edge.files import cannot_write
from mgface_edge.people.enrolment.photos import MAX_FILE_BYTES, file_too_large

Item = TypeVar("Item")

MAX_FILES = 20_000
MAX_NAME_CHARS = 400
_BLOCK_BYTES = 2**18
RESERVED_BYTES = 200_000_000
"""Always left free for the gallery and the log."""


@dataclass(frozen=True)
class UploadedFiles:
    """Lets the worker read an Upload, for as long as the daemon holds that."""

    path: str
    key: bytes = field(repr=False)
    spans: dict[str, tuple[int, int]]
    """Each file's start and size."""

    def open(self, name: str) -> io.RawIOBase:
        return _Decrypted(self, *self.spans[name])

    def read(self, name: str) -> bytes:
        if self.spans[name][1] > MAX_FILE_BYTES:
            raise file_too_large()
        return io.BufferedReader(self.open(name)).read(self.spans[name][1])

    def crypt(self, data: bytes, position: int) -> bytes:
        stream = Cipher(algorithms.AES(self.key), modes.CTR((position // 16).to_bytes(16))).encryptor()
        stream.update(bytes(position % 16))
        return stream.update(data)


class Upload:
    """Files appended to one nameless file, encrypted with a key that is only ever in memory."""

    def __init__(self, home: Path) -> None:
        self._home, self._lock, self._end = home, threading.Lock(), 0
        try:
            self._file = tempfile.TemporaryFile(dir=home)  # noqa: SIM115
        except OSError as error:
            raise cannot_write(home, error) from error
        weakref.finalize(self, self._file.close)
        self._files = UploadedFiles(f"/proc/{os.getpid()}/fd/{self._file.fileno()}", os.urandom(32), {})

    @property
    def files(self) -> UploadedFiles:
        with self._lock:
            return replace(self._files, spans=dict(self._files.spans))

    def write(self, name: str, data: bytes, offset: int = 0) -> None:
        """A file's pieces come in order, with no other file between. Offset 0 starts it again."""
        check_room(self._home, len(data))
        spans = self._files.spans
        with self._lock:
            start, size = spans.get(name, (0, 0)) if offset else (self._end, 0)
            if size != offset or start + size != self._end:
                raise UserError(f"A piece of {name!r:.80} came out of order", "Send the file again, by itself.")
            if len(name) > MAX_NAME_CHARS or (len(spans) >= MAX_FILES and name not in spans):
                raise UserError(
                    f"An import takes {MAX_FILES:,} files, with paths of up to {MAX_NAME_CHARS} characters", "Split it."
                )
            try:
                self._file.seek(self._end)
                for at in range(0, len(data), _BLOCK_BYTES):
                    self._file.write(self._files.crypt(data[at : at + _BLOCK_BYTES], self._end + at))
                self._file.flush()
                # Gigabytes left to the kernel would hold up the door's own writes, and push its models out of memory.
                os.fdatasync(self._file)
                os.posix_fadvise(self._file.fileno(), self._end, len(data), os.POSIX_FADV_DONTNEED)
            except OSError as error:
                raise cannot_write(self._home, error) from error
            self._end += len(data)
            spans[name] = start, size + len(data)


def check_room(home: Path, needed_bytes: int) -> None:
    free = max(shutil.disk_usage(home).free - RESERVED_BYTES, 0)
    if needed_bytes > free:
        raise UserError(
            f"The door has room for {free // 10**6:,} MB more, and this needs {needed_bytes // 10**6 + 1:,} MB",
            "Send fewer or smaller photos at a time.",
        )


class Pending(Generic[Item]):
    """Each admin's unfinished work, dropped once it has not been asked for in a while. A new one never evicts."""

    def __init__(self, most: int, seconds: int, what: str) -> None:
        self._items: TTLCache[tuple[str, str], Item] = TTLCache(most, seconds)
        self._lock, self._what = threading.Lock(), what

    def add(self, admin: Admin, item: Item) -> str:
        housekeeping(self._expire)
        with self._lock:
            if len(self._items) >= self._items.maxsize:
                raise UserError(f"Too many {self._what} are waiting", "Finish or discard one.")
            self._items[admin.actor.name, key := secrets.token_hex(8)] = item
        return key

    def get(self, admin: Admin, key: str) -> Item:
        with self._lock:
            if (item := self._items.get((admin.actor.name, key))) is None:
                cause = (
                    f"{self._what.capitalize()} wait {int(self._items.ttl) // 60} minutes at most, and this has gone"
                )
                raise UserError(cause, "Start again.")
            self._items[admin.actor.name, key] = item
        return item

    def of(self, admin: Admin) -> dict[str, Item]:
        with self._lock:
            return {key: item for (name, key), item in list(self._items.items()) if name == admin.actor.name}

    def drop(self, admin: Admin, key: str) -> None:
        with self._lock:
            self._items.pop((admin.actor.name, key), None)

    def _expire(self) -> None:
        with self._lock:
            self._items.expire()


class _Decrypted(io.RawIOBase):
    def __init__(self, files: UploadedFiles, start: int, size: int) -> None:
        self._files, self._start, self._size, self._position = files, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError("before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any, /) -> int:
        start, size = self._start + self._position, max(0, min(len(buffer), self._size - self._position))
        with Path(self._files.path).open("rb", buffering=0) as file:
            for at in range(0, size, _BLOCK_BYTES):
                block = os.pread(file.fileno(), min(_BLOCK_BYTES, size - at), start + at)
                buffer[at : at + len(block)] = self._files.crypt(block, start + at)
        self._position += size
        return size
