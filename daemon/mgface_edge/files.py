"""Owner-only files that are whole after a power cut."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from mgface_edge.errors import UserError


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
