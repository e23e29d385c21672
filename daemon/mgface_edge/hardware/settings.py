"""The config sections of the door: its name, its lock and what is wired to it."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, IPvAnyAddress, model_validator

from mgface_edge.hardware.pins import LAST_PI_PIN
from mgface_edge.mqtt.settings import MqttSettings, Topic
from mgface_edge.section import Section

Preset = Literal[
    "signed", "gpio", "shelly-gen1", "shelly-gen2", "tasmota", "zigbee2mqtt", "nuki", "esphome", "esp-rfid", "custom"
]
Wiring = Literal["normally_open", "normally_closed"]
Command = Literal["unlock", "lockdown", "normal"]

PULSE_PLACEHOLDER = re.compile(r"\$(pulse_seconds|pulse_ms)\b")
MAX_PULSE_SECONDS = 60
MAX_UNLOCK_LIFETIME_SECONDS = 10


Pin = Annotated[int, Field(ge=0, le=1023)]
"""A BCM number, or a line of `gpio.chip`."""


class DoorSettings(Section):
    name: str = Field(
        "front",
        pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,31}$",
        description="This door in topics (`mgface/<name>/...`) and in the log. Each door on a broker needs its own.",
    )
    pulse_seconds: float = Field(3, ge=0.2, le=MAX_PULSE_SECONDS, description="How long one unlock releases the lock.")
    unlock_lifetime_seconds: float = Field(
        3,
        ge=1,
        le=MAX_UNLOCK_LIFETIME_SECONDS,
        description="An unlock expires this long after the frame that earned it. It is sent in the first half.",
    )
    publish_names: bool = Field(False, description="Add the person's name to a granted `decision`.")

    def topic(self, leaf: str) -> str:
        return f"mgface/{self.name}/{leaf}"


class GpioSettings(Section):
    chip: str | None = Field(
        None,
        min_length=1,
        max_length=32,
        description="On a board that is no Raspberry Pi: the chip's label, from `gpiodetect`. Pins are then its lines.",
    )


class LockSettings(Section):
    preset: Preset = Field(
        "signed", description="The lock to drive. `signed` only publishes `unlock`, which `mgface-edge lock` obeys."
    )
    topic: Topic | None = Field(None, description="The lock's own topic. For `custom`, the whole command topic.")
    payload: str | None = Field(
        None, max_length=1000, description="For `custom`: what to send. `$pulse_seconds` and `$pulse_ms` are filled in."
    )
    ip_address: IPvAnyAddress | None = Field(
        None, description="For `esp-rfid`: the board's own IP address. It needs firmware 2."
    )
    unlatch: bool = Field(False, description="For `nuki` and `esphome`: pull the latch as well as the bolt.")
    relocks_itself: bool = Field(False, description="Confirms that you set the lock's own auto-off or auto-lock timer.")
    pin: Pin | None = Field(None, description="For `gpio` and `mgface-edge lock`: the relay's BCM pin.")
    active_low: bool = Field(False, description="The relay board switches on when its pin is low.")
    public_key_file: Path | None = Field(
        None, description="For `mgface-edge lock`: a file with what `mgface-edge lock-key` prints on the kiosk."
    )

    @property
    def takes_pulse_length(self) -> bool:
        """Whether each command also tells the lock when to close again."""
        if self.preset == "custom":
            return bool(PULSE_PLACEHOLDER.search(self.payload or ""))
        return self.preset in ("signed", "gpio", "shelly-gen2", "tasmota")

    @model_validator(mode="after")
    def _check_preset(self) -> Self:
        needs = {"signed": (), "gpio": ("pin",), "custom": ("topic", "payload"), "esp-rfid": ("topic", "ip_address")}
        needed = needs.get(self.preset, ("topic",))
        allowed = (*needed, "pin") if self.public_key_file else needed
        for key in ("topic", "payload", "ip_address", "pin"):
            if key in needed and getattr(self, key) is None:
                raise ValueError(f"the {self.preset} preset needs lock.{key}")
            if key not in allowed and getattr(self, key) is not None:
                or_key = " (or, for `mgface-edge lock`, lock.public_key_file)" * (key == "pin")
                raise ValueError(
                    f"the {self.preset} preset does not use lock.{key}: remove it, or set lock.preset{or_key}"
                )
        if self.unlatch and self.preset not in ("nuki", "esphome"):
            raise ValueError("only the nuki and esphome presets can unlatch")
        if not (self.takes_pulse_length or self.relocks_itself):
            raise ValueError(
                f"the {self.preset} preset can't tell the lock when to close again, so the door could stay open: "
                "set the lock's own auto-off or auto-lock timer, then confirm it with lock.relocks_itself = true"
            )
        return self


class InputSettings(Section):
    contact_pin: Pin | None = Field(
        None, description="The BCM pin of a door contact that joins it to ground while the door is shut."
    )
    exit_button_pin: Pin | None = Field(
        None, description="The BCM pin that the exit button joins to ground. It is only listened to."
    )
    rex_pin: Pin | None = Field(
        None, description="A request-to-exit button that unlocks, even in lockdown. For a board on the secure side."
    )
    rex_wiring: Wiring | None = Field(None, description="The REX button's contact at rest. Required with `rex_pin`.")
    fire_pin: Pin | None = Field(
        None, description="A fire alarm's dry contact: it holds the lock released. For a board on the secure side."
    )
    fire_wiring: Wiring | None = Field(None, description="That contact with no fire. Required with `fire_pin`.")
    tamper_pin: Pin | None = Field(None, description="A tamper switch, which raises the alarm `tamper`.")
    tamper_wiring: Wiring = Field("normally_closed", description="That switch while the case is shut.")
    bell_pin: Pin | None = Field(None, description="The BCM pin that a bell push joins to ground.")
    held_open_seconds: float = Field(30, ge=1, le=3600, description="A door open for longer raises `held_open`.")
    grace_seconds: float = Field(
        5,
        ge=0,
        le=120,
        description="How long after a pulse or the exit button the door may open without `forced_open`.",
    )

    @property
    def pins(self) -> list[int]:
        return [pin for key, pin in self if key.endswith("_pin") and pin is not None]

    def is_active(self, name: str, grounded: set[int]) -> bool:
        """`name` is a key without its `_pin`. An input with no `_wiring` is active while joined to ground."""
        pin, wiring = getattr(self, f"{name}_pin"), getattr(self, f"{name}_wiring", None)
        return pin is not None and (pin in grounded) != (wiring == "normally_closed")

    @property
    def unlocks(self) -> bool:
        return self.rex_pin is not None or self.fire_pin is not None

    @model_validator(mode="after")
    def _check_inputs(self) -> Self:
        for name, pin, wiring in (("rex", self.rex_pin, self.rex_wiring), ("fire", self.fire_pin, self.fire_wiring)):
            if pin is not None and wiring is None:
                raise ValueError(
                    f'{name}_pin unlocks the door, so set {name}_wiring to "normally_open" or "normally_closed"'
                )
        if self.exit_button_pin is not None and self.contact_pin is None:
            raise ValueError("exit_button_pin only tells an exit from a forced door, so it needs a contact_pin")
        return self


class HomeAssistantSettings(Section):
    discovery: bool = Field(True, description="Tell Home Assistant about this door.")
    prefix: Topic = Field("homeassistant", description="Home Assistant's discovery prefix.")


class RemoteSettings(Section):
    commands: frozenset[Command] = Field(frozenset(), description="The commands that are obeyed over MQTT.")


class DoorSections(Section):
    """The sections that the door reads. The whole config extends this."""

    door: DoorSettings = DoorSettings()
    mqtt: MqttSettings = MqttSettings()
    gpio: GpioSettings = GpioSettings()
    lock: LockSettings = LockSettings()
    doorway: InputSettings = InputSettings()
    home_assistant: HomeAssistantSettings = HomeAssistantSettings()
    remote: RemoteSettings = RemoteSettings()

    @model_validator(mode="after")
    def _check_door(self) -> Self:
        pins = self.doorway.pins + ([] if self.lock.pin is None else [self.lock.pin])
        if len(set(pins)) < len(pins):
            raise ValueError("lock.pin and the inputs under [doorway] must be different pins")
        if self.doorway.unlocks and self.lock.pin is None:
            raise ValueError("doorway.rex_pin and doorway.fire_pin drive a relay on this board, so they need lock.pin")
        if not self.gpio.chip and max(pins, default=0) > LAST_PI_PIN:
            raise ValueError(f"a Raspberry Pi's BCM pins end at {LAST_PI_PIN}: on another board, set gpio.chip")
        if self.remote.commands and not (self.mqtt.username or self.mqtt.cert_file):
            raise ValueError("remote.commands needs a broker with logins, or anyone could send them: set mqtt.username")
        return self
