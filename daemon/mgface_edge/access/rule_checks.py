"""Warnings about rules that would lock people out in silence."""

import difflib
from collections.abc import Iterable, Iterator

from mgface_edge.access.policy import group_key
from mgface_edge.access.settings import RulesSettings
from mgface_edge.people.person import Person


def unmatched_names(rules: RulesSettings, people: Iterable[Person], doors: list[str]) -> Iterator[str]:
    every_rule = (*rules.allow, *rules.limit)
    groups = {group_key(group): group for group in {group for person in people for group in person.groups}}
    for group in dict.fromkeys(group for rule in every_rule for group in rule.groups or ()):
        if group_key(group) not in groups:
            yield f"A rule names the group {group!r}, which nobody is in.{_perhaps(group, groups.values())}"
    for door in dict.fromkeys(door for rule in every_rule for door in rule.doors or ()):
        if door not in doors:
            yield f"A rule names the door {door!r}, which is not known here.{_perhaps(door, doors)}"
    for door in doors if rules.allow else ():
        if all(rule.doors and door not in rule.doors for rule in rules.allow):
            yield f"No rule lets anyone in at the door {door!r}."


def _perhaps(name: str, known: Iterable[str]) -> str:
    by_key = {group_key(other): other for other in known}
    return "".join(f" Did you mean {by_key[key]!r}?" for key in difflib.get_close_matches(group_key(name), by_key, 1))
