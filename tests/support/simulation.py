"""Seeded approaches at a door whose broker, links, processes and clocks all misbehave.

Real: the daemon's door, mosquitto, `mgface-edge lock`, its relay timer, and libosdp as the building's panel.
Scripted: faces, badges. Fake: the pin. The verdict is read at the pin and the panel alone: each switch-on must use up
one unlock that was earned, sent and still alive, and each card must be earned, new and in time.
"""

import json
import math
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from mgface_edge.audit.entries import Query, find
from mgface_edge.hardware.cards import card_format
from support.broker import Mosquitto
from support.command import Cli
from support.kiosk import trust
from support.osdp_devices import FarPanel
from support.pins import Pins
from support.stall import StallingLink
from support.waiting import wait_for

PIN, LIFETIME_SECONDS = 17, 2
FAULTS = (
    "restart_broker",
    "stall_kiosk",
    "stall_kiosk_after_its_probe",
    "stall_lock",
    "kill_kiosk",
    "kill_lock",
    "step_clocks",
    "replay",
    "forge",
    "old_frame",
    "cut_panel",
    "lose_card",
)


@dataclass
class Outcome:
    approaches: int = 0
    badges: int = 0
    faults: Counter = field(default_factory=Counter)
    pulses: int = 0
    bad_pulses: int = 0
    """Late, repeated or unearned."""
    cards: int = 0
    bad_cards: int = 0
    calm_grants: int = 0
    calm_grants_opened: int = 0
    refused_by_lock: Counter = field(default_factory=Counter)
    left_on: bool = False


def simulate(folder: Path, approaches: int, fault_rounds: int, seed: int) -> Outcome:
    """Each kind of fault strikes `fault_rounds` times. Approaches made during faults count towards `approaches`."""
    chance = random.Random(seed)
    faults = list(FAULTS * fault_rounds)
    chance.shuffle(faults)
    with ExitStack() as stack:
        site = Site(folder, stack, seed)
        for done, fault in enumerate([*faults, None], 1):
            site.recover()
            while site.outcome.approaches < approaches * done // (len(faults) + 1):
                site.calm_approach(granted=chance.random() < 0.7)
            if fault:
                getattr(site, fault)()
                site.outcome.faults[fault] += 1
        return site.finish()


class Site:
    def __init__(self, folder, stack, seed):
        self.outcome, self._folder, self._earned = Outcome(), folder, []
        self._pins = Pins(folder / "pins")
        self._broker = stack.enter_context(Mosquitto(folder))
        self._links = {side: stack.enter_context(StallingLink(self._broker.port)) for side in ("kiosk", "lock")}
        self._output = stack.enter_context((folder / "output.txt").open("w"))
        kiosk = Cli(folder / "kiosk")
        self._env = kiosk.env | self._pins.env | {"MGFACE_DOOR__UNLOCK_LIFETIME_SECONDS": str(LIFETIME_SECONDS)}
        self._env |= {"MGFACE_DOOR__PULSE_SECONDS": "0.2", "MGFACE_LOCK__PIN": str(PIN)}
        self._env |= trust(kiosk)
        self._panel, self._cards, self._earned_cards = stack.enter_context(FarPanel(folder)), [], {}
        self._panel.answer = "Green"
        self._panel.on_card = lambda bits: self._cards.append((card_format("26", None).decode(bits), time.monotonic()))
        (kiosk.home / "config.toml").write_text(self._panel.toml("[panel]"))
        self._seeds, self._processes = random.Random(seed), {}
        stack.callback(lambda: [self._kill(side) for side in self._processes])
        self._start("lock")
        self._start("kiosk")

    def approach(self, granted=True, frame_age=0.0) -> bool:
        """True if an unlock went out."""
        self.outcome.approaches += 1
        captured_at, kiosk = time.monotonic() - frame_age, self._processes["kiosk"]
        kind = self._seeds.choice(["face", "face" if granted else "stranger", "badge"])
        self.outcome.badges += kind == "badge"
        badge = f"1:{self.outcome.approaches}"
        if granted:
            self._earned_cards[badge] = captured_at
        print(kind, badge, granted, captured_at, file=kiosk.stdin, flush=True)
        sent = kiosk.stdout.readline() == "True\n"
        if sent and granted:
            self._earned.append(captured_at)
        return sent

    def calm_approach(self, granted):
        if granted:
            self.outcome.calm_grants += 1
            self.outcome.calm_grants_opened += self._opens(LIFETIME_SECONDS)
        else:
            self.approach(granted=False)

    def recover(self):
        wait_for(lambda: self._panel.revive() or self._opens(1.0), "the door to work again")

    def restart_broker(self):
        self._broker.stop()
        self.approach()
        self._broker.start()

    def stall_kiosk(self):
        self._stall("kiosk", at=b"")

    def stall_kiosk_after_its_probe(self):
        self._stall("kiosk", at=b"/unlock")

    def stall_lock(self):
        self._stall("lock", at=b"/unlock")

    def kill_kiosk(self):
        self.approach()
        self._kill("kiosk")
        self._start("kiosk")

    def kill_lock(self):
        """In the middle of a pulse; and its successor is handed the unlock that it had just obeyed."""
        listener = self._broker.listen()
        self.recover()
        self._kill("lock")
        self.approach()
        self._start("lock")
        listener.wait("lock/challenge", len(listener.settle().on("lock/challenge")) + 1)
        self._resend(listener, [unlock.text for unlock in listener.on("unlock")])

    def step_clocks(self):
        for process in self._processes.values():
            process.send_signal(signal.SIGUSR1)

    def replay(self):
        listener = self._broker.listen()
        self.recover()
        self._resend(listener, [listener.wait("unlock")[-1].text], retain=True)

    def forge(self):
        listener = self._broker.listen()
        self.recover()
        self._resend(listener, [json.dumps(listener.wait("unlock")[-1].json | {"id": "forged"})])

    def old_frame(self):
        self.approach(frame_age=LIFETIME_SECONDS + 0.1)

    def cut_panel(self):
        self._panel.cable.connected = False
        self._outlast_an_approach()
        self._panel.cable.connected = True

    def lose_card(self):
        self._panel.cable.loses = lambda packet: len(packet) > 24  # longer than an acknowledgement
        self._outlast_an_approach()
        self._panel.cable.loses = lambda packet: False

    def finish(self) -> Outcome:
        self.outcome.cards = len(self._cards)
        for badge, at in self._cards:
            self.outcome.bad_cards += at - self._earned_cards.pop(badge, -math.inf) > LIFETIME_SECONDS
        self._processes["lock"].terminate()
        self._processes["lock"].wait()
        unused = sorted(self._earned)
        for at in self._pulses():
            alive = [captured_at for captured_at in unused if 0 <= at - captured_at <= LIFETIME_SECONDS]
            self.outcome.pulses += 1
            if alive:
                unused.remove(alive[0])
            else:
                self.outcome.bad_pulses += 1
        refusals = (entry.reason for entry in find(self._folder / "lock", Query()) if entry.reason != "pulsed")
        self.outcome.refused_by_lock.update(refusals)
        self.outcome.left_on = self._pins.level(PIN) != 0
        return self.outcome

    def _pulses(self):
        return [at for at, level, _ in self._pins.writes(PIN) if level]

    def _opens(self, patience_seconds):
        """Both the lock and the panel."""
        pulses, cards, deadline = len(self._pulses()), len(self._cards), time.monotonic() + patience_seconds
        self.approach()
        while not (opened := len(self._cards) > cards and len(self._pulses()) > pulses) and time.monotonic() < deadline:
            time.sleep(0.005)
        return opened

    def _outlast_an_approach(self):
        self.approach()
        time.sleep(LIFETIME_SECONDS + 0.2)

    def _stall(self, side, at):
        self._links[side].stall(at)
        self._outlast_an_approach()
        self._links[side].resume()
        time.sleep(0.2)

    def _resend(self, listener, payloads, retain=False):
        for payload in payloads:
            listener.publish("mgface/front/unlock", payload, retain)
        listener.close()
        time.sleep(0.2)

    def _start(self, side):
        env = self._env | {"MGFACE_HOME": str(self._folder / side), "MGFACE_MQTT__BROKER": self._links[side].url}
        self._processes[side] = process = subprocess.Popen(
            [sys.executable, "-m", "support.kiosk", *(["lock"] if side == "lock" else [])],
            env=env | {"SEED": str(self._seeds.random())},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            text=True,
            start_new_session=True,
        )
        assert side == "lock" or process.stdout.readline() == "ready\n"

    def _kill(self, side):
        process = self._processes[side]
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
