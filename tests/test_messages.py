"""What the broker hears of a door, and what it must never hear. On real mosquitto."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from mgface_edge.access import controller
from mgface_edge.audit.entries import Query, find
from mgface_edge.errors import UserError
from mgface_edge.events import Mode
from mgface_edge.reasons import Reason
from support.controller import Rig
from support.kiosk import grant, open_door, refusal
from support.stall import StallingLink
from support.waiting import PATIENCE_SECONDS, wait_for


def test_a_grant_is_one_decision_and_one_unlock(broker, listener):
    decision = grant()
    with open_door(broker.url) as door:
        assert door.announce(decision)
    [told], [unlock] = listener.settle().on("decision"), listener.on("unlock")

    assert (told.topic, told.qos, unlock.topic, unlock.qos) == ("mgface/front/decision", 1, "mgface/front/unlock", 0)
    expected = {"id": decision.id, "door": "front", "granted": True, "reason": "granted", "person_id": "p-1"}
    assert told.json.items() >= (expected | {"masked": True, "route": "patch", "score": 0.71, "unlock": "sent"}).items()
    assert told.json["latency_ms"] >= 200
    assert unlock.json.items() >= {"id": decision.id, "door": "front", "pulse_seconds": 3, "cause": "face"}.items()
    lifetime = datetime.fromisoformat(unlock.json["expires"]) - datetime.fromisoformat(told.json["time"])
    assert lifetime.total_seconds() == pytest.approx(10, abs=1)


def test_a_refusal_is_a_decision_and_no_unlock(broker, listener):
    with open_door(broker.url) as door:
        assert not door.announce(refusal())
    [told] = listener.settle().on("decision")
    assert (told.json["granted"], told.json["reason"], told.json["person_id"]) == (False, "unknown", None)
    assert not listener.on("unlock")


@pytest.mark.parametrize("publish_names", [False, True])
def test_a_name_is_published_only_if_configured_and_never_in_a_topic(broker, listener, publish_names):
    with open_door(broker.url, door={"publish_names": publish_names}) as door:
        door.announce(grant())
        door.announce(grant(refusal=Reason.SPOOF))
    naming = [message.topic for message in listener.settle().messages if "Brien" in message.topic + message.text]
    assert naming == ["mgface/front/decision"] * publish_names


def test_after_a_grant_a_fresh_subscriber_gets_states_but_no_event(broker):
    with open_door(broker.url) as door:
        door.announce(grant())
        door.report_health({"temperature_c": 51})
        broker.listen().wait("health")
        latecomer = broker.listen("mgface/#").settle()
    retained = {message.topic: message.text for message in latecomer.messages if message.retained}
    assert retained == {
        "mgface/front/status": "online",
        "mgface/front/health": '{"temperature_c": 51, "faults": []}',
        "mgface/front/mode": "normal",
        "mgface/front/alarm/guessing": "OFF",
        "mgface/front/alarm/spoofing": "OFF",
    }
    assert broker.listen().wait("status")[0].text == "offline"


def test_the_last_will_says_offline_and_the_door_comes_back_by_itself(broker, listener):
    with StallingLink(broker.port) as link, open_door(link.url):
        listener.wait_latest("status", "online")
        link.cut()
        assert [message.text for message in listener.wait("status", 3)] == ["online", "offline", "online"]


def test_no_unlock_arrives_after_the_broker_returns_and_the_next_approach_works(broker, empty_home):
    with StallingLink(broker.port) as link, open_door(link.url) as door:
        broker.stop()
        assert not door.announce(grant(id="while-down"))
        link.stall()  # so that the subscriber is back before the door is
        broker.start()
        listener = broker.listen()
        link.resume()
        listener.wait_latest("status", "online")
        assert door.wait_connected(PATIENCE_SECONDS)
        assert door.announce(grant(id="next"))
    assert [message.json["id"] for message in listener.settle().on("unlock")] == ["next"]
    assert [message.json["id"] for message in listener.on("decision")] == ["next"]
    assert [entry.details["unlock"] for entry in find(empty_home, Query())] == ["broker_offline", "sent"]


def test_it_starts_without_a_broker_says_so_once_and_connects_later(broker, caplog):
    broker.stop()
    with open_door(broker.url, connected=False) as door:
        wait_for(lambda: caplog.messages)
        assert not door.announce(grant())
        assert door.faults() == ["broker_offline"]
        broker.start()
        assert door.wait_connected(PATIENCE_SECONDS)
        assert door.announce(grant())
    [complaint] = [message for message in caplog.messages if "broker at" in message]
    assert broker.url in complaint
    assert "Check that it is running" in complaint


def test_a_stalled_link_gets_no_command_for_a_lock_that_checks_nothing(broker, listener):
    shelly = {"preset": "shelly-gen2", "topic": "shelly"}
    with StallingLink(broker.port) as link, open_door(link.url, lock=shelly) as door:
        link.stall()
        assert not door.announce(grant())
        link.resume()
        assert listener.wait("decision")[0].json["unlock"] == "broker_offline"
    assert not listener.settle().on("shelly/rpc") + listener.on("unlock")


def test_an_old_frame_unlocks_nothing(broker, listener):
    with open_door(broker.url) as door:
        assert not door.announce(grant(frame_captured_at=time.monotonic() - 5.1))
    assert listener.wait("decision")[0].json["unlock"] == "too_late"
    assert not listener.settle().on("unlock")


def test_lockdown_stops_even_a_grant_that_was_already_made(broker, listener):
    with open_door(broker.url) as door:
        door.set_mode(Mode.LOCKDOWN)
        assert not door.announce(grant())
        door.set_mode(Mode.NORMAL)
        assert door.announce(grant(id="after"))
    assert [message.json["id"] for message in listener.settle().on("unlock")] == ["after"]
    assert [message.text for message in listener.on("mode")] == ["normal", "lockdown", "normal"]


def test_hold_open_is_short_pulses_that_stop_when_the_mode_ends(broker, listener, monkeypatch):
    monkeypatch.setattr(controller, "HOLD_RENEW_SECONDS", 0.1)
    with open_door(broker.url) as door:
        door.set_mode(Mode.HOLD_OPEN, 3600)
        listener.wait("unlock", 3)
        door.set_mode(Mode.LOCKDOWN)
        listener.wait_latest("mode", "lockdown")
    pulses = listener.settle().on("unlock")
    assert {(pulse.json["cause"], pulse.json["pulse_seconds"]) for pulse in pulses} == {("hold_open", 5)}
    assert len({pulse.json["id"] for pulse in pulses}) == len(pulses)
    assert listener.messages.index(pulses[-1]) < listener.messages.index(listener.on("mode")[-1])


def test_no_pulse_of_a_hold_outlasts_its_end():
    door = Rig()
    door.controller.hold_open(12)
    end = door.now + 12
    ends = [at + seconds for _, at, seconds in door.wait(20).lock.pulses]
    assert len(ends) >= 5 and max(ends) == pytest.approx(end)
    assert all(at < earlier_end for (_, at, _), earlier_end in zip(door.lock.pulses[1:], ends, strict=False))


def test_a_holds_pulse_is_cut_to_its_end_on_the_broker(broker, listener):
    with open_door(broker.url) as door:
        door.set_mode(Mode.HOLD_OPEN, 4)
        listener.wait("unlock")
    for pulse in listener.settle().on("unlock"):
        assert pulse.json["pulse_seconds"] <= 4
        assert datetime.fromisoformat(pulse.json["expires"]) < datetime.now(UTC) + timedelta(seconds=11)


def test_a_lock_that_takes_no_pulse_length_is_not_held_open(broker):
    nuki = {"preset": "nuki", "topic": "nuki/2BB28570", "relocks_itself": True}
    with open_door(broker.url, lock=nuki) as door, pytest.raises(UserError, match="own app"):
        door.set_mode(Mode.HOLD_OPEN, 60)


def test_an_alarm_is_published_and_logged_when_it_changes(broker, listener, empty_home):
    with open_door(broker.url) as door:
        for active in (False, True, True, False):
            door.set_alarm("spoofing", active)
    assert [message.text for message in listener.settle().on("alarm/spoofing")] == ["OFF", "ON", "OFF"]
    assert [entry.details for entry in find(empty_home, Query(kinds=("alarm",)))] == [
        {"active": True},
        {"active": False},
    ]
