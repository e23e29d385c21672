"""What all readers share: turning cards and keys into credentials, and noting damaged data."""

import logging
import math
import threading
import time
from collections.abc import Callable
from enum import Enum, auto
from typing import Protocol

from mgface_edge.credentials import BadgeRead, PinEntered
from mgface_edge.events import Alarm
from mgface_edge.faults import Fault
from mgface_edge.hardware.cards import decode_card
from mgface_edge.hardware.panel import DeviceHealth
from mgface_edge.readers.settings import ReaderSettings

log = logging.getLogger(__name__)

Handler = Callable[[BadgeRead | PinEntered | Alarm], object]
NOISE_SHOWN_SECONDS = 30.0
KEY_TIMEOUT_SECONDS = 5.0
MAX_PIN_DIGITS = 32


class Feedback(Enum):
    """What the light and the beeper say."""

    GRANTED = auto()
    REFUSED = auto()
    MORE_NEEDED = auto()


class ReaderDriver(Protocol):
    def run(self, stopped: threading.Event) -> None: ...

    def show(self, feedback: Feedback) -> None:
        """Called from another thread."""


class BadgeReader:
    """Its driver's thread calls the methods that take data."""

    def __init__(self, number: int, settings: ReaderSettings, handle: Handler) -> None:
        self.settings = settings
        self.health = DeviceHealth(f"Reader {number} ({settings.protocol})")
        self.handle = handle
        self.tampered = False
        self._noise: tuple[float, str] = (-math.inf, "")
        self._digits, self._last_key_at = "", -math.inf

    @property
    def noise(self) -> str | None:
        """What arrived damaged lately, if nothing good has come since."""
        at, what = self._noise
        return what if time.monotonic() - at < NOISE_SHOWN_SECONDS else None

    def faults(self) -> list[Fault]:
        return [Fault.READER_OFFLINE] * self.health.faulty + [Fault.READER_NOISE] * bool(self.noise)

    def take_card(self, bits: str, at: float) -> None:
        formats = self.settings.formats
        if badge := decode_card(bits, formats, self.settings.raw_bits):
            self.take_badge(badge, at)
        else:
            self.note_noise(f"{len(bits)} bits, which are no valid card of format {' or '.join(formats)}")

    def take_badge(self, badge: str, at: float) -> None:
        self._noise, self._digits = (-math.inf, ""), ""
        self.handle(BadgeRead(badge, at))

    def take_key(self, key: str, at: float) -> None:
        """`#` ends a PIN. Any other key that is no digit starts it again."""
        digits = self._digits if at - self._last_key_at <= KEY_TIMEOUT_SECONDS else ""
        self._digits = (digits + key)[:MAX_PIN_DIGITS] if key in "0123456789" else ""
        self._last_key_at = at
        if key == "#" and digits:
            self.handle(PinEntered(digits, at))

    def note_noise(self, what: str) -> None:
        """`what` must not hold the data, which may be most of a badge number."""
        if not self.noise:
            log.warning("%s sent %s. %s", self.health.name, what, Fault.READER_NOISE.remedy)
        self._noise = time.monotonic(), what
