"""Card formats: between a badge number and the bits on the wire, written as a string of 0 and 1."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BeforeValidator

FormatName = Annotated[Literal["26", "34", "37", "37-plain", "raw"], BeforeValidator(str)]
MIN_RAW_BITS, MAX_RAW_BITS = 16, 128


@dataclass(frozen=True)
class CardFormat:
    facility_bits: int
    """0 for a plain number."""
    number_bits: int
    has_parity: bool = True

    @property
    def length(self) -> int:
        return self.facility_bits + self.number_bits + 2 * self.has_parity

    def decode(self, bits: str) -> str | None:
        """`FACILITY:NUMBER` or a plain number. None if the length or the parity is wrong."""
        data = bits[1:-1] if self.has_parity else bits
        if len(bits) != self.length or self._framed(data) != bits:
            return None
        facility, number = divmod(int(data, 2), 1 << self.number_bits)
        return f"{facility}:{number}" if self.facility_bits else str(number)

    def encode(self, badge: str) -> str | None:
        """None if the badge does not fit. A number that was cut to fit would be someone else's."""
        parts = re.fullmatch(r"(?:([0-9]{1,40}):)?([0-9]{1,40})", badge)
        if not parts or (parts[1] is not None) != (self.facility_bits > 0):
            return None
        facility, number = int(parts[1] or 0), int(parts[2])
        if facility >> self.facility_bits or number >> self.number_bits:
            return None
        return self._framed(f"{facility << self.number_bits | number:0{self.facility_bits + self.number_bits}b}")

    def _framed(self, data: str) -> str:
        """Even parity over the first half, odd over the second. An odd length shares its middle bit."""
        half = (len(data) + 1) // 2
        return f"{data[:half].count('1') % 2}{data}{1 - data[-half:].count('1') % 2}" if self.has_parity else data


_STANDARD = {
    "26": CardFormat(8, 16),  # H10301
    "34": CardFormat(16, 16),  # H10306
    "37": CardFormat(16, 19),  # H10304
    "37-plain": CardFormat(0, 35),  # H10302
}


def card_format(name: str, raw_bits: int | None) -> CardFormat:
    return _STANDARD.get(name) or CardFormat(0, raw_bits or 0, has_parity=False)


def decode_card(bits: str, names: tuple[str, ...], raw_bits: int | None) -> str | None:
    """The length chooses the format, so a card with bad parity is never read as raw."""
    for name in names:
        if name in _STANDARD and _STANDARD[name].length == len(bits):
            return _STANDARD[name].decode(bits)
    if "raw" in names and MIN_RAW_BITS <= len(bits) <= MAX_RAW_BITS:
        return card_format("raw", raw_bits or len(bits)).decode(bits)
    return None
