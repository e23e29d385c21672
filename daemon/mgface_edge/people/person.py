"""An enrolled person. Apart from the array types, so that listing people needs no NumPy."""

import re
import secrets
import unicodedata
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any

from mgface_edge.errors import UserError

MAX_TEXT_CHARS = 200
_ID = re.compile(r"p_[0-9a-f]{12}")
_DATES = ("valid_from", "valid_until", "consent_date")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\ufeff"))


def start_of(when: date, zone: tzinfo | None) -> datetime:
    """`when` is a day, or a naive datetime, on the site's wall clock. None is the system's zone."""
    local = when if isinstance(when, datetime) else datetime.combine(when, time())
    return local.replace(tzinfo=zone).astimezone(UTC)


def end_of(when: date, zone: tzinfo | None) -> datetime:
    """The first instant that is no longer valid: a day counts whole."""
    if when >= type(when)(9999, 12, 30):  # HR's "never", past which datetime can't count
        return datetime.max.replace(tzinfo=UTC)
    return start_of(when if isinstance(when, datetime) else when + timedelta(days=1), zone)


@dataclass(frozen=True)
class QrPass:
    """It only narrows what the rules allow its holder."""

    id: str
    digest: str
    """A hash of the code, which is not kept."""
    doors: tuple[str, ...] | None = None
    valid_from: date | None = None
    valid_until: date | None = None
    one_use: bool = False


@dataclass(frozen=True)
class Person:
    """`id` is opaque and safe in a topic or a path. Validity is a day or a naive datetime, in the site's time zone."""

    id: str
    name: str
    groups: frozenset[str] = frozenset()
    valid_from: date | None = None
    valid_until: date | None = None
    suspended: bool = False
    staff_id: str | None = None
    """The site's own number for them: the roster's `id` column."""
    consent_date: date | None = None
    consent_reference: str | None = None
    badges: tuple[str, ...] = field(default=(), repr=False)
    pin_hash: str | None = field(default=None, repr=False)
    passes: tuple[QrPass, ...] = ()

    def to_json(self) -> dict[str, Any]:
        days = {name: day.isoformat() for name in _DATES if (day := getattr(self, name))}
        plain = {name: value for name, value in vars(self).items() if name not in ("badges", "pin_hash", "passes")}
        return plain | days | {"groups": sorted(self.groups)}

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "Person":
        typed: dict[str, Any] = {name: date.fromisoformat(fields[name]) for name in _DATES if fields.get(name)}
        typed["groups"] = frozenset(fields["groups"])
        return Person(**(fields | typed))

    def check_dates(self) -> None:
        if self.valid_from and self.valid_until and self.valid_from > self.valid_until:
            raise UserError(
                f"Valid from {self.valid_from} is after valid until {self.valid_until}", "Correct one of the dates."
            )


def new_person_id() -> str:
    return f"p_{secrets.token_hex(6)}"


def is_person_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def tidy(text: str) -> str:
    """One spelling for text that looks the same: composed accents, single spaces, no invisible marks."""
    return " ".join(unicodedata.normalize("NFC", text.translate(_INVISIBLE)).split())


def text_key(text: str) -> str:
    """Equal for two spellings of one name."""
    return tidy(text).casefold().replace("\u2019", "'")


def clean_text(text: str, what: str) -> str:
    text = tidy(text)
    if len(text) > MAX_TEXT_CHARS:
        raise UserError(f"The {what} is longer than {MAX_TEXT_CHARS} characters", "Shorten it.")
    if any(unicodedata.category(char) in ("Cc", "Cs") for char in text):
        raise UserError(f"The {what} {text!a} holds characters that are not text", "Type it again.")
    return text


def clean_name(text: str) -> str:
    name = clean_text(text, "name")
    if not name:
        raise UserError("The name is empty", "Give the person's name.")
    if is_person_id(name.lower()):
        raise UserError(f"The name {name} has the form of a person's id", "Give the person's name.")
    return name


def clean_groups(text: str) -> frozenset[str]:
    """From a list with commas, semicolons, bars or line breaks between its items."""
    return frozenset(filter(None, (clean_text(group, "group") for group in re.split(r"[,;|\n]", text))))


def printable(text: str) -> str:
    """For a terminal or a report: control characters and a file name's undecodable bytes become escapes."""
    return "".join(ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs") else char for char in text)
