"""Parses the times in a log filter: "tue 18:00", "yesterday", "07:02", "2h", "2027-01-05"."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from mgface_edge.errors import UsageError

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
UNITS = {"m": "minutes", "h": "hours", "d": "days"}
DAY = timedelta(days=1)
# "yesterday 18:00-22:00". After a T or seconds, "-05:00" is a UTC offset.
_HOURS = re.compile(r"((?:\S+ +)?\d\d?:\d\d) *(?:-|\u2013|to) *(\d\d?:\d\d)")


def parse_period(
    since: str | None, until: str | None, now: datetime, zone: tzinfo | None
) -> tuple[datetime | None, datetime | None]:
    """A weekday or a time of day is the latest one; in `until`, the first after `since`. A whole day counts in full.

    `zone` None is the system's.
    """
    if hours := _HOURS.fullmatch((since or "").strip()):
        if until:
            raise UsageError(f"{since!r} is a range, so it has its end already", "Leave the other end out.")
        since, until = hours.groups()
    elif _HOURS.fullmatch((until or "").strip()):
        raise UsageError(f"{until!r} is a range, not an end", "Give it as the start.")
    start = None if since is None else _parse(since, now, zone, is_end=False)
    end = None if until is None else _parse(until, now, zone, is_end=True, after=start)
    if start and end and end <= start:
        raise UsageError("The end is before the start", "Give the earlier time first.")
    return start, end


def _parse(text: str, now: datetime, zone: tzinfo | None, is_end: bool, after: datetime | None = None) -> datetime:
    def placed(day: date, clock: time) -> datetime:
        return datetime.combine(day, clock, clock.tzinfo or zone).astimezone(UTC)

    try:
        if ago := re.fullmatch(r"(\d{1,5}) ?([mhd])", text.strip().lower()):
            return now - timedelta(**{UNITS[ago[2]]: int(ago[1])})
        parts = re.fullmatch(r"(\d{4}-\d\d-\d\d|[a-z]+)?[ t]*(\d\d?:\S+)?", text.strip().lower())
        if not parts or not parts[0]:
            raise ValueError
        clock = time.fromisoformat(re.sub(r"^(\d):", r"0\1:", parts[2]).upper()) if parts[2] else time()
        whole_day = DAY if is_end and not parts[2] else timedelta()
        today = now.astimezone(zone).date()
        if day := _one_day(parts[1], today):
            return placed(day + whole_day, clock)
        if after:
            days = (after.astimezone(zone).date() + DAY * step for step in range(9))
            return next(at for day in days if _fits(parts[1], day) and (at := placed(day + whole_day, clock)) > after)
        days = (today - DAY * step for step in range(9))
        return next(
            placed(day + whole_day, clock) for day in days if _fits(parts[1], day) and placed(day, clock) <= now
        )
    except (ValueError, OverflowError, StopIteration):
        raise UsageError(
            f"{text!r:.60} is not a time", 'Write it like "2027-01-05 18:00", "tue 18:00", yesterday, 07:02 or 2h.'
        ) from None


def _one_day(word: str | None, today: date) -> date | None:
    if word and word[0].isdigit():
        return date.fromisoformat(word)
    return {"today": today, "yesterday": today - DAY}.get(word or "")


def _fits(weekday: str | None, day: date) -> bool:
    return weekday is None or (len(weekday) >= 3 and WEEKDAYS[day.weekday()].startswith(weekday))
