"""The daemon's real door, fed scripted decisions in place of a camera's.

As a program it reads "ID GRANTED CAPTURED_AT" lines and answers each with whether an unlock went out. With arguments
it is `mgface-edge` itself. Either way SIGUSR1 steps its wall clock.
"""

import os
import random
import signal
import sys
import time
import uuid
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime

from mgface_edge.access.decision import Decision
from mgface_edge.app.door import Door
from mgface_edge.config import Config, load_config
from mgface_edge.home import find_home
from mgface_edge.reasons import Reason
from support.command import Cli
from support.waiting import PATIENCE_SECONDS

CLOCK_STEPS_SECONDS = (-57 * 365 * 86_400, -86_400, -3600, -20, -2, 2, 20, 3600, 72 * 365 * 86_400)


def grant(**changes) -> Decision:
    now = time.monotonic()
    fresh = Decision(
        uuid.uuid4().hex,
        datetime.now(UTC),
        True,
        Reason.GRANTED,
        "p-1",
        "O'Brien/#",
        True,
        "patch",
        0.71,
        now - 0.2,
        now,
    )
    return replace(fresh, **changes)


def refusal(reason=Reason.UNKNOWN, **changes) -> Decision:
    return grant(**{"granted": False, "reason": reason, "person_id": None, "name": None} | changes)


def door_config(url, **sections) -> Config:
    """With the longest lifetime, so that a busy machine makes nothing late."""
    sections["mqtt"] = {"broker": url} | sections.get("mqtt", {})
    sections["door"] = {"unlock_lifetime_seconds": 10} | sections.get("door", {})
    return Config.model_validate(sections)


@contextmanager
def open_door(url, *, connected=True, on_mode=lambda mode: None, observe_only=False, **sections):
    config = door_config(url, **sections)
    with Door(config, config.log, find_home(), on_mode, lambda: observe_only) as door:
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
    config = load_config()
    with Door(config, config.log, find_home()) as door:
        print("ready", flush=True)
        for decision_id, granted, captured_at in map(str.split, sys.stdin):
            make = grant if granted == "True" else refusal
            print(door.announce(make(id=decision_id, frame_captured_at=float(captured_at))), flush=True)
    return None


if __name__ == "__main__":
    _main()
