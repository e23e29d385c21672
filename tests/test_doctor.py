"""`mgface-edge doctor`, and the same signals in `health`. The camera, the pins and sysfs are fakes."""

import json
import os
import socket
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
import trustme

from mgface_edge import control
from mgface_edge import home as homes
from mgface_edge.app.board import read_board
from mgface_edge.camera.light import light_of
from mgface_edge.errors import UserError
from mgface_edge.faults import Fault
from support.broker import free_port
from support.cameras import EMPTY, PiScene, standing, write_video
from support.waiting import wait_for

ROOT = Path(__file__).parent.parent
MEMBER = "Grace Hopper"


@pytest.fixture
def camera(cli, broker, tmp_path):
    scene = PiScene(tmp_path)
    cli.env |= scene.env | {"MGFACE_MQTT__BROKER": broker.url}
    return scene


def examine(cli, *options, **how):
    return {line["check"]: (line["status"], line["text"]) for line in cli.json("doctor", *options, **how)}


def start(cli, **env):
    daemon = cli.start("run", env=env)
    daemon.wait_output("Ready")
    daemon.wait_output("Connected")
    return daemon


def test_a_sound_door_passes_and_opens_only_when_asked(cli, home, camera, listener, portraits):
    cli("enroll", portraits[MEMBER])
    listener.publish("mgface/front/lock/status", "online", retain=True)
    daemon = start(cli)
    found = examine(cli)
    assert {check for check, (status, _) in found.items() if status != "ok"} - {"speed"} == {"models"}  # no liveness
    assert {"camera", "light", "broker", "certificates", "lock", "clock", "disk", "temperature"} < found.keys()
    assert listener.settle().on("unlock") == []
    listener.publish("mgface/front/lock/status", "", retain=True)  # or its answer would be awaited
    assert examine(cli, "--test-unlock")["test unlock"][0] == "ok"
    cli("door", "lockdown")
    assert "lockdown" in examine(cli, "--test-unlock", expect=1)["test unlock"][1]
    assert len(listener.settle().on("unlock")) == 1 and "test_unlock" in cli("log", "--json").stdout
    assert [message.text for message in listener.on("front/status")] == ["online"]
    assert len(daemon.output.splitlines()) == 3  # connected, liveness is off, ready


def test_every_broken_part_is_named_with_its_remedy(cli, empty_home, pins, camera, tmp_path):
    camera.fail("unplugged")
    empty_home.chmod(0o755)
    (empty_home / "clock").write_text((datetime.now(UTC) + timedelta(days=9)).isoformat())
    certificate = trustme.CA().issue_cert("door", not_after=datetime.now(UTC) + timedelta(days=5))
    certificate.private_key_and_cert_chain_pem.write_to_path(tmp_path / "door.pem")
    env = {"MGFACE_MQTT__CERT_FILE": tmp_path / "door.pem", "MGFACE_LOCK__PRESET": "gpio", "MGFACE_LOCK__PIN": 17}
    env["PYTHONPATH"] = f"{pins.folder}{os.pathsep}{camera.env['PYTHONPATH']}"
    (pins.folder / "gpiochip15").write_text("")  # not this user's to open
    found = examine(cli, "--broker", f"mqtts://127.0.0.1:{free_port()}", "--test-unlock", env=env, expect=1)
    remedies = {
        "camera": "Plug one in",
        "models": "mgface-edge convert",
        "broker": "Check that it is running",
        "certificates": "Renew it",
        "lock": "gpio group",
        "clock": "confirm-clock",
        "permissions": "chmod 700",
        "test unlock": "mgface-edge run",
    }
    assert {check for check, (status, _) in found.items() if status == "fault"} == remedies.keys()
    assert [check for check, remedy in remedies.items() if remedy not in found[check][1]] == []


def test_rules_inputs_and_the_picture_are_checked_without_a_click_of_the_relay(cli, home, pins, broker, tmp_path):
    cli("people", "add", "Ann Lee", "--groups", "nurses", "--badge", "1:2")
    (home / "config.toml").write_text(
        '[lock]\npreset = "gpio"\npin = 17\nactive_low = true\n'
        '[doorway]\nfire_pin = 5\nfire_wiring = "normally_closed"\n'
        '[[rules.allow]]\ngroups = ["nurse"]\n'
        '[[readers]]\nprotocol = "usb"\nport = "/dev/input/by-id/unplugged"\n'
    )
    squeezed = write_video(tmp_path / "door.avi", [np.full((540, 480, 3), 90 + step, np.uint8) for step in range(3)])
    found = examine(cli, "--source", squeezed, "--broker", broker.url, expect=1)
    told = {"camera": 'aspect_ratio = "16:9"', "rules": "'nurse'", "inputs": "fire_wiring", "readers": "unplugged"}
    assert [check for check, text in told.items() if found[check][0] == "ok" or text not in found[check][1]] == []
    assert found["lock"][0] == "ok" and set(pins.levels(17)) == {1}


def test_a_copy_of_the_gallery_that_a_killed_upgrade_left_is_a_fault(cli, camera, tmp_path):
    (tmp_path / "home.before-upgrade").mkdir()
    assert "No erasure reaches it" in examine(cli, expect=1)["permissions"][1]


def test_a_dark_doorway_shows_in_doctor_and_in_health(cli, home, camera, listener):
    camera.show(EMPTY // 9)
    assert "lamp" in examine(cli)["light"][1]
    start(cli)
    camera.fail("frozen")  # a fault brings a report at once
    wait_for(lambda: any(message.json["light"] == "dark" for message in listener.on("health")))


def test_the_support_bundle_holds_no_name_address_or_secret(cli, home, camera, portraits, tmp_path):
    cli("enroll", portraits[MEMBER])
    cli("people", "edit", MEMBER, "--badge", "77:54321")
    cli("people", "set-pin", MEMBER, input="918273\n")
    (tmp_path / "hush").write_text("hunter2")
    (home / "config.toml").write_text(
        f'[door]\nname = "oncology"\npulse_seconds = 4\n'
        f'[mqtt]\nusername = "okafor"\npassword_file = "{tmp_path}/hush"\n'
        '[[rules.allow]]\ngroups = ["oncology"]\n'
    )
    start(cli)
    cli("doctor", "--bundle", tmp_path / "support.json")
    text = (tmp_path / "support.json").read_text()
    private = ["hopper", "hunter2", "oncology", "okafor", "hush", "127.0.0.1", cli.json("people", "list")[0]["id"]]
    private += ["54321", "918273"]
    assert [word for word in private if word.lower() in text.lower()] == [] and len(text) < 20_000
    assert json.loads(text)["config"]["door"] == {"name": "(set)", "pulse_seconds": 4}
    assert "exists already" in cli("doctor", "--bundle", tmp_path / "hush", expect=1).stderr


def test_under_systemd_a_missing_camera_is_a_fault_that_mends_itself(cli, home, camera, tmp_path):
    camera.fail("unplugged")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0mgface-test-{os.getpid()}")
        daemon = start(cli, NOTIFY_SOCKET=f"@mgface-test-{os.getpid()}")
        assert control.ask(home, "status")["faults"] == ["camera_silent"]
        camera.fail("")
        daemon.wait_output("works again")
    assert daemon.output.count("No camera") == 1


def test_a_hot_and_starved_board_is_seen(tmp_path):
    assert read_board(tmp_path, None, tmp_path).faults == []
    for name, value in (("thermal/thermal_zone0/temp", "81200\n"), ("hwmon/hwmon1/in0_lcrit_alarm", "1\n")):
        (tmp_path / "class" / name).parent.mkdir(parents=True)
        (tmp_path / "class" / name).write_text(value)
    assert read_board(tmp_path, None, tmp_path).faults == ["too_hot", "under_voltage"]


def test_a_face_against_the_sky_is_glare_and_one_in_a_room_is_not(portraits):
    sky = np.full_like(EMPTY, 255)
    silhouette = np.where(standing(portraits[MEMBER], on=sky) == 255, sky, standing(portraits[MEMBER]) // 3)
    assert [light_of(picture) for picture in (silhouette, standing(portraits["Eileen Collins"]))] == ["glare", "ok"]


def test_every_fault_is_in_the_troubleshooting_page():
    page = (ROOT / "docs/operate/troubleshooting.md").read_text()
    assert [fault for fault in Fault if f"`{fault}`" not in page] == []


def test_where_the_service_is_installed_a_command_means_its_home_or_stops(tmp_path, monkeypatch):
    monkeypatch.delenv("MGFACE_HOME")
    monkeypatch.setattr(homes, "SERVICE_HOME", tmp_path)
    assert homes.find_home() == tmp_path
    monkeypatch.setattr(os, "access", lambda *_: False)  # the tests may run as root
    with pytest.raises(UserError, match="sudo"):
        homes.find_home()


@pytest.mark.parametrize("name", ["mgface-edge.service", "mgface-edge-lock.service"])
def test_a_unit_is_valid_and_exposes_little(tmp_path, name):
    unit = tmp_path / name
    unit.write_text((ROOT / "systemd" / name).read_text().replace("/opt/mgface-edge/bin/mgface-edge", "/bin/true"))
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert verified.returncode == 0 and name not in verified.stderr, verified.stderr
    subprocess.run(["systemd-analyze", "security", "--offline=true", "--threshold=20", unit], check=True)
