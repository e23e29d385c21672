"""The demo's story. Each step is the real command, in a process of its own that can't see the site's config."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2

from mgface_edge.camera.settings import CameraSettings
from mgface_edge.demo.broker import embedded_broker
from mgface_edge.demo.portraits import find_portraits
from mgface_edge.demo.sitter import photograph_sitter
from mgface_edge.demo.stills import film
from mgface_edge.domain import Face, Image
from mgface_edge.door.link import Link, Message
from mgface_edge.door.settings import DoorSettings, MqttSettings
from mgface_edge.enrolment.photos import BadPhoto, read_photo
from mgface_edge.errors import UserError
from mgface_edge.vision.bundle import Bundle
from mgface_edge.vision.detector import Detector, main_face

DOOR = DoorSettings(name="demo")
CAMERA_SECONDS = 60
SITE_VARIABLES = ("MGFACE_", "STATE_DIRECTORY", "NOTIFY_SOCKET", "WATCHDOG_")

Say = Callable[[str], object]


def show_stills(photos: Sequence[Path], assets: Path | None, say: Say) -> None:
    """The first photo is enrolled; then each in turn comes to the door."""
    cast = [(path.stem, path) for path in photos] or list(find_portraits().items())
    images = [_read(path) for _, path in cast]
    with _stage(assets, say) as stage:
        visitors = [(image, _face(stage.detector, image, path)) for image, (_, path) in zip(images, cast, strict=True)]
        stage.enrol(cast[0][0], images[0])
        film(visitors, clip := stage.folder / "approaches.avi")
        say(f"3. At the door: {', then '.join(name for name, _ in cast)}.")
        say("   These are still photos, so liveness is off, for this demo only. A real door refuses photos.")
        stage.open_door(CameraSettings(source=str(clip)), liveness=False)


def show_camera(camera: CameraSettings, assets: Path | None, say: Say) -> None:
    with _stage(assets, say) as stage:
        say("   Look at the camera.")
        stage.enrol("You", photograph_sitter(camera, stage.detector, say))
        say("3. The daemon now watches the camera, with liveness on. Keep looking at it.")
        stage.open_door(camera, liveness=True)


class Stage:
    def __init__(self, folder: Path, assets: Path | None, say: Say) -> None:
        self.folder, self._say = folder, say
        self._env = {name: value for name, value in os.environ.items() if not name.startswith(SITE_VARIABLES)}
        self._env["MGFACE_HOME"] = str(folder / "home")
        say("1. Converting the models to TFLite, in a throwaway home.")
        _check("convert", self._start("convert", *(("--assets", assets) if assets else ())).wait())
        self.detector = Detector(Bundle.open(folder / "home"))

    def enrol(self, name: str, image: Image) -> None:
        self._say(f"2. Enrolling {name}.")
        photo = self.folder / f"{name.lstrip('.')}.png"
        photo.write_bytes(cv2.imencode(".png", image)[1].tobytes())
        _check("enroll", self._start("enroll", photo).wait())

    def open_door(self, camera: CameraSettings, liveness: bool) -> None:
        """Runs the daemon to the end of a file, or on a camera until the first unlock."""
        self._env |= {
            "MGFACE_DOOR__NAME": DOOR.name,
            "MGFACE_DOOR__PUBLISH_NAMES": "true",
            "MGFACE_LIVENESS__ENABLED": json.dumps(liveness),
        }
        unlocked, gone = threading.Event(), threading.Event()

        def on_decision(message: Message) -> None:
            decision = json.loads(message.payload)
            verdict = f"GRANTED to {decision['name']}" if decision["granted"] else f"REFUSED: {decision['reason']}"
            self._say(f"\n{verdict}\n   {DOOR.topic('decision')} {message.payload.decode()}")

        def on_unlock(message: Message) -> None:
            self._say(f"\nUNLOCK\n   {DOOR.topic('unlock')} {message.payload.decode()}")
            unlocked.set()

        with embedded_broker() as broker:
            self._say(f"   A subscriber of the demo's own broker, {broker}, prints what it receives.")
            link = Link(MqttSettings(broker=broker), "mgface-demo-subscriber")
            link.subscribe(DOOR.topic("decision"), on_decision)
            link.subscribe(DOOR.topic("unlock"), on_unlock)
            link.subscribe(DOOR.topic("status"), lambda status: gone.set() if status.payload == b"offline" else None)
            with link:
                link.wait_connected(None)
                daemon = self._start("run", "--source", camera.source, "--broker", broker)
                try:
                    for _ in range(sys.maxsize if camera.is_file else CAMERA_SECONDS * 10):
                        if daemon.poll() is not None or (unlocked.is_set() and not camera.is_file):
                            break
                        time.sleep(0.1)
                finally:
                    daemon.terminate()
                    _check("run", daemon.wait())
                gone.wait(5)  # its last message
        if not unlocked.is_set():
            raise UserError("The door did not open", "The decisions above say why; try a clearer, front-facing view.")
        self._say("\nThe enrolled face opened the door. Nothing of this demo is kept.")

    def _start(self, *arguments: object) -> "subprocess.Popen[bytes]":
        command = [sys.executable, "-P", "-m", "mgface_edge", *map(str, arguments)]
        return subprocess.Popen(command, env=self._env, stdin=subprocess.DEVNULL)


@contextmanager
def _stage(assets: Path | None, say: Say) -> Iterator[Stage]:
    with TemporaryDirectory(prefix="mgface-demo-") as folder:
        yield Stage(Path(folder), assets, say)


def _check(step: str, exit_code: int) -> None:
    if exit_code:
        raise SystemExit(1 if exit_code > 0 else f"Error: `{step}` was killed. Check that memory is free.")


def _read(path: Path) -> Image:
    try:
        return read_photo(path)
    except BadPhoto as error:
        raise UserError(f"{path}: {error.cause}", error.remedy) from error


def _face(detector: Detector, image: Image, path: Path) -> Face:
    if face := main_face(detector.find_in_photo(image), image):
        return face
    raise UserError(f"{path} shows no face", "Choose a clear, front-facing photo.")
