"""`mgface-edge run` and `door`, with real models and a real broker. Only the camera is a fake."""

import base64
import os
import signal
import socket
import stat
from datetime import UTC, date, datetime, timedelta

import cv2
import numpy as np
import pytest

from mgface_edge import control
from mgface_edge.app.maintenance import purge
from mgface_edge.app.site import Site
from mgface_edge.clock import SiteClock
from mgface_edge.config import Config
from support.cameras import EMPTY, PiScene, standing, swaying, write_video
from support.waiting import wait_for

MEMBER, STRANGER = "Grace Hopper", "Eileen Collins"
NO_LIVENESS = {"MGFACE_LIVENESS__ENABLED": "false"}  # the portraits are photos


class Kiosk:
    def __init__(self, cli, broker, portraits, folder):
        self.cli, self.broker, self.heard = cli, broker, broker.listen()
        self.camera = PiScene(folder)
        self._portraits = portraits

    def start(self, **env):
        self.daemon = self.cli.start("run", "--broker", self.broker.url, env=self.camera.env | env)
        self.daemon.wait_output("Ready")
        self.wait_faults([])

    def wait_faults(self, faults):
        wait_for(lambda: control.ask(self.cli.home, "status")["faults"] == faults, f"the faults {faults}")

    def approach(self, name=MEMBER):
        """Someone walks up. Returns their decision."""
        count = len(self.heard.settle().on("decision"))
        self.camera.show(standing(self._portraits[name]))
        return self.heard.wait("decision", count + 1)[count].json

    def unlocks(self):
        return [message.json for message in self.heard.settle().on("unlock")]


@pytest.fixture
def member(cli, home, portraits):
    cli("enroll", portraits[MEMBER])
    return cli.json("people", "list")[0]["id"]


@pytest.fixture
def kiosk(cli, member, broker, portraits, tmp_path):
    return Kiosk(cli, broker, portraits, tmp_path)


def test_a_video_gives_one_decision_an_approach_and_one_unlock_a_grant(cli, member, broker, portraits, tmp_path):
    known, unknown = (swaying(standing(portraits[name]), 20) for name in (MEMBER, STRANGER))
    jumped = swaying(standing(portraits[MEMBER], centre=(180, 240)), 10)
    video = write_video(tmp_path / "day.avi", [*known, *[EMPTY * 0] * 5, *jumped, *unknown, *[EMPTY] * 35, *known])
    gallery = {path: path.read_bytes() for path in cli.home.glob("gallery*.db")}
    heard = broker.listen()

    cli("run", "--source", video, "--broker", broker.url, env=NO_LIVENESS)

    decisions = [message.json for message in heard.settle().on("decision")]
    outcomes = [(each["granted"], each["reason"], each["person_id"]) for each in decisions]
    assert outcomes == [(True, "granted", member), (False, "unknown", None), (True, "granted", member)]
    assert [unlock.json["id"] for unlock in heard.on("unlock")] == [decisions[0]["id"], decisions[2]["id"]]
    assert (decisions[0]["masked"], decisions[0]["route"]) == (False, "global")
    assert [each["score"] >= each["pass_mark"] for each in decisions] == [True, False, True]
    assert [message.text for message in heard.on("front/status")] == ["online", "offline"]
    assert not broker.listen().settle().on("unlock")
    assert gallery
    assert gallery == {path: path.read_bytes() for path in gallery}


def test_a_video_waits_for_the_broker_and_an_empty_gallery_refuses(cli, home, broker, portraits, tmp_path):
    video = write_video(tmp_path / "one.avi", swaying(standing(portraits[MEMBER]), 20))
    broker.stop()
    daemon = cli.start("run", "--source", video, "--broker", broker.url, env=NO_LIVENESS)
    daemon.wait_output(str(broker.port))
    assert "Ready" not in daemon.output
    broker.start()
    assert daemon.wait() == 0
    assert "Nobody is enrolled" in daemon.output
    assert "nobody_enrolled" in cli("log").stdout


def test_a_grant_made_while_the_broker_is_down_is_never_sent_and_the_next_one_is(kiosk, cli, portraits):
    kiosk.start()
    kiosk.broker.stop()
    kiosk.wait_faults(["broker_offline"])
    kiosk.camera.show(standing(portraits[MEMBER]))
    kiosk.daemon.wait_output("the door stays locked")
    kiosk.daemon.process.send_signal(signal.SIGSTOP)  # so that the listener is back before the daemon is
    kiosk.broker.start()
    kiosk.heard = kiosk.broker.listen()
    kiosk.daemon.process.send_signal(signal.SIGCONT)
    kiosk.wait_faults([])
    [retry] = kiosk.heard.wait("unlock")  # she is still standing there
    [missed, *_] = cli.json_lines("log", "--kind", "decision")
    assert "broker_offline" in str(missed) and retry.json["id"] not in str(missed)

    cli("enroll", portraits[STRANGER])
    kiosk.camera.show(EMPTY)
    wait_for(lambda: control.ask(cli.home, "status")["people"] == 2)
    assert kiosk.approach(STRANGER)["granted"]
    assert len(kiosk.unlocks()) == 2


def test_systemd_hears_ready_and_the_watchdog_and_sigterm_ends_it_cleanly(kiosk, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")
        systemd.settimeout(60)
        kiosk.start(NOTIFY_SOCKET="@" + systemd.getsockname()[1:].decode())
        assert [systemd.recv(100) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
    assert stat.S_IMODE((kiosk.cli.home / "control.sock").stat().st_mode) == 0o600
    assert "already running" in kiosk.cli("run", "--broker", kiosk.broker.url, env=kiosk.camera.env, expect=1).stderr
    png = base64.b64decode(control.ask(kiosk.cli.home, "frame")["png"])
    assert np.array_equal(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)[1:], EMPTY[1:])
    assert kiosk.daemon.stop() == 0
    kiosk.heard.wait_latest("front/status", "offline")


def test_a_lockdown_set_while_the_daemon_is_down_survives_a_kill_and_ends_on_normal(kiosk, cli):
    assert "No daemon is running" in cli("door", "lockdown").stdout
    kiosk.start()
    kiosk.daemon.kill()
    kiosk.start()
    assert kiosk.approach()["reason"] == "lockdown"
    assert "in lockdown" in cli("door", "hold-open", "--minutes", 1, expect=1).stderr
    assert kiosk.unlocks() == []
    assert cli("door", "normal").stdout == "Mode: normal.\n"
    kiosk.daemon.stop()
    kiosk.start()
    kiosk.heard.wait("unlock")
    assert "mode_lockdown" in cli("log").stdout


def test_a_hold_open_ends_at_its_time_on_lockdown_and_on_a_restart(kiosk, cli):
    assert "No daemon is running" in cli("door", "hold-open", "--minutes", 1, expect=1).stderr
    kiosk.start()
    cli("door", "hold-open", "--minutes", 0.01)
    wait_for(lambda: [message.text for message in kiosk.heard.on("mode")][-2:] == ["hold_open", "normal"])
    count = len(kiosk.unlocks())
    cli("door", "hold-open", "--minutes", 60)
    assert kiosk.heard.wait("unlock", count + 1)[-1].json["cause"] == "hold_open"
    cli("door", "lockdown")
    assert cli("door", "normal").stdout == "Mode: normal.\n"
    assert "hold-open for 60 more minutes" in cli("door", "hold-open", "--minutes", 60).stdout
    kiosk.daemon.kill()
    kiosk.start()
    assert cli.json("door", "status")["mode"] == "normal"


@pytest.mark.parametrize(
    "end", [[], ["--minutes", "0"], ["--minutes", "nan"], ["--minutes", "1441"], ["--until", "5pm"]]
)
def test_a_hold_open_needs_a_sound_end(cli, end):
    assert len(cli("door", "hold-open", *end, expect=2).stderr.splitlines()) == 1


def test_sighup_brings_in_new_rules_and_a_bad_file_leaves_the_old(kiosk, cli):
    kiosk.start()
    for content, said in (
        ("rules.observe_only = true\ncamera.fps = 9", "[camera] need a restart"),
        ("x", "old config"),
    ):
        (cli.home / "config.toml").write_text(content)
        kiosk.daemon.process.send_signal(signal.SIGHUP)
        kiosk.daemon.wait_output(said)
    assert kiosk.approach()["reason"] == "observe_only"
    assert "only observing" in cli("door", "hold-open", "--minutes", 1, expect=1).stderr
    assert kiosk.unlocks() == []


@pytest.mark.parametrize("wired", [False, True])
def test_with_a_button_a_face_alone_opens_nothing(kiosk, cli, portraits, pins, wired):
    kiosk.camera.show(standing(portraits[MEMBER]))
    both_fakes = os.pathsep.join([cli.env["PYTHONPATH"], kiosk.camera.env["PYTHONPATH"]])
    kiosk.start(MGFACE_INTENT__START="button", MGFACE_INTENT__BUTTON_PIN=23, PYTHONPATH=both_fakes)
    for _ in range(10):
        control.ask(cli.home, "frame")
    assert not kiosk.heard.settle().on("decision")
    pins.ground(23) if wired else cli("door", "button")
    assert kiosk.heard.wait("decision")[0].json["granted"]


@pytest.mark.parametrize(("how", "fault"), [("frozen", "camera_frozen"), ("unplugged", "camera_silent")])
def test_a_camera_that_fails_raises_a_fault_and_grants_nothing_until_it_recovers(kiosk, portraits, how, fault):
    kiosk.start()
    kiosk.camera.fail(how)
    wait_for(lambda: any(fault in message.json["faults"] for message in kiosk.heard.on("health")), fault)
    assert kiosk.unlocks() == []
    kiosk.camera.fail("")
    assert kiosk.approach()["granted"]


def test_a_clock_that_stepped_back_keeps_dated_people_out_until_it_is_confirmed(kiosk, cli, member):
    cli("people", "edit", member, "--valid-until", date.today() + timedelta(days=5))
    SiteClock(cli.home, lambda: datetime.now(UTC) + timedelta(days=10)).confirm()
    kiosk.daemon = cli.start("run", "--broker", kiosk.broker.url, env=kiosk.camera.env)
    kiosk.daemon.wait_output("confirm-clock")
    kiosk.heard.wait_latest("front/status", "online")
    assert kiosk.approach()["reason"] == "clock_wrong"
    cli("door", "confirm-clock")
    kiosk.wait_faults([])


def test_nobody_is_purged_by_a_clock_in_doubt(cli, member, tmp_path):
    cli("people", "edit", member, "--valid-until", date.today())
    site = Site(cli.home, Config)
    site.clock.remember()
    site.clock = SiteClock(cli.home, lambda: datetime.now(UTC) + timedelta(days=3000), sysroot=tmp_path)
    for _ in range(2):
        purge(site, 90 * 86_400)
    assert len(cli.json("people", "list")) == 1
    site.clock.confirm()
    for _ in range(2):
        purge(site, 90 * 86_400)
    assert cli.json("people", "list") == []


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("missing.mp4", "no video file"),
        ("notes.mp4", "Cannot play"),
        ("photo.png", "mgface-edge identify"),
        ("/dev/v4l/by-id/no-such-camera", "group `video`"),
        ("rtsp://door:hunter2@127.0.0.1:{port}/1", "Cannot open the stream at 127.0.0.1"),
    ],
)
def test_no_camera_gets_one_message(cli, home, broker, tmp_path, monkeypatch, source, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.mp4").write_text("not a video")
    cv2.imwrite("photo.png", EMPTY)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        source = source.format(port=closed.getsockname()[1])
        result = cli("run", "--source", source, "--broker", broker.url, env=NO_LIVENESS, expect=1)
    [message] = (result.stdout + result.stderr).splitlines()
    assert words in message
    assert "hunter2" not in message


def test_no_model_or_a_corrupt_one_gets_one_message(cli, home, broker):
    next((home / "models").glob("*.tflite")).write_bytes(b"")
    assert "corrupt" in cli("run", "--broker", broker.url, expect=1).stderr
    (home / "models").rename(home / "gone")
    assert "mgface-edge convert" in cli("run", "--broker", broker.url, expect=1).stderr
