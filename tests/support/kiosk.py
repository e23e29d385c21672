"""The daemon's real door, fed scripted faces in place of a camera's.

As a program it reads "KIND BADGE GRANTED SHOWN_AT" lines, each about a new person, and answers each with whether an
unlock went out. With arguments it is `mgface-edge` itself. Either way SIGUSR1 steps its wall clock.
"""

import os
import random
import signal
import sys
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field
from unittest.mock import patch

from mgface_edge.access import controller
from mgface_edge.app import door as wiring
from mgface_edge.app.site import Site
from mgface_edge.config import Config, load_config
from mgface_edge.credentials import BadgeRead, FaceCredential, FaceLeft
from mgface_edge.events import Alarm, Decision, HealthReported, Mode
from mgface_edge.hardware.relay import claim_relay
from mgface_edge.home import find_home, make_home
from mgface_edge.people.person import Person
from mgface_edge.reasons import Reason
from support.command import Cli
from support.controller import People
from support.waiting import PATIENCE_SECONDS

CLOCK_STEPS_SECONDS = (-57 * 365 * 86_400, -86_400, -3600, -20, -2, 2, 20, 3600, 72 * 365 * 86_400)


@dataclass(frozen=True)
class ScriptedFace:
    """`id` becomes its decision's."""

    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    refusal: Reason | None = None
    person_id: str | None = "p-1"
    name: str = "O'Brien/#"
    frame_captured_at: float = field(default_factory=time.monotonic)


grant = ScriptedFace


def refusal(reason=Reason.UNKNOWN, **changes) -> ScriptedFace:
    return ScriptedFace(**{"refusal": reason, "person_id": None} | changes)


class ScriptedDoor:
    def __init__(self, site, door, people, heard):
        self.site, self.controller, self.people, self._heard = site, door.controller, people, heard
        self.wait_connected, self.faults = door.mqtt.wait_connected, site.faults

    def announce(self, face: ScriptedFace) -> bool:
        """One approach. True if an unlock went out."""
        if face.person_id and not self.people.person(face.person_id):
            self.people.add(Person(face.person_id, face.name))
        at = face.frame_captured_at
        shown = FaceCredential(face.id, face.person_id, at - 0.2, at, face.refusal, True, "patch", 0.71)
        with self.controller._mutex, patch.object(controller, "new_id", lambda: face.id):
            self.controller.handle(shown)
        self.controller.handle(FaceLeft(face.id))
        return self._heard.pop(face.id).unlock == "sent"

    def show_badge(self, badge: str, at: float) -> bool:
        """True if an unlock went out."""
        with self.controller._mutex, patch.object(controller, "new_id", lambda: f"badge-{badge}"):
            self.controller.handle(BadgeRead(badge, at))
        return self._heard.pop(f"badge-{badge}").unlock == "sent"

    def set_mode(self, mode, seconds=None):
        self.controller.hold_open(seconds) if seconds else self.controller.set_lockdown(mode == Mode.LOCKDOWN)

    def set_alarm(self, name, active):
        self.controller.handle(Alarm(name, active))

    def report_health(self, health):
        self.controller.handle(HealthReported(health | {"faults": [*health.get("faults", ()), *self.faults()]}))


@contextmanager
def scripted_door(config):
    site, people, heard = Site(make_home(find_home()), lambda: config), People(), {}
    publish = site.events.publish

    def overhear(event):
        if isinstance(event, Decision):
            heard[event.id] = event
        publish(event)

    site.events.publish = overhear
    with claim_relay(config) as relay, wiring.open_door(site, people, relay) as door:
        yield ScriptedDoor(site, door, people, heard)


def door_config(url, **sections) -> Config:
    """With the longest lifetime, so that a busy machine makes nothing late."""
    sections["mqtt"] = {"broker": url} | sections.get("mqtt", {})
    sections["door"] = {"unlock_lifetime_seconds": 10} | sections.get("door", {})
    return Config.model_validate(sections)


@contextmanager
def open_door(url, *, connected=True, **sections):
    with scripted_door(door_config(url, **sections)) as door:
        assert not connected or door.wait_connected(PATIENCE_SECONDS)
        yield door


def trust(kiosk: Cli) -> dict[str, str]:
    """The environment of a lock that knows this kiosk's key."""
    (file := kiosk.home.parent / "kiosk.pub").write_text(kiosk("lock-key").stdout)
    return {"MGFACE_LOCK__PUBLIC_KEY_FILE": str(file)}


def _main():
    import time_machine

    steps, true_start, started = random.Random(os.environ.get("SEED")), time.time(), time.monotonic()

    def step(*_):
        true_time = true_start + time.monotonic() - started
        time_machine.travel(max(true_time + steps.choice(CLOCK_STEPS_SECONDS), 0.0)).start()

    signal.signal(signal.SIGUSR1, step)
    if sys.argv[1:]:
        from mgface_edge.cli.main import main

        return main()
    with scripted_door(load_config()) as door:
        print("ready", flush=True)
        for kind, badge, granted, at in map(str.split, sys.stdin):
            door.people.add(Person(f"p-{badge}", "Someone", suspended=granted != "True", badges=(badge,)))
            face = grant(id=f"face-{badge}", person_id=f"p-{badge}", frame_captured_at=float(at))
            if kind == "stranger":
                face = refusal(frame_captured_at=float(at))
            print(door.show_badge(badge, float(at)) if kind == "badge" else door.announce(face), flush=True)
    return None


if __name__ == "__main__":
    _main()
