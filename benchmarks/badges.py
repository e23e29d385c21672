"""From a badge's arrival on the serial port to the unlock at the broker, through the real daemon.

usage: badges.py [PEOPLE [BADGES]]        with converted models in $MGFACE_HOME; the reader is libosdp on a pty
"""

import random
import shutil
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from mgface_edge import control
from mgface_edge.home import find_home
from mgface_edge.people.person import Person, new_person_id
from mgface_edge.people.records import PersonRecord
from mgface_edge.people.store import Store
from support.broker import Mosquitto
from support.cameras import PiScene
from support.command import Cli
from support.osdp_devices import FarReader
from support.waiting import wait_for


def badge_of(number: int) -> str:
    return f"{1 + number // 60_000}:{1 + number % 60_000}"


def give_badges(home: Path, people: int, suspended=lambda number: False) -> None:
    shutil.copytree(find_home() / "models", home / "models")
    with Store(home).writing() as gallery:
        for number in range(people):
            person = Person(
                new_person_id(), f"Person {number}", suspended=suspended(number), badges=(badge_of(number),)
            )
            gallery.put(PersonRecord(person, 1, ()))


def wait_devices(home: Path) -> None:
    wait_for(lambda: not any(device["problem"] for device in control.ask(home, "devices")["devices"]), "the devices")


def measure(folder: Path, people: int = 100_000, badges: int = 200) -> None:
    with Mosquitto(folder) as broker, closing(Cli(folder / "home")) as cli, FarReader(folder) as reader:
        give_badges(cli.home, people)
        (cli.home / "config.toml").write_text(reader.toml("[[readers]]"))
        heard, written, milliseconds = broker.listen(), [], []
        reader.device.set_event_completion_handler(lambda *_: written.append(time.monotonic()))
        daemon = cli.start("run", "--broker", broker.url, env=PiScene(folder).env)
        daemon.wait_output("Ready")
        heard.wait_latest("front/status", "online")
        wait_devices(cli.home)
        for count, number in enumerate(random.Random(0).sample(range(people), badges), 1):
            reader.show(badge_of(number))
            milliseconds.append(1000 * (heard.wait("unlock", count)[-1].received_at - written[-1]))
        median, p95, most = np.percentile(milliseconds, [50, 95, 100])
        megabytes = psutil.Process(daemon.process.pid).memory_info().rss / 1e6
        print(f"{people} people: median {median:.1f} ms, 95% {p95:.1f} ms, most {most:.1f} ms; {megabytes:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), *map(int, sys.argv[1:]))
