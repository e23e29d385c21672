"""Lockdown and hold-open. A lockdown is a file in the home, so it outlives the daemon; a hold-open ends with it."""

import os
import threading
import time
from pathlib import Path
from typing import Protocol

from mgface_edge.errors import UserError
from mgface_edge.events import Mode
from mgface_edge.home import make_home
from mgface_edge.replication.places import SITE_LOCKDOWN_FILE

MAX_HOLD_OPEN_SECONDS = 24 * 3600


class Switchable(Protocol):
    def check_can_hold_open(self) -> None: ...
    def set_mode(self, mode: Mode, seconds: float | None = None, /) -> None: ...


def is_locked_down(home: Path) -> bool:
    return (home / "lockdown").exists() or (home / SITE_LOCKDOWN_FILE).exists()


def save_lockdown(home: Path, locked_down: bool) -> None:
    try:
        marker = make_home(home) / "lockdown"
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


class ModeSwitch:
    """Safe from any thread."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._lock = threading.RLock()
        self._unsaved_lockdown = False
        self._held_until = 0.0
        self._door: Switchable | None = None
        self._told: Mode | None = None

    @property
    def mode(self) -> Mode:
        if self._unsaved_lockdown or is_locked_down(self._home):
            return Mode.LOCKDOWN
        return Mode.HOLD_OPEN if self.held_seconds else Mode.NORMAL

    @property
    def held_seconds(self) -> float:
        return max(0, self._held_until - time.monotonic())

    def connect(self, door: Switchable) -> None:
        self._door = door
        self.tell_door()

    def set(self, mode: str) -> None:
        """Lockdown or normal. A lockdown takes hold even if it can't be saved."""
        with self._lock:
            self._held_until = 0
            self._unsaved_lockdown |= mode == Mode.LOCKDOWN
            self.tell_door()
            save_lockdown(self._home, mode == Mode.LOCKDOWN)
            self._unsaved_lockdown = False
            self.tell_door()

    def hold_open(self, seconds: float) -> None:
        assert self._door
        with self._lock:
            if self.mode is Mode.LOCKDOWN:
                raise UserError("The door is in lockdown", "End that first, with `mgface-edge door normal`.")
            self._door.check_can_hold_open()
            self._held_until, self._told = time.monotonic() + min(seconds, MAX_HOLD_OPEN_SECONDS), None
            self.tell_door()

    def tell_door(self) -> None:
        """Call now and then too, since a hold-open ends by itself."""
        with self._lock:
            if (mode := self.mode) is Mode.LOCKDOWN:
                self._held_until = 0
            if self._door and mode is not self._told:
                self._door.set_mode(mode, self.held_seconds or None)
                self._told = mode
