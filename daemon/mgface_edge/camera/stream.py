"""A network camera: RTSP or HTTP MJPEG, with or without TLS."""

import math
import os
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import SplitResult, quote, urlsplit

import cv2

from mgface_edge.camera.capture import FFMPEG_OPTIONS, Capture
from mgface_edge.camera.settings import CameraSettings
from mgface_edge.camera.source import KEY_FRAME_SECONDS, CameraLost
from mgface_edge.domain import Image
from mgface_edge.errors import UserError
from mgface_edge.files import read_small_text

_LATE_SECONDS = 1.0
_CATCH_UP_SECONDS = 2.0
_SHORTEST_INTERVAL_SECONDS = 1 / 60
_CLOCK_DRIFT = 0.001  # seconds a second; a camera's crystal is good to a tenth of this
_TLS_PORTS = {"rtsps": 322, "https": 443}
# By default FFmpeg studies the first 20 frames or 5 s, and then hands them over as if they were new.
_NO_PROBING = "probesize;32|fpsprobesize;0|analyzeduration;1"
_RTSP_OPTIONS = f"{_NO_PROBING}|rtsp_flags;prefer_tcp|allowed_media_types;video"
# No other format, since HLS and the like run seconds late. MJPEG has no timestamps, so a small buffer bounds its lag.
_MJPEG_OPTIONS = f"{_NO_PROBING}|format_whitelist;mpjpeg|input_format;mpjpeg|recv_buffer_size;131072"


class Stream(Capture):
    """Opening ends with the first picture, so it may wait for a key frame."""

    def __init__(self, settings: CameraSettings) -> None:
        url = _with_password(urlsplit(settings.source), settings.password_file)
        self._has_timestamps = url.scheme.startswith("rtsp")
        options = _RTSP_OPTIONS if self._has_timestamps else _MJPEG_OPTIONS
        remedy = "Check the address, the login and the network" + (
            "." if self._has_timestamps else ", and that it is MJPEG."
        )
        failure = UserError(f"Cannot open the stream at {url.hostname}", remedy)
        no_picture = UserError(
            f"The stream at {url.hostname} gave no picture in {KEY_FRAME_SECONDS} s",
            "Set the camera to H.264, H.265 or MJPEG, with a key frame at least every 10 s.",
        )
        with ExitStack() as stack:
            if url.scheme in _TLS_PORTS:
                url = _through_tunnel(url, settings.certificate_file, stack, failure)
                options += "|rtsp_transport;tcp"
            os.environ[FFMPEG_OPTIONS] = options
            os.environ["OPENCV_FFMPEG_DECODE_ATTEMPTS"] = "4096"  # the frames before a key frame count as failures
            timeouts = dict.fromkeys(
                (cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, cv2.CAP_PROP_READ_TIMEOUT_MSEC), 1000 * KEY_FRAME_SECONDS
            )
            # Each further decoding thread holds back one frame.
            super().__init__(url.geturl(), cv2.CAP_FFMPEG, timeouts | {cv2.CAP_PROP_N_THREADS: 1}, failure)
            stack.callback(self._capture.release)
            if not self._capture.grab():
                raise no_picture
            self._stack = stack.pop_all()
        self._skip_backlog()
        self._least_delay, self._last_arrival = math.inf, time.monotonic()

    def read(self) -> Image | None:
        """A picture is dated by its arrival, so one that is behind the stream's own timestamps is skipped."""
        late_since = math.inf
        while self._capture.grab():
            if not self._is_late():
                return self._retrieve()
            late_since = min(late_since, self._last_arrival)
            if self._last_arrival - late_since > _CATCH_UP_SECONDS:
                break
            if not self._has_timestamps and self._skip_backlog():
                self._last_arrival = time.monotonic()
                return self._retrieve()
        raise CameraLost

    def close(self) -> None:
        self._stack.close()

    def _skip_backlog(self) -> bool:
        """Until two pictures in a row had to be waited for. Those that queued up come at once."""
        give_up_at, awaited = time.monotonic() + _CATCH_UP_SECONDS, 0
        while (began := time.monotonic()) < give_up_at:
            position, worked = self._position_seconds, time.thread_time()
            if not self._capture.grab():
                break
            waited = time.monotonic() - began - (time.thread_time() - worked)
            interval = self._position_seconds - position if self._has_timestamps else _SHORTEST_INTERVAL_SECONDS
            awaited = awaited + 1 if 0 < interval < 2 * waited else 0
            if awaited == 2:  # one wait may be a busy CPU's
                return True
        return False

    def _is_late(self) -> bool:
        now = time.monotonic()
        gap, self._last_arrival = now - self._last_arrival, now
        if not self._has_timestamps:
            return gap > _LATE_SECONDS
        delay = now - self._position_seconds
        self._least_delay = min(delay, self._least_delay + _CLOCK_DRIFT * gap)
        return delay - self._least_delay > _LATE_SECONDS


def _through_tunnel(url: SplitResult, certificate: Path | None, stack: ExitStack, failure: UserError) -> SplitResult:
    from mgface_edge.camera.tls import tls_tunnel

    try:
        port = stack.enter_context(tls_tunnel(str(url.hostname), url.port or _TLS_PORTS[url.scheme], certificate))
    except OSError as error:
        raise UserError(f"{failure.cause} ({error})", failure.remedy) from None
    login, at, _ = url.netloc.rpartition("@")
    query = url.query.removesuffix("enableSrtp").rstrip("&")  # UniFi's flag for a second encryption inside TLS
    return url._replace(scheme=url.scheme[:-1], netloc=f"{login}{at}127.0.0.1:{port}", query=query)


def _with_password(url: SplitResult, password_file: Path | None) -> SplitResult:
    if password_file is None:
        return url
    password = read_small_text(password_file, "Check camera.password_file and its owner.").partition("\n")[0]
    return url._replace(netloc=f"{url.username}:{quote(password, safe='')}@{url.netloc.rpartition('@')[2]}")
