"""A person's details, parsed as people type them in a roster's cells, a form or on the command line."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, tzinfo
from functools import lru_cache
from pathlib import Path
from typing import Any

from dateutil import parser

from mgface_edge.errors import UserError
from mgface_edge.people.credentials import check_pin, parse_badges
from mgface_edge.people.person import check_period, clean_groups, clean_name, clean_text, tidy

Details = Mapping[str, Any]
"""Fields of Person by name. One that is absent is left as it is; None clears it. Enrolment also takes a plain
"pin", and a "department", which is a group."""

DATE_FIELDS = ("valid_from", "valid_until", "consent_date")
NO_VALUE = {"", "-", "\u2013", "\u2014", "n/a", "na", "none", "null", "never"}
_ISO_REMEDY = "Write it as year-month-day, such as 2027-02-01 or 2027-02-01 17:30."


@dataclass(frozen=True)
class Applicant:
    """One person to add or update."""

    name: str
    photos: tuple[Path, ...] = ()
    details: Details = field(default_factory=dict, repr=False)
    row: int | None = None
    person_id: str | None = None
    """Set when the admin has said who it is."""
    must_be_new: bool = False
    """No existing record may change."""
    photo_missing: bool = False
    """Their row names a photo that was not found."""
    leaver: bool = False
    faulty: bool = False
    """Their row can't be taken whole."""

    @property
    def staff_id(self) -> str:
        return self.details.get("staff_id") or ""

    @property
    def limits_only(self) -> bool:
        """The row can take access away, and give none."""
        return self.leaver or self.faulty


def parse_details(texts: Mapping[str, str], date_order: str = "unknown", zone: tzinfo | None = None) -> dict[str, Any]:
    """`zone` is the site's, for a time with a UTC offset. None is the system's."""
    details: dict[str, Any] = {}
    for key, text in texts.items():
        what = key.replace("_", " ")
        if key == "name":
            details[key] = clean_name(text)
        elif key == "groups":
            details[key] = clean_groups(text)
        elif key == "badges":
            details[key] = parse_badges(text)
        elif key == "pin":
            details[key] = check_pin(text.strip())
        elif key in DATE_FIELDS:
            when = parse_date(text, what, date_order, zone)
            details[key] = when.date() if isinstance(when, datetime) and key == "consent_date" else when
        else:
            details[key] = clean_text(text, what) or None
    check_period(details.get("valid_from"), details.get("valid_until"))
    return details


def parse_date(text: str, what: str, order: str = "unknown", zone: tzinfo | None = None) -> date | None:
    """A day, or a naive site-local datetime if the text has a time. Neither order nor a missing part is guessed."""
    text = tidy(clean_text(text, what)).lstrip("'")
    if text.lower() in NO_VALUE:
        return None
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        raise UserError(f'The {what} "{text}" is a number, not a date', "Format its column as dates, and save again.")
    month_first = _read(text, day_first=False)
    # Nobody writes year-day-month.
    day_first = month_first if re.match(r"\d{4}", text) else _read(text, day_first=True)
    if month_first is None or day_first is None:
        raise UserError(f'The {what} "{text}" is not a whole date', _ISO_REMEDY)
    if order == "unknown" and month_first != day_first:
        raise UserError(
            f'The {what} "{text}" could be {day_first:%d %B %Y} or {month_first:%d %B %Y}',
            f"{_ISO_REMEDY} For a whole roster, give --date-order day-first or month-first.",
        )
    when = month_first if order == "month-first" else day_first
    first = re.match(r"(\d\d?)[./-]\d", text)
    if first and order != "unknown" and int(first[1]) != (when.month if order == "month-first" else when.day):
        raise UserError(f'The {what} "{text}" is not {order}', _ISO_REMEDY)
    if isinstance(when, datetime):
        local = when.astimezone(zone) if when.tzinfo and when.year < 9999 else when
        return local.replace(tzinfo=None, second=0, microsecond=0)
    return when


def date_order_of(texts: Iterable[str]) -> str | None:
    """The order that dates such as 25/06/2027 settle: None if none does, and "unknown" if they disagree."""
    orders = set()
    for text in texts:
        if parts := re.match(r"\s*(\d\d?)[./-](\d\d?)([./]\d\d|-\d{4})", text):
            first, second = int(parts[1]), int(parts[2])
            if min(first, second) <= 12 < max(first, second) <= 31:
                orders.add("day-first" if first > 12 else "month-first")
    return "unknown" if len(orders) > 1 else next(iter(orders), None)


@lru_cache(maxsize=4096)
def _read(text: str, day_first: bool) -> date | None:
    if re.search(r" \d\d?:\d\d ?- ?\d\d?:\d\d$", text):
        return None  # a range of hours, which dateutil takes for a UTC offset
    with suppress(ValueError, ArithmeticError):
        # A part that the text lacks comes from the default, so two defaults show it up.
        one, other = (
            parser.parse(text, dayfirst=day_first, default=default, tzinfos=_offset)
            for default in (datetime(2000, 1, 1, 0), datetime(2004, 3, 3, 1))
        )
        if one.date() == other.date() and one.year >= 1900:
            return one if one == other else one.date()
    return None


def _offset(name: str | None, seconds: int | None) -> int | None:
    if name and seconds is None:
        raise ValueError("An abbreviation such as IST names several zones")
    return seconds
