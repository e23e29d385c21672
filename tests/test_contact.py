"""The door contact, the exit button and their alarms."""

import pytest

from mgface_edge.audit.entries import Query, find
from mgface_edge.hardware.contact import Contact
from mgface_edge.hardware.settings import InputSettings
from support.kiosk import grant, open_door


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
