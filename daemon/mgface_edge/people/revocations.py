"""Revocations: a set that only grows, so two histories merge by union and the stricter wins.

Each edit that narrows someone's access adds an entry. An edit that widens it adds `lifted` entries for those that the
admin could see. An entry from another history has not been lifted, so it still holds when it arrives.
"""

import hashlib
import secrets
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC
from typing import Any, Literal

from mgface_edge.people.person import Person, end_of, read_validity, start_of
from mgface_edge.people.records import PersonRecord

RevocationKind = Literal[
    "erased", "suspended", "valid_from", "valid_until", "group", "badge", "pin", "pass", "photo", "lifted"
]


@dataclass(frozen=True)
class Revocation:
    id: str
    person_id: str
    kind: RevocationKind
    value: str | None = field(default=None, repr=False)
    """The date, group, badge or PIN hash; or the id of the pass, the photo or the entry that is lifted."""

    @staticmethod
    def new(person_id: str, kind: RevocationKind, value: str | None = None) -> "Revocation":
        return Revocation(secrets.token_hex(8), person_id, kind, value)

    @staticmethod
    def implied(person_id: str, kind: RevocationKind, value: str | None = None) -> "Revocation":
        """One that has the same id in every history: an erasure, or a limit from before entries were kept."""
        return Revocation(
            hashlib.sha256(f"{person_id} {kind} {value}".encode()).hexdigest()[:16], person_id, kind, value
        )

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "Revocation":
        return Revocation(**fields)

    def apply(self, person: Person) -> Person:
        """Never widens their access."""
        match self.kind, self.value:
            case "suspended", _:
                return replace(person, suspended=True)
            case "valid_from", str(text):
                starts = filter(None, (person.valid_from, read_validity(text)))
                return replace(person, valid_from=max(starts, key=lambda when: start_of(when, UTC)))
            case "valid_until", str(text):
                ends = filter(None, (person.valid_until, read_validity(text)))
                return replace(person, valid_until=min(ends, key=lambda when: end_of(when, UTC)))
            case "group", group:
                return replace(person, groups=person.groups - {group})
            case "badge", badge:
                return replace(person, badges=tuple(one for one in person.badges if one != badge))
            case "pin", pin_hash if pin_hash == person.pin_hash:
                return replace(person, pin_hash=None)
            case "pass", pass_id:
                return replace(person, passes=tuple(one for one in person.passes if one.id != pass_id))
        return person


def in_force(entries: Iterable[Revocation]) -> list[Revocation]:
    entries = list(entries)
    lifted = {entry.value for entry in entries if entry.kind == "lifted"}
    return [entry for entry in entries if entry.kind != "lifted" and entry.id not in lifted]


def restrict(person: Person, entries: Iterable[Revocation]) -> Person:
    for entry in in_force(entries):
        person = entry.apply(person)
    return person


def enforce(record: PersonRecord, entries: Collection[Revocation]) -> PersonRecord:
    """`entries` are that person's."""
    removed = {entry.value for entry in entries if entry.kind == "photo"}
    samples = tuple(sample for sample in record.samples if sample.photo.id not in removed)
    return replace(record, person=restrict(record.person, entries), samples=samples)


def entries_for_edit(before: Person, fields: dict[str, Any], known: Iterable[Revocation] = ()) -> list[Revocation]:
    """A limit that the edit names gets an entry even if it is unchanged, since another history may have lifted it."""
    after = replace(before, **fields)
    entries = [(kind, value) for kind, value in _limits(after) if kind in fields]
    entries += sorted(_grants(before) - _grants(after))
    entries += [("lifted", entry.id) for entry in in_force(known) if entry.apply(after) != after]
    return [Revocation.new(before.id, kind, value) for kind, value in entries]


def implied_entries(person: Person) -> list[Revocation]:
    """For a record from gallery format 2 or older, which kept no entries."""
    return [Revocation.implied(person.id, kind, value) for kind, value in _limits(person)]


def _limits(person: Person) -> list[tuple[RevocationKind, str | None]]:
    limits: list[tuple[RevocationKind, str | None]] = [("suspended", None)] if person.suspended else []
    if person.valid_from:
        limits.append(("valid_from", person.valid_from.isoformat()))
    if person.valid_until:
        limits.append(("valid_until", person.valid_until.isoformat()))
    return limits


def _grants(person: Person) -> set[tuple[RevocationKind, str]]:
    held: dict[RevocationKind, Iterable[str]] = {
        "group": person.groups,
        "badge": person.badges,
        "pin": filter(None, [person.pin_hash]),
        "pass": (one.id for one in person.passes),
    }
    return {(kind, value) for kind, values in held.items() for value in values}
