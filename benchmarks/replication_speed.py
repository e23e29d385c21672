"""How long a new door takes to copy the site's people, and a change takes to reach a running door. Needs mosquitto.

usage: replication_speed.py [PEOPLE]        with converted models in $MGFACE_HOME

The owner is the real daemon with a fake camera. The other door is the daemon's sync and live gallery, in this process.
The people are synthetic: each has a real face crop's bytes and a shuffled real template, so their size is true.
"""

import resource
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from mgface_edge.demo.portraits import find_portraits
from mgface_edge.face.bundle import Bundle
from mgface_edge.home import find_home
from mgface_edge.people.live import LiveGallery
from mgface_edge.people.person import Person, new_person_id
from mgface_edge.people.records import FaceSample, PersonRecord, Photo
from mgface_edge.people.store import Store
from support.broker import Mosquitto
from support.cameras import PiScene
from support.command import Cli
from support.people import EILEEN, GRACE, everyone, put, save
from support.site import Node
from support.waiting import wait_for

ROUNDS = 5


def make_up(like: PersonRecord, count: int) -> list[PersonRecord]:
    (sample,), rng = like.samples, np.random.default_rng(0)
    ((model_id, packed),) = sample.templates.items()
    length, *rest = np.frombuffer(packed, "<f4")
    print(f"{count + 1:,} people, each with a crop of {len(sample.crop):,} bytes and a template of {len(packed):,}")
    vectors = (np.append(length, rng.permutation(np.array(rest))).astype("<f4").tobytes() for _ in range(count))
    return [
        replace(
            like,
            person=Person(new_person_id(), f"Made-up Person {number}"),
            samples=(FaceSample(Photo(str(number), ""), sample.crop, {model_id: vector}),),
        )
        for number, vector in enumerate(vectors)
    ]


def time_change(owner: Cli, live: LiveGallery, *arguments) -> float:
    """From the moment that the command's change can be read on the owner, until the other door would act on it."""
    with Store(owner.home).reading() as gallery:
        before = gallery.revision

    def changed():
        with Store(owner.home).reading() as gallery:
            return [(key, gallery.person(key)) for _, key in gallery.changes(before, gallery.revision)]

    command = owner.start(*arguments)
    ((person_id, person),) = wait_for(changed, str(arguments))
    started = time.monotonic()
    wait_for(lambda: live.person(person_id) == person, "the other door")
    seconds = time.monotonic() - started
    assert command.wait() == 0, command.output
    return seconds


def main(folder: Path, people: int, stack: ExitStack) -> None:
    broker, portraits = stack.enter_context(Mosquitto(folder)), find_portraits()
    owner, back = (stack.enter_context(closing(Cli(folder / name))) for name in ("owner", "back"))
    owner.home.mkdir()
    (owner.home / "models").symlink_to((find_home() / "models").resolve())
    owner("enroll", portraits[GRACE])
    put(owner.home, *make_up(*everyone(owner.home).values(), people - 1))
    owner.start("run", "--broker", broker.url, env=PiScene(folder).env).wait_output("Ready")

    token = owner.json("doors", "invite", "back", "--broker", broker.url)["token"]
    started, cpu = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    print(back("doors", "join", token).stdout.strip())
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu
    print(f"join, from an empty broker: {time.monotonic() - started:.1f} s, of which {cpu:.1f} s was its own CPU")

    door = Node(back.home).start()
    stack.callback(door.stop)
    live = stack.enter_context(closing(LiveGallery(door.home, Bundle.open(owner.home), door.config.matching)))
    waits: dict[str, list[float]] = {"enrolment": [], "suspension": [], "erasure": []}
    for number in range(ROUNDS):
        photo = save(portraits[EILEEN], folder / str(number) / f"{EILEEN}.jpg", quality=90 + number)
        waits["enrolment"].append(time_change(owner, live, "enroll", photo))
        waits["suspension"].append(time_change(owner, live, "people", "suspend", EILEEN))
        waits["erasure"].append(time_change(owner, live, "people", "erase", EILEEN, "--yes"))
    for change, seconds in waits.items():
        print(f"{change}: median {np.median(seconds):.2f} s, slowest of {ROUNDS} {max(seconds):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as exits:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 10_000, exits)
