"""The newest frame of a camera that may block, freeze or be unplugged."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import numpy as np

from mgface_edge.camera.choose import open_source, with_stable_name
from mgface_edge.camera.exposure import FaceExposure
from mgface_edge.camera.framing import reframe
from mgface_edge.camera.picamera import PiCamera
from mgface_edge.camera.settings import CameraSettings
from mgface_edge.camera.source import KEY_FRAME_SECONDS, CameraLost, CameraSource
from mgface_edge.domain import Floats, Frame, Image
from mgface_edge.errors import UsageError, UserError
from mgface_edge.faults import Fault

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.25
_SILENT_SECONDS = 3.0
_FROZEN_SECONDS = 5.0
_REOPEN_SECONDS = 1.0
_OPEN_SECONDS = 15.0
_MOST_STUCK_READERS = 8  # a stream's ends by itself, after KEY_FRAME_SECONDS


@dataclass(frozen=True, eq=False)
class Repeat(Frame):
    """The same bytes as the frame before. No sensor does that, so it shows that time passed and nothing else."""


class Feed:
    """Yields the newest frame, or None when none came for a moment. It ends with a file, or on `stop`.

    A thread reads the camera, so that frames never queue behind slow work and a blocked read blocks nothing else.
    """

    def __init__(
        self,
        settings: CameraSettings,
        open_camera: Callable[[], CameraSource],
        now: Callable[[], float] = time.monotonic,
    ) -> None:
        self.fault: Fault | None = None
        self._settings = settings
        self._open_camera = open_camera
        self._now = now
        self._arrival = threading.Condition()
        self._newest: Frame | None = None
        self._changed_at = self._opened_at = now()
        self._readers: list[threading.Thread] = []
        self._opened, self._wanted = threading.Event(), threading.Event()
        self._refusal: UserError | None = None
        self._ended = self._stopped = self._opening_stream = False
        self._exposure = FaceExposure()
        # A stream starts at a key frame, and may send a still scene unchanged from one to the next.
        self._key_frame_seconds = KEY_FRAME_SECONDS if settings.is_stream else 0

    def open(self, patient: bool = False) -> None:
        """Raises UserError if there is no such camera, unless `patient`. After a later fault it is reopened."""
        self._start_reader()
        if not self._opened.wait(_OPEN_SECONDS + (0 if patient else 2 * self._key_frame_seconds)):
            if patient and self._settings.is_stream:
                self._opened.set()
                return
            raise UserError("The camera does not answer", "Unplug it and plug it in again, or restart the board.")
        if not self._refusal:
            return
        if not patient or self._settings.is_file or isinstance(self._refusal, UsageError):
            raise self._refusal
        log.warning("%s Waiting for the camera.", self._refusal)
        self.fault, self._changed_at = Fault.CAMERA_SILENT, -math.inf
        self._start_reader()

    def __iter__(self) -> Iterator[Frame | None]:
        if self._newest is None and not self.fault:
            self._changed_at = self._opened_at = self._now()
        self._wanted.set()
        given: Frame | None = None
        while not self._stopped:
            with self._arrival:
                if self._newest is given and not self._ended:
                    self._arrival.wait(_TICK_SECONDS)
                frame, changed_at, ended = self._newest, self._changed_at, self._ended
            self._check_health()
            if frame is given or frame is None:
                if ended:
                    return
                yield None
                continue
            repeated = given is not None and frame.image is given.image
            given = frame
            yield Repeat(frame.image, frame.captured_at) if repeated else Frame(frame.image, changed_at)

    def faults(self) -> list[Fault]:
        return [self.fault] if self.fault else []

    def expose_for(self, image: Image, box: Floats) -> None:
        """`box` is the face's in `image`: left, top, width, height. Only a Pi camera can follow."""
        self._exposure.meter(image, box, self._now())

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._stopped = True

    def close(self) -> None:
        self.stop()
        self._wanted.set()
        self._readers[-1].join(_SILENT_SECONDS)

    def next_picture(self) -> Image:
        """For other threads: the first new picture from now on."""
        asked_at = self._now()
        with self._arrival:
            if not self._arrival.wait_for(lambda: self._newest and self._changed_at > asked_at, _SILENT_SECONDS):
                raise UserError("The daemon's camera gives no picture", "Check the camera and its cable.")
            assert self._newest
            return self._newest.image

    def _check_health(self) -> None:
        now, newest = self._now(), self._newest
        unchanged_seconds = now - self._changed_at - self._key_frame_seconds
        fault = None
        if now - (newest.captured_at if newest else self._changed_at) > _SILENT_SECONDS:
            fault = Fault.CAMERA_SILENT
        elif newest and unchanged_seconds > _FROZEN_SECONDS and np.ptp(newest.image[::16, ::16]) > 0:
            fault = Fault.CAMERA_FROZEN  # an unlit doorway is all black, and that is no fault
        if fault and not self.fault:
            log.warning("The camera gives no new picture, so nobody is recognised. Check the camera and its cable.")
        elif self.fault and not fault:
            log.info("The camera works again.")
        self.fault = fault
        if fault and not (self._settings.is_file or self._opening_stream) and now - self._opened_at > _FROZEN_SECONDS:
            self._start_reader()

    def _start_reader(self) -> None:
        """Not a supervised task, since a blocked read can't be ended: its thread is left behind and replaced."""
        stuck = [reader for reader in self._readers if reader.is_alive()]
        # One that was left behind a round ago still holds a local camera, so no later one could open it.
        holds_the_camera = not self._settings.is_stream and any(reader in stuck for reader in self._readers[:-1])
        if holds_the_camera or len(stuck) > _MOST_STUCK_READERS:
            raise UserError("The camera's driver hangs", "Restart the daemon, as systemd does; then check the cable.")
        self._opened_at = self._now()
        self._readers = [*stuck, threading.Thread(target=self._keep_reading, name="camera", daemon=True)]
        self._readers[-1].start()

    def _is_the_reader(self) -> bool:
        return threading.current_thread() is self._readers[-1] and not self._stopped

    def _keep_reading(self) -> None:
        while self._is_the_reader():
            try:
                with closing(self._open_source()) as source:
                    self._opened.set()
                    if self._settings.is_file:  # a camera is read at once, or old frames would pile up in it
                        self._wanted.wait()
                    self._read(source)
                    return
            except UserError as refusal:
                if not self._opened.is_set():
                    self._refusal = refusal
                    self._opened.set()
                    return
                if self._refusal is None or refusal.cause != self._refusal.cause:
                    log.warning("%s", refusal)  # a new certificate or password, say
                self._refusal = refusal
            except CameraLost:
                pass
            time.sleep(_REOPEN_SECONDS)

    def _open_source(self) -> CameraSource:
        """A stream's opening is slow, but times out by itself, so nothing replaces its reader meanwhile."""
        if not self._settings.is_stream:
            return self._open_camera()
        self._opening_stream = True
        try:
            return self._open_camera()
        finally:
            self._opened_at, self._opening_stream = self._now(), False

    def _read(self, source: CameraSource) -> None:
        while self._is_the_reader():
            if isinstance(source, PiCamera):
                source.compensate(self._exposure.stops(self._now()))
            image = source.read()
            captured_at = self._now()
            image = None if image is None else reframe(image, self._settings)
            with self._arrival:
                if not self._is_the_reader():
                    return
                self._arrival.notify_all()
                if image is None:
                    self._ended = True
                    return
                if self._newest and _same(image, self._newest.image):
                    image = self._newest.image
                else:
                    self._changed_at = captured_at
                self._newest = Frame(image, captured_at)


def _same(image: Image, other: Image) -> bool:
    return np.array_equal(image[::32], other[::32]) and np.array_equal(image, other)


@contextmanager
def open_feed(settings: CameraSettings, patient: bool = False) -> Iterator[Feed]:
    settings = with_stable_name(settings)
    with closing(Feed(settings, lambda: open_source(settings))) as feed:
        feed.open(patient)
        yield feed
