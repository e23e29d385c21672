"""The real daemon with an OSDP reader, an OSDP panel and QR passes, all set up as an installer would."""

import time

import cv2
import numpy as np
import pytest

from mgface_edge import control
from mgface_edge.admin.context import Admin
from mgface_edge.admin.readers import check_devices
from mgface_edge.config import check_config
from mgface_edge.errors import UsageError
from mgface_edge.hardware.cards import card_format
from mgface_edge.readers.qr import read_passes
from support.cameras import EMPTY, PiScene, standing
from support.osdp_devices import KEY, FarPanel, FarReader
from support.passes import held_up
from support.waiting import wait_for

PATIENT = "[door]\nunlock_lifetime_seconds = 10\n"
PHARMACY = '[[rules.allow]]\n[[rules.allow]]\ngroups = ["pharmacy"]\ncredentials = ["badge+pin"]\n'


def start(cli, broker, camera):
    daemon = cli.start("run", "--broker", broker.url, env=camera.env)
    daemon.wait_output("Ready")
    wait_for(lambda: not control.ask(cli.home, "status")["faults"], "the broker")
    return daemon


def wait_devices(cli):
    wait_for(lambda: not any(device.problem for device in check_devices(Admin.local(cli.home))), "the devices")


def test_badges_pins_and_passes_open_the_lock(cli, home, broker, listener, tmp_path):
    def decision(act):
        count = len(listener.on("decision"))
        act()
        made = listener.wait("decision", count + 1)[count].json
        return made["reason"], sorted(made["credentials"])

    with FarReader(tmp_path, key=None, new=True) as reader:
        reader.key_file.unlink()
        (home / "config.toml").write_text(PATIENT + PHARMACY + reader.toml("[[readers]]"))
        assert "secure channel works" in cli("readers", "install-key").stdout
        assert reader.commands[0].data.hex() == reader.key_file.read_text().strip()
        reader.key = reader.commands.pop().data
        reader.restart()
        cli("people", "add", "Ana", "--badge", "12:34567")
        cli("people", "add", "Ben", "--badge", "12:45678", "--groups", "pharmacy")
        cli("people", "set-pin", "Ben", input="80417365\n80417365\n")
        cli("people", "pass", "Ana", tmp_path / "pass.png")
        [code] = read_passes(cv2.imread(str(tmp_path / "pass.png")))
        daemon = start(cli, broker, camera := PiScene(tmp_path))
        wait_devices(cli)

        assert decision(lambda: reader.show("12:34567")) == ("granted", ["badge"])
        wait_for(lambda: "Green" in reader.lights)
        assert decision(lambda: reader.show_bits(f"{34567:032b}")) == ("unknown_badge", ["badge"])
        wait_for(lambda: "Red" in reader.lights)
        reader.show("12:45678")
        wait_for(lambda: "Amber" in reader.lights)
        assert decision(lambda: reader.press("80417365#")) == ("granted", ["badge", "pin"])
        assert decision(lambda: camera.show(held_up(code, EMPTY, np.random.default_rng(0)))) == ("granted", ["pass"])
        assert daemon.stop() == 0
    assert len(listener.settle().on("unlock")) == 3
    said = daemon.output + "".join(message.text for message in listener.messages)
    assert not [secret for secret in ("12:34567", "12:45678", "80417365", code) if secret in said]


def test_a_face_sends_its_card_to_the_panel_once(cli, home, broker, listener, portraits, tmp_path):
    (home / "config.toml").write_text(PATIENT)
    for name in portraits:
        cli("enroll", portraits[name], "--name", name)
    cli("people", "edit", "Grace Hopper", "--badge", "12:3456")
    with FarPanel(tmp_path, pairs=True) as panel:
        panel.key_file.unlink()
        (home / "config.toml").write_text(PATIENT + panel.toml("[panel]"))
        pairing = cli.start("panel", "pair")
        wait_for(lambda: pairing.process.poll() is not None or time.sleep(1.5) or panel.restart(), "the pairing")
        assert cli("panel", "key").stdout.strip() == KEY.hex()
        daemon = cli.start("run", "--broker", broker.url, env=(camera := PiScene(tmp_path)).env)
        daemon.wait_output("Ready")
        panel.restart()
        panel.connect()
        wait_devices(cli)
        panel.answer = "Green"

        camera.show(standing(portraits["Grace Hopper"]))
        logged = wait_for(lambda: cli.json_lines("log", "--kind", "decision"))
        camera.show(standing(portraits["Eileen Collins"], centre=(200, 240)))
        reasons = [message.json["reason"] for message in listener.wait("decision", 2)]
        assert daemon.stop() == 0
    assert (reasons, logged[0]["details"]["lock"]) == (["granted", "no_card_number"], "panel_granted")
    assert panel.cards == [card_format("26", None).encode("12:3456")]
    assert listener.settle().on("unlock") == []


OSDP = {"protocol": "osdp", "port": "/dev/ttyUSB0", "key_file": "key"}
WIEGAND = {"protocol": "wiegand", "d0_pin": 5, "d1_pin": 6}


@pytest.mark.parametrize(
    ("sections", "why"),
    [
        ({"readers": [OSDP | {"key_file": None}]}, "tapped and replayed"),
        ({"panel": OSDP | {"key_file": None}}, "tapped and replayed"),
        ({"readers": [OSDP], "panel": OSDP}, "used twice"),
        ({"readers": [OSDP, OSDP]}, "different addresses"),
        ({"readers": [WIEGAND], "lock": {"preset": "gpio", "pin": 6}}, "pin 6 is used twice"),
        ({"readers": [WIEGAND | {"card_formats": ["raw"]}]}, "needs raw_bits"),
        ({"readers": [WIEGAND | {"port": "/dev/ttyS0"}]}, "does not use port"),
        ({"readers": [{"protocol": "usb", "port": "/dev/input/event0"}]}, "keyboard"),
    ],
)
def test_unsafe_wiring_is_refused(sections, why):
    with pytest.raises(UsageError, match=why):
        check_config({"test": sections})
