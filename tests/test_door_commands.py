"""An admin's commands to another door are never run late or twice. tests/test_doors.py has them end to end."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from mgface_edge.errors import UserError
from mgface_edge.events import BellRang, ContactChanged, Decision
from mgface_edge.reasons import Reason
from mgface_edge.replication import commands
from mgface_edge.replication.messages import DoorCommand
from support.histories import running_site
from support.waiting import wait_for


@pytest.fixture
def site(tmp_path):
    with running_site(tmp_path) as site:
        yield site


@pytest.fixture
def unlock(site, monkeypatch):
    """Has the owner send an unlock, which then waits at the door. Returns the admin's call and that message."""

    def send():
        queue, (back, _) = site.owner.part.commands, site.doors
        asked = pool.submit(queue.ask, "back", DoorCommand(action="unlock", arguments={}, actor="ada", role="admin"))
        wait_for(lambda: queue._requests, "the request")
        for board in (site.owner, back, site.owner):
            board.step()
        return asked, list(back.channel._inbox)

    monkeypatch.setattr(commands, "RESULT_SECONDS", 60)
    with ThreadPoolExecutor() as pool:
        yield send


def finish(site, asked):
    wait_for(lambda: site.settle(0) or asked.done(), "the door's result")
    return asked.result()


def test_a_command_runs_once_at_its_own_door_whatever_is_replayed(site, unlock):
    back, side = site.doors
    asked, answer = unlock()
    back.channel._inbox += answer * 2
    side.channel._inbox += [(topic.replace("back", "side"), payload) for topic, payload in answer]
    assert finish(site, asked) == "done"
    back.start()
    back.step()
    back.channel._inbox += answer
    site.settle()
    for door in site.doors:
        door.part.close()
    assert ([command.actor for command in back.commands_run], side.commands_run) == (["ada"], [])


def test_a_command_that_is_held_up_on_the_way_is_not_run(site, unlock):
    asked, _ = unlock()
    site.world.seconds += commands.LIFETIME_SECONDS + 0.1
    with pytest.raises(UserError, match="too late"):
        finish(site, asked)
    assert site.doors[0].commands_run == []


def test_the_door_is_told_how_long_ago_the_admin_asked(site, unlock):
    asked, _ = unlock()
    site.world.seconds += 2
    finish(site, asked)
    assert site.doors[0].commands_run[0].waited_seconds == pytest.approx(2)


def test_a_command_that_the_admin_was_told_had_failed_is_not_sent_later(site, monkeypatch):
    monkeypatch.setattr(commands, "LIFETIME_SECONDS", 0.01)
    with pytest.raises(UserError, match="Nothing was done"):
        site.owner.part.commands.ask("back", DoorCommand(action="unlock", arguments={}, actor="ada", role="admin"))
    site.world.seconds += 11
    site.settle(0)
    site.doors[0].part.close()
    assert site.doors[0].commands_run == []


def test_the_bell_the_contact_and_unknown_badges_reach_the_owner_and_are_never_stored(site):
    refused = Decision("id", None, Reason.UNKNOWN, None, None, ("badge",), 0, unknown_badge="77:31337")
    site.world.seconds += 1
    for event in (BellRang(), ContactChanged(is_open=True), refused):
        site.doors[0].sync.monitor.hear(event)
    site.settle()
    site.world.seconds += 2
    site.settle()
    back, side = site.owner.part.doors()
    assert (back.is_open, back.bell_seconds_ago, side.bell_seconds_ago) == (True, pytest.approx(2, abs=0.5), None)
    assert list(site.owner.sync.requests["activity"]()["others"]["back"]["unknown_badges"]) == ["77:31337"]
    assert not any(b"31337" in file.read_bytes() for file in site.folder.rglob("*.json"))
