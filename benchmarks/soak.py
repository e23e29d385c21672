"""100,000 approaches through the real daemon and a real broker on a fast clock: does anything grow?

usage: soak.py [APPROACHES]        with converted models in $MGFACE_HOME

The camera and the clock are fakes. The models run on one approach in 100, and their answers are reused for the rest.
"""

import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import nullcontext
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import cv2
import psutil
import time_machine

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from mgface_edge.app import daemon
from mgface_edge.app.signals import Signals
from mgface_edge.config import load_config
from mgface_edge.demo.portraits import find_portraits
from mgface_edge.domain import Frame
from mgface_edge.events import Decision, EventBus
from mgface_edge.face.analyzer import FaceAnalyzer
from mgface_edge.face.detector import Detector
from mgface_edge.home import find_home
from support.broker import Mosquitto
from support.cameras import EMPTY, standing
from support.command import Cli

A_DAY = 1000  # 200 people, five times each
RETENTION_DAYS = 30
MEMBER, STRANGER = "Grace Hopper", "Eileen Collins"
# Approaches follow each other at once here, and each would wait 40 ms on Nagle's algorithm.
BROKER = "set_tcp_nodelay true\nlistener {port} 127.0.0.1\nallow_anonymous true\n"
real_monotonic = time.monotonic


def bytes_written() -> int:
    """Without what was deleted before it reached the disk."""
    counts = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return int(counts["write_bytes"]) - int(counts["cancelled_write_bytes"])


class FakeCamera:
    """The camera, and the clock that it drives."""

    def faults(self):
        return []

    def expose_for(self, image, box):
        pass

    def __init__(self, approaches: int, home: Path, wall: time_machine.Traveller) -> None:
        self._approaches, self._home, self._wall = approaches, home, wall
        pictures = {name: standing(photo) for name, photo in find_portraits().items()} | {None: EMPTY}
        self._pictures = {name: cv2.resize(picture, (320, 240)) for name, picture in pictures.items()}
        self.skipped, self.showing, self.answers = 0.0, None, {}
        self.outcomes: Counter = Counter()

    def monotonic(self) -> float:
        return real_monotonic() + self.skipped

    def __iter__(self):
        process = psutil.Process()
        print("| Approaches | Day | Memory, MB | Threads | Open files | Home without models, MB |")
        written = bytes_written()
        for number in range(1, self._approaches + 1):
            if number % 100 == 0:
                self.answers.clear()
            yield from self._show(*((STRANGER, 6, 0.7) if number % 10 == 0 else (MEMBER, 4, 0.1)))
            yield from self._show(None, 2, 1.0)
            # The first day is lived in full, so that each decision is a write of its own, as at a real door.
            while (left := number * 86_400 / A_DAY - self.skipped) > 0.01:
                self._skip(min(left, 30) if number <= A_DAY else left)
                yield None
            if number <= A_DAY:
                time.sleep(0.03)
            if number == A_DAY:
                print(f"Written in the first day: {(bytes_written() - written) / 1e6:.1f} MB")
            if number == A_DAY or number % (self._approaches // 10) == 0:
                time.sleep(1)
                disk = sum(file.stat().st_size for file in self._home.iterdir())
                row = number, number // A_DAY, round(process.memory_info().rss / 1e6, 1), process.num_threads()
                print("|", " | ".join(map(str, (*row, process.num_fds(), round(disk / 1e6, 1)))), "|", flush=True)

    def _show(self, name: str | None, frames: int, seconds_each: float):
        self.showing = name
        for _ in range(frames):
            self._skip(seconds_each)
            yield Frame(self._pictures[name], self.monotonic())

    def _skip(self, seconds: float) -> None:
        self.skipped += seconds
        self._wall.shift(seconds)

    def remembering(self, kind: type, method: str):
        real = getattr(kind, method)

        def answer(*arguments):
            if (key := (method, self.showing)) not in self.answers:
                self.answers[key] = real(*arguments)
            return list(self.answers[key]) if method == "detect" else self.answers[key]

        return patch.object(kind, method, answer)

    def counting(self):
        real = EventBus.publish

        def publish(bus, event):
            if isinstance(event, Decision):
                self.outcomes[str(event.reason), event.unlock == "sent"] += 1
            real(bus, event)

        return patch.object(EventBus, "publish", publish)


def main(approaches: int) -> None:
    cv2.setNumThreads(1)
    # Not in /tmp, which may be in memory, where no writes are counted.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch, Mosquitto(Path(scratch), BROKER) as broker:
        home = Path(scratch) / "home"
        shutil.copytree(find_home() / "models", home / "models")
        os.environ["MGFACE_HOME"] = str(home)
        Cli(home)("enroll", find_portraits()[MEMBER])
        options = {
            "mqtt": {"broker": broker.url},
            "liveness": {"enabled": False},
            "log": {"retention_days": RETENTION_DAYS},
        }
        with time_machine.travel(datetime.now(UTC)) as wall:
            camera = FakeCamera(approaches, home, wall)
            with (
                patch("time.monotonic", camera.monotonic),
                patch("time.clock_gettime", lambda _: camera.monotonic()),  # the time since boot
                patch.object(daemon, "open_feed", lambda *_, **__: nullcontext(camera)),
                camera.remembering(Detector, "detect"),
                camera.remembering(Detector, "detect_near"),
                camera.remembering(FaceAnalyzer, "analyze"),
                camera.counting(),
            ):
                daemon.serve(home, lambda: load_config(None, options), Signals())
        print("Decisions (reason, unlock sent):", dict(camera.outcomes), f"in {time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
