"""Discovery and remote commands, on real mosquitto. Home Assistant's templates are rendered by plain Jinja."""

import json
from datetime import UTC, datetime, timedelta

import jinja2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mgface_edge.admin.mqtt_commands import Commands, IgnoredCommand
from mgface_edge.audit.entries import Query, find
from mgface_edge.events import BellRang, Mode
from mgface_edge.hardware.settings import RemoteSettings
from mgface_edge.mqtt.client import Message
from support.kiosk import grant, open_door, refusal
from support.waiting import wait_for

DISCOVERY, COMMAND = "homeassistant/device/mgface_front/config", "mgface/front/command"
REMOTE = {"mqtt": {"username": "kiosk-front"}, "remote": {"commands": ["unlock", "lockdown"]}}


def render(template, message=None):
    names = {"utcnow": lambda: datetime.now(UTC), "timedelta": timedelta, "value_json": message and message.json}
    return jinja2.Template(template, undefined=jinja2.StrictUndefined).render(names)


def command(name="unlock", seconds=25):
    return json.dumps({"command": name, "expires": (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()})


def admin_log(home):
    return [
        (entry.reason, *(value for key, value in entry.details.items() if key != "door"))
        for entry in find(home, Query(kinds=("admin",)))
    ]


def test_discovery_describes_what_the_door_really_publishes(pins, broker, listener):
    with open_door(broker.url, doorway={"contact_pin": 22}) as door:
        door.set_mode(Mode.NORMAL)
        door.announce(refusal())
        door.announce(grant())
        door.report_health({"temperature_c": 51.5, "faults": ["camera_silent"]})
        for name in ("camera_tamper", "tamper", "fire"):
            door.set_alarm(name, False)
        door.controller.handle(BellRang())
        listener.wait("contact")
    found = listener.settle().on(DISCOVERY)[0].json
    entities = {key: entity for key, entity in found["components"].items() if entity != {"platform": "button"}}

    assert found["device"]["identifiers"] and found["origin"]["name"]
    assert [message.text for message in listener.on(found["availability_topic"])] == ["online", "offline"]
    assert len({entity["unique_id"] for entity in entities.values()}) == len(entities)
    states = {
        key: [
            render(entity["value_template"], message) if "value_template" in entity else message.text
            for message in listener.on(entity["state_topic"])
        ]
        for key, entity in entities.items()
    }
    assert all(states.values())
    assert [json.loads(event)["event_type"] for event in states["decision"]] == ["refused", "granted"]
    assert (states["fault"], states["temperature_c"], states["latency_ms"]) == (["ON"], ["51.5"], ["None"])
    assert states["contact"] == [entities["contact"]["payload_on"]]


def test_a_birth_message_and_a_broker_restart_both_restore_everything(broker, listener):
    with open_door(broker.url, **REMOTE):
        listener.wait_latest("front/status", "online")
        listener.publish("homeassistant/status", "online")
        listener.wait(DISCOVERY, 2)
        broker.stop()
        broker.start()
        after = broker.listen()
        after.wait_latest("front/status", "online")
        assert after.wait(DISCOVERY)[0].text == listener.on(DISCOVERY)[0].text
        after.publish("homeassistant/status", "online")
        after.wait(DISCOVERY, 2)
        after.publish(COMMAND, command())
        assert after.wait("unlock")[0].json["cause"] == "remote"


def test_commands_are_off_until_configured(broker, listener):
    with open_door(broker.url) as door:
        listener.wait_latest("status", "online")
        listener.publish(COMMAND, command())
        door.announce(grant())
    assert [unlock.json["cause"] for unlock in listener.settle().on("unlock")] == ["face"]
    assert "command_topic" not in listener.on(DISCOVERY)[0].text


def test_the_buttons_work_and_lockdown_overrides_a_remote_unlock(broker, listener, empty_home):
    with open_door(broker.url, **REMOTE):
        buttons = listener.wait(DISCOVERY)[0].json["components"]
        for pressed, name in enumerate(("unlock", "lockdown", "unlock"), 1):
            listener.publish(buttons[name]["command_topic"], render(buttons[name]["command_template"]))
            wait_for(lambda pressed=pressed: len(admin_log(empty_home)) == pressed)
    assert admin_log(empty_home) == [("unlock", "sent"), ("lockdown",), ("unlock", "lockdown")]
    assert len(listener.settle().on("unlock")) == 1


def test_observe_only_obeys_no_remote_unlock(broker, listener, empty_home):
    with open_door(broker.url, rules={"observe_only": True}, **REMOTE):
        listener.wait_latest("status", "online")
        listener.publish(COMMAND, command())
        assert wait_for(lambda: admin_log(empty_home)) == [("unlock", "observe_only")]
    assert not listener.settle().on("unlock")


def test_retained_expired_and_repeated_commands_are_ignored(broker, listener, empty_home):
    listener.publish(COMMAND, command(), retain=True)
    with open_door(broker.url, **REMOTE):
        listener.wait_latest("status", "online")
        good = command()
        for payload in (command(seconds=-1), command(seconds=3600), command("normal"), "PRESS", good, good):
            listener.publish(COMMAND, payload)
        wait_for(lambda: len(admin_log(empty_home)) == 7)
    ignored = [why for action, why in admin_log(empty_home) if action == "command_ignored"]
    assert ignored == ["retained", "expired", "expires_too_late", "not_allowed", "malformed", "repeated"]
    assert len(listener.settle().on("unlock")) == 1


def test_a_flood_of_unlocks_is_cut_short_and_a_lockdown_still_gets_through(broker, listener, empty_home):
    with open_door(broker.url, **REMOTE) as door:
        listener.wait_latest("status", "online")
        for _ in range(300):
            listener.client.publish(COMMAND, command())
        listener.publish(COMMAND, command("lockdown"))
        wait_for(lambda: door.controller.mode is Mode.LOCKDOWN)
    assert ("command_ignored", "too_many") in admin_log(empty_home)
    assert len(admin_log(empty_home)) < 60


@given(st.binary() | st.fixed_dictionaries({"command": st.just("unlock"), "expires": st.text() | st.floats(-1e9, 1e9)}))
def test_no_rubbish_is_a_command(rubbish):
    payload = rubbish if isinstance(rubbish, bytes) else json.dumps(rubbish).encode()
    with pytest.raises(IgnoredCommand):
        Commands(RemoteSettings(commands={"unlock"})).accept(Message(payload, False), datetime.now(UTC))
