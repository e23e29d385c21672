"""The demo. Each step is the real command, in a process of its own that can't see the site's config."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from mgface_edge.camera.feed import open_feed
from mgface_edge.camera.settings import CameraSettings
from mgface_edge.demo.broker import embedded_broker
from mgface_edge.demo.portraits import find_portraits
from mgface_edge.demo.stills import film
from mgface_edge.domain import Face, Image
from mgface_edge.errors import UserError
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.challenge import FACE_CAMERA, TURN_LEFT, TURN_RIGHT
from mgface_edge.face.detector import Detector, main_face
from mgface_edge.face.doorway import Doorway
from mgface_edge.hardware.settings import DoorSettings, MqttSettings
from mgface_edge.mqtt.client import Message, MqttClient
from mgface_edge.people.enrolment.photos import BadPhoto, read_photo

DOOR = DoorSettings(name="demo")
CAMERA_SECONDS = 60
VISITOR = "A visitor"
PROMPTS = {TURN_LEFT: "Turn your head left", TURN_RIGHT: "Turn your head right", FACE_CAMERA: "Look at the camera"}
SITE_VARIABLES = ("MGFACE_", "STATE_DIRECTORY", "NOTIFY_SOCKET", "WATCHDOG_")

Say = Callable[[str], object]


def show_stills(photos: Sequence[Path], assets: Path | None, say: Say) -> None:
    """The first photo is enrolled; then each in turn comes to the door."""
    cast = [(path.stem.replace("_", " "), path) for path in photos] or list(find_portraits().items())
    images = [_read(path) for _, path in cast]
    with _stage(assets, say) as stage:
        detector = Detector(Bundle.open(stage.home))
        visitors = [(image, _face(detector, image, path)) for image, (_, path) in zip(images, cast, strict=True)]
        say(f"2. Enrolling {cast[0][0]}, and making a QR pass for a visitor.")
        stage.do("enroll", cast[0][1].absolute(), f"--name={cast[0][0]}")
        stage.do("people", "add", VISITOR)
        stage.do("people", "pass", VISITOR, qr_pass := stage.folder / "pass.png")
        film(visitors, _read(qr_pass), clip := stage.folder / "approaches.avi")
        say(f"3. At the door: {', then '.join(name for name, _ in cast)}, then the visitor's pass.")
        say("   These are still photos, so liveness is off, for this demo only. A real door refuses photos.")
        stage.open_door(CameraSettings(source=str(clip)), liveness=False)


def show_camera(camera: CameraSettings, assets: Path | None, say: Say) -> None:
    with _stage(assets, say) as stage:
        say("2. Enrolling you.")
        stage.do("enroll", "--camera", "--name=You", MGFACE_CAMERA__SOURCE=camera.source)
        _learn_room(camera, stage.home)
        say("3. The daemon now watches the camera, with liveness on. Keep looking at it, and follow any prompt.")
        stage.open_door(camera, liveness=True)


def _learn_room(camera: CameraSettings, home: Path) -> None:
    """A real door waits until its doorway is empty. Here someone is already sitting in it."""
    with open_feed(camera) as feed:
        frames = [frame for frame in islice(feed, 10) if frame]
    if frames:
        image = frames[-1].image
        Doorway(home).trust(image, Detector(Bundle.open(home)).detect(image))


class Stage:
    def __init__(self, folder: Path, say: Say) -> None:
        self.folder, self.home, self._say = folder, folder / "home", say
        self._env = {name: value for name, value in os.environ.items() if not name.startswith(SITE_VARIABLES)}
        self._env["MGFACE_HOME"] = str(self.home)

    def do(self, *arguments: object, **env: str) -> None:
        with self._running(*arguments, **env) as step:
            step.wait()

    def open_door(self, camera: CameraSettings, liveness: bool) -> None:
        """Runs the daemon to the end of a file, or on a camera until the first unlock."""
        env = {
            "MGFACE_DOOR__NAME": DOOR.name,
            "MGFACE_DOOR__PUBLISH_NAMES": "true",
            "MGFACE_LIVENESS__ENABLED": json.dumps(liveness),
        }
        unlocked, recognised, gone = threading.Event(), threading.Event(), threading.Event()

        def on_decision(message: Message) -> None:
            decision = json.loads(message.payload)
            verdict = f"GRANTED to {decision['name']}" if decision["granted"] else f"REFUSED: {decision['reason']}"
            self._say(f"\n{verdict}\n   {DOOR.topic('decision')} {message.payload.decode()}")
            if decision["granted"] and "face" in decision["credentials"]:
                recognised.set()

        def on_prompt(message: Message) -> None:
            self._say(f"\n>>> {PROMPTS.get(json.loads(message.payload)['prompt'], '')}")

        def on_unlock(message: Message) -> None:
            self._say(f"\nUNLOCK\n   {DOOR.topic('unlock')} {message.payload.decode()}")
            unlocked.set()

        with embedded_broker() as broker:
            self._say(f"   A subscriber of the demo's own broker, {broker}, prints what it receives.")
            subscriber = MqttClient(MqttSettings(broker=broker), "mgface-demo-subscriber")
            subscriber.subscribe(DOOR.topic("decision"), on_decision)
            subscriber.subscribe(DOOR.topic("prompt"), on_prompt)
            subscriber.subscribe(DOOR.topic("unlock"), on_unlock)
            subscriber.subscribe(
                DOOR.topic("status"), lambda status: gone.set() if status.payload == b"offline" else None
            )
            with subscriber:
                subscriber.wait_connected(None)
                with self._running("run", "--source", camera.source, "--broker", broker, **env) as daemon:
                    deadline = time.monotonic() + CAMERA_SECONDS
                    while daemon.poll() is None and (
                        camera.is_file or not (unlocked.is_set() or time.monotonic() > deadline)
                    ):
                        time.sleep(0.1)
                gone.wait(5)  # its last message
        if not (unlocked.is_set() and recognised.is_set()):
            raise UserError(
                "The door did not open for the enrolled face",
                "The decisions above say why; try a clearer, front-facing view.",
            )
        self._say("\nThe enrolled face opened the door. Nothing of this demo is kept.")

    @contextmanager
    def _running(self, *arguments: object, **env: str) -> Iterator["subprocess.Popen[bytes]"]:
        """A command that fails has said why, so the demo just ends."""
        command = [sys.executable, "-P", "-m", "mgface_edge", *map(str, arguments)]
        with subprocess.Popen(command, env=self._env | env, stdin=subprocess.DEVNULL) as step:
            try:
                yield step
            finally:
                step.terminate()
                step.wait()
        if step.returncode < 0:
            raise UserError(f"`mgface-edge {arguments[0]}` was killed", "Check that the machine has memory free.")
        if step.returncode:
            raise SystemExit(step.returncode)


@contextmanager
def _stage(assets: Path | None, say: Say) -> Iterator[Stage]:
    with TemporaryDirectory(prefix="mgface-demo-") as folder:
        stage = Stage(Path(folder), say)
        say("1. Converting the models to TFLite, in a throwaway home.")
        stage.do("convert", *(("--assets", assets) if assets else ()))
        yield stage


def _read(path: Path) -> Image:
    try:
        return read_photo(path)
    except BadPhoto as error:
        raise UserError(f"{path}: {error.cause}", error.remedy) from error


def _face(detector: Detector, image: Image, path: Path) -> Face:
    if face := main_face(detector.find_in_photo(image), image):
        return face
    raise UserError(f"{path} shows no face", "Choose a clear, front-facing photo.")
