"""GPIO lines and the relay, on the real gpiod over fake pins."""

import os
import signal
import subprocess
import sys
import time

import pytest

from mgface_edge.errors import UserError
from mgface_edge.hardware.pins import Edge, InputPins, OutputPin
from mgface_edge.hardware.relay import Relay
from support.waiting import wait_for

PIN = 17
HOLDER = f"""
import time
from mgface_edge.hardware.relay import Relay
with Relay({PIN}, False, None) as relay:
    relay.pulse(600, time.monotonic() + 600)
    time.sleep(600)
"""


def test_inputs_give_levels_and_the_kernels_timestamps(pins):
    with InputPins([5, 6], None, edges=True) as lines:
        assert (lines.grounded(), lines.falling_edges(0)) == (set(), [])
        pins.pulse(6, at=1.5)
        pins.pulse(5, at=1.502)
        assert lines.falling_edges(60) == [Edge(6, 1.5), Edge(5, 1.502)]
        pins.ground(5)
        assert lines.grounded() == {5}


def test_a_pin_that_cannot_be_had_says_why(pins):
    def refusal(pin=PIN, chip=None):
        with pytest.raises(UserError) as caught:
            OutputPin(pin, chip)
        return str(caught.value)

    with OutputPin(PIN, None):
        assert "Another program" in refusal()
    assert "end at 27" in refusal(28)
    assert "gpioinfo" in refusal(99, "pinctrl-rp1")
    (pins.folder / "gpiochip15").write_text("rockchip-gpio3")
    assert "Set gpio.chip to one of: gpio-brcmstb@107d508500, rockchip-gpio3" in refusal()
    OutputPin(31, "rockchip-gpio3").close()
    (pins.folder / "gpiochip15").write_text("")
    assert "Permission denied" in refusal()


def test_an_active_low_relay_is_never_on_at_a_start_or_a_stop(pins):
    with Relay(PIN, True, None):
        pass
    assert set(pins.levels(PIN)) == {1}


def test_a_short_pulse_never_cancels_a_longer_one(pins):
    with Relay(PIN, False, None) as relay:
        for seconds in (600, 0.001):
            relay.pulse(seconds, time.monotonic() + 600)
        wait_for(lambda: len(pins.levels(PIN)) > 2)
        time.sleep(0.2)
        assert pins.levels(PIN) == [0, 1, 1]


@pytest.mark.parametrize("killer", [signal.SIGABRT, signal.SIGTERM, signal.SIGKILL])
def test_the_relay_goes_off_when_every_process_of_the_unit_is_signalled(pins, tmp_path, killer):
    env = os.environ | {"RUNTIME_DIRECTORY": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", HOLDER], env=env, cwd=tmp_path) as holder:
        wait_for(lambda: pins.level(PIN) == 1)
        holder.send_signal(signal.SIGSTOP)
        os.kill(pins.writes(PIN)[-1][2], killer)
        holder.kill()
    if killer == signal.SIGKILL:
        assert pins.level(PIN) == 1, "the pin keeps its level"
        subprocess.run([sys.executable, "-m", "mgface_edge.hardware.relay_timer"], env=env, check=True)
    wait_for(lambda: pins.level(PIN) == 0)
