"""The main loop's CPU time for a frame, decoding aside, and the daemon's idle CPU, start-up, memory and recovery.

usage: daemon_costs.py SHARED [PEOPLE]        with converted models in $MGFACE_HOME
"""

import shutil
import signal
import sys
import tempfile
import time
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path

import cv2
import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))


from mgface_edge import control
from mgface_edge.config import Config
from mgface_edge.credentials import FaceCredential, FaceRequest
from mgface_edge.domain import Frame
from mgface_edge.face.analyzer import FaceAnalyzer
from mgface_edge.face.authenticator import FaceAuthenticator
from mgface_edge.face.bundle import Bundle
from mgface_edge.home import find_home
from mgface_edge.people.live import LiveGallery
from support.broker import Mosquitto
from support.cameras import EMPTY, PiScene, read_video
from support.command import Cli
from support.osdp_devices import FarPanel, FarReader
from support.scenes import nuaa_room
from support.waiting import wait_for

CAMERA_FPS = 30
TAKE = "0001_00_00_01"


def enrol(cli: Cli, shared: Path, people: int) -> None:
    folder = cli.home.parent / "photos"
    folder.mkdir()
    nuaa = sorted((shared / "data/nuaa/enrol").iterdir())
    for person in [*nuaa, *sorted((shared / "data/lfw_test").iterdir())][:people]:
        shutil.copy(min(person.iterdir()), folder / f"{person.name}.jpg")
    print(cli.json("enroll", folder)["enrolled"], "people enrolled")


def frame_costs(home: Path, empty: list, live: list) -> None:
    cv2.setNumThreads(1)
    config, bundle, now = Config(), Bundle.open(home), 0.0
    analyzer, request = FaceAnalyzer(bundle, config.intent, config.liveness), FaceRequest()
    with closing(LiveGallery(home, bundle, config.matching)) as gallery:
        gallery.match(analyzer.warm_up(480, 640))
        face = FaceAuthenticator(analyzer, gallery, config.matching.stranger_rate, lambda: now)
        for title, pictures in (("empty doorway", empty), ("face, until granted", live), ("face that stays", live)):
            began, frames, admitted = time.thread_time(), 0, request.admitted
            for picture in islice(cycle(pictures + pictures[::-1]), 900):
                now, frames = now + 1 / CAMERA_FPS, frames + 1
                for event in face.process(Frame(picture, now), request):
                    if isinstance(event, FaceCredential) and not event.refusal:
                        request = FaceRequest(admitted=frozenset({event.approach_id}))
                if request.admitted != admitted:
                    break
            seconds = (time.thread_time() - began) / frames
            print(f"{title}: {1000 * seconds:.2f} ms a frame of {frames}, {seconds * CAMERA_FPS:.1%} of a core")


def recovery(cli: Cli, broker: Mosquitto, camera: PiScene, face) -> None:
    """With anti-spoofing off, since this camera shows a still."""
    heard = broker.listen()

    def until_unlock(title, mend):
        count, began = len(heard.settle().on("unlock")), time.monotonic()
        camera.show(face)
        result = mend()
        print(f"{title}: an unlock after {heard.wait('unlock', count + 1)[-1].received_at - began:.1f} s")
        return result

    def start():
        return cli.start("run", "--broker", broker.url, env=camera.env)

    until_unlock("start", start).kill()
    daemon = until_unlock("start after kill -9", start)
    camera.fail("unplugged")
    camera.show(EMPTY)
    time.sleep(8)
    until_unlock("camera plugged in again", lambda: camera.fail(""))
    print(f"peak memory, without anti-spoofing: {daemon.peak_memory_mb:.0f} MB")
    camera.show(EMPTY)
    for title, change, offline in (("hung", signal.SIGSTOP, True), ("came back", signal.SIGCONT, False)):
        broker.process.send_signal(change)
        began = time.monotonic()
        wait_for(lambda offline=offline: ("broker_offline" in control.ask(cli.home, "status")["faults"]) == offline)
        print(f"a broker that {title}: the status says so after {time.monotonic() - began:.1f} s")
    daemon.stop()


def idle_costs(cli: Cli, broker: Mosquitto, camera: PiScene, seconds: int = 20) -> None:
    """The whole process at an empty doorway, with the fake camera's own work at 15 fps."""
    with FarReader(cli.home.parent) as reader, FarPanel(cli.home.parent) as panel:
        osdp = reader.toml("[[readers]]") + panel.toml("[panel]")
        for title, config in (("idle", "[door]\n"), ("idle, with an OSDP reader and panel", osdp)):
            (cli.home / "config.toml").write_text(config)
            daemon = cli.start("run", "--broker", broker.url, env=camera.env | {"MGFACE_LIVENESS__ENABLED": "true"})
            daemon.wait_output("Ready")
            panel.restart()
            time.sleep(5)
            assert not control.ask(cli.home, "status")["faults"]
            print(f"{title}: {psutil.Process(daemon.process.pid).cpu_percent(seconds):.1f}% of a core")
            daemon.stop()


def main(shared: Path, people: int = 1000) -> None:
    live = read_video(shared / f"data/nuaa/live/{TAKE}.mp4")
    with (
        tempfile.TemporaryDirectory() as scratch,
        Mosquitto(Path(scratch)) as broker,
        closing(Cli(Path(scratch) / "home")) as cli,
    ):
        shutil.copytree(find_home() / "models", cli.home / "models")
        enrol(cli, shared, people)
        frame_costs(cli.home, nuaa_room(shared, TAKE), live)
        recovery(cli, broker, camera := PiScene(Path(scratch)), live[0])
        idle_costs(cli, broker, camera)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
