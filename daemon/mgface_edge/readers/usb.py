"""A USB reader that types a card's number and Enter."""

import re
import select
import threading
import time
from contextlib import closing

import evdev
from evdev import ecodes

from mgface_edge.readers.reader import BadgeReader, Feedback

_MAX_KEY_GAP_SECONDS = 0.1  # readers type a key every 5 to 30 ms, and people are slower
_MAX_KEYS = 40
_REMEDY = "Plug it in, and check that this user is in the input group."
_CHARACTERS = {
    **{ecodes.ecodes[f"KEY_{key}"]: key for key in "0123456789ABCDEF"},
    **{ecodes.ecodes[f"KEY_KP{key}"]: key for key in "0123456789"},
    **dict.fromkeys([ecodes.KEY_COMMA, ecodes.KEY_SEMICOLON], ":"),
    **dict.fromkeys([ecodes.KEY_LEFTSHIFT, ecodes.KEY_RIGHTSHIFT, ecodes.KEY_CAPSLOCK, ecodes.KEY_NUMLOCK], ""),
    **dict.fromkeys([ecodes.KEY_ENTER, ecodes.KEY_KPENTER], "\n"),
}


class UsbReader:
    """Grabs the named device, so that no other program sees its numbers. No other device is opened."""

    def __init__(self, reader: BadgeReader) -> None:
        self._reader = reader
        self._typed, self._last_key_at = "", 0.0

    def show(self, feedback: Feedback) -> None:
        """These readers drive their own light."""

    def run(self, stopped: threading.Event) -> None:
        port = self._reader.settings.port or ""
        while not stopped.is_set():
            try:
                with closing(evdev.InputDevice(port)) as device:
                    device.grab()
                    self._typed = ""
                    self._reader.health.note(None)
                    while not stopped.is_set():
                        if select.select([device], [], [], 0.5)[0]:
                            for event in device.read():
                                self._take(event)
            except OSError as error:
                self._reader.health.note(f"{port} can't be used ({error.strerror}). {_REMEDY}")
                stopped.wait(1)

    def _take(self, event: evdev.InputEvent) -> None:
        if event.type == ecodes.EV_SYN and event.code == ecodes.SYN_DROPPED:
            self._typed += "?"
        if event.type != ecodes.EV_KEY or event.value != 1:
            return
        at, key = event.timestamp(), _CHARACTERS.get(event.code, "?")
        if self._typed and at - self._last_key_at > _MAX_KEY_GAP_SECONDS:
            # What follows a short pause is the tail of a number. After a long one, it is a new card.
            self._typed = "?" if at - self._last_key_at < 1 else ""
        self._last_key_at = at
        if key != "\n":
            self._typed = (self._typed + key)[: _MAX_KEYS + 1]
            return
        typed, self._typed = self._typed, ""
        base, digits = (16, "[0-9A-F]+") if self._reader.settings.hexadecimal else (10, "[0-9]+")
        if 4 <= len(typed) <= _MAX_KEYS and re.fullmatch(f"{digits}(:{digits})?", typed):
            badge = ":".join(str(int(part, base)) for part in typed.split(":"))
            self._reader.take_badge(badge, time.monotonic() - max(time.time() - at, 0))
        elif typed:
            self._reader.note_noise(f"keys that are too slow, or no number in base {base}")
