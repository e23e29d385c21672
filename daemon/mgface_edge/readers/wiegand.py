"""A Wiegand reader or keypad on two GPIO lines."""

import math
import threading
import time
from contextlib import ExitStack

from mgface_edge.errors import UserError
from mgface_edge.hardware.cards import MAX_RAW_BITS
from mgface_edge.hardware.pins import Edge, InputPins, OutputPin
from mgface_edge.readers.reader import BadgeReader, Feedback

FRAME_GAP_SECONDS = 0.025
"""Wiegand's bits are 0.2 to 20 ms apart."""
_MIN_BIT_GAP_SECONDS = 0.0001
_IDLE_SECONDS = 0.05
_LINES_LOW_SECONDS = 1.0
_KEYS = "0123456789*#"
# A character lasts a tenth of a second: the light's, then the beeper's.
_PATTERNS = {
    Feedback.GRANTED: ("#" * 30, "##"),
    Feedback.REFUSED: ("", "#.#.#"),
    Feedback.MORE_NEEDED: ("##..." * 30, ""),
}


class WiegandDecoder:
    """Splits edges into frames by the kernel's timestamps, so a busy CPU changes nothing."""

    def __init__(self, reader: BadgeReader) -> None:
        self._reader = reader
        self._bits, self._damaged, self._last_at = "", False, -math.inf

    @property
    def in_frame(self) -> bool:
        return bool(self._bits)

    def take(self, edge: Edge) -> None:
        self.note_silence(edge.at)
        too_many = len(self._bits) > MAX_RAW_BITS
        self._damaged |= too_many or edge.at - self._last_at < _MIN_BIT_GAP_SECONDS
        self._bits += "" if too_many else str(int(edge.pin == self._reader.settings.d1_pin))
        self._last_at = edge.at
        if too_many:  # endless noise never ends a frame
            self._reader.note_noise("pulses without end")

    def note_silence(self, until: float) -> None:
        if not self._bits or until - self._last_at <= FRAME_GAP_SECONDS:
            return
        bits, damaged, self._bits, self._damaged = self._bits, self._damaged, "", False
        if damaged:
            self._reader.note_noise("pulses that are too close together")
        elif key := _key_in(bits):
            self._reader.take_key(key, self._last_at)
        else:
            self._reader.take_card(bits, self._last_at)


def _key_in(bits: str) -> str | None:
    """A key is 4 bits, or 8 with its complement first."""
    check, value = divmod(int(bits, 2), 16)
    is_key = len(bits) == 4 or (len(bits) == 8 and check ^ value == 15)
    return _KEYS[value] if is_key and value < len(_KEYS) else None


class WiegandReader:
    def __init__(self, reader: BadgeReader, chip: str | None) -> None:
        self._reader, self._chip = reader, chip
        self._showing = ("", ""), 0.0

    def show(self, feedback: Feedback) -> None:
        self._showing = _PATTERNS[feedback], time.monotonic()

    def run(self, stopped: threading.Event) -> None:
        while not stopped.is_set():
            try:
                with ExitStack() as stack:
                    self._listen(stack, stopped)
            except (UserError, OSError) as error:
                self._reader.health.note(str(error))
                stopped.wait(1)

    def _listen(self, stack: ExitStack, stopped: threading.Event) -> None:
        settings, decoder = self._reader.settings, WiegandDecoder(self._reader)
        # A reader holds its idle lines high. They are pulled down here, so a pulled cable shows.
        lines = stack.enter_context(InputPins(settings.data_pins, self._chip, edges=True, pull_up=False))
        outputs, lit = {}, [False, False]
        for index, pin in enumerate((settings.led_pin, settings.beeper_pin)):
            if pin is not None:
                outputs[index] = stack.enter_context(OutputPin(pin, self._chip, active_low=settings.active_low))
                stack.callback(outputs[index].off)
        high_at = -math.inf
        while not stopped.is_set():
            wait_seconds = FRAME_GAP_SECONDS / 4 if decoder.in_frame else _IDLE_SECONDS
            quiet_until = time.monotonic() + wait_seconds
            edges = lines.falling_edges(wait_seconds)
            for edge in edges:
                decoder.take(edge)
            if not edges:
                decoder.note_silence(quiet_until)
            now = time.monotonic()
            if not lines.grounded():
                high_at = now
            problem = "A data line stays low. Check its cable and its power."
            self._reader.health.note(problem if now - high_at > _LINES_LOW_SECONDS else None)
            patterns, since = self._showing
            step = int((time.monotonic() - since) * 10)
            for index, output in outputs.items():
                if (on := patterns[index][step : step + 1] == "#") != lit[index]:
                    output.on() if on else output.off()
                    lit[index] = on
