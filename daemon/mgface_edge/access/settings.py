"""The `[rules]` section of the config."""

import functools
import re
from datetime import date, datetime, tzinfo
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from mgface_edge.credentials import CredentialKind
from mgface_edge.section import Section

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DAYS: tuple[Day, ...] = get_args(Day)
MINUTES_A_DAY = 24 * 60


def minutes_of(hours: str) -> tuple[int, int]:
    """ "22:00-06:00" as minutes from midnight of the day it starts: (1320, 1800)."""
    found = re.fullmatch(r"\s*(\d\d?):([0-5]\d)\s*[-\N{EN DASH}]\s*(\d\d?):([0-5]\d)\s*", hours)
    if found:
        start, end = int(found[1]) * 60 + int(found[2]), int(found[3]) * 60 + int(found[4])
        if start < MINUTES_A_DAY and end <= MINUTES_A_DAY and start != end:
            return start, end if end > start else end + MINUTES_A_DAY
    raise ValueError('write two different 24-hour times, such as "07:00-19:00" or "22:00-06:00"')


def _checked_hours(hours: str) -> str:
    minutes_of(hours)
    return hours


def _short_day(day: object) -> object:
    names = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
    short = {spelling: name[:3] for name in names for spelling in (name, name[:3])}
    return short.get(day.strip().lower(), day) if isinstance(day, str) else day


def _yearly(day: str) -> str:
    try:
        return date.fromisoformat(f"2028-{day}").strftime("%m-%d")  # a leap year
    except ValueError:
        raise ValueError('write the month and then the day, such as "12-25"') from None


def _combination(text: str) -> str:
    kinds = {kind.strip() for kind in text.lower().split("+")}
    if not kinds <= set(get_args(CredentialKind)):
        raise ValueError('write face, badge, pin or pass, or join several with +, such as "face+badge"')
    return "+".join(kind for kind in get_args(CredentialKind) if kind in kinds)


@functools.cache
def public_holidays(calendar: str, year: int) -> frozenset[date]:
    """`calendar` is a country's ISO code, with its subdivision if any: "FR", "DE-BY"."""
    import holidays

    country, _, subdivision = calendar.partition("-")
    return frozenset(holidays.country_holidays(country, subdiv=subdivision or None, years=year))


def _known_calendar(calendar: str) -> str:
    try:
        if not re.fullmatch(r"[A-Z]{2}(-[\w ]+)?", calendar := calendar.strip().upper()):
            raise NotImplementedError
        public_holidays(calendar, date.today().year)
    except NotImplementedError:
        raise ValueError('write a country\'s ISO code, with its region if any, such as "FR" or "DE-BY"') from None
    return calendar


def _written_date(day: object) -> object:
    if isinstance(day, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", day):
        return date.fromisoformat(day)
    if not isinstance(day, date) or isinstance(day, datetime):
        raise ValueError("write a date such as 2027-12-25")
    return day


class Allow(Section):
    """Lets some people in at some times."""

    groups: tuple[Annotated[str, Field(min_length=1, max_length=100)], ...] | None = Field(
        None, min_length=1, max_length=100, description="Whom it lets in. Unset: everyone enrolled."
    )
    days: tuple[Annotated[Day, BeforeValidator(_short_day)], ...] = Field(
        DAYS, min_length=1, max_length=7, description="The days on which its hours start."
    )
    hours: Annotated[str, AfterValidator(_checked_hours)] = Field(
        "00:00-24:00", max_length=20, description='Local time, the end not included. "22:00-06:00" runs overnight.'
    )
    on_holidays: bool = Field(False, description="Whether it also holds on the site's holidays.")
    doors: tuple[Annotated[str, Field(min_length=1, max_length=32)], ...] | None = Field(
        None, min_length=1, max_length=1000, description="The doors at which it holds. Unset: every door."
    )
    credentials: tuple[Annotated[str, AfterValidator(_combination)], ...] | None = Field(
        None,
        min_length=1,
        max_length=15,
        description='What must be shown: any one entry, such as "face+badge". Unset: a face, a badge or a pass.',
    )


class Limit(Allow):
    """Keeps some groups to its doors and hours, and changes nothing for anyone else."""

    groups: tuple[Annotated[str, Field(min_length=1, max_length=100)], ...] = Field(
        min_length=1, max_length=100, description="Whom it limits."
    )
    doors: tuple[Annotated[str, Field(min_length=1, max_length=32)], ...] | None = Field(
        None, min_length=1, max_length=1000, description="The only doors that they may use. Unset: every door."
    )


class RulesSettings(Section):
    time_zone: str | None = Field(
        None, max_length=64, description="The site's time zone, such as \"Europe/Paris\". Unset: the system's."
    )
    mask: Literal["allowed", "required", "forbidden"] = Field("allowed", description="The site's mask policy.")
    observe_only: bool = Field(False, description="Decide and log, but never unlock: for the first week.")
    holidays: tuple[Annotated[date, BeforeValidator(_written_date)], ...] = Field(
        (), max_length=1000, description="Dates on which only the rules with `on_holidays` hold."
    )
    yearly_holidays: tuple[Annotated[str, AfterValidator(_yearly)], ...] = Field(
        (), max_length=366, description='Holidays that come every year, as month and day: "12-25".'
    )
    holiday_calendars: tuple[Annotated[str, AfterValidator(_known_calendar)], ...] = Field(
        (), max_length=10, description='Countries or regions whose public holidays count too: "FR", "DE-BY".'
    )
    allow: tuple[Allow, ...] = Field(
        (), max_length=200, description="Who may enter when. With none, everyone enrolled may, at any time."
    )
    limit: tuple[Limit, ...] = Field(
        (), max_length=200, description="Someone in a limited group also needs one of their limits to hold."
    )

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        try:
            return name if name is None else ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError("name a zone from `timedatectl list-timezones`, such as Europe/Paris") from None

    @property
    def zone(self) -> tzinfo | None:
        """For `datetime.astimezone`, where None is the system's zone."""
        return ZoneInfo(self.time_zone) if self.time_zone else None

    @property
    def has_holidays(self) -> bool:
        return bool(self.holidays or self.yearly_holidays or self.holiday_calendars)

    def is_holiday(self, day: date) -> bool:
        return (
            day in self.holidays
            or f"{day:%m-%d}" in self.yearly_holidays
            or any(day in public_holidays(calendar, day.year) for calendar in self.holiday_calendars)
        )
