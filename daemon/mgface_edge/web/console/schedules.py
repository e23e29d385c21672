"""Rules as weekly grids. Those that differ only in their days and hours are one schedule."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from mgface_edge.access.policy import DEFAULT_CREDENTIALS, AccessPolicy
from mgface_edge.access.settings import DAYS, MINUTES_A_DAY, Allow, Limit, RulesSettings, minutes_of
from mgface_edge.clock import Moment
from mgface_edge.errors import UserError
from mgface_edge.people.person import Person

Kind = Literal["allow", "limit"]
KINDS: tuple[Kind, ...] = ("allow", "limit")
_SPAN = re.compile(r"\s*(\d\d?)(?:[:.](\d\d))?\s*[-\N{EN DASH}]\s*(\d\d?)(?:[:.](\d\d))?\s*", re.ASCII)
_A_MONDAY = datetime(2024, 1, 1, tzinfo=UTC)


class Bar(NamedTuple):
    """A stretch of one day, in minutes from its midnight."""

    start: int
    end: int
    credentials: tuple[str, ...] | None = None

    @property
    def hours(self) -> str:
        return "-".join(f"{minute // 60:02}:{minute % 60:02}" for minute in (self.start, self.end))


@dataclass(frozen=True)
class Schedule:
    kind: Kind
    groups: tuple[str, ...] | None = None
    doors: tuple[str, ...] | None = None
    credentials: tuple[str, ...] | None = None
    on_holidays: bool = False
    week: tuple[tuple[str, ...], ...] = ((),) * len(DAYS)
    """The hours that start on each day, from Monday."""

    @property
    def id(self) -> str:
        """It changes with any edit, so a page that is out of date can't undo one."""
        return hashlib.sha256(repr(self).encode()).hexdigest()[:12]

    def rules(self) -> list[Allow]:
        shared = {name: getattr(self, name) for name in ("groups", "doors", "credentials", "on_holidays")}
        make = Allow if self.kind == "allow" else Limit
        spans = sorted({span for day in self.week for span in day})
        days = {span: tuple(day for day, own in zip(DAYS, self.week, strict=True) if span in own) for span in spans}
        return [make(days=days[span], hours=span, **shared) for span in spans]

    def bars(self) -> list[list[Bar]]:
        """Each day's, with what runs on from the night before."""
        minutes = [[minutes_of(span) for span in day] for day in self.week]
        return [
            [Bar(start, min(end, MINUTES_A_DAY), self.credentials) for start, end in minutes[day]]
            + [Bar(0, end - MINUTES_A_DAY, self.credentials) for _, end in minutes[day - 1] if end > MINUTES_A_DAY]
            for day in range(len(DAYS))
        ]


def schedules_in(rules: RulesSettings) -> list[Schedule]:
    found: dict[Schedule, list[Allow]] = {}
    for kind in KINDS:
        for rule in getattr(rules, kind):
            found.setdefault(Schedule(kind, rule.groups, rule.doors, rule.credentials, rule.on_holidays), []).append(
                rule
            )
    return [
        replace(empty, week=tuple(tuple(sorted({one.hours for one in own if day in one.days})) for day in DAYS))
        for empty, own in found.items()
    ]


def as_rules(schedules: Iterable[Schedule]) -> Mapping[str, list[Allow]]:
    lists: dict[str, list[Allow]] = {kind: [] for kind in KINDS}
    for schedule in schedules:
        lists[schedule.kind] += schedule.rules()
    return lists


def parse_day(text: str, day: str) -> tuple[str, ...]:
    """Reads "8-12, 13:30-17" as ("08:00-12:00", "13:30-17:00")."""
    spans = set()
    for piece in filter(str.strip, re.split("[,;]", text)):
        found = _SPAN.fullmatch(piece)
        span = "{:0>2}:{}-{:0>2}:{}".format(*found.groups("00")) if found else ""
        try:
            start, end = minutes_of(span)
        except ValueError:
            raise UserError(
                f"{piece.strip()!r:.40} on {day.capitalize()} is not a start and an end",
                "Write it on the 24-hour clock, such as 08:00-17:30, or 22:00-06:00 for a night.",
            ) from None
        if found and end > MINUTES_A_DAY and start <= 12 * 60 and len(found[3]) == 1:  # "9-5" is not 20 hours
            raise UserError(
                f"{piece.strip()!r} on {day.capitalize()} would run through the night",
                f"Write the end on the 24-hour clock, or write {span} if you mean that.",
            )
        spans.add(span)
    return tuple(sorted(spans))


def week_of(rules: RulesSettings, groups: Iterable[str], door: str) -> list[list[Bar]]:
    """When someone in these groups gets in at this door, in a week with no holiday. The door's own policy says."""
    policy = AccessPolicy(door, RulesSettings(time_zone="UTC", allow=rules.allow, limit=rules.limit))
    person = Person("", "", frozenset(groups))
    edges = {minute % MINUTES_A_DAY for rule in (*rules.allow, *rules.limit) for minute in minutes_of(rule.hours)}
    stretches = list(pairwise(sorted({0, *edges, MINUTES_A_DAY})))

    def opens_with(day: int, minute: int) -> frozenset[frozenset[str]] | None:
        time = _A_MONDAY + timedelta(days=day, minutes=minute)
        verdict = policy.check(person, Moment(time, time, True))
        return None if verdict.refusals else verdict.combinations

    def bars(day: int) -> Iterable[Bar]:
        for needed, run in groupby(stretches, lambda stretch: opens_with(day, stretch[0])):
            if needed:
                starts, ends = zip(*run, strict=True)
                named = tuple(sorted("+".join(sorted(one)) for one in needed))
                yield Bar(starts[0], ends[-1], None if needed == DEFAULT_CREDENTIALS else named)

    return [list(bars(day)) for day in range(len(DAYS))]
