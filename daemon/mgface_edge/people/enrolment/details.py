"""A person's details as people type them, in a roster's cells or on the command line."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from typing import Any

from dateutil import parser

from mgface_edge.errors import UserError
from mgface_edge.people.person import Person, clean_groups, clean_name, clean_text, tidy

Details = Mapping[str, Any]
"""Fields of Person by name. One that is absent is left as it is; None clears it."""

_NO_DATE = {"", "-", "\u2013", "\u2014", "n/a", "na", "none", "null"}
_ISO_REMEDY = "Write it as year-month-day, such as 2027-02-01."


def parse_details(texts: Mapping[str, str], date_order: str = "unknown") -> Details:
    details: dict[str, Any] = {}
    for field, text in texts.items():
        if field == "name":
            details[field] = clean_name(text)
        elif field == "groups":
            details[field] = clean_groups(text)
        elif field in ("staff_id", "consent_reference"):
            details[field] = clean_text(text, field.replace("_", " ")) or None
        else:
            details[field] = parse_date(text, field.replace("_", " "), date_order)
    Person("", "", valid_from=details.get("valid_from"), valid_until=details.get("valid_until")).check_dates()
    return details


def parse_date(text: str, what: str, order: str = "unknown") -> date | None:
    """Nothing is guessed: not the order of day and month, nor a part that is left out."""
    text = tidy(clean_text(text, what)).lstrip("'")
    if text.lower() in _NO_DATE:
        return None
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        raise UserError(f'The {what} "{text}" is a number, not a date', "Format its column as dates, and save again.")
    month_first = _read(text, day_first=False)
    day_first = (
        month_first if re.match(r"\d{4}", text) else _read(text, day_first=True)
    )  # Nobody writes year-day-month.
    if month_first is None or day_first is None:
        raise UserError(f'The {what} "{text}" is not a whole date', _ISO_REMEDY)
    if order == "unknown" and month_first != day_first:
        raise UserError(
            f'The {what} "{text}" could be {day_first:%d %B %Y} or {month_first:%d %B %Y}',
            f"{_ISO_REMEDY} For a whole roster, give --date-order day-first or month-first.",
        )
    day = month_first if order == "month-first" else day_first
    first = re.match(r"(\d\d?)[./-]\d", text)
    if first and order != "unknown" and int(first[1]) != (day.month if order == "month-first" else day.day):
        raise UserError(f'The {what} "{text}" is not {order}', _ISO_REMEDY)
    return day


@lru_cache(maxsize=4096)
def _read(text: str, day_first: bool) -> date | None:
    with suppress(ValueError, ArithmeticError):
        # A part that the text lacks comes from the default, so two defaults show it up.
        one, other = (
            parser.parse(text, dayfirst=day_first, default=default, ignoretz=True).date()
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
        if one == other and one.year >= 1900:
            return one
    return None
