"""`[panel]`, and the keys that it shares with `[[readers]]`."""

from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from mgface_edge.hardware.cards import MAX_RAW_BITS, MIN_RAW_BITS, FormatName
from mgface_edge.hardware.settings import Pin
from mgface_edge.section import Section


class DeviceSettings(Section):
    """How a reader or a panel is connected."""

    KEYS: ClassVar[dict[str, set[str]]] = {
        "osdp": {"port", "address", "baud", "key_file", "allow_unencrypted"},
        "wiegand": {"d0_pin", "d1_pin", "led_pin", "beeper_pin", "active_low"},
        "usb": {"port", "hexadecimal"},
    }

    protocol: str
    port: str | None = Field(
        None,
        pattern=r"^/[^\x00]+$",
        max_length=300,
        description="For `osdp`: the RS-485 port. For a `usb` reader: its name under `/dev/input/by-id/`.",
    )
    address: int = Field(0, ge=0, le=126, description="For `osdp`: the reader's address on the bus.")
    baud: Literal[9600, 19200, 38400, 57600, 115200, 230400] = Field(9600, description="For `osdp`: the line's speed.")
    key_file: Path | None = Field(None, description="For `osdp`: a file with the secure channel's key, 32 hex digits.")
    allow_unencrypted: bool = Field(
        False, description="For `osdp`: work without a key. Whoever reaches the cable can then copy and replay cards."
    )
    d0_pin: Pin | None = Field(None, description="For `wiegand`: the BCM pin of Data 0.")
    d1_pin: Pin | None = Field(None, description="For `wiegand`: the BCM pin of Data 1.")
    led_pin: Pin | None = Field(None, description="For `wiegand`: the BCM pin of the green light's wire.")
    active_low: bool = Field(
        False, description="For `wiegand`: an output pin goes low to pull its wire low. Unset: high, for a transistor."
    )
    raw_bits: int | None = Field(
        None, ge=MIN_RAW_BITS, le=MAX_RAW_BITS, description="The length of a `raw` card. An OSDP reader needs none."
    )

    @property
    def pins(self) -> list[int]:
        return [pin for key, pin in self if key.endswith("_pin") and pin is not None]

    @property
    def data_pins(self) -> list[int]:
        return [pin for pin in (self.d0_pin, self.d1_pin) if pin is not None]

    @model_validator(mode="after")
    def _check_protocol(self) -> Self:
        for key in sorted(set().union(*self.KEYS.values()) - self.KEYS[self.protocol]):
            if key in type(self).model_fields and getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"the {self.protocol} protocol does not use {key}: remove it")
        for key in ("d0_pin", "d1_pin") if self.protocol == "wiegand" else ("port",):
            if getattr(self, key) is None:
                raise ValueError(f"the {self.protocol} protocol needs {key}")
        if self.protocol == "osdp" and not (self.key_file or self.allow_unencrypted):
            raise ValueError(
                "OSDP without a key can be tapped and replayed: set key_file and run `mgface-edge readers install-key` "
                "or `mgface-edge panel key`, or accept the risk with allow_unencrypted = true"
            )
        if self.key_file and self.allow_unencrypted:
            raise ValueError("set key_file or allow_unencrypted, not both")
        return self


class PanelSettings(DeviceSettings):
    protocol: Literal["osdp", "wiegand"] = Field(description="How the door speaks to the building's panel.")
    card_format: FormatName = Field("26", description="The format in which a person's badge number is sent.")

    @model_validator(mode="after")
    def _check_format(self) -> Self:
        if (self.card_format == "raw") != (self.raw_bits is not None):
            raise ValueError('card_format = "raw" and raw_bits go together')
        return self
