"""The door contact and the exit button, and the two alarms that they give."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from mgface_edge.events import Alarm, ContactChanged, Event
from mgface_edge.hardware.pins import POLL_SECONDS, claim_input
from mgface_edge.hardware.settings import DoorSections, InputSettings
from mgface_edge.tasks import every

SETTLE_SECONDS = 0.15
"""A contact must read the same for this long: a slammed door bounces."""


class Contact:
    """Pure: times are passed in, from the monotonic clock."""

    def __init__(self, settings: InputSettings) -> None:
        self._settings = settings
        self._released_until = -math.inf
        self._reading: tuple[bool, float] | None = None
        self._opened_at = -math.inf
        self.is_open: bool | None = None
        self.forced_open = False
        self.held_open = False

    def released(self, until: float) -> None:
        """The lock lets go until then, so an opening is expected."""
        self._released_until = max(self._released_until, until)

    def observe(self, now: float, reads_open: bool, exit_pressed: bool) -> None:
        if exit_pressed and not self.is_open:
            self.released(now)
        if self._reading is None or self._reading[0] != reads_open:
            self._reading = (reads_open, now)
        changed_at = self._reading[1]
        if reads_open != self.is_open and now - changed_at >= SETTLE_SECONDS:
            expected = changed_at <= self._released_until + self._settings.grace_seconds
            self.forced_open = reads_open and self.is_open is False and not expected
            self.is_open, self._opened_at = reads_open, changed_at
        overdue = now - max(self._opened_at, self._released_until) > self._settings.held_open_seconds
        self.held_open = bool(self.is_open) and (overdue or self.held_open)


@contextmanager
def watch_contact(
    contact: Contact, config: DoorSections, home: Path, publish: Callable[[Event], object]
) -> Iterator[None]:
    """Feeds `contact` from the pins, if the site has a contact, and publishes what it finds."""
    contact_pin, button_pin = config.doorway.contact_pin, config.doorway.exit_button_pin

    def poll() -> None:
        was_open = contact.is_open
        contact.observe(time.monotonic(), not switch.is_active, button is not None and button.is_active)
        if contact.is_open != was_open:
            publish(ContactChanged(bool(contact.is_open)))
        publish(Alarm("forced_open", contact.forced_open))
        publish(Alarm("held_open", contact.held_open))

    with ExitStack() as stack:
        if contact_pin is not None:
            switch = stack.enter_context(claim_input(contact_pin, home))
            button = None if button_pin is None else stack.enter_context(claim_input(button_pin, home))
            stack.enter_context(every(POLL_SECONDS, poll))
        yield
