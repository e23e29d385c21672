"""What each maker's lock must be told. One message each, so that a lock never hears "on" without its timer."""

import json
import math

from mgface_edge.hardware.settings import PULSE_PLACEHOLDER, LockSettings


def lock_command(lock: LockSettings, pulse_seconds: float) -> tuple[str, str] | None:
    """The topic and the payload, or None for a lock that needs no message of its own."""
    match lock.preset:
        case "signed" | "gpio":
            return None
        case "shelly-gen1":
            return f"{lock.topic}/relay/0/command", "on"
        case "shelly-gen2":
            switch = {"id": 0, "on": True, "toggle_after": pulse_seconds}
            return f"{lock.topic}/rpc", json.dumps({"id": 1, "src": "mgface", "method": "Switch.Set", "params": switch})
        case "tasmota":  # without PowerOnState 0, a power cut during a pulse brings the relay back on
            timer = _tasmota_pulse_time(pulse_seconds)
            return f"cmnd/{lock.topic}/Backlog0", f"PowerOnState 0; PulseTime1 {timer}; Power1 ON"
        case "zigbee2mqtt":
            return f"{lock.topic}/set", json.dumps({"state": "UNLOCK"})
        case "nuki":
            return f"{lock.topic}/lockAction", "3" if lock.unlatch else "1"
        case "esphome":
            return f"{lock.topic}/command", "OPEN" if lock.unlatch else "UNLOCK"
        case "esp-rfid":
            return f"{lock.topic}/cmd", json.dumps({"cmd": "opendoor", "doorip": str(lock.ip_address)})
        case "custom":
            lengths = {"pulse_seconds": f"{pulse_seconds:g}", "pulse_ms": str(round(pulse_seconds * 1000))}
            return str(lock.topic), PULSE_PLACEHOLDER.sub(lambda found: lengths[found[1]], str(lock.payload))


def _tasmota_pulse_time(seconds: float) -> int:
    """1 to 111 are tenths of a second, 112 and up are seconds plus 100, and 0 would mean for ever."""
    return max(1, round(seconds * 10)) if seconds <= 11.1 else math.ceil(seconds) + 100
