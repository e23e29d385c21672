"""Card formats, and OSDP, Wiegand and USB readers."""

import os
import struct
import time
from contextlib import contextmanager

import evdev
import osdp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mgface_edge.credentials import BadgeRead, PinEntered
from mgface_edge.errors import UserError
from mgface_edge.events import AdminUnlock, Alarm
from mgface_edge.hardware.cards import card_format, decode_card
from mgface_edge.hardware.osdp_port import read_key
from mgface_edge.hardware.pins import Edge
from mgface_edge.readers.reader import BadgeReader
from mgface_edge.readers.service import open_readers
from mgface_edge.readers.settings import ReaderSettings
from mgface_edge.readers.wiegand import WiegandDecoder
from support.osdp_devices import KEY, FarReader
from support.waiting import wait_for

D0, D1, LED, BEEPER = 5, 6, 13, 19
WIEGAND = {"protocol": "wiegand", "d0_pin": D0, "d1_pin": D1}
CARD = "1" + "00000001" + "0000000000000001" + "0"  # 1:1, worked out from H10301's rules
cards = st.one_of(
    st.tuples(st.just(name), st.builds("{}:{}".format, st.integers(0, 2**facility - 1), st.integers(0, 2**number - 1)))
    for name, facility, number in [("26", 8, 16), ("34", 16, 16), ("37", 16, 19)]
)


def texts(heard):
    return [read.badge if isinstance(read, BadgeRead) else f"PIN {read.pin}" for read in heard]


@contextmanager
def listening(*settings, online=True):
    heard = []
    with open_readers([ReaderSettings(**one) for one in settings], None, heard.append) as readers:
        wait_for(lambda: not online or all(reader.health.problem is None for reader in readers.all), "the readers")
        yield readers, heard


@pytest.mark.parametrize(
    ("name", "badge", "bits"),
    [
        ("26", "1:1", CARD),
        ("26", "255:65535", "0" + "1" * 24 + "1"),
        ("34", "1:32768", "1" + "0" * 15 + "11" + "0" * 15 + "0"),
        ("37", "0:131072", "1" + "0" * 17 + "1" + "0" * 17 + "0"),  # the bit that both parities cover
        ("37-plain", "1", "0" + "0" * 34 + "1" + "0"),
        ("raw", "5", "0" * 29 + "101"),
    ],
)
def test_known_cards(name, badge, bits):
    assert card_format(name, 32).encode(badge) == bits
    assert decode_card(bits, (name,), None) == badge


@pytest.mark.parametrize("badge", ["256:1", "1:65536", "12", "1:2:3", "", "-1:2", "\u0661:\u0662"])
def test_a_badge_that_does_not_fit_is_never_cut(badge):
    assert card_format("26", None).encode(badge) is None


def decode(frames, gaps, **settings):
    """Frames of bits as edges, `gaps` apart in turn."""
    heard, at = [], 100.0
    reader = BadgeReader(1, ReaderSettings(**WIEGAND | settings), heard.append)
    decoder = WiegandDecoder(reader)
    for frame in frames:
        at += 0.1
        for index, bit in enumerate(frame):
            at += gaps[index % len(gaps)]
            decoder.take(Edge((D0, D1)[int(bit)], at))
    decoder.note_silence(at + 1)
    return texts(heard), reader.faults()


jitter = st.lists(st.floats(0.0002, 0.02), min_size=1, max_size=40)
ALL = {"card_formats": [26, 34, 37]}


@given(st.lists(cards, min_size=1, max_size=3), jitter)
def test_wiegand_cards_survive_any_lawful_timing(shown, gaps):
    frames = [card_format(name, None).encode(badge) for name, badge in shown]
    assert decode(frames, gaps, **ALL) == ([badge for _, badge in shown], [])


@given(cards, jitter, st.integers(0, 25), st.sampled_from(["flip", "drop", "add", "glitch"]))
def test_one_damaged_bit_gives_a_fault_and_no_badge(card, gaps, place, damage):
    bits = card_format(card[0], None).encode(card[1])
    middle = {"flip": "10"[int(bits[place])], "drop": "", "add": "1" + bits[place], "glitch": bits[place]}[damage]
    gaps = [*gaps[:10], 0.00001] if damage == "glitch" else gaps
    damaged = bits[:place] + middle + bits[place + 1 :]
    assert decode([damaged], gaps, **ALL) == ([], ["reader_noise"])
    assert decode([damaged, bits], [0.002], **ALL)[1] == []


@given(st.text("0123456789", min_size=1, max_size=12), st.booleans(), jitter)
def test_a_keypad_gives_the_digits_since_the_last_star(pin, with_complement, gaps):
    values = ["0123456789*#".index(key) for key in f"#77*{pin}#"]
    frames = [f"{value ^ 15:04b}" * with_complement + f"{value:04b}" for value in values]
    assert decode(frames, gaps) == ([f"PIN {pin}"], [])


def test_digits_left_by_someone_else_are_forgotten():
    heard = []
    reader = BadgeReader(1, ReaderSettings(**WIEGAND), heard.append)
    for key, at in [("1", 0), ("2", 1), ("3", 7), ("#", 8), ("4", 9), ("#", 20)]:
        reader.take_key(key, at)
    assert heard == [PinEntered("3", 8)]


def test_a_wiegand_reader_on_pins(pins):
    with listening(WIEGAND | {"led_pin": LED, "beeper_pin": BEEPER}) as (readers, heard):
        start = time.monotonic() + 1
        for index, bit in enumerate(CARD):
            pins.pulse((D0, D1)[int(bit)], start + index * 0.002)
        assert texts(wait_for(lambda: heard)) == ["1:1"]
        readers.on_event(AdminUnlock("id", "sent"))
        wait_for(lambda: pins.level(LED) == 1)
        pins.ground(D0)
        wait_for(lambda: "reader_offline" in readers.faults())
        pins.release(D0)
        wait_for(lambda: "reader_offline" not in readers.faults())
        pins.fail()
        wait_for(lambda: "reader_offline" in readers.faults())
        pins.fail(False)
        wait_for(lambda: "reader_offline" not in readers.faults())
    assert (len(heard), pins.level(LED), pins.level(BEEPER)) == (1, 0, 0)


def read_again(far, heard, badge):
    """As a person would, if the line was not ready."""

    def try_once():
        far.show(badge)
        time.sleep(0.3)
        return badge in texts(heard)

    wait_for(try_once, badge)


def test_an_osdp_reader_gives_cards_pins_and_tamper(tmp_path):
    with FarReader(tmp_path) as far, listening(far.settings) as (readers, heard):
        assert far.device.is_sc_active()
        far.show("12:3456")
        far.show_bits(f"{0xDEADBEEF:032b}")
        far.press("9*0042#")
        far.show_bits("0" + CARD[1:])
        wait_for(lambda: readers.faults() == ["reader_noise"])
        assert texts(heard) == ["12:3456", "3735928559", "PIN 0042"]
        readers.on_event(AdminUnlock("id", "sent"))
        wait_for(lambda: far.lights == ["Green"] and isinstance(far.commands[-1], osdp.commands.Buzzer))
        far.device.submit_event(osdp.events.Status(type=osdp.StatusReportType.Local, report=b"\1\0"))
        wait_for(lambda: heard[-1] == Alarm("reader_tamper", True))


@pytest.mark.parametrize("outage", ["cut", "unplugged", "restart"])
def test_a_card_shown_during_an_outage_never_arrives(tmp_path, outage):
    with FarReader(tmp_path) as far, listening(far.settings) as (readers, heard):
        far.cable.connected = False
        if outage == "unplugged":
            far.cable.unplug()
        if outage == "restart":
            far.restart()
        time.sleep(0.2)
        far.show("1:1")
        readers.on_event(AdminUnlock("id", "sent"))  # its answers must not pass for empty polls
        wait_for(lambda: "reader_offline" in readers.faults())
        if outage == "unplugged":
            far.cable.plug()
        far.cable.connected = True
        wait_for(lambda: "reader_offline" not in readers.faults())
        read_again(far, heard, "2:2")
        assert set(texts(heard)) == {"2:2"}


def test_a_dead_reader_does_not_hold_up_another_on_its_bus(tmp_path):
    with FarReader(tmp_path) as far, listening(far.settings | {"address": 7}, far.settings, online=False) as started:
        readers, heard = started
        wait_for(lambda: readers.faults() == ["reader_offline"] and readers.all[1].health.problem is None)
        for number in range(1, 9):  # through a few attempts to reconnect the dead one
            far.show(f"1:{number}")
            time.sleep(0.6)
        wait_for(lambda: "1:8" in texts(heard))
        assert texts(heard) == [f"1:{number}" for number in range(1, 9)]
        assert readers.faults() == ["reader_offline"]


@pytest.mark.parametrize("far_end", [{"key": KEY[::-1]}, {"key": None}, {"key": None, "new": True}])
def test_a_reader_without_our_key_is_not_heard(tmp_path, monkeypatch, far_end):
    monkeypatch.setattr("mgface_edge.hardware.panel.CONNECT_SECONDS", 1.5)
    with FarReader(tmp_path, **far_end) as far, listening(far.settings, online=False) as (readers, heard):
        wait_for(lambda: far.show("1:1") or time.sleep(0.2) or "reader_offline" in readers.faults())
        assert (heard, far.commands) == ([], [])


def test_an_unencrypted_reader_works_when_allowed(tmp_path):
    plain = {"key_file": None, "allow_unencrypted": True}
    with FarReader(tmp_path, key=None) as far, listening(far.settings | plain) as (_, heard):
        read_again(far, heard, "1:1")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_key_file_as_editors_save_it(tmp_path, encoding):
    (tmp_path / "key").write_bytes(f"{KEY.hex(' ').upper()}\r\n".encode(encoding))
    assert read_key(tmp_path / "key") == KEY


@pytest.mark.parametrize("content", ["", "00" * 15, "zz" * 16, "00" * 16, bytes(range(0x30, 0x40)).hex()])
def test_a_bad_key_is_refused(tmp_path, content):
    (tmp_path / "key").write_text(content)
    with pytest.raises(UserError, match="install-key"):
        read_key(tmp_path / "key")


class FakeInputDevice:
    """No uinput is needed: events cross a pipe, and evdev's own code unpacks them."""

    opened = None

    def __init__(self, path):
        self.path, self.grabbed = path, False
        self.fd, self._typing = os.pipe()
        FakeInputDevice.opened = self

    read, fileno = evdev.eventio.EventIO.read, evdev.eventio.EventIO.fileno

    def grab(self):
        self.grabbed = True

    def close(self):
        os.close(self.fd)

    def type(self, keys, gap, at):
        for index, key in enumerate([*keys, "ENTER"]):
            seconds, micros = divmod(round((at + index * gap) * 1e6), 10**6)
            for value in (1, 0):
                code = evdev.ecodes.ecodes[f"KEY_{key}"]
                os.write(self._typing, struct.pack("llHHi", seconds, micros, evdev.ecodes.EV_KEY, code, value))


def test_a_usb_reader_is_grabbed_and_fingers_are_no_reader(monkeypatch):
    settings = {"protocol": "usb", "port": "/dev/input/by-id/usb-test-reader-event-kbd"}
    monkeypatch.setattr("mgface_edge.hardware.panel.CONNECT_SECONDS", 0)

    def unplugged(path):
        raise FileNotFoundError(2, "No such file or directory")

    monkeypatch.setattr(evdev, "InputDevice", unplugged)
    with listening(settings, online=False) as (readers, heard):
        wait_for(lambda: "Plug it in" in readers.all[0].health.problem)
        monkeypatch.setattr(evdev, "InputDevice", FakeInputDevice)
        wait_for(lambda: not readers.faults())
        device, now = FakeInputDevice.opened, time.time()
        assert (device.path, device.grabbed) == (settings["port"], True)
        device.type("0001234567", 0.3, now - 60)
        device.type("00AB34", 0.01, now - 50)
        wait_for(lambda: readers.faults() == ["reader_noise"])
        device.type("0001234567", 0.01, now - 40)
        device.type([*"012", "COMMA", *"00345"], 0.01, now - 1)
        wait_for(lambda: len(heard) == 2)
        assert texts(heard) == ["1234567", "12:345"]
        assert heard[0].presented_at < time.monotonic() - 39
