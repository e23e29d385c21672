"""Which kind of camera a source names."""

from pathlib import Path

from mgface_edge.camera.capture import UsbCamera, VideoFile
from mgface_edge.camera.picamera import PiCamera, pi_camera_is_attached
from mgface_edge.camera.settings import CameraSettings
from mgface_edge.camera.source import CameraSource
from mgface_edge.camera.stream import Stream
from mgface_edge.errors import UserError

BY_ID = Path("/dev/v4l/by-id")


def with_stable_name(settings: CameraSettings) -> CameraSettings:
    """A replugged camera may get another number, and its old one may go to another camera."""
    device = Path(f"/dev/video{settings.source}" if settings.source.isdecimal() else settings.source)
    for link in sorted(BY_ID.glob("*")) if device.parent == Path("/dev") else ():
        if link.resolve() == device:
            return settings.model_copy(update={"source": str(link)})
    return settings


def open_source(settings: CameraSettings) -> CameraSource:
    source = settings.source
    if source == "picamera" or (source == "auto" and pi_camera_is_attached()):
        return PiCamera(settings)
    if source == "auto":
        return UsbCamera(_first_usb_camera(), settings)
    if settings.is_file:
        return VideoFile(Path(source))
    if settings.is_stream:
        return Stream(settings)
    return UsbCamera(f"/dev/video{source}" if source.isdecimal() else source, settings)


def _first_usb_camera() -> str:
    """By the name that survives a replug."""
    for device in sorted(BY_ID.glob("*-video-index0")):
        return str(device)
    raise UserError("No camera was found", "Plug one in, or name a camera, a stream or a video file with --source.")
