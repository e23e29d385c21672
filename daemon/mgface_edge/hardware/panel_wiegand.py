"""Wiegand out: cards as pulses on two GPIO lines."""

import threading
import time
from contextlib import ExitStack

from mgface_edge.errors import UserError
from mgface_edge.hardware.panel import OutgoingCard, PanelAnswer, PanelOutput
from mgface_edge.hardware.panel_settings import PanelSettings
from mgface_edge.hardware.pins import POLL_SECONDS, InputPins, OutputPin

_PULSE_SECONDS = 50e-6
_BIT_SECONDS = 0.002
_MAX_BIT_SECONDS = 0.02  # after a longer pause a panel takes the card to have ended
_FRAME_GAP_SECONDS = 0.1


class WiegandPanel(PanelOutput):
    """The wires tell nothing of the panel, so it counts as online while the pins work."""

    def __init__(self, settings: PanelSettings, chip: str | None) -> None:
        super().__init__(settings)
        self._chip = chip
        self._lines: list[OutputPin] = []
        self._light: InputPins | None = None

    def run(self, stopped: threading.Event) -> None:
        settings = self.settings
        while not stopped.is_set():
            try:
                with ExitStack() as stack:
                    self._lines = [
                        stack.enter_context(OutputPin(pin, self._chip, active_low=settings.active_low))
                        for pin in settings.data_pins
                    ]
                    if settings.led_pin is not None:
                        self._light = stack.enter_context(InputPins([settings.led_pin], self._chip))
                    self.health.note(None)
                    while not stopped.is_set():
                        self._send_next(timeout=0.25)
            except (UserError, OSError) as error:
                self.health.note(str(error))
                self.drop_waiting()
                stopped.wait(1)

    def _deliver(self, card: OutgoingCard) -> PanelAnswer:
        was_green = self._is_green()  # then it is no answer to this card
        while not self._clock_out(card):
            time.sleep(_FRAME_GAP_SECONDS)
            if time.monotonic() >= card.deadline:
                return "not_delivered"
        sent_at = time.monotonic()
        time.sleep(_FRAME_GAP_SECONDS)
        while self._light and not was_green and self._awaits_answer(card, sent_at):
            if self._is_green():
                return "panel_granted"
            time.sleep(POLL_SECONDS)
        return "delivered"

    def _clock_out(self, card: OutgoingCard) -> bool:
        """False if it broke off, for the deadline or a pause. A panel discards the part that it got."""
        last_at = time.monotonic()
        if last_at + len(card.bits) * _BIT_SECONDS >= card.deadline:
            return False
        for bit in card.bits:
            time.sleep(_BIT_SECONDS)
            now, line = time.monotonic(), self._lines[int(bit)]
            if now - last_at > _MAX_BIT_SECONDS or now >= card.deadline:
                return False
            last_at = now
            line.on()
            pulse_ends = time.monotonic() + _PULSE_SECONDS
            while time.monotonic() < pulse_ends:  # a sleep would hand the interpreter to another thread
                pass
            line.off()
        return True

    def _is_green(self) -> bool:
        return self._light is not None and bool(self._light.grounded())
