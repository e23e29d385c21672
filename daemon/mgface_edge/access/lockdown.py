"""A lockdown is a file in the home, so that it outlives the daemon and can be set while none runs."""

import os
from pathlib import Path

from mgface_edge.errors import UserError
from mgface_edge.home import make_home

LOCKDOWN_FILE = "lockdown"
SITE_LOCKDOWN_FILE = "site-lockdown"
"""At a joined door, there for as long as the owner is in lockdown."""


def is_locked_down(home: Path) -> bool:
    return (home / LOCKDOWN_FILE).exists() or (home / SITE_LOCKDOWN_FILE).exists()


def save_lockdown(home: Path, locked_down: bool) -> None:
    try:
        marker = make_home(home) / LOCKDOWN_FILE
        if locked_down:
            os.close(os.open(marker, os.O_CREAT | os.O_RDONLY, 0o644))
        else:
            marker.unlink(missing_ok=True)
        folder = os.open(home, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    except OSError as error:
        effect = "A restart would end this lockdown" if locked_down else "The lockdown stays"
        raise UserError(
            f"Cannot write in {home}: {error.strerror}", f"{effect}. Check the disk and its owner, and try again."
        ) from None


class Lockdown:
    """A running daemon's. It holds even when it can't be saved. Anyone may read it; the controller sets it."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._unsaved = False

    def is_on(self) -> bool:
        return self._unsaved or is_locked_down(self._home)

    def set(self, on: bool) -> None:
        self._unsaved |= on
        save_lockdown(self._home, on)
        self._unsaved = False
