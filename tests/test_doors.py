"""`mgface-edge doors` as an installer uses it, with real models and a real broker. Only the cameras are fakes."""

import shutil
from contextlib import closing
from datetime import UTC, datetime

import cv2
import httpx
import numpy as np
import pytest

from mgface_edge import control
from mgface_edge.admin import doors
from mgface_edge.admin.context import Actor, Admin, Forbidden, Role
from mgface_edge.audit.entries import Query, find
from mgface_edge.errors import UsageError, UserError
from mgface_edge.people.store import Store
from support.broker import free_port
from support.cameras import EMPTY, PiScene, standing, swaying, write_video
from support.command import Cli
from support.pages import is_listening
from support.people import EILEEN, GRACE, everyone, home_bytes, names, put, save
from support.site import Node, wait_gone
from support.waiting import wait_for

NO_LIVENESS = {"MGFACE_LIVENESS__ENABLED": "false"}  # the portraits are photos


@pytest.fixture
def other(tmp_path, converted_home):
    """Makes the command of another board."""
    made = []

    def make(name):
        shutil.copytree(converted_home / "models", tmp_path / name / "home" / "models")
        made.append(Cli(tmp_path / name / "home"))
        return made[-1]

    yield make
    for cli in made:
        cli.close()


def invite(cli, broker, door="back"):
    return cli.json("doors", "invite", door, "--broker", broker.url)["token"]


def test_a_second_door_follows_the_owner_with_no_config_at_all(cli, home, other, broker, portraits, tmp_path):
    back, heard = other("back"), broker.listen("mgface/#")
    cli("enroll", portraits[GRACE])
    token = invite(cli, broker)
    assert "once both" in back("doors", "join", token).stdout
    assert "used already" in other("thief")("doors", "join", token, expect=1).stderr
    camera = PiScene(tmp_path / "back")
    owner_daemon, back_daemon = cli.start("run", env=PiScene(tmp_path).env), back.start("run", env=camera.env)
    back_daemon.wait_output("Ready: door back")

    def wait_status(key, value):
        wait_for(lambda: control.ask(back.home, "status")[key] == value, f"{key} to be {value}")

    def approach(name):
        count = len(heard.on("back/decision"))
        camera.show(standing(portraits[name]))
        decision = heard.wait("back/decision", count + 1)[count].json
        camera.show(EMPTY)
        wait_gone(back.home)
        return decision["reason"]

    wait_status("people", 1)
    assert approach(GRACE) == "granted"
    cli("people", "suspend", GRACE)
    cli("enroll", save(portraits[EILEEN], tmp_path / f"{EILEEN}.png"))
    wait_status("people", 2)
    assert approach(EILEEN) == "granted"
    cli("people", "erase", EILEEN, "--yes")
    wait_status("people", 1)
    assert [approach(GRACE), approach(EILEEN)] == ["suspended", "unknown"]
    assert (len(heard.settle().on("back/unlock")), heard.on("front/unlock")) == (2, [])

    def logged():
        return [row["reason"] for row in cli.json_lines("log", "--door", "back", "--kind", "decision")]

    wait_for(lambda: logged() == ["granted", "granted", "suspended", "unknown"], "the owner's log")
    well = {"door": "back", "state": "online", "changes_behind": 0, "people": 1, "last_heard": None, "faults": []}
    wait_for(lambda: cli.json("doors", "list") == [well], "the owner's list")
    assert "owner" in back("people", "resume", GRACE, expect=1).stderr

    assert owner_daemon.stop() == 0
    cli("door", "lockdown")
    wait_status("mode", "lockdown")
    assert "lockdown" in back("door", "normal").stdout
    cli("door", "normal")
    wait_status("mode", "normal")
    cli("doors", "remove", "back")
    wait_status("people", 0)
    assert back.json("door", "status")["faults"] == ["door_removed"]
    assert back_daemon.stop() == 0
    assert "has removed this door" in str(back.json("doctor", env=camera.env, expect=1))
    assert "Traceback" not in owner_daemon.output + back_daemon.output


def test_a_running_owner_lets_a_door_in_at_once_and_another_model_is_embedded_anew(
    cli, home, other, broker, bundle, portraits, tmp_path
):
    cli("enroll", portraits[GRACE])
    (grace,) = everyone(home).values()
    foreign = [type(one)(one.photo, one.crop, {"another-model": bytes(64)}) for one in grace.samples]
    daemon = cli.start("run", "--broker", broker.url, env=PiScene(tmp_path).env)
    daemon.wait_output("Ready")
    token, back = invite(cli, broker), other("back")
    back("doors", "join", token)
    daemon.wait_output("back has joined")
    assert "used already" in other("thief")("doors", "join", token, expect=1).stderr
    assert "remove back" in cli("doors", "invite", "back", "--broker", broker.url, expect=1).stderr
    assert daemon.stop() == 0
    put(home, type(grace)(grace.person, 2, tuple(foreign)))
    assert "offline" in cli("doors", "list").stdout

    heard = broker.listen("mgface/#")
    video = write_video(tmp_path / "one.avi", swaying(standing(portraits[GRACE]), 30))
    back("run", "--source", video, env=NO_LIVENESS)
    assert [message.json["reason"] for message in heard.settle().on("back/decision")] == ["granted"]
    with Store(back.home).reading() as gallery:
        assert set(gallery.record(grace.person).samples[0].templates) == {"another-model", bundle.model_id}


def test_an_owner_with_no_camera_is_restored_on_a_new_board_and_its_door_follows(cli, other, broker, tmp_path):
    put(cli.home, "Made-up One")
    back, spare = other("back"), other("spare")
    token = invite(cli, broker)
    serving = cli.start("doors", "serve")
    serving.wait_output("Connected")
    back("doors", "join", token)
    with closing(Node(back.home).start()):
        wait_for(lambda: names(back.home) == ["Made-up One"], "the people")
        cli("backup", tmp_path / "site.backup", input="four unrelated words here\n")
        put(cli.home, "Made-up Two")
        wait_for(lambda: len(names(back.home)) == 2, "the later person")
        assert serving.stop() == 0

        spare("restore", tmp_path / "site.backup", input="four unrelated words here\n")
        put(spare.home, "Made-up Three")
        spare.start("doors", "serve")
        wait_for(lambda: names(back.home) == ["Made-up One", "Made-up Three"], "the restored people")
    broker.stop()
    said = cli("people", "suspend", "Made-up One").stderr
    assert "other doors were not reached" in said and "Not confirmed by back" in said
    assert "has not reached back" in cli("door", "lockdown", expect=1).stderr


def test_an_owner_with_no_camera_serves_the_console_and_commands_its_door(cli, other, broker, portraits, tmp_path):
    back, heard, port = other("back"), broker.listen("mgface/#"), free_port()
    token = invite(cli, broker)
    headers = {"Authorization": f"Bearer {cli.json('tokens', 'add', 'tester', '--role', 'admin')['token']}"}
    serving = cli.start("doors", "serve", env={"MGFACE_CONSOLE__PORT": port})
    serving.wait_output("Serving")
    back("doors", "join", token)
    camera = PiScene(tmp_path / "back")
    camera.show(standing(portraits[GRACE]))
    back_daemon = back.start("run", env=camera.env)
    admin, desk = Admin.local(cli.home), Admin.local(cli.home, actor=Actor("desk", Role.RECEPTION, frozenset(["back"])))

    def wait_mode(mode):
        wait_for(lambda: [(door.name, door.mode) for door in doors.list_doors(admin)] == [("back", mode)], mode)

    def patiently(command, *arguments):
        """A busy machine may make one too late, and then it is not run."""
        for _ in range(20):
            try:
                return command(*arguments)
            except UserError as error:
                if not any(text in str(error) for text in ("too late", "too slowly", "Nothing was done")):
                    raise
        raise AssertionError("The door never answered in time")

    wait_mode("normal")
    assert patiently(doors.unlock, desk, "back") == "sent"
    assert [message.json["cause"] for message in heard.wait("back/unlock")] == ["remote"]
    with pytest.raises(Forbidden):
        doors.unlock(Admin.local(cli.home, actor=Actor("desk", Role.RECEPTION, frozenset(["front"]))), "back")
    with pytest.raises(UserError, match="No door is called"):
        doors.unlock(admin, "bak")
    pictures = [patiently(doors.live_picture, desk, "back"), patiently(doors.camera_picture, admin, "back")]
    assert [cv2.imdecode(np.frombuffer(each, np.uint8), 1).shape[1] for each in pictures] == [480, 640]
    assert not any(pictures[1][1000:1030] in home_bytes(home) for home in (cli.home, back.home))

    patiently(doors.hold_open, admin, "back", None, 5)
    wait_mode("hold_open")
    patiently(doors.set_mode, desk, "back", "lockdown")
    wait_mode("lockdown")
    with pytest.raises(UserError, match="needs the role admin"):
        patiently(doors.set_mode, desk, "back", "normal")
    with pytest.raises(UserError, match="lockdown"):
        patiently(doors.unlock, desk, "back")
    patiently(doors.set_mode, admin, "back", "normal")
    wait_mode("normal")

    def actions():
        return {(entry.reason, entry.actor) for entry in find(cli.home, Query(doors=("back",), kinds=("admin",)))}

    wait_for(lambda: actions() >= {(name, "desk") for name in ("unlock", "camera_viewed", "mode_lockdown")}, "the log")
    assert doors.log_gaps(admin) == []
    wait_for(lambda: control.ask(cli.home, "health").get("disk_free_mb"), "the owner's own health")
    wait_for(lambda: is_listening(port), "the console")
    assert httpx.get(f"http://127.0.0.1:{port}/api/v1/people", headers=headers, timeout=60).status_code == 200
    assert (back_daemon.stop(), serving.stop()) == (0, 0)
    assert "back has been offline since" in doors.log_gaps(admin)[0]
    assert doors.log_gaps(admin, ["side"]) == doors.log_gaps(admin, until=datetime(2020, 1, 1, tzinfo=UTC)) == []
    assert "Traceback" not in serving.output + back_daemon.output


@pytest.mark.parametrize("file", ["config.toml", "elsewhere.toml"])
def test_a_door_works_under_the_owners_rules_before_the_owners_daemon_has_ever_run(cli, other, broker, file):
    config = cli.home / file
    config.write_text("[rules]\nmask = 'required'")
    back, options = other("back"), ["--config", config] * (file != "config.toml")
    (one,) = put(cli.home, "Made-up One")
    back("doors", "join", cli.json("doors", "invite", "back", "--broker", broker.url, *options)["token"])
    cli("people", "suspend", "Made-up One")
    config.write_text("# only the daemon changes the site's rules")
    cli("people", "resume", "Made-up One")
    with closing(Node(back.home).start()) as door:
        door.wait_answer(one.person, "mask_required")
        assert door.policy().rules.mask == "required"


def test_an_owner_gives_its_default_name_away_only_if_it_has_never_run_under_it(cli, broker):
    (cli.home / "unlock.key").touch()
    assert "door.name" in cli("doors", "invite", "front", "--broker", broker.url, expect=2).stderr
    (cli.home / "unlock.key").unlink()
    assert "now called owner" in cli("doors", "invite", "front", "--broker", broker.url).stderr
    assert Node(cli.home).load_config().door.name == "owner"
    with pytest.raises(UsageError, match="Another door"):
        Node(cli.home, door={"name": "front"}).start()


def test_a_slip_in_inviting_or_joining_gets_one_message_and_loses_nothing(cli, other, broker):
    back = other("back")
    assert "door.name" in cli("doors", "invite", "a/#", "--broker", broker.url, expect=2).stderr
    named = {"MGFACE_DOOR__NAME": "front"}
    assert "door.name" in cli("doors", "invite", "front", "--broker", broker.url, env=named, expect=2).stderr
    assert "mqtt://" in cli("doors", "invite", "back", "--broker", "broker.example.org", expect=2).stderr
    assert list(cli.home.iterdir()) == []
    token = invite(cli, broker)
    assert "No door is called" in cli("doors", "remove", "bak", expect=1).stderr
    assert "new door" in cli("doors", "join", token, expect=1).stderr
    assert "whole token" in back("doors", "join", token[:-9], expect=2).stderr
    assert "door.name" in back("doors", "join", token, env={"MGFACE_DOOR__NAME": "side"}, expect=2).stderr
    put(back.home, "Made-up Person")
    assert "of its own" in back("doors", "join", token, expect=1).stderr
    assert names(back.home) == ["Made-up Person"]
    assert not Store(back.home).is_copy
