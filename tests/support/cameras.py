"""Pictures that move, videos made of them, and a picamera2 that behaves as the real one is documented to."""

import os
import time
from pathlib import Path

import cv2
import numpy as np

SIZE = (640, 480)
EMPTY = np.full((*SIZE[::-1], 3), 90, np.uint8)


def standing(portrait: Path, height_px=480, centre=(320, 240), on=EMPTY):
    """A portrait pasted into a camera's picture."""
    photo = cv2.imread(str(portrait))
    scale = height_px / photo.shape[0]
    place = np.array([[scale, 0, centre[0] - scale * photo.shape[1] / 2], [0, scale, centre[1] - height_px / 2]])
    return cv2.warpAffine(photo, place, SIZE, on.copy(), borderMode=cv2.BORDER_TRANSPARENT)


def swaying(picture, frames):
    return [np.roll(picture, number % 8, axis=1) for number in range(frames)]


def write_video(path: Path, frames, fps=15, codec="MJPG") -> Path:
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), fps, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path


def read_video(path: Path):
    capture, frames = cv2.VideoCapture(str(path)), []
    while (frame := capture.read()[1]) is not None:
        frames.append(frame)
    return frames


class PiScene:
    """What stands before the fake Pi camera of a daemon. Start the daemon with `env`."""

    def __init__(self, folder: Path):
        self.folder = folder / "pi-camera"
        self.folder.mkdir()
        (self.folder / "picamera2.py").write_text("from support.cameras import Picamera2\n")
        self.env = {
            "PYTHONPATH": os.pathsep.join([str(self.folder), str(Path(__file__).parent.parent)]),
            "FAKE_PI_SCENE": str(self.folder),
            "MGFACE_LIVENESS__ENABLED": "false",
        }
        self.show(EMPTY)

    def show(self, picture):
        cv2.imwrite(str(self.folder / "next.bmp"), picture)
        (self.folder / "next.bmp").replace(self.folder / "scene.bmp")

    def fail(self, how: str):
        """`frozen`, `blocked`, `unplugged`, `busy`, or empty to work again."""
        (self.folder / "fault").write_text(how)


class Picamera2:
    camera_controls = ("AfMode", "LensPosition", "FrameRate", "ExposureValue")

    sensor_modes = tuple(  # a Camera Module 3's
        {"size": size, "bit_depth": 10, "crop_limits": view}
        for size, view in [
            ((1536, 864), (768, 432, 3072, 1728)),
            ((2304, 1296), (0, 0, 4608, 2592)),
            ((4608, 2592), (0, 0, 4608, 2592)),
        ]
    )

    def __init__(self):
        self._folder = Path(os.environ["FAKE_PI_SCENE"])
        self._frames, self.is_open = 0, False
        self.notifyme_w = os.open(os.devnull, os.O_WRONLY)  # only close() frees it, and only once the camera opened
        self.global_camera_info()[0]
        if self._fault() == "busy":
            raise RuntimeError("Failed to acquire camera: Device or resource busy")
        self.is_open = True

    @staticmethod
    def _fault():
        fault = Path(os.environ["FAKE_PI_SCENE"]) / "fault"
        return fault.read_text() if fault.exists() else ""

    @staticmethod
    def global_camera_info():
        return [] if Picamera2._fault() == "unplugged" else [{"Id": "/base/soc/i2c0mux/i2c@1/imx708@1a"}]

    def create_video_configuration(self, main, controls, sensor=None, queue=True):
        return main, controls, sensor

    def configure(self, configuration):
        main, controls, sensor = configuration
        self._channels = {"RGB888": [0, 1, 2], "BGR888": [2, 1, 0]}[main["format"]]
        self._cropped = not sensor or sensor["output_size"] == self.sensor_modes[0]["size"]  # the nearest in size
        self.set_controls(controls)

    def set_controls(self, controls):
        assert set(controls) <= set(self.camera_controls)
        self._gain = 2 ** (controls["ExposureValue"] / 2.2)

    def capture_array(self, name, wait):
        fault = self._fault()
        time.sleep(wait if fault in ("blocked", "unplugged") else 1 / 15)
        if fault in ("blocked", "unplugged"):
            raise TimeoutError
        if fault != "frozen" or not self._frames:
            self._frames += 1
            self._picture = cv2.imread(str(self._folder / "scene.bmp"))
            if self._cropped:
                self._picture = cv2.resize(self._picture[80:-80, 107:-107], SIZE)
            self._picture = cv2.convertScaleAbs(self._picture, alpha=self._gain)
            self._picture[0, 0] = self._frames % 256  # a sensor's noise
        return np.ascontiguousarray(self._picture[..., self._channels])

    def start(self): ...
    def cancel_all_and_flush(self): ...

    def close(self):
        if self.is_open:
            self.is_open = False
            os.close(self.notifyme_w)
