"""The door's inputs: contact, exit button, REX, fire input, tamper switch and bell."""

import pytest

from mgface_edge.audit.entries import Query, find
from mgface_edge.events import ExitRequested, Mode
from mgface_edge.hardware.contact import Contact
from mgface_edge.hardware.inputs import DoorInputs
from mgface_edge.hardware.settings import DoorSections, InputSettings
from support.kiosk import grant, open_door, trust
from support.waiting import wait_for


def alarms(story: str) -> str:
    """A letter a second: . shut, O open, x shut with the button pressed, u shut with a 3 s pulse starting.

    Returns a letter a second: F forced open, H held open, B both.
    """
    contact = Contact(InputSettings(contact_pin=22, held_open_seconds=4, grace_seconds=2))
    told = ""
    for second, letter in enumerate(story):
        if letter == "u":
            contact.released(second + 3)
        for tenth in range(10):
            contact.observe(second + tenth / 10, letter == "O", letter == "x")
        told += ".FHB"[contact.forced_open + 2 * contact.held_open]
    return told


@pytest.mark.parametrize(
    ("story", "expected"),
    [
        (".uOO..", "......"),
        (".xOO..", "......"),
        ("..OO..", "..FF.."),
        (".u.....O.", ".......F."),
        (".x...O.", ".....F."),
        (".xOOOOOO.", "......HH."),
        (".uOOOOOOOO.", "........HH."),
        (".OOOOOO.", ".FFFFBB."),
        ("OOOOOO.", "....HH."),
    ],
)
def test_alarms_follow_the_door(story, expected):
    assert alarms(story) == expected


def test_a_bounce_is_not_an_opening():
    contact = Contact(InputSettings(contact_pin=22))
    for at, reads_open in [(0, False), (1, False), (1.02, True), (1.1, True), (1.12, False), (2, False)]:
        contact.observe(at, reads_open, False)
        assert not (contact.is_open or contact.forced_open)


def test_the_pins_reach_the_broker_and_the_log(pins, broker, listener, empty_home):
    def swing():
        pins.release(22)
        listener.wait_latest("contact", "open")
        pins.ground(22)
        listener.wait_latest("contact", "closed")

    pins.ground(22)
    with open_door(broker.url, doorway={"contact_pin": 22, "exit_button_pin": 23, "grace_seconds": 0}) as door:
        listener.wait_latest("contact", "closed")
        swing()
        pins.ground(23)
        swing()
        pins.release(23)
        assert not listener.settle().on("unlock"), "the exit button is only listened to"
        assert door.announce(grant())
        swing()
    assert [message.text for message in listener.settle().on("alarm/forced_open")] == ["OFF", "ON", "OFF"]
    assert [entry.reason for entry in find(empty_home, Query(kinds=("alarm",)))] == ["forced_open"] * 2


RELAY = {"preset": "gpio", "pin": 17}


@pytest.mark.parametrize("wiring", ["normally_open", "normally_closed"])
@pytest.mark.parametrize(
    ("story", "pulses"),
    [
        ("....####....", 1),
        ("....#...#...", 0),
        ("############", 0),
        ("####....####", 1),
        ("....#.#.####" + "#" * 999, 1),
    ],
)
def test_rex_gives_one_pulse_a_press_and_none_for_a_glitch_or_a_stuck_button(wiring, story, pulses):
    config, given, events = DoorSections(lock=RELAY, doorway={"rex_pin": 5, "rex_wiring": wiring}), [], []
    inputs = DoorInputs(config, Contact(config.doorway), lambda seconds: not given.append(seconds), events.append)
    for poll, letter in enumerate(story):
        inputs.observe(poll * 0.02, {5} if (letter == "#") == (wiring == "normally_open") else set())
    assert (given, events) == ([3] * pulses, [ExitRequested()] * pulses)


@pytest.mark.parametrize(
    ("sections", "told"),
    [
        ({"lock": RELAY, "doorway": {"fire_pin": 5}}, "set fire_wiring"),
        ({"lock": RELAY, "doorway": {"rex_pin": 5}}, "set rex_wiring"),
        ({"doorway": {"rex_pin": 5, "rex_wiring": "normally_open"}}, "need lock.pin"),
        ({"doorway": {"bell_pin": 5, "tamper_pin": 5}}, "different pins"),
        ({"doorway": {"bell_pin": 28}}, "set gpio.chip"),
    ],
)
def test_an_input_that_unlocks_needs_its_polarity_and_a_relay(sections, told):
    with pytest.raises(ValueError, match=told):
        DoorSections(**sections)


def test_fire_releases_a_kiosks_relay_in_lockdown_with_no_broker(pins, broker):
    broker.stop()
    doorway = {"fire_pin": 5, "fire_wiring": "normally_open", "contact_pin": 22}
    with open_door(broker.url, connected=False, lock=RELAY, doorway=doorway) as door:
        door.set_mode(Mode.LOCKDOWN)
        assert not door.announce(grant()) and pins.levels(17) == [0]
        pins.ground(5)
        wait_for(lambda: sum(pins.levels(17)) >= 3, "the pulse to be renewed")
        pins.release(5)
        wait_for(lambda: pins.level(17) == 0)


def test_a_read_error_ends_no_alarm_and_shows_in_health(pins, broker, listener):
    pins.ground(22)
    with open_door(broker.url, doorway={"contact_pin": 22}) as door:
        listener.wait_latest("contact", "closed")
        pins.fail()
        listener.wait_latest("alarm/input_fault", "ON")
        assert wait_for(door.faults) == ["task_failed"]
        pins.fail(False)
        pins.release(22)
        listener.wait_latest("alarm/forced_open", "ON")
        listener.wait_latest("alarm/input_fault", "OFF")


def test_the_lock_board_reports_and_obeys_its_inputs(cli, pins, broker, listener, tmp_path):
    (tmp_path / "lock.toml").write_text(
        "[door]\npulse_seconds = 0.2\n[lock]\npin = 17\n[doorway]\ntamper_pin = 6\nbell_pin = 7\n"
        'rex_pin = 4\nrex_wiring = "normally_open"\nfire_pin = 5\nfire_wiring = "normally_closed"\n'
    )
    for closed in (5, 6):
        pins.ground(closed)
    lock = cli.start("lock", "--config", tmp_path / "lock.toml", "--broker", broker.url, env=trust(cli))
    listener.wait_latest("alarm/fire", "OFF")
    pins.ground(7)
    pins.release(6)
    listener.wait("bell")
    listener.wait_latest("alarm/tamper", "ON")
    assert pins.levels(17) == [0]
    pins.ground(4)
    wait_for(lambda: pins.levels(17) == [0, 1, 0])
    pins.release(5)
    listener.wait_latest("alarm/fire", "ON")
    wait_for(lambda: pins.level(17) == 1)
    assert lock.stop() == 0 and pins.level(17) == 0
    assert {entry["reason"] for entry in cli.json_lines("log")} == {"bell_rang", "tamper", "exit_requested", "fire"}
