"""Who gains and who loses access when the rules change."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta, tzinfo

from mgface_edge.access.policy import AccessPolicy, group_key
from mgface_edge.access.settings import RulesSettings, minutes_of
from mgface_edge.clock import Moment
from mgface_edge.people.person import Person, start_of


@dataclass(frozen=True)
class AccessChange:
    """People who would get in at these doors at times when they now don't (`gains`), or the other way round."""

    doors: tuple[str, ...]
    gains: list[Person]
    loses: list[Person]


def access_changes(
    before: AccessPolicy, after: AccessPolicy, people: list[Person], doors: list[str]
) -> list[AccessChange]:
    """Over the coming year. People and doors that the rules can't tell apart are worked out once."""
    every_rule = [rule for own in (before.own, after.own) for rule in (*own.allow, *own.limit)]
    named = {group_key(group) for rule in every_rule for group in rule.groups or ()}
    alike_people: dict[frozenset[str], list[Person]] = {}
    for person in people:
        alike_people.setdefault(frozenset(named.intersection(map(group_key, person.groups))), []).append(person)
    alike_doors: dict[tuple[bool, ...], list[str]] = {}
    for door in doors:
        alike_doors.setdefault(tuple(door in (rule.doors or ()) for rule in every_rule), []).append(door)
    days = _sample_days(before.rules, after.rules)
    same_holidays = all(before.rules.is_holiday(day) == after.rules.is_holiday(day) for day in days)
    effects: dict[object, tuple[bool, bool]] = {}
    changes = []
    for names in alike_doors.values():
        change = AccessChange(tuple(names), [], [])
        old, new = replace(before, door=names[0]), replace(after, door=names[0])
        for groups, members in alike_people.items():
            anyone = Person("", "", groups)
            terms = old.terms_for(anyone), new.terms_for(anyone)
            if same_holidays and terms[0] == terms[1]:
                continue
            if terms not in effects:
                hours = {rule.hours for own in terms for rules in own for rule in rules}
                moments = _boundaries(days, hours, after.rules.zone)
                pairs = {(_ways_in(old, anyone, moment), _ways_in(new, anyone, moment)) for moment in moments}
                effects[terms] = any(not _covers(*pair) for pair in pairs), any(not _covers(b, a) for a, b in pairs)
            gains, loses = effects[terms]
            change.gains.extend(members * gains)
            change.loses.extend(members * loses)
        changes += [change] * bool(change.gains or change.loses)
    return changes


def _sample_days(before: RulesSettings, after: RulesSettings) -> list[date]:
    """One day of each kind in the coming year."""
    kinds: dict[tuple[int, ...], date] = {}
    for day in (date.today() + timedelta(days=ahead) for ahead in range(366)):
        holidays = (own.is_holiday(day - timedelta(days=ago)) for own in (before, after) for ago in (0, 1))
        kinds.setdefault((day.weekday(), *holidays), day)
    return list(kinds.values())


def _boundaries(days: Iterable[date], hours: Iterable[str], zone: tzinfo | None) -> Iterator[Moment]:
    """Each time on these days at which some of these hours start or end."""
    minutes = {0, *(minute % (24 * 60) for text in hours for minute in minutes_of(text))}
    for day in days:
        for minute in minutes:
            time = start_of(datetime.combine(day, datetime.min.time()) + timedelta(minutes=minute), zone)
            yield Moment(time, time, True)


def _ways_in(policy: AccessPolicy, person: Person, moment: Moment) -> frozenset[frozenset[str]]:
    verdict = policy.check(person, moment)
    return frozenset() if verdict.refusals else verdict.combinations


def _covers(ways: frozenset[frozenset[str]], others: frozenset[frozenset[str]]) -> bool:
    """Whether all that opens under `others` opens under `ways` too."""
    return all(any(way <= other for way in ways) for other in others)
