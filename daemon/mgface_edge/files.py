"""Owner-only files that are whole after a power cut, file locks and key files."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from mgface_edge.errors import UsageError, UserError


@contextmanager
def private_file(path: Path, *, replace: bool = True) -> Iterator[IO[bytes]]:
    """What is written appears at `path` whole or not at all. Without `replace`, a file already there wins."""
    try:
        handle, name = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".tmp")
        draft = Path(name)
        try:
            with os.fdopen(handle, "wb") as file:
                yield file
                file.flush()
                os.fsync(handle)
            give_to_folder_owner(draft)
            if replace:
                draft.replace(path)
            else:
                with suppress(FileExistsError):
                    os.link(draft, path)
        finally:
            draft.unlink(missing_ok=True)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    except OSError as error:
        raise cannot_write(path, error) from error


def write_private(path: Path, data: bytes, *, replace: bool = True) -> None:
    with private_file(path, replace=replace) as file:
        file.write(data)


@contextmanager
def file_lock(path: Path, *, wait: bool) -> Iterator[bool]:
    """Whether this process now holds the lock on a file or a folder. The kernel drops it however the process ends."""
    try:
        if not path.exists():
            write_private(path, b"", replace=False)
        handle = os.open(path, os.O_RDONLY)
    except OSError as error:
        raise cannot_write(path, error) from error
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            held = True
        except BlockingIOError:
            held = False
        yield held
    finally:
        os.close(handle)


def load_key(path: Path, size: int = 32, *, create: bool = True) -> bytes:
    """A random key that is made on first use and never replaced. Raises OSError, or ValueError if it is damaged."""
    if create and not path.exists():
        write_private(path, os.urandom(size), replace=False)
    with path.open("rb") as file:
        key = file.read(size + 1)
    if len(key) != size:
        raise ValueError(f"it is not {size} bytes long")
    return key


def read_small_text(path: Path, remedy: str) -> str:
    """The first 64 KB of a key or a list that someone saved with an editor."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(65_536)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}", remedy) from None
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8 text", "Save it as UTF-8.") from None


def give_to_folder_owner(path: Path) -> None:
    """Under sudo, leave nothing in the service's home that the service cannot read."""
    if os.geteuid() == 0:
        owner = path.parent.stat()
        with suppress(PermissionError):  # FAT has no owners.
            os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def cannot_write(path: Path, error: OSError) -> UserError:
    return UserError(
        f"Cannot write {path}: {error.strerror}", "Check that its folder exists, has free space and is yours to write."
    )
