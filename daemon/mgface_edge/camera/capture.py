"""The cameras that OpenCV reads: USB, RTSP and video files."""

import os
import time
from pathlib import Path
from urllib.parse import quote, urlsplit

import cv2

from mgface_edge.camera.settings import CameraSettings
from mgface_edge.camera.source import CameraLost
from mgface_edge.domain import Image
from mgface_edge.errors import UsageError, UserError

_STREAM_TIMEOUT_MS = 3000
_STREAM_LAG_SECONDS = 1.0
_CLOCK_DRIFT = 0.001  # seconds a second; a camera's crystal is good to a tenth of this


class _Capture:
    def __init__(self, target: str | int, backend: int, options: list[int], failure: UserError) -> None:
        # OpenCV and FFmpeg would print a stream's address, password included.
        os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        self._capture = cv2.VideoCapture(target, backend, options)
        if not self._capture.isOpened():
            raise failure

    def read(self) -> Image | None:
        delivered, image = self._capture.read()
        if not delivered:
            raise CameraLost
        return image

    def close(self) -> None:
        self._capture.release()

    @property
    def _position_seconds(self) -> float:
        return self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000


class UsbCamera(_Capture):
    def __init__(self, device: str, settings: CameraSettings) -> None:
        failure = UserError(
            f"Cannot open the camera {device}",
            "Check that it is plugged in, that nothing else uses it and that this user is in the group `video`, "
            "or name another with --source.",
        )
        os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", "3")  # seconds that a read may block
        super().__init__(device, cv2.CAP_V4L2, [], failure)
        self._capture.set(cv2.CAP_PROP_FRAME_WIDTH, settings.width)
        self._capture.set(cv2.CAP_PROP_FRAME_HEIGHT, settings.height)
        self._capture.set(cv2.CAP_PROP_FPS, settings.fps)


class Stream(_Capture):
    def __init__(self, address: str, password_file: Path | None) -> None:
        failure = UserError(
            f"Cannot open the stream at {urlsplit(address).hostname}",
            "Check the address, the login and the network.",
        )
        timeouts = [
            cv2.CAP_PROP_OPEN_TIMEOUT_MSEC,
            _STREAM_TIMEOUT_MS,
            cv2.CAP_PROP_READ_TIMEOUT_MSEC,
            _STREAM_TIMEOUT_MS,
        ]
        super().__init__(_with_password(address, password_file), cv2.CAP_FFMPEG, timeouts, failure)
        self._least_delay = float("inf")
        self._last_arrival = time.monotonic()

    def read(self) -> Image | None:
        """A picture is dated by its arrival, so a stream that has fallen behind its own timestamps counts as lost."""
        image = super().read()
        now = time.monotonic()
        delay = now - self._position_seconds
        self._least_delay = min(delay, self._least_delay + _CLOCK_DRIFT * (now - self._last_arrival))
        self._last_arrival = now
        if delay - self._least_delay > _STREAM_LAG_SECONDS:
            raise CameraLost
        return image


class VideoFile(_Capture):
    """Plays at its own rate, from the first read."""

    def __init__(self, path: Path) -> None:
        if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
            raise UserError(
                f"There is no video file {path}",
                "Name a file, `picamera`, a USB camera such as /dev/video0, or an rtsp:// address.",
            )
        failure = UserError(f"Cannot play {path}", "Name a whole, readable video file, such as an MP4.")
        # OpenCV crashes on a name that is not UTF-8, and FFmpeg reads a colon in one as a protocol.
        try:
            with path.open("rb") as file:
                plain_name = f"/proc/self/fd/{file.fileno()}"
                if cv2.haveImageReader(plain_name) and path.suffix.lower() not in (".mjpeg", ".mjpg"):
                    raise UserError(f"{path} is a photo", "Name a video, or try the photo with `mgface-edge identify`.")
                super().__init__(plain_name, cv2.CAP_FFMPEG, [], failure)
        except OSError:
            raise failure from None
        delivered, self._first = self._capture.read()
        if not delivered:
            raise failure
        self._due_at: float | None = None
        self._frame_seconds = 1 / max(self._capture.get(cv2.CAP_PROP_FPS), 1)

    def read(self) -> Image | None:
        if self._due_at is None:
            self._due_at = time.monotonic()
            return self._first
        before = self._position_seconds
        delivered, image = self._capture.read()
        if not delivered:
            return None
        step = self._position_seconds - before
        self._due_at += step if step > 0 else self._frame_seconds  # rpicam-vid's bare H.264 has no timestamps
        time.sleep(max(0, self._due_at - time.monotonic()))
        return image


def _with_password(address: str, password_file: Path | None) -> str:
    if password_file is None:
        return address
    try:
        password = password_file.read_text("utf-8-sig").rstrip("\r\n")
    except (OSError, ValueError):
        raise UsageError(f"Cannot read {password_file} as text", "Check camera.password_file and its owner.") from None
    url = urlsplit(address)
    return url._replace(netloc=f"{url.username}:{quote(password, safe='')}@{url.netloc.rpartition('@')[2]}").geturl()
