"""Badges from an OSDP reader, through the real daemon, to an OSDP panel, while the lines and the daemon misbehave.

Every badge is shown once, so the verdict is read at the panel alone: a card must be earned, new and in time.

usage: panel_faults.py [BADGES [ROUNDS]]        with converted models in $MGFACE_HOME; both ends are libosdp on ptys
"""

import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

from badges import badge_of, give_badges, wait_devices

from mgface_edge.hardware.cards import card_format
from support.broker import Mosquitto
from support.cameras import PiScene
from support.command import Cli
from support.osdp_devices import ADDRESS, FarPanel, FarReader

LIFETIME_SECONDS = 3
OUTAGE_SECONDS = LIFETIME_SECONDS + 0.5
FAULTS = ("cut_reader", "cut_panel", "lose_card", "noise", "restart_reader", "unplug_panel", "freeze", "kill")


def is_suspended(number: int) -> bool:
    return number % 10 < 3


class Run:
    def __init__(self, folder: Path, stack: ExitStack, people: int) -> None:
        self.shown, self.arrivals, self.chance, self.revivals = {}, [], random.Random(0), 0
        self.broker, self.camera = stack.enter_context(Mosquitto(folder)), PiScene(folder)
        self.reader, self.panel = stack.enter_context(FarReader(folder)), stack.enter_context(FarPanel(folder))
        self.cli = stack.enter_context(closing(Cli(folder / "home")))
        self.panel.answer = "Green"
        self.panel.on_card = lambda bits: self.arrivals.append((card_format("26", None).decode(bits), time.monotonic()))
        give_badges(self.cli.home, people, is_suspended)
        (self.cli.home / "config.toml").write_text(self.reader.toml("[[readers]]") + self.panel.toml("[panel]"))
        self.start()

    def start(self) -> None:
        self.daemon = self.cli.start("run", "--broker", self.broker.url, env=self.camera.env)
        self.daemon.wait_output("Ready")

    def show(self, member_only: bool = False) -> bool:
        """True if the panel should get it."""
        number = len(self.shown)
        self.shown[badge_of(number)] = time.monotonic(), not is_suspended(number)
        self.reader.show(badge_of(number))
        return self.show(True) if member_only and is_suspended(number) else not is_suspended(number)

    def recover(self) -> None:
        time.sleep(2.2)  # the panel asks again each second, which is when a late card would come
        self.revivals += not self.panel.device.is_online(ADDRESS)
        self.panel.revive()
        wait_devices(self.cli.home)

    def cut(self, cable) -> None:
        cable.connected = False
        self.show(member_only=True)
        time.sleep(OUTAGE_SECONDS)
        cable.connected = True

    def cut_reader(self) -> None:
        self.cut(self.reader.cable)

    def cut_panel(self) -> None:
        self.cut(self.panel.cable)

    def lose_card(self) -> None:
        self.panel.cable.loses = lambda packet: len(packet) > 24
        self.show(member_only=True)
        time.sleep(OUTAGE_SECONDS)
        self.panel.cable.loses = lambda packet: False

    def noise(self) -> None:
        self.show(member_only=True)
        for _ in range(int(OUTAGE_SECONDS / 0.02)):
            self.chance.choice([self.reader, self.panel]).cable.write(self.chance.randbytes(self.chance.randint(1, 20)))
            time.sleep(0.02)

    def restart_reader(self) -> None:
        self.reader.restart()
        self.show(member_only=True)

    def unplug_panel(self) -> None:
        self.panel.cable.unplug()
        self.show(member_only=True)
        time.sleep(OUTAGE_SECONDS)
        self.panel.cable.plug()

    def freeze(self) -> None:
        self.show(member_only=True)
        time.sleep(self.chance.uniform(0, 0.15))
        self.daemon.process.send_signal(signal.SIGSTOP)
        time.sleep(OUTAGE_SECONDS)
        self.daemon.process.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        self.daemon.kill()
        self.show(member_only=True)
        time.sleep(OUTAGE_SECONDS)
        self.start()


def main(folder: Path, badges: int = 1000, rounds: int = 5) -> bool:
    with ExitStack() as stack:
        run, faults, calm = Run(folder, stack, 2 * badges), list(FAULTS * rounds), Counter()
        run.chance.shuffle(faults)
        for done, fault in enumerate([*faults, None], 1):
            run.recover()
            while len(run.shown) < badges * done // (len(faults) + 1):
                before, give_up_at = len(run.arrivals), time.monotonic() + LIFETIME_SECONDS
                if earned := run.show():
                    while len(run.arrivals) == before and time.monotonic() < give_up_at:
                        time.sleep(0.01)
                calm[earned, len(run.arrivals) > before] += 1
                time.sleep(0.1)
            if fault:
                getattr(run, fault)()
    late = sum(at - run.shown[badge][0] > LIFETIME_SECONDS for badge, at in run.arrivals)
    repeated = len(run.arrivals) - len(dict(run.arrivals))
    unearned = sum(not run.shown[badge][1] for badge, _ in run.arrivals)
    print(f"badges: {len(run.shown)}; faults: {len(faults)}; cards at the panel: {len(run.arrivals)}")
    print(f"late: {late}; repeated: {repeated}; unearned: {unearned}")
    print(f"times that the panel gave up, and was restarted to spare its five minutes: {run.revivals}")
    print(f"grants between faults that arrived: {calm[True, True]} of {calm[True, True] + calm[True, False]}")
    return bool(late or repeated or unearned)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch), *map(int, sys.argv[1:])))
