"""The door's inputs: contact, exit button, REX, fire input, tamper switch and bell.

REX and the fire input drive the relay from here, so neither a lockdown nor a lost broker stands in their way.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from mgface_edge.errors import UsageError
from mgface_edge.events import Alarm, BellRang, ContactChanged, Event, ExitRequested
from mgface_edge.hardware.contact import Contact, Switch
from mgface_edge.hardware.pins import POLL_SECONDS, InputPins
from mgface_edge.hardware.relay import Relay
from mgface_edge.hardware.settings import DoorSections
from mgface_edge.tasks import every
from mgface_edge.throttle import Throttle

BUTTON_SETTLE_SECONDS = 0.04
FIRE_PULSE_SECONDS = 3.0
"""The fire input holds the relay on by overlapping pulses, so it still goes off if this process dies."""
_FIRE_RENEW_SECONDS = 0.5
_BELL_SECONDS = 2.0


class DoorInputs:
    """Times are passed in, from the monotonic clock. `release(seconds)` pulses the relay."""

    def __init__(
        self,
        config: DoorSections,
        contact: Contact,
        release: Callable[[float], bool],
        publish: Callable[[Event], object],
    ) -> None:
        self._wiring, self._pulse_seconds = config.doorway, config.door.pulse_seconds
        self._contact, self._pulse, self._publish = contact, release, publish
        self._rex, self._bell = Switch(BUTTON_SETTLE_SECONDS), Switch(BUTTON_SETTLE_SECONDS)
        self._fire, self._tamper = Switch(), Switch()
        self._rings = Throttle(1, _BELL_SECONDS)
        self._fire_renewed_at = -math.inf

    def observe(self, now: float, grounded: set[int]) -> None:
        wiring, active = self._wiring, partial(self._wiring.is_active, grounded=grounded)
        if self._rex.pressed(now, active("rex")) and self._release(now, self._pulse_seconds):
            self._publish(ExitRequested())
        if self._bell.pressed(now, active("bell")) and self._rings.allows():
            self._publish(BellRang())
        for name, switch, pin in (("fire", self._fire, wiring.fire_pin), ("tamper", self._tamper, wiring.tamper_pin)):
            if pin is not None and switch.changed(now, active(name)):
                self._publish(Alarm(name, bool(switch.active)))
        if wiring.contact_pin is not None:
            self._observe_contact(now, not active("contact"), active("exit_button"))

    def keep_fire_release(self, now: float) -> None:
        """Goes on while the pins can't be read."""
        due = self._fire.active and now - self._fire_renewed_at >= _FIRE_RENEW_SECONDS
        if due and self._release(now, FIRE_PULSE_SECONDS):
            self._fire_renewed_at = now

    def _observe_contact(self, now: float, reads_open: bool, exit_pressed: bool) -> None:
        contact, was_open = self._contact, self._contact.is_open
        contact.observe(now, reads_open, exit_pressed)
        if contact.is_open != was_open:
            self._publish(ContactChanged(bool(contact.is_open)))
        self._publish(Alarm("forced_open", contact.forced_open))
        self._publish(Alarm("held_open", contact.held_open))

    def _release(self, now: float, seconds: float) -> bool:
        if released := self._pulse(seconds):
            self._contact.released(now + seconds)
        return released


@contextmanager
def watch_inputs(
    config: DoorSections, contact: Contact, relay: Relay | None, publish: Callable[[Event], object]
) -> Iterator[None]:
    """A read that fails raises the alarm `input_fault` and leaves the others as they were, until one works again."""
    if not (pins := config.doorway.pins):
        yield
        return
    if config.doorway.unlocks and not relay:
        remedy = 'Set lock.preset = "gpio", or give this config to `mgface-edge lock`.'
        raise UsageError("doorway.rex_pin and doorway.fire_pin need a relay on this board", remedy)

    def release(seconds: float) -> bool:
        return relay is not None and relay.pulse(seconds, time.monotonic() + config.door.unlock_lifetime_seconds)

    def poll() -> None:
        try:
            inputs.observe(time.monotonic(), lines.grounded())
        except OSError:
            publish(Alarm("input_fault", True))
            raise
        finally:
            inputs.keep_fire_release(time.monotonic())
        publish(Alarm("input_fault", False))

    inputs = DoorInputs(config, contact, release, publish)
    with InputPins(pins, config.gpio.chip) as lines, every(POLL_SECONDS, poll, "door inputs"):
        yield
