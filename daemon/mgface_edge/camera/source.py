"""What every kind of camera offers."""

from typing import Protocol

from mgface_edge.domain import Image

KEY_FRAME_SECONDS = 20
"""The longest wait for a stream's key frame."""


class CameraLost(Exception):
    """No picture came, and none will until the camera is opened again."""


class CameraSource(Protocol):
    """Opened, read and closed on one thread. Opening raises UserError."""

    def read(self) -> Image | None:
        """Wait for the next picture. None at the end of a file. Raises CameraLost."""

    def close(self) -> None: ...
