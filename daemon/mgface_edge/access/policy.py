"""Whether someone recognised may come in now."""

import unicodedata
from datetime import datetime, timedelta

from mgface_edge.access.settings import DAYS, MINUTES_A_DAY, Allow, RulesSettings, minutes_of
from mgface_edge.clock import Moment
from mgface_edge.events import Mode
from mgface_edge.people.person import Person
from mgface_edge.reasons import Reason


def permit(person: Person, masked: bool, rules: RulesSettings, mode: Mode, moment: Moment) -> Reason:
    """GRANTED (OBSERVE_ONLY while the site only observes), or the first reason against it."""
    if mode is Mode.LOCKDOWN:
        return Reason.LOCKDOWN
    if person.suspended:
        return Reason.SUSPENDED
    refusal = _check_dates(person, rules, moment) or _check_schedule(person, rules, moment)
    if refusal:
        return refusal
    if rules.mask == "required" and not masked:
        return Reason.MASK_REQUIRED
    if rules.mask == "forbidden" and masked:
        return Reason.MASK_FORBIDDEN
    return Reason.OBSERVE_ONLY if rules.observe_only else Reason.GRANTED


def _check_dates(person: Person, rules: RulesSettings, moment: Moment) -> Reason | None:
    if (person.valid_from or person.valid_until) and not moment.trusted:
        return Reason.CLOCK_WRONG
    if person.valid_until and moment.latest.astimezone(rules.zone).date() > person.valid_until:
        return Reason.EXPIRED
    if person.valid_from and moment.time.astimezone(rules.zone).date() < person.valid_from:
        return Reason.NOT_YET_VALID
    return None


def _check_schedule(person: Person, rules: RulesSettings, moment: Moment) -> Reason | None:
    groups = set(map(_folded, person.groups))
    theirs = [
        allow
        for allow in rules.allow or [Allow()]
        if allow.groups is None or not groups.isdisjoint(map(_folded, allow.groups))
    ]
    if not theirs:
        return Reason.GROUP_NOT_ALLOWED
    if any(_always(allow) and (allow.on_holidays or not rules.holidays) for allow in theirs):
        return None
    if not moment.trusted:
        return Reason.CLOCK_WRONG
    local = moment.time.astimezone(rules.zone)
    shifts = [(allow, start) for allow in theirs if (start := _shift_start(allow, local))]
    if any(allow.on_holidays or start.date() not in rules.holidays for allow, start in shifts):
        return None
    return Reason.HOLIDAY if shifts else Reason.OUTSIDE_SCHEDULE


def _folded(group: str) -> str:
    return unicodedata.normalize("NFKC", group).casefold().strip()


def _always(allow: Allow) -> bool:
    return set(allow.days) == set(DAYS) and minutes_of(allow.hours) == (0, MINUTES_A_DAY)


def _shift_start(allow: Allow, local: datetime) -> datetime | None:
    """The day on which the hours now running began. By the wall clock, so they follow daylight saving."""
    start, end = minutes_of(allow.hours)
    for days_ago in (0, 1):
        day = local - timedelta(days=days_ago)
        if (
            DAYS[day.weekday()] in allow.days
            and start <= local.hour * 60 + local.minute + days_ago * MINUTES_A_DAY < end
        ):
            return day
    return None
