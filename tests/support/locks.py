"""Other makers' locks, as their documentation describes them. Each hears every message, and knows its own.

`open_for` is how many seconds the last command opened it for: FOR_EVER if nothing will close it.
"""

import json
import math

FOR_EVER = math.inf


class Lock:
    def __init__(self, own_timer=FOR_EVER):
        self.own_timer, self.openings, self.open_for, self.unlatched = own_timer, 0, None, False

    def open(self, seconds=None, unlatch=False):
        self.openings, self.open_for, self.unlatched = self.openings + 1, seconds or self.own_timer, unlatch


class ShellyGen1(Lock):
    def hear(self, topic, text):
        if topic == "shellies/shelly1-B929CC/relay/0/command" and text == "on":
            self.open()


class ShellyGen2(Lock):
    def hear(self, topic, text):
        if topic == "shellyplus1-a8032ab12345/rpc":
            call = json.loads(text)
            switch = call["params"]
            if call["src"] and "id" in call and call["method"] == "Switch.Set" and switch["id"] == 0 and switch["on"]:
                self.open(switch.get("toggle_after"))


class Tasmota(Lock):
    """From the factory it has no pulse time, and comes back from a power cut as it was."""

    pulse_time, on_after_a_power_cut = 0, False
    restores_state = True

    def hear(self, topic, text):
        if not topic.startswith("cmnd/strike/"):
            return
        name = topic.rpartition("/")[2]
        for command in text.split(";") if name.lower() in ("backlog", "backlog0") else [f"{name} {text}"]:
            match command.lower().split():
                case ["poweronstate", state]:
                    self.restores_state = state != "0"
                case ["pulsetime1", value]:
                    self.pulse_time = int(value)
                case ["power" | "power1", "on"]:
                    self.open(self.pulse_time / 10 if self.pulse_time <= 111 else self.pulse_time - 100)
                    self.on_after_a_power_cut = self.restores_state


class Zigbee2Mqtt(Lock):
    def hear(self, topic, text):
        if topic == "zigbee2mqtt/Front door/set" and json.loads(text) == {"state": "UNLOCK"}:
            self.open()


class Nuki(Lock):
    def hear(self, topic, text):
        if topic == "nuki/2BB28570/lockAction" and text in ("1", "3"):
            self.open(unlatch=text == "3")


class Esphome(Lock):
    def hear(self, topic, text):
        if topic == "porch/lock/strike/command" and text in ("UNLOCK", "OPEN"):
            self.open(unlatch=text == "OPEN")


class EspRfid(Lock):
    def hear(self, topic, text):
        if topic == "rfid/cmd" and json.loads(text) == {"cmd": "opendoor", "doorip": "192.0.2.7"}:
            self.open()


class HomeMade(Lock):
    def hear(self, topic, text):
        if topic == "gate/open":
            self.open(json.loads(text)["ms"] / 1000)
