"""`[[readers]]`."""

import os
from collections.abc import Iterable, Sequence
from typing import Literal, Self

from pydantic import Field, model_validator

from mgface_edge.hardware.cards import FormatName
from mgface_edge.hardware.panel_settings import DeviceSettings, PanelSettings
from mgface_edge.hardware.settings import Pin

MAX_READERS = 4
USB_NAMES = "/dev/input/by-id/"


class ReaderSettings(DeviceSettings):
    protocol: Literal["osdp", "wiegand", "usb"] = Field(description="How the reader speaks.")
    card_formats: tuple[FormatName, ...] | None = Field(
        None, min_length=1, description='The cards that are read. Unset: `["26"]`, and for `osdp` also `"raw"`.'
    )
    beeper_pin: Pin | None = Field(None, description="For `wiegand`: the BCM pin of the beeper's wire.")
    hexadecimal: bool = Field(False, description="For `usb`: the reader types its numbers in hexadecimal.")

    @property
    def formats(self) -> tuple[str, ...]:
        return self.card_formats or (("26", "raw") if self.protocol == "osdp" else ("26",))

    @model_validator(mode="after")
    def _check_reader(self) -> Self:
        if self.protocol == "usb" and not os.path.normpath(self.port or "").startswith(USB_NAMES):
            raise ValueError(f"name a USB reader as in {USB_NAMES}, since any other name may pass to a keyboard")
        if self.protocol == "usb" and (self.card_formats or self.raw_bits):
            raise ValueError("a USB reader types its number, so it takes no card_formats or raw_bits")
        if {"37", "37-plain"} <= set(self.formats):
            raise ValueError("37 and 37-plain can't be told apart: choose one")
        if self.protocol == "wiegand" and "raw" in self.formats and not self.raw_bits:
            raise ValueError("raw on Wiegand needs raw_bits, or a lost bit would give someone else's number")
        if self.raw_bits and "raw" not in self.formats:
            raise ValueError('raw_bits needs "raw" in card_formats')
        return self


def check_wiring(readers: Sequence[ReaderSettings], panel: PanelSettings | None, other_pins: Iterable[int]) -> None:
    """Raises ValueError if two things share a pin or a port. OSDP readers may share a bus."""
    devices: list[DeviceSettings] = [*readers, *filter(None, [panel])]
    pins = [*other_pins, *(pin for device in devices for pin in device.pins)]
    if taken := [pin for pin in pins if pins.count(pin) > 1]:
        raise ValueError(f"pin {taken[0]} is used twice: give each wire a pin of its own")
    for index, device in enumerate(devices):
        for other in devices[:index]:
            if device.port is None or device.port != other.port:
                continue
            if device is panel or not device.protocol == other.protocol == "osdp":
                raise ValueError(f"{device.port} is used twice: only OSDP readers can share a port")
            if device.address == other.address or device.baud != other.baud:
                raise ValueError(f"the readers on {device.port} need different addresses and the same baud")
