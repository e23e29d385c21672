"""The part of checks/kernel.sh that runs in the guest. gpio-mockup shows a line's level, and takes an outside one."""

import os
import queue
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import evdev

from mgface_edge.errors import UserError
from mgface_edge.hardware.pins import InputPins, OutputPin
from mgface_edge.hardware.relay import Relay
from mgface_edge.readers.service import open_readers
from mgface_edge.readers.settings import ReaderSettings

CHIP, LINES = "gpio-mockup-B", Path("/sys/kernel/debug/gpio-mockup/gpiochip1")
assert LINES.is_dir(), "run checks/kernel.sh"


def level(pin: int) -> int:
    return int((LINES / str(pin)).read_text())


def drive(pin: int, high: int) -> None:
    (LINES / str(pin)).write_text(str(high))


def wait_level(pin: int, wanted: int) -> None:
    deadline = time.monotonic() + 60
    while level(pin) != wanted:
        assert time.monotonic() < deadline, (pin, wanted)
        time.sleep(0.02)


def type_line(keyboard: evdev.UInput, digits: str) -> None:
    for key in (*digits, "ENTER"):
        for down in (1, 0):
            keyboard.write(evdev.ecodes.EV_KEY, evdev.ecodes.ecodes[f"KEY_{key}"], down)
            keyboard.syn()


def refusal(pin: int, chip: str | None) -> str:
    try:
        OutputPin(pin, chip).close()
    except UserError as error:
        return str(error)
    return ""


assert "Set gpio.chip to one of: gpio-mockup-A, gpio-mockup-B" in refusal(17, None)
assert "gpioinfo" in refusal(40, CHIP)
with OutputPin(17, CHIP, active_low=True) as output:
    assert level(17) == 1 and "Another program" in refusal(17, CHIP)
    output.on()
    assert level(17) == 0
assert level(17) == 1
print("PASSED: the chip is found by its label; an active-low output starts off, and is pulled off when freed")

with InputPins([5, 6], CHIP, edges=True) as inputs:
    assert (inputs.grounded(), inputs.falling_edges(0)) == (set(), [])
    sent, began = [5, 6, 6, 5] * 20, time.monotonic()
    for pin in sent:
        drive(pin, 0)
        time.sleep(0.01)
        drive(pin, 1)
    edges = inputs.falling_edges(1) + inputs.falling_edges(1)
    times = [began, *(edge.at for edge in edges), time.monotonic()]
    assert [edge.pin for edge in edges] == sent and times == sorted(times)
    drive(6, 0)
    assert inputs.grounded() == {6}
print("PASSED: inputs are pulled up, and 80 unread edges keep their order and their monotonic timestamps")

os.environ["RUNTIME_DIRECTORY"] = "/run"
with Relay(18, False, CHIP) as relay:
    relay.pulse(1, time.monotonic() + 60)
    wait_level(18, 1)
    wait_level(18, 0)
    for seconds in (600, 0.2):
        relay.pulse(seconds, time.monotonic() + 60)
    time.sleep(2)
    assert level(18) == 1
    relay._timer.send_signal(signal.SIGABRT)
    wait_level(18, 0)
drive(18, 1)  # as a Pi 5 leaves it
subprocess.run([sys.executable, "-m", "mgface_edge.hardware.relay_timer"], check=True)
assert level(18) == 0
print("PASSED: the relay pulses, keeps the longer pulse, and is switched off by an abort and by ExecStopPost")

name, badges = Path("/dev/input/by-id/usb-Reader-event-kbd"), queue.SimpleQueue()
name.parent.mkdir(parents=True)
with (
    open_readers([ReaderSettings(protocol="usb", port=str(name))], None, badges.put) as readers,
    evdev.UInput(name="keyboard") as keyboard,
):
    for number in ("0012345678", "0087654321"):
        while not readers.faults():
            time.sleep(0.1)
        with evdev.UInput(name="reader") as reader:
            name.symlink_to(reader.device.path)
            while readers.faults():
                time.sleep(0.1)
            type_line(keyboard, "55555555")
            type_line(reader, number)
            assert badges.get(timeout=60).badge == number.lstrip("0") and reader.device.read_one() is None
            name.unlink()
print("PASSED: a USB reader is grabbed, and found again after an unplugging; a keyboard beside it is not heard")

unit = (Path(__file__).parent.parent / "systemd/mgface-edge-stick@.service").read_text()
options, stick = re.findall(r"--options=(\S+)", unit)[0], Path("/run/stick")
stick.mkdir()
for device, as_on_a_pi in (("/dev/vda", "iocharset=ascii,utf8=0,"), ("/dev/vdb", "")):
    subprocess.run(["mount", "-o", "utf8", device, stick], check=True)
    (stick / "José 李.jpg").touch()
    for given in (options.replace(",utf8", ""), options):
        subprocess.run(["umount", stick], check=True)
        subprocess.run(["mount", "-o", as_on_a_pi + given, device, stick], check=True)
        names = [file.name for file in stick.iterdir()]
        print(device, given, names)
    assert names == ["José 李.jpg"]
    subprocess.run(["umount", stick], check=True)
print("PASSED: the stick's options keep accented names on FAT32 and exFAT\nALL PASSED")
