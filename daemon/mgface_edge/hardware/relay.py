"""A relay on a GPIO pin: off at start, and off again whatever becomes of this process."""

import json
import logging
import subprocess
import sys
import threading
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Self

from mgface_edge.errors import UserError
from mgface_edge.hardware import relay_timer
from mgface_edge.hardware.settings import DoorSections
from mgface_edge.tasks import running

log = logging.getLogger(__name__)

RETRY_SECONDS = 2


def claim_relay(config: DoorSections) -> AbstractContextManager["Relay | None"]:
    """The kiosk's own relay, if it has one. Enter this before anything that may fail: a crash may have left it on."""
    lock = config.lock
    if lock.preset != "gpio" or lock.pin is None:
        return nullcontext()
    return Relay(lock.pin, lock.active_low, config.gpio.chip)


class Relay:
    def __init__(self, pin: int, active_low: bool, chip: str | None) -> None:
        wiring = json.dumps({"pin": pin, "chip": chip, "active_low": active_low})
        self._command = [sys.executable, "-P", "-m", relay_timer.__name__, wiring]
        self._replacing = threading.Lock()
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._timer = self._start_timer()
        self._stack.enter_context(running("relay", self._replace_dead_timers, self._stop_timer, RETRY_SECONDS))
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def working(self) -> bool:
        return self._timer.returncode is None

    def pulse(self, seconds: float, deadline: float) -> bool:
        """Stay on for at least `seconds`, unless the monotonic clock passes `deadline` before the pin is reached."""
        assert self._timer.stdin
        try:
            self._timer.stdin.write(relay_timer.PULSE.pack(deadline, seconds))
        except (OSError, ValueError):
            return False
        return True

    def _start_timer(self) -> "subprocess.Popen[bytes]":
        pipe = subprocess.PIPE
        timer = subprocess.Popen(self._command, stdin=pipe, stdout=pipe, bufsize=0, start_new_session=True)
        assert timer.stdout
        with timer.stdout:
            fault = json.loads(timer.stdout.readline() or '["The relay\'s timer did not start", "See its output."]')
        if fault:
            _end(timer)
            raise UserError(*fault)
        return timer

    def _stop_timer(self) -> None:
        with self._replacing:
            _end(self._timer)
            if self._timer.returncode:  # killed, and not yet replaced
                _end(self._start_timer())

    def _replace_dead_timers(self, stopped: threading.Event) -> None:
        """A timer that was killed may have left the relay on. A new one starts by switching it off."""
        while True:
            self._timer.wait()
            with self._replacing:
                if stopped.is_set():
                    return
                _end(self._timer)
                self._timer = self._start_timer()
            log.warning("The relay's timer died and was replaced; the relay is off.")


def _end(timer: "subprocess.Popen[bytes]") -> None:
    assert timer.stdin
    timer.stdin.close()
    timer.wait()
