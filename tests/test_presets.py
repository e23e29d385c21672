"""Each lock preset, through real mosquitto, against a fake that follows its maker's protocol."""

from typing import get_args

import pytest

from mgface_edge.config import load_config
from mgface_edge.errors import UsageError
from mgface_edge.hardware.settings import Preset
from support import locks
from support.kiosk import grant, open_door, refusal

TIMED_BY_US = {
    "shelly-gen2": (locks.ShellyGen2, {"topic": "shellyplus1-a8032ab12345"}),
    "tasmota": (locks.Tasmota, {"topic": "strike"}),
    "custom": (locks.HomeMade, {"topic": "gate/open", "payload": '{"ms": $pulse_ms}'}),
}
TIMED_BY_THEMSELVES = {
    "shelly-gen1": (locks.ShellyGen1, {"topic": "shellies/shelly1-B929CC"}),
    "zigbee2mqtt": (locks.Zigbee2Mqtt, {"topic": "zigbee2mqtt/Front door"}),
    "nuki": (locks.Nuki, {"topic": "nuki/2BB28570"}),
    "esphome": (locks.Esphome, {"topic": "porch/lock/strike"}),
    "esp-rfid": (locks.EspRfid, {"topic": "rfid", "ip_address": "192.0.2.7"}),
}


def unlock_with(broker, device, pulse_seconds=2.5, **lock):
    """A stranger, then a member. The device hears it all, then reconnects and hears what the broker kept."""
    listener = broker.listen()
    with open_door(broker.url, lock=lock, door={"pulse_seconds": pulse_seconds}) as door:
        door.announce(refusal())
        assert door.announce(grant())
    for message in listener.settle().messages + broker.listen().settle().messages:
        assert message.qos == 0 or message.topic.startswith(("mgface/", "homeassistant/"))
        device.hear(message.topic, message.text)
    return device


def test_every_preset_that_sends_a_command_has_a_fake():
    assert {*TIMED_BY_US, *TIMED_BY_THEMSELVES, "signed", "gpio"} == set(get_args(Preset))


@pytest.mark.parametrize("preset", TIMED_BY_US)
def test_the_command_carries_its_own_timer(broker, preset):
    fake, settings = TIMED_BY_US[preset]
    device = unlock_with(broker, fake(), preset=preset, **settings)
    assert (device.openings, device.open_for) == (1, 2.5)


@pytest.mark.parametrize("preset", TIMED_BY_THEMSELVES)
def test_a_lock_with_its_own_timer_opens_once(broker, preset):
    fake, settings = TIMED_BY_THEMSELVES[preset]
    device = unlock_with(broker, fake(own_timer=7), preset=preset, relocks_itself=True, **settings)
    assert (device.openings, device.open_for, device.unlatched) == (1, 7, False)


@pytest.mark.parametrize("preset", ["nuki", "esphome"])
def test_unlatch_pulls_the_latch(broker, preset):
    fake, settings = TIMED_BY_THEMSELVES[preset]
    assert unlock_with(broker, fake(), preset=preset, relocks_itself=True, unlatch=True, **settings).unlatched


@pytest.mark.parametrize(("asked", "timed"), [(0.2, 0.2), (11.1, 11.1), (11.2, 12), (60, 60)])
def test_tasmota_gets_its_two_scales_right_and_boots_off(broker, asked, timed):
    device = unlock_with(broker, locks.Tasmota(), asked, preset="tasmota", topic="strike")
    assert (device.open_for, device.on_after_a_power_cut) == (timed, False)


@pytest.mark.parametrize("preset", [*TIMED_BY_THEMSELVES, "custom"])
def test_a_preset_without_a_timer_refuses_to_start_until_the_lock_relocks_itself(preset):
    settings = TIMED_BY_THEMSELVES.get(preset, (None, {"topic": "gate/open", "payload": "OPEN $pulse_msec"}))[1]
    with pytest.raises(UsageError, match=r"could stay open.*relocks_itself = true"):
        load_config(options={"lock": {"preset": preset, **settings}})


@pytest.mark.parametrize(
    ("sections", "cause"),
    [
        ({"lock": {"preset": "tasmota"}}, "needs lock.topic"),
        ({"lock": {"preset": "tasmota", "topic": "strike/#"}}, r"hold \+ or #"),
        ({"lock": {"topic": "strike"}}, "set lock.preset"),
        ({"lock": {"pin": 17}}, "set lock.preset"),
        ({"lock": {"preset": "gpio", "pin": 17}, "doorway": {"contact_pin": 17}}, "different pins"),
        ({"doorway": {"exit_button_pin": 23}}, "needs a contact_pin"),
        ({"door": {"name": "a/b"}}, "door.name"),
        ({"door": {"name": "front\n"}}, "door.name"),
        ({"remote": {"commands": ["unlock"]}}, "anyone could send them"),
        ({"mqtt": {"broker": "broker:1883"}}, "mqtt://HOST:PORT"),
        ({"mqtt": {"broker": "mqtt://broker:99999"}}, "mqtt.broker"),
        ({"mqtt": {"ca_file": "ca.pem"}}, "mqtts://"),
    ],
)
def test_a_config_that_could_not_work_is_refused(sections, cause):
    with pytest.raises(UsageError, match=cause):
        load_config(options=sections)
