"""QR passes held up to the door's camera."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import cv2
import numpy as np

from mgface_edge.camera.feed import Repeat
from mgface_edge.credentials import PassScanned
from mgface_edge.domain import Frame, Image
from mgface_edge.people.credentials import is_pass_code
from mgface_edge.tasks import running

_SCAN_INTERVAL_SECONDS = 0.2
_SETTLE_SECONDS = 2.0
"""Scanning goes on this long after the picture last changed. A pass that is gone for as long may be shown anew."""
_THUMBNAIL = (40, 30)
_CHANGED_LEVELS, _CHANGED_CELLS = 6, 4  # a cell averages 16 pixels, so a sensor's noise stays well below this


def read_passes(image: Image) -> set[str]:
    """From a BGR picture. Other QR codes are ignored."""
    import zxingcpp

    def read(grey: np.ndarray) -> set[str]:
        codes = zxingcpp.read_barcodes(grey, formats=zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCode))
        return {code.text for code in codes if is_pass_code(code.text)}

    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    # A door's camera is focused for faces, so a pass that is held nearer is blurred.
    return read(grey) or read(cv2.addWeighted(grey, 2.5, cv2.GaussianBlur(grey, (9, 9), 2), -1.5, 0))


class PassScanner:
    """Decodes only while the picture changes, and gives a pass once for each time that it is held up."""

    def __init__(self, handle: Callable[[PassScanned], object]) -> None:
        self._handle = handle
        self._newest: Frame | None = None
        self._offered = threading.Event()
        self._thumbnail: Image | None = None
        self._scan_until = -math.inf
        self._missing_since: dict[str, float] = {}
        """The passes that were given. Infinity while one is still in view."""

    def offer(self, frame: Frame | None) -> None:
        """For the main loop: it only keeps a reference."""
        if frame is not None and not isinstance(frame, Repeat):
            self._newest = frame
            self._offered.set()

    def scan(self, frame: Frame) -> None:
        at = frame.captured_at
        if self._has_changed(frame.image):
            self._scan_until = at + _SETTLE_SECONDS
        if at > self._scan_until:
            return
        self._missing_since = {
            code: since for code, since in self._missing_since.items() if at - since < _SETTLE_SECONDS
        }
        found = read_passes(frame.image)
        new = found - self._missing_since.keys()
        for code in self._missing_since.keys() - found:
            if self._missing_since[code] == math.inf:
                self._missing_since[code], self._scan_until = at, at + _SETTLE_SECONDS
        self._missing_since |= dict.fromkeys(found, math.inf)
        for code in sorted(new)[:1]:  # a sheet of codes must not make a flood of decisions
            self._handle(PassScanned(code, at))

    def _has_changed(self, image: Image) -> bool:
        sampled = cv2.resize(image, (_THUMBNAIL[0] * 4, _THUMBNAIL[1] * 4), interpolation=cv2.INTER_NEAREST)
        thumbnail = cv2.resize(cv2.cvtColor(sampled, cv2.COLOR_BGR2GRAY), _THUMBNAIL, interpolation=cv2.INTER_AREA)
        before = self._thumbnail
        if before is not None and np.count_nonzero(cv2.absdiff(thumbnail, before) > _CHANGED_LEVELS) < _CHANGED_CELLS:
            return False
        self._thumbnail = thumbnail
        return True

    def run(self, stopped: threading.Event) -> None:
        while self._offered.wait() and not stopped.is_set():
            self._offered.clear()
            if self._newest:
                self.scan(self._newest)
            if stopped.wait(_SCAN_INTERVAL_SECONDS):
                return

    def wake(self) -> None:
        self._offered.set()


@contextmanager
def scan_passes(handle: Callable[[PassScanned], object]) -> Iterator[PassScanner]:
    scanner = PassScanner(handle)
    with running("passes", scanner.run, wake=scanner.wake):
        yield scanner
