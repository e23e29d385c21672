"""A Raspberry Pi camera, through picamera2."""

import importlib.util
import os
from typing import Any

from mgface_edge.camera.settings import CameraSettings
from mgface_edge.camera.source import CameraLost
from mgface_edge.domain import Image
from mgface_edge.errors import UserError

_TIMEOUT_SECONDS = 2.0
_WHOLE_VIEW = 0.95  # a binned mode may lack a few rows
_MANUAL_FOCUS, _CONTINUOUS_FOCUS = 0, 2  # libcamera's AfModeEnum


def pi_camera_is_attached() -> bool:
    if importlib.util.find_spec("picamera2") is None:
        return False
    # libcamera lists USB cameras too, and can't give their pictures as RGB888.
    return any("usb" not in camera.get("Id", "") for camera in _picamera2().global_camera_info())


class PiCamera:
    def __init__(self, settings: CameraSettings) -> None:
        self._camera = _open_camera()
        self._base_stops, self._face_stops = settings.exposure_stops, 0.0
        try:
            # RGB888 is B, G, R in memory. Without queue=False a capture may return the frame before.
            picture = {"size": (settings.width, settings.height), "format": "RGB888"}
            sensor, controls = self._whole_sensor(), self._controls(settings)
            self._camera.configure(
                self._camera.create_video_configuration(main=picture, sensor=sensor, controls=controls, queue=False)
            )
            self._camera.start()
        except (RuntimeError, OSError) as error:
            self._camera.close()
            raise _unusable(error) from None

    def read(self) -> Image | None:
        try:
            return self._camera.capture_array("main", wait=_TIMEOUT_SECONDS)
        except (TimeoutError, RuntimeError):
            self._camera.cancel_all_and_flush()
            raise CameraLost from None

    def compensate(self, stops: float) -> None:
        if stops != self._face_stops:
            self._face_stops = stops
            self._camera.set_controls({"ExposureValue": self._base_stops + stops})

    def close(self) -> None:
        self._camera.close()

    def _whole_sensor(self) -> dict[str, Any]:
        """The smallest mode with the full view. Left alone, picamera2 takes the nearest in size, which is a crop."""
        modes = [mode for mode in self._camera.sensor_modes if "crop_limits" in mode]
        if not modes:
            raise RuntimeError("it is no Pi camera")
        views = [mode["crop_limits"][2] * mode["crop_limits"][3] for mode in modes]
        whole = [mode for mode, view in zip(modes, views, strict=True) if view >= _WHOLE_VIEW * max(views)]
        mode = min(whole, key=lambda mode: (mode["size"], -mode["bit_depth"]))
        return {"output_size": mode["size"], "bit_depth": mode["bit_depth"]}

    def _controls(self, settings: CameraSettings) -> dict[str, float]:
        controls = {"FrameRate": settings.fps, "ExposureValue": settings.exposure_stops}
        if "AfMode" not in self._camera.camera_controls:
            return controls
        if settings.focus_metres is None:
            return controls | {"AfMode": _CONTINUOUS_FOCUS}
        return controls | {"AfMode": _MANUAL_FOCUS, "LensPosition": 1 / settings.focus_metres}


def _open_camera() -> Any:
    camera_type = _picamera2()
    if not camera_type.global_camera_info():
        raise UserError("No Pi camera is attached", "Check its cable with `rpicam-hello --list-cameras`.")
    camera = camera_type.__new__(camera_type)
    try:
        camera.__init__()
    except (IndexError, RuntimeError, OSError) as error:
        if hasattr(camera, "notifyme_w") and not camera.is_open:
            os.close(camera.notifyme_w)  # picamera2 leaks it, and the daemon tries again every second
        raise _unusable(error) from None
    return camera


def _picamera2() -> Any:
    try:
        from picamera2 import Picamera2
    except ImportError:
        raise UserError(
            "picamera2 is not installed here",
            "Run `sudo apt install python3-picamera2`, and make the environment with --system-site-packages.",
        ) from None
    except ValueError:
        raise UserError(
            "The system's picamera2 was built for NumPy 1, and this environment has NumPy 2",
            "Run `pip install 'numpy<2' opencv-python-headless==4.11.0.86`.",
        ) from None
    return Picamera2


def _unusable(error: Exception) -> UserError:
    return UserError(
        f"Cannot start the Pi camera ({error})",
        "Check that nothing else uses it and that this user is in the group `video`.",
    )
