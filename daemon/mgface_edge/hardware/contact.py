"""A switch without its bounce, and the door contact with its two alarms. Pure: monotonic times are passed in."""

import math

from mgface_edge.hardware.settings import InputSettings

SETTLE_SECONDS = 0.15
"""A contact must read the same for this long: a slammed door bounces."""


class Switch:
    def __init__(self, settle_seconds: float = SETTLE_SECONDS) -> None:
        self._settle_seconds = settle_seconds
        self._reading: bool | None = None
        self.read_since = -math.inf
        self.active: bool | None = None
        """None until the first reading has settled."""

    def changed(self, now: float, reading: bool) -> bool:
        if reading != self._reading:
            self._reading, self.read_since = reading, now
        if changed := reading != self.active and now - self.read_since >= self._settle_seconds:
            self.active = reading
        return changed

    def pressed(self, now: float, reading: bool) -> bool:
        """A button that is stuck down at start is no press."""
        was_up = self.active is False
        return self.changed(now, reading) and was_up


class Contact:
    def __init__(self, settings: InputSettings) -> None:
        self._settings = settings
        self._switch = Switch()
        self._released_until = self._opened_at = -math.inf
        self.forced_open = self.held_open = False

    @property
    def is_open(self) -> bool | None:
        return self._switch.active

    def released(self, until: float) -> None:
        """The lock lets go until then, so an opening is expected."""
        self._released_until = max(self._released_until, until)

    def observe(self, now: float, reads_open: bool, exit_pressed: bool) -> None:
        if exit_pressed and not self.is_open:
            self.released(now)
        was_shut = self.is_open is False
        if self._switch.changed(now, reads_open):
            self._opened_at = self._switch.read_since
            self.forced_open = was_shut and self._opened_at > self._released_until + self._settings.grace_seconds
        overdue = now - max(self._opened_at, self._released_until) > self._settings.held_open_seconds
        self.held_open = bool(self.is_open) and (overdue or self.held_open)
