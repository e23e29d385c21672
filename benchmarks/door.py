"""NUAA's clips through the real daemon and a real mosquitto, at 30 fps: who gets in, and how soon.

usage: door.py SHARED [PEOPLE]        with converted models in $MGFACE_HOME

Each person is enrolled from one photo, among LFW people to make PEOPLE (1,000). Every clip is played to a daemon
that has just started.
"""

import resource
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from nuaa import TUNING_PEOPLE, clips, masked

from mgface_edge.face.bundle import Bundle
from mgface_edge.face.detector import Detector
from mgface_edge.home import find_home
from support.broker import Mosquitto
from support.cameras import read_video, write_video
from support.command import Cli

FPS = 30


def enrol(cli: Cli, shared: Path, people: int) -> None:
    folder = cli.home.parent / "photos"
    folder.mkdir()
    nuaa = sorted((shared / "data/nuaa/enrol").iterdir())
    for person in [*nuaa, *sorted((shared / "data/lfw_test").iterdir())][:people]:
        shutil.copy(min(person.iterdir()), folder / f"{person.name}.jpg")
    print(cli.json("enroll", folder)["enrolled"], "people enrolled")


def play(cli: Cli, broker: Mosquitto, frames) -> tuple[list[dict], int]:
    """The decisions, and the number of unlocks."""
    heard = broker.listen()
    cli("run", "--source", write_video(cli.home.parent / "clip.avi", frames, FPS), "--broker", broker.url)
    return [message.json for message in heard.settle().on("decision")], len(heard.on("unlock"))


def one_by_one(cli: Cli, broker: Mosquitto, title: str, videos) -> None:
    ids = {person["name"]: person["id"] for person in cli.json("people", "list")}
    outcomes, latencies = Counter(), []
    for person, frames in videos:
        decisions, unlocks = play(cli, broker, frames)
        reasons = [each["reason"] if each["person_id"] in (None, ids.get(person)) else "WRONG" for each in decisions]
        outcomes["tuning" if person in TUNING_PEOPLE else "held out", f"{unlocks} unlocks", *reasons] += 1
        latencies += [each["latency_ms"] for each in decisions if each["granted"]]
    print(title)
    for outcome, count in sorted(outcomes.items()):
        print(f"{count:6} clips: {', '.join(outcome)}")
    if latencies:
        print("       latency_ms median, p95, most:", np.percentile(latencies, [50, 95, 100]).round(), flush=True)


def main(shared: Path, people: int = 1000) -> None:
    detector = Detector(Bundle.open(find_home()))

    def videos(kind, with_mask=False):
        for person, clip in clips(shared, kind):
            frames = read_video(clip)
            yield person, masked(frames, shared, detector, clip.name) if with_mask else frames

    with tempfile.TemporaryDirectory() as scratch, Mosquitto(Path(scratch)) as broker:
        cli = Cli(Path(scratch) / "home")
        shutil.copytree(find_home() / "models", cli.home / "models")
        enrol(cli, shared, people)
        for kind in ("live", "print"):
            one_by_one(cli, broker, kind, videos(kind))
            one_by_one(cli, broker, f"{kind}, mask overlaid", videos(kind, with_mask=True))
        for person in sorted({person for person, _ in clips(shared, "live")}):
            cli("people", "erase", person, "--yes")
        one_by_one(cli, broker, "live, not enrolled", videos("live"))
        one_by_one(cli, broker, "live, mask overlaid, not enrolled", videos("live", with_mask=True))
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"CPU time of all the commands: {used.ru_utime + used.ru_stime:.0f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
