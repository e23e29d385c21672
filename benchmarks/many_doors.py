"""Many doors and one owner through partitions, kills and a broker that forgets. Needs mosquitto.

usage: many_doors.py [DOORS [PEOPLE [SEED]]]

Each door and the owner is a process that runs the daemon's sync, store and log, with no camera. The people are
synthetic, with 64 random bytes for a crop and for a template; replication_speed.py uses true sizes.
"""

import multiprocessing
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from mgface_edge import control
from mgface_edge.admin import doors as site_doors
from mgface_edge.admin import invitations
from mgface_edge.admin.context import Admin
from mgface_edge.audit.entries import Entry, Query, append, find
from mgface_edge.mqtt.settings import MqttSettings
from mgface_edge.people.person import Person, new_person_id
from mgface_edge.people.records import FaceSample, PersonRecord, Photo
from mgface_edge.people.store import Store
from mgface_edge.replication import joining
from mgface_edge.replication.token import Token
from support.broker import Mosquitto
from support.site import Node
from support.stall import StallingLink

ROUNDS = 10
ROUND_SECONDS = 4
PATIENCE_SECONDS = 900
PROCESSES = multiprocessing.get_context("forkserver")


def serve(home: Path, token: Token | None) -> None:
    sys.stderr = (home.parent / f"{home.name}.txt").open("a", buffering=1)
    if token:
        joining.join(home, token, MqttSettings(broker=token.broker))
    with control.serve(home, Node(home).start().sync.requests):
        time.sleep(10 * PATIENCE_SECONDS)


class DoorProcess:
    """A process on its own link to the broker."""

    def __init__(self, home: Path, link: StallingLink) -> None:
        self.home, self.link = home, link

    def start(self, token: Token | None = None) -> None:
        self.process = PROCESSES.Process(target=serve, args=(self.home, token), daemon=True)
        self.process.start()

    def kill(self) -> None:
        self.process.kill()
        self.process.join()


def change_people(home: Path, newcomers: int, rng: random.Random, done: Counter) -> None:
    with Store(home).writing() as gallery:
        known = sorted(gallery.people(), key=lambda person: person.name)
        chosen = rng.sample(known, min(len(known), 40))
        for person in chosen[::2]:
            gallery.update(person.id, suspended=not person.suspended)
        for person in chosen[1::2]:
            gallery.erase(person.id)
        for _ in range(newcomers + len(chosen[1::2])):
            sample = FaceSample(Photo(rng.randbytes(8).hex(), ""), rng.randbytes(64), {"synthetic": rng.randbytes(64)})
            gallery.put(PersonRecord(Person(new_person_id(), f"Made-up {rng.random()}"), 1, (sample,)))
    done.update(suspensions_or_resumptions=len(chosen[::2]), erasures=len(chosen[1::2]))


def wait_settled(owner: DoorProcess, doors: list[DoorProcess]) -> float:
    started = time.monotonic()
    admin = Admin.local(owner.home)
    while sum((door.state, door.changes_behind) == ("online", 0) for door in site_doors.tell_doors(admin)) < len(doors):
        assert time.monotonic() - started < PATIENCE_SECONDS, site_doors.tell_doors(admin)
        time.sleep(0.5)
    return time.monotonic() - started


def people_of(board: DoorProcess) -> set[Person]:
    return set(Store(board.home).people())


def decisions_in(board: DoorProcess, door: DoorProcess) -> list[str]:
    return [entry.details["id"] for entry in find(board.home, Query(kinds=("decision",), doors=(door.home.name,)))]


def storm(broker: Mosquitto, owner: DoorProcess, doors: list[DoorProcess], people: int, rng: random.Random) -> Counter:
    done: Counter = Counter()
    for number in range(ROUNDS):
        struck = rng.sample(doors, max(2, len(doors) // 5))
        killed, parted = struck[::2] + [owner] * (number % 4 == 1), struck[1::2] + [owner] * (number % 4 == 3)
        change_people(owner.home, people // ROUNDS, rng, done)
        time.sleep(rng.random())
        for board in parted:
            board.link.stall()
        for board in killed:
            board.kill()
        if wiped := number % 3 == 0:
            broker.stop()
        for door in doors:
            ids = [rng.randbytes(8).hex() for _ in range(20)]
            append(door.home, [Entry("decision", "granted", door=door.home.name, details={"id": each}) for each in ids])
        time.sleep(ROUND_SECONDS / 2)
        if wiped:
            broker.start()
        for board in parted:
            rng.choice([board.link.resume, board.link.cut])()
        for board in killed:
            board.start()
        time.sleep(ROUND_SECONDS / 2)
        done.update(door_kills=len(struck[::2]), door_partitions=len(struck[1::2]), broker_wipes=int(wiped))
        done.update(owner_kills=int(owner in killed), owner_partitions=int(owner in parted))
    return done


def main(folder: Path, stack: ExitStack, door_count: int = 50, people: int = 10_000, seed: int = 0) -> bool:
    broker = stack.enter_context(Mosquitto(folder))
    names = ["front", *(f"door-{number}" for number in range(door_count))]
    owner, *doors = (DoorProcess(folder / name, stack.enter_context(StallingLink(broker.port))) for name in names)
    tokens = [invitations.invite(Admin.local(owner.home), door.home.name, owner.link.url, 1, "front") for door in doors]
    owner.start()
    stack.callback(owner.kill)
    for door, token in zip(doors, tokens, strict=True):
        door.start(token.replace(broker=door.link.url))
        stack.callback(door.kill)
    print(f"{door_count} doors joined in {wait_settled(owner, doors):.0f} s", flush=True)
    time.sleep(joining.PATIENCE_SECONDS)

    started = time.monotonic()
    print(dict(storm(broker, owner, doors, people, random.Random(seed))), f"in {time.monotonic() - started:.0f} s")
    print(f"all were up to date {wait_settled(owner, doors):.0f} s after the last round", flush=True)
    everyone, deadline = people_of(owner), time.monotonic() + 60
    same_people = sum(people_of(door) == everyone for door in doors)
    print(f"doors with the owner's {len(everyone):,} people, detail for detail: {same_people} of {door_count}")
    while (same_log := sum(decisions_in(owner, d) == decisions_in(d, d) for d in doors)) < door_count:
        if time.monotonic() > deadline:
            break
        time.sleep(2)
    entries = sum(len(decisions_in(door, door)) for door in doors)
    print(f"doors whose decisions ({entries:,} in all) are in the owner's log once and in order: {same_log}")
    crashes = sum(file.read_text().count("Traceback") for file in folder.glob("*.txt"))
    print(f"tracebacks: {crashes}")
    return same_people == same_log == door_count and not crashes


if __name__ == "__main__":
    PROCESSES.set_forkserver_preload(
        ["mgface_edge.config", "mgface_edge.replication.replicator", "mgface_edge.replication.joining"]
    )
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as exits:
        converged = main(Path(scratch), exits, *map(int, sys.argv[1:]))
    sys.exit(not converged)
