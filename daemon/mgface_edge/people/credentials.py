"""Badges, PINs and QR passes in their stored forms. None depends on a gallery's key, so they work at every door."""

import hashlib
import hmac
import io
import re
import secrets
import unicodedata
from base64 import b32encode

from mgface_edge.errors import UserError
from mgface_edge.people.person import Person, tidy

PASS_PREFIX = "MGF1"
_PASS_CODE = re.compile(rf"{PASS_PREFIX}[A-Z2-7]{{21}}")
"""105 random bits. 25 upper-case characters fit the smallest QR code, or the next with strong error correction."""
_BADGE = re.compile(r"(?:([0-9]{1,10}) ?: ?)?([0-9]{1,40})")


def parse_badge(text: str) -> str:
    """`FACILITY:NUMBER` or a plain number, without leading zeros. An error, which may be logged, omits it."""
    parts = _BADGE.fullmatch(unicodedata.normalize("NFKC", tidy(text)).lstrip("'"))
    if not parts:
        raise UserError(
            "That is not a badge number",
            "Give FACILITY:NUMBER, such as 12:3456, or the plain number that a reader gives.",
        )
    numbers = [int(part) for part in parts.groups() if part]
    if not any(numbers):
        raise UserError("A badge number can't be 0, which a faulty reader sends", "Give the badge's own number.")
    return ":".join(map(str, numbers))


def parse_badges(text: str) -> tuple[str, ...]:
    """From a list with semicolons, bars or ", " between its items. "12,345" is refused, not read as two badges."""
    return tuple(dict.fromkeys(parse_badge(item) for item in re.split(r"[;|\n]|, ", text) if tidy(item)))


def badge_digest(badge: str) -> str:
    """An erasure notes it as it does a photo's digest, so that an old roster does not bring the person back."""
    return hashlib.sha256(f"badge {badge}".encode()).hexdigest()


def check_pin(pin: str) -> str:
    if not re.fullmatch(r"[0-9]{4,12}", pin):
        raise UserError("A PIN has 4 to 12 digits", "Choose another.")
    return pin


def hash_pin(pin: str, salt: str) -> str:
    """A gallery's PINs share a salt, so that one hash finds whose a PIN is. The cost is what a door can wait for."""
    digest = hashlib.scrypt(pin.encode(errors="replace"), salt=salt.encode(), n=2**11, r=8, p=1, dklen=16)
    return f"{salt}${digest.hex()}"


def salt_of(pin_hash: str) -> str:
    return pin_hash.partition("$")[0]


def pin_matches(person: Person, pin: str) -> bool:
    return bool(person.pin_hash and hmac.compare_digest(hash_pin(pin, salt_of(person.pin_hash)), person.pin_hash))


def new_pass_code() -> str:
    return PASS_PREFIX + b32encode(secrets.token_bytes(15)).decode()[:21]


def is_pass_code(text: str) -> bool:
    return _PASS_CODE.fullmatch(text) is not None


def pass_digest(code: str) -> str:
    return hashlib.sha256(code.encode(errors="replace")).hexdigest()[:32]


def pass_png(code: str) -> bytes:
    import segno

    segno.make_qr(code, error="q").save(png := io.BytesIO(), kind="png", scale=20)
    return png.getvalue()
