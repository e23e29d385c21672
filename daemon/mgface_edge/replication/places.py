"""The files that a site adds to a home, and the locks on them."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mgface_edge.files import cannot_write, write_private
from mgface_edge.home import make_home

REGISTRY_FILE = "doors.json"
"""A home that holds it owns a roster."""
HEARD_FILE = "doors-heard.json"
SITE_LOCKDOWN_FILE = "site-lockdown"
"""At a joined door, there for as long as the owner is in lockdown."""


def is_owner(home: Path) -> bool:
    return os.path.lexists(home / REGISTRY_FILE)


@contextmanager
def holding(home: Path, name: str, *, wait: bool) -> Iterator[bool]:
    """Whether this process now holds the named lock. The kernel drops it however the process ends."""
    path = home / f"{name}.lock"
    try:
        if not path.exists():
            write_private(make_home(home) / path.name, b"", replace=False)
        file = path.open("rb")
    except OSError as error:
        raise cannot_write(path, error) from error
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            held = True
        except BlockingIOError:
            held = False
        yield held
