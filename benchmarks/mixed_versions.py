"""Upgrades a site of two doors, the owner first and then the other way round. Needs mosquitto.

usage: mixed_versions.py OLD_CHECKOUT        with models that the old release converted in $MGFACE_HOME

Both doors are real daemons with a fake camera. After each step someone stands at the joined door.
"""

import os
import shutil
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from mgface_edge import control
from mgface_edge.demo.portraits import find_portraits
from mgface_edge.face.tracker import GONE_SECONDS
from mgface_edge.home import find_home
from mgface_edge.people.database import downgrade
from mgface_edge.people.store import Store
from support.broker import Mosquitto
from support.cameras import EMPTY, PiScene, standing
from support.command import Cli
from support.people import EILEEN, GRACE, everyone, put, save, synthetic
from support.waiting import wait_for


class UpgradedDoor(Cli):
    def __init__(self, folder: Path, old_checkout: Path) -> None:
        super().__init__(folder / "home")
        shutil.copytree(find_home() / "models", self.home / "models")
        self.camera = PiScene(folder)
        self.env |= self.camera.env | {"MGFACE_SCREEN__ENABLED": "false"}
        self._old = {"PYTHONPATH": f"{self.env['PYTHONPATH']}{os.pathsep}{old_checkout / 'daemon'}"}
        self.env |= self._old

    def run(self) -> None:
        self.daemon = self.start("run")
        self.daemon.wait_output("Ready")

    def upgrade(self, *, back: bool = False) -> None:
        assert self.daemon.stop() == 0 and "Traceback" not in self.daemon.output, self.daemon.output
        self.env |= self._old if back else self.camera.env
        if back:
            downgrade(self.home, 2)
        self.run()


def upgrade_site(folder: Path, old_checkout: Path, stack: ExitStack, *, owner_first: bool) -> None:
    broker, portraits = stack.enter_context(Mosquitto(folder)), find_portraits()
    owner, back = (
        stack.enter_context(closing(UpgradedDoor(folder / name, old_checkout))) for name in ("owner", "back")
    )
    heard = broker.listen("mgface/#")

    def expect(step: str, name: str, reason: str) -> None:
        wait_for(lambda: [door["changes_behind"] for door in owner.json("doors", "list")] == [0], step)
        count = len(heard.on("back/decision"))
        back.camera.show(standing(portraits[name]))
        said = heard.wait("back/decision", count + 1)[count].json["reason"]
        back.camera.show(EMPTY)
        print(f"  {step}: {name} is {said}", flush=True)
        assert said == reason, back.daemon.output
        time.sleep(2 * GONE_SECONDS)

    def set_rules(text: str) -> None:
        (owner.home / "config.toml").write_text(text)
        reloads = owner.daemon.output.count("Reloaded")
        owner.daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda: owner.daemon.output.count("Reloaded") > reloads, "the reload")

    assert "erase-face" not in owner("people", "--help").stdout, "the old checkout is not the one that runs"
    (owner.home / "config.toml").write_text('[[rules.allow]]\ndoors = ["front", "back"]')
    owner("enroll", portraits[GRACE])
    owner("enroll", save(portraits[EILEEN], folder / f"{EILEEN}.png"))
    owner("people", "suspend", EILEEN)
    token = owner.json("doors", "invite", "back", "--broker", broker.url)["token"]
    owner.run()
    back("doors", "join", token)
    back.run()
    expect("both old", GRACE, "granted")

    (owner if owner_first else back).upgrade()
    expect("one upgraded", GRACE, "granted")
    expect("one upgraded", EILEEN, "suspended")
    owner("people", "resume", EILEEN)
    owner("people", "suspend", GRACE)
    expect("resumed", EILEEN, "granted")
    expect("suspended", GRACE, "suspended")
    if owner_first:
        large = [synthetic(f"Made-up Person {number}") for number in range(20)]
        put(owner.home, *(replace(one, samples=(replace(one.samples[0], crop=bytes(10**5)),)) for one in large))
        owner("people", "edit", EILEEN, "--badge", "12:3456")
        expect("with a badge, and split pages", EILEEN, "granted")
        owner("people", "edit", EILEEN, "--valid-until", f"{time.strftime('%F')} 00:01")
        expect("valid until a time today", EILEEN, "expired")
        owner("people", "edit", EILEEN, "--valid-until", "2099-01-01 12:00")
        set_rules('[[rules.allow]]\ncredentials = ["face+badge"]')
        expect("a second factor is needed", EILEEN, "roster_stale")
        print(" ", owner("doors", "list").stderr.strip())
    owner("door", "lockdown")
    wait_for(lambda: control.ask(back.home, "status")["mode"] == "lockdown", "the lockdown")
    owner("door", "normal")
    set_rules("[[rules.allow]]")

    (back if owner_first else owner).upgrade()
    expect("both upgraded", EILEEN, "granted")
    expect("both upgraded", GRACE, "suspended")
    owner("people", "resume", GRACE)
    expect("resumed", GRACE, "granted")
    if not owner_first:
        owner.upgrade(back=True)
        owner("people", "suspend", EILEEN)
        expect("the owner went back", EILEEN, "suspended")
        owner.upgrade()
        expect("upgraded again", EILEEN, "suspended")
        expect("upgraded again", GRACE, "granted")
    assert set(Store(back.home).people()) == set(Store(owner.home).people())
    print(f"  both hold the same {len(everyone(back.home))} people, detail for detail")


if __name__ == "__main__":
    for first in ("owner", "door"):
        print(f"The {first} first:")
        with tempfile.TemporaryDirectory() as scratch, ExitStack() as exits:
            upgrade_site(Path(scratch), Path(sys.argv[1]), exits, owner_first=first == "owner")
