"""An enrolled person. Apart from the array types, so that listing people needs no NumPy."""

import re
import secrets
import sys
import unicodedata
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import Any

from mgface_edge.errors import UserError

MAX_TEXT_CHARS = 200
_ID = re.compile(r"p_[0-9a-f]{12}")
_DATES = ("valid_from", "valid_until", "consent_date")
_CREDENTIALS = ("badges", "pin_hash", "passes")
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


def validity_text(when: date) -> str:
    return when.isoformat(" ", "minutes") if isinstance(when, datetime) else when.isoformat()


def read_validity(stored: str) -> date:
    return (datetime if "T" in stored else date).fromisoformat(stored)


def check_period(valid_from: date | None, valid_until: date | None) -> None:
    if valid_from and valid_until and start_of(valid_from, UTC) >= end_of(valid_until, UTC):
        raise UserError(
            f"Valid from {validity_text(valid_from)} is after valid until {validity_text(valid_until)}",
            "Correct one of the dates.",
        )


def _to_json(record: "Person | QrPass") -> dict[str, Any]:
    values: dict[str, Any] = {name: getattr(record, name) for name in record.__match_args__}
    return values | {name: when.isoformat() for name in _DATES if (when := values.get(name))}


def _typed_dates(fields: dict[str, Any]) -> dict[str, Any]:
    return fields | {name: read_validity(text) for name in _DATES if (text := fields.get(name))}


@dataclass(frozen=True, slots=True)
class QrPass:
    """It only narrows what the rules allow its holder."""

    id: str
    digest: str
    """A hash of the code, which is not kept."""
    doors: tuple[str, ...] | None = None
    valid_from: date | None = None
    valid_until: date | None = None
    one_use: bool = False

    def to_json(self) -> dict[str, Any]:
        return _to_json(self) | {"doors": None if self.doors is None else list(self.doors)}

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "QrPass":
        typed = _typed_dates(fields)
        typed["doors"] = None if fields["doors"] is None else tuple(fields["doors"])
        return QrPass(**typed)


@dataclass(frozen=True, slots=True)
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
        """For storage: it holds the badges and the PIN's hash. Credentials that they lack are left out."""
        fields = _to_json(self) | {"groups": sorted(self.groups), "badges": list(self.badges)}
        fields["passes"] = [one.to_json() for one in self.passes]
        return {name: value for name, value in fields.items() if value or name not in _CREDENTIALS}

    def details(self) -> dict[str, Any]:
        """As JSON, without credentials."""
        return {name: value for name, value in self.to_json().items() if name not in _CREDENTIALS}

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "Person":
        typed = _typed_dates(fields)
        typed["id"], typed["groups"] = sys.intern(fields["id"]), _shared_groups(*fields["groups"])
        if "badges" in fields:
            typed["badges"] = tuple(fields["badges"])
        if "passes" in fields:
            typed["passes"] = tuple(map(QrPass.from_json, fields["passes"]))
        return Person(**typed)

    def check_dates(self) -> None:
        check_period(self.valid_from, self.valid_until)


@lru_cache(maxsize=1024)
def _shared_groups(*groups: str) -> frozenset[str]:
    """A set takes 216 bytes, and thousands of people have the same one."""
    return frozenset(groups)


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


def id_key(staff_id: str) -> str:
    """Equal for a number however a spreadsheet shows it: 001234, 1234 or 1,234."""
    key = text_key(staff_id)
    if re.fullmatch(r"\d{1,3}([,.' ]\d{3})+", key):
        key = re.sub(r"\D", "", key)
    return key.lstrip("0") or "0" if key.isdigit() else key


def search_key(text: str) -> str:
    """Without case or accents."""
    if text.isascii():
        return text.lower()
    return "".join(char for char in unicodedata.normalize("NFKD", text_key(text)) if not unicodedata.combining(char))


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
