"""What both ends of an OSDP line need: the serial port and the key."""

import errno
import math
import os
import re
import select
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import osdp
import serial

from mgface_edge.errors import UsageError, UserError
from mgface_edge.files import read_small_text, write_private
from mgface_edge.hardware.panel_settings import DeviceSettings

QUIET = osdp.LogLevel.Emergency
"""Faults are reported by their state, not by each packet."""
_SERVICE_SECONDS = 0.02  # OSDP wants each end serviced at least every 50 ms
_GATHER_SECONDS = 0.002  # the library reads only while it awaits a packet, so stray bytes would make a loop spin
_REOPEN_SECONDS = 1.0
_WELL_KNOWN_KEYS = (bytes(range(0x30, 0x40)), bytes(16))


class SerialPort(osdp.Channel):
    """Never raises or blocks, since libosdp calls it from C. It opens again by itself after an unplugging."""

    def __init__(self, settings: DeviceSettings) -> None:
        self.problem: str | None = None
        self._settings = settings
        self._serial: serial.Serial | None = None
        self._reopen_at = -math.inf

    def wait(self) -> None:
        """Returns when bytes arrive, or when the library is due to be serviced."""
        if not self._serial and time.monotonic() >= self._reopen_at:
            with self._guarded():
                self._serial = serial.Serial(self._settings.port, self._settings.baud, timeout=0, exclusive=True)
                self.problem = None
        time.sleep(_GATHER_SECONDS)
        select.select([self._serial] if self._serial else [], [], [], _SERVICE_SECONDS)

    def wait_or_raise(self) -> None:
        """For a command, which should not wait for a port."""
        self.wait()
        if self.problem:
            raise UserError(self.problem, "Stop the daemon first, if it runs.")

    def read(self, max_bytes: int) -> bytes:
        with self._guarded():
            return self._serial.read(max_bytes) if self._serial else b""
        return b""

    def write(self, buf: bytes) -> int:
        """What can't go now is dropped, as on a broken line: it must not go later."""
        with self._guarded():
            if self._serial:
                os.write(self._serial.fileno(), buf)
        return len(buf)

    def flush(self) -> None:
        with self._guarded():
            if self._serial:
                self._serial.reset_input_buffer()

    def close(self) -> None:
        if self._serial:
            self._serial.close()
        self._serial = None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (OSError, termios.error) as error:
            self.close()
            self._reopen_at = time.monotonic() + _REOPEN_SECONDS
            number = getattr(error, "errno", None)
            why = "another program holds it" if number == errno.EAGAIN else os.strerror(number or errno.EIO)
            self.problem = (
                f"{self._settings.port} can't be used ({why}). "
                "Check the adapter and the port's name, and that this user is in the dialout group."
            )


def device_info(settings: DeviceSettings, port: SerialPort) -> osdp.PDInfo:
    key = read_key(settings.key_file) if settings.key_file else None
    flags = [osdp.LibFlag.EnforceSecure] if key else []
    return osdp.PDInfo(settings.address, port, key, flags=flags, baud_rate=settings.baud)


def read_key(path: Path) -> bytes:
    remedy = "`mgface-edge readers install-key` or `mgface-edge panel key` makes one."
    digits = re.sub(r"[\s:]", "", read_small_text(path, remedy))
    if not re.fullmatch(r"[0-9a-fA-F]{32}", digits):
        raise UsageError(f"{path} does not hold 32 hex digits", f"Correct it, or delete it: {remedy}")
    if bytes.fromhex(digits) in _WELL_KNOWN_KEYS:
        raise UsageError(f"{path} holds a default key, which everyone knows", f"Delete it: {remedy}")
    return bytes.fromhex(digits)


def save_key(path: Path, key: bytes, *, replace: bool) -> None:
    write_private(path, f"{key.hex()}\n".encode(), replace=replace)
