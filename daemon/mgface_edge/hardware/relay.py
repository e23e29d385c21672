"""A relay on a GPIO pin: off at start, and off again whatever becomes of this process."""

import json
import logging
import subprocess
import sys
import threading
from pathlib import Path
from typing import Self

from mgface_edge.errors import UserError
from mgface_edge.hardware import relay_timer

log = logging.getLogger(__name__)

RETRY_SECONDS = 5


class Relay:
    def __init__(self, pin: int, active_low: bool, home: Path) -> None:
        self._command = [sys.executable, "-P", "-m", relay_timer.__name__, json.dumps([pin, str(home), active_low])]
        self._closed = threading.Event()
        self._replacing = threading.Lock()
        self._minder = threading.Thread(target=self._replace_a_dead_timer, name="relay", daemon=True)

    def __enter__(self) -> Self:
        self._timer = self._start_timer()
        self._minder.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._replacing:
            self._closed.set()
            self._release(self._timer)
        self._minder.join()

    @property
    def working(self) -> bool:
        return self._timer.returncode is None

    def pulse(self, seconds: float, deadline: float) -> bool:
        """Switch on for `seconds`, unless the monotonic clock has passed `deadline` by the time the pin is reached."""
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
            self._release(timer)
            raise UserError(*fault)
        return timer

    def _replace_a_dead_timer(self) -> None:
        """A timer that was killed may have left the relay on. A new one starts by switching it off."""
        while True:
            self._timer.wait()
            try:
                with self._replacing:
                    if self._closed.is_set():
                        return
                    self._release(self._timer)
                    self._timer = self._start_timer()
                log.warning("The relay's timer died and was replaced; the relay is off.")
            except UserError as error:
                log.error("%s", error)
                self._closed.wait(RETRY_SECONDS)

    @staticmethod
    def _release(timer: "subprocess.Popen[bytes]") -> None:
        assert timer.stdin
        timer.stdin.close()
        timer.wait()
