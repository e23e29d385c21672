"""The door as a reader of the building's panel."""

import queue
import time
from contextlib import contextmanager

import pytest

from mgface_edge.hardware.cards import card_format
from mgface_edge.hardware.panel import open_panel
from mgface_edge.hardware.panel_settings import PanelSettings
from support.osdp_devices import KEY, FarPanel
from support.waiting import PATIENCE_SECONDS, wait_for

D0, D1, LED = 5, 6, 13
bits_of = card_format("26", None).encode


def send(panel, card, seconds=3.0):
    answers = queue.SimpleQueue()
    assert panel.send(card, time.monotonic() + seconds, answers.put)
    return answers.get(timeout=PATIENCE_SECONDS)


@contextmanager
def connected(tmp_path):
    with FarPanel(tmp_path) as far, open_panel(PanelSettings(**far.settings), None) as panel:
        far.connect()
        wait_for(lambda: panel.online)
        yield far, panel


def test_each_card_is_sent_once_and_the_light_is_the_answer(tmp_path):
    with connected(tmp_path) as (far, panel):
        answers = []
        for number, far.answer in enumerate(["Green", "Red", "Amber"]):
            answers.append(send(panel, f"7:{number}", 2 if far.answer == "Amber" else 20))
        assert answers == ["panel_granted", "panel_denied", "delivered"]
        assert send(panel, "7:3", 0) == "not_delivered"
        assert not panel.send("1234", time.monotonic() + 3, print)
        assert far.cards == [bits_of(f"7:{number}") for number in range(3)]


@pytest.mark.parametrize("lost", ["the poll", "the reply"])
def test_a_card_that_misses_its_deadline_never_arrives(tmp_path, lost):
    with connected(tmp_path) as (far, panel):
        if lost == "the poll":
            far.cable.connected = False
            time.sleep(0.2)
        else:
            far.cable.loses = lambda packet: len(packet) > 24  # longer than an acknowledgement
        assert send(panel, "1:1", 0.5) == "not_delivered"
        far.cable.connected, far.cable.loses = True, lambda packet: False
        time.sleep(2.2)  # the panel asks again every second
        wait_for(lambda: panel.online)
        far.answer = "Green"
        assert send(panel, "2:2") == "panel_granted"
        assert far.cards == [bits_of("2:2")]


def test_a_panel_takes_the_door_back_after_the_daemon_restarts(tmp_path):
    with FarPanel(tmp_path) as far:
        far.answer = "Green"
        for number in range(2):
            with open_panel(PanelSettings(**far.settings), None) as panel:
                wait_for(lambda: panel.online)
                assert send(panel, f"7:{number}", 20) == "panel_granted"
        assert far.cards == [bits_of("7:0"), bits_of("7:1")]


def test_a_panel_that_stops_polling_is_a_fault(tmp_path, monkeypatch):
    with connected(tmp_path) as (far, panel):
        monkeypatch.setattr("mgface_edge.hardware.panel_osdp._SILENT_SECONDS", 0.2)
        far.cable.connected = False
        wait_for(lambda: panel.faults() == ["panel_offline"])
        assert not panel.send("1:1", time.monotonic() + 3, print)


@pytest.mark.parametrize("key", [KEY[::-1], None], ids=["wrong", "none"])
def test_a_panel_without_the_key_gets_no_card(tmp_path, monkeypatch, key):
    monkeypatch.setattr("mgface_edge.hardware.panel.CONNECT_SECONDS", 0)
    with FarPanel(tmp_path, key) as far, open_panel(PanelSettings(**far.settings), None) as panel:
        wait_for(lambda: "without the secure channel" in panel.health.problem)
        assert not panel.send("1:1", time.monotonic() + 3, print)


def test_wiegand_out(pins):
    settings = PanelSettings(protocol="wiegand", d0_pin=D0, d1_pin=D1, card_format=34)
    with open_panel(settings, None) as panel:
        wait_for(lambda: panel.online)
        assert send(panel, "300:9", 0.01) == "not_delivered"
        assert pins.levels(D0) == pins.levels(D1) == [0]
        assert send(panel, "300:9", 30) == "delivered"
    pulses = sorted((at, bit) for bit, pin in (("0", D0), ("1", D1)) for at, level, _ in pins.writes(pin) if level)
    assert "".join(bit for _, bit in pulses).endswith(card_format("34", None).encode("300:9"))
    assert (pins.level(D0), pins.level(D1)) == (0, 0)


def test_wiegand_out_reads_the_panels_green_light(pins):
    with open_panel(PanelSettings(protocol="wiegand", d0_pin=D0, d1_pin=D1, led_pin=LED), None) as panel:
        wait_for(lambda: panel.online)
        answers = []
        panel.send("1:1", time.monotonic() + 30, answers.append)
        wait_for(lambda: 1 in pins.levels(D1))
        pins.ground(LED)
        assert wait_for(lambda: answers) == ["panel_granted"]
