"""The cameras that OpenCV reads: USB cameras and video files, and what a network camera shares with them."""

import os
import time
from itertools import chain
from pathlib import Path

import cv2

from mgface_edge.camera.framing import with_width
from mgface_edge.camera.settings import CameraSettings
from mgface_edge.camera.source import CameraLost
from mgface_edge.domain import Image
from mgface_edge.errors import UserError

FFMPEG_OPTIONS = "OPENCV_FFMPEG_CAPTURE_OPTIONS"


class Capture:
    def __init__(self, target: str | int, backend: int, options: dict[int, int], failure: UserError) -> None:
        # OpenCV and FFmpeg would print a stream's address, password included.
        os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
        getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # Bookworm's OpenCV 4.11 has it at the top
        self._capture = cv2.VideoCapture(target, backend, list(chain(*options.items())))
        if not self._capture.isOpened():
            raise failure

    def read(self) -> Image | None:
        if not self._capture.grab():
            raise CameraLost
        return self._retrieve()

    def close(self) -> None:
        self._capture.release()

    def _retrieve(self) -> Image:
        """The picture last grabbed, with square pixels if the video says that its own are not."""
        delivered, image = self._capture.retrieve()
        if not delivered:
            raise CameraLost
        across, down = self._capture.get(cv2.CAP_PROP_SAR_NUM), self._capture.get(cv2.CAP_PROP_SAR_DEN)
        return with_width(image, image.shape[1] * across / down) if 0 < down / 4 < across < down * 4 else image

    @property
    def _position_seconds(self) -> float:
        return self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000


class UsbCamera(Capture):
    def __init__(self, device: str, settings: CameraSettings) -> None:
        failure = UserError(
            f"Cannot open the camera {device}",
            "Check that it is plugged in, that nothing else uses it and that this user is in the group `video`, "
            "or name another with --source.",
        )
        os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", "3")  # seconds that a read may block
        super().__init__(device, cv2.CAP_V4L2, {}, failure)
        self._capture.set(cv2.CAP_PROP_FRAME_WIDTH, settings.width)
        self._capture.set(cv2.CAP_PROP_FRAME_HEIGHT, settings.height)
        self._capture.set(cv2.CAP_PROP_FPS, settings.fps)


class VideoFile(Capture):
    """Plays at its own rate, from the first read."""

    def __init__(self, path: Path) -> None:
        if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
            raise UserError(
                f"There is no video file {path}",
                "Name a file, `picamera`, a USB camera such as /dev/video0, or a stream's address.",
            )
        failure = UserError(f"Cannot play {path}", "Name a whole, readable video file, such as an MP4.")
        os.environ.pop(FFMPEG_OPTIONS, None)  # a stream's
        # OpenCV crashes on a name that is not UTF-8, and FFmpeg reads a colon in one as a protocol.
        try:
            with path.open("rb") as file:
                plain_name = f"/proc/self/fd/{file.fileno()}"
                if cv2.haveImageReader(plain_name) and path.suffix.lower() not in (".mjpeg", ".mjpg"):
                    raise UserError(f"{path} is a photo", "Name a video, or try the photo with `mgface-edge identify`.")
                super().__init__(plain_name, cv2.CAP_FFMPEG, {}, failure)
        except OSError:
            raise failure from None
        if not self._capture.grab():
            raise failure
        self._due_at: float | None = None
        self._frame_seconds = 1 / max(self._capture.get(cv2.CAP_PROP_FPS), 1)

    def read(self) -> Image | None:
        if self._due_at is None:
            self._due_at = time.monotonic()
            return self._retrieve()
        before = self._position_seconds
        if not self._capture.grab():
            return None
        image = self._retrieve()
        step = self._position_seconds - before
        self._due_at += step if step > 0 else self._frame_seconds  # rpicam-vid's bare H.264 has no timestamps
        time.sleep(max(0, self._due_at - time.monotonic()))
        return image
