"""The main loop's CPU time for a frame, decoding aside, and the daemon's start-up, memory and recovery.

usage: daemon_costs.py SHARED        with converted models in $MGFACE_HOME
"""

import re
import shutil
import sys
import tempfile
import time
from contextlib import closing
from datetime import datetime
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from door import FPS, enrol
from mgface_edge.access.doorkeeper import Doorkeeper
from mgface_edge.access.judge import Judge

from mgface_edge.app.daemon import watch
from mgface_edge.config import Config
from mgface_edge.domain import Frame
from mgface_edge.face.analyzer import FaceAnalyzer
from mgface_edge.face.association import TrackAssociator
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.tracker import Tracker
from mgface_edge.home import find_home
from mgface_edge.people.live import LiveGallery
from mgface_edge.reasons import Reason
from support.broker import Mosquitto
from support.cameras import EMPTY, PiScene, read_video
from support.command import Cli


def frame_costs(home: Path, live: list) -> None:
    cv2.setNumThreads(1)
    config, bundle = Config(), Bundle.open(home)
    examiner = FaceAnalyzer(bundle, config.intent, config.liveness)
    empty = [(EMPTY + grain).astype(np.uint8) for grain in np.random.default_rng(0).normal(0, 3, (10, *EMPTY.shape))]
    cases = (
        ("empty doorway", empty, 900),
        ("face, until granted", live, 3),
        ("face that stays", live + live[::-1], 900),
    )
    with closing(LiveGallery(home, bundle, config.matching)) as gallery:
        gallery.match(examiner.warm_up(480, 640))
        for title, pictures, count in cases:
            judge = Judge(gallery, 1e-3, lambda *_: Reason.GRANTED, examiner.liveness, lambda: 0)
            doorkeeper = Doorkeeper(TrackAssociator(examiner.look_at), judge, datetime.now, needs_button=False)
            frames = (Frame(picture, number / FPS) for number, picture in enumerate(islice(cycle(pictures), count)))
            began = time.thread_time()
            grants = sum(decision.granted for decision in watch(frames, Tracker(examiner.detector), doorkeeper))
            seconds = (time.thread_time() - began) / count
            print(f"{title}: {1000 * seconds:.2f} ms a frame, {seconds * FPS:.1%} of a core, {grants} granted")


def recovery(cli: Cli, broker: Mosquitto, camera: PiScene, face) -> None:
    heard = broker.listen()

    def until_unlock(title, mend):
        count, began = len(heard.settle().on("unlock")), time.monotonic()
        camera.show(face)
        result = mend()
        print(f"{title}: an unlock after {heard.wait('unlock', count + 1)[-1].received_at - began:.1f} s")
        return result

    def start():
        return cli.start("run", "--broker", broker.url, env=camera.env | {"MGFACE_LIVENESS__ENABLED": "true"})

    until_unlock("start", start).kill()
    daemon = until_unlock("start after kill -9", start)
    camera.fail("unplugged")
    camera.show(EMPTY)
    time.sleep(8)
    until_unlock("camera plugged in again", lambda: camera.fail(""))
    peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())[0]
    print(f"peak memory: {int(peak_kb) / 1000:.0f} MB")


def main(shared: Path) -> None:
    live = read_video(shared / "data/nuaa/live/0001_00_00_01.mp4")
    with (
        tempfile.TemporaryDirectory() as scratch,
        Mosquitto(Path(scratch)) as broker,
        closing(Cli(Path(scratch) / "home")) as cli,
    ):
        shutil.copytree(find_home() / "models", cli.home / "models")
        enrol(cli, shared, 1000)
        frame_costs(cli.home, live)
        recovery(cli, broker, PiScene(Path(scratch)), live[0])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
