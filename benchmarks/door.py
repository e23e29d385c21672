"""Scenes through the real daemon and a real mosquitto, in real time: which unlock, and how soon.

usage: door.py SCENE...        with converted models in $MGFACE_HOME

A scene is a folder KIND/NAME that presentations.py or conditions.py wrote. Each has a new door with default settings.
"""

import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from mgface_edge.home import find_home
from support.broker import Mosquitto
from support.command import Cli


def play(scene: Path) -> tuple[str, list[int]]:
    """What was published, and each grant's time from first sight in ms."""
    with tempfile.TemporaryDirectory() as scratch, Mosquitto(Path(scratch)) as broker:
        cli, heard = Cli(Path(scratch) / "home"), broker.listen()
        shutil.copytree(find_home() / "models", cli.home / "models")
        if cli("enroll", scene / "Member.jpg", expect=None).returncode:
            return "photo refused", []
        cli("run", "--source", scene / "door.avi", "--broker", broker.url)
        decisions = [message.json for message in heard.settle().on("decision")]
        words = [f"{len(heard.on('unlock'))} unlocks", *(decision["reason"] for decision in decisions)]
        words += ["prompted"] * bool(heard.on("prompt"))
        words += [name for name in ("spoofing", "camera_tamper") if len(heard.on(f"alarm/{name}")) > 1]
        return ", ".join(words), [decision["latency_ms"] for decision in decisions if decision["granted"]]


def main(scenes: list[Path]) -> None:
    outcomes, times = defaultdict(Counter), defaultdict(list)
    for scene in scenes:
        outcome, latencies = play(scene)
        print(f"{scene}: {outcome}", *latencies, flush=True)
        outcomes[scene.parent.name][outcome] += 1
        times[scene.parent.name] += latencies
    for kind, counts in outcomes.items():
        print(kind, dict(counts), f"median {median(times[kind])} ms" if times[kind] else "")


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]]) if sys.argv[1:] else sys.exit(__doc__)
