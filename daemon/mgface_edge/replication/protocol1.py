"""The forms that a door of protocol 1 can read. They never let in someone whom the full forms would refuse."""

from collections.abc import Container
from typing import Any

from mgface_edge.people.migrations import in_whole_days
from mgface_edge.people.records import PersonRecord
from mgface_edge.replication.messages import Policy

_RULES_KEYS = {"time_zone", "mask", "observe_only", "holidays", "allow"}
_ALLOW_KEYS = {"groups", "days", "hours", "on_holidays", "doors"}


def readable_policy(policy: Policy) -> Policy:
    """Without its rules if they use anything newer. Such a door then refuses everyone, but still hears all else."""
    rules = policy.model_dump()["rules"] or {}
    readable = rules.keys() <= _RULES_KEYS and all(allow.keys() <= _ALLOW_KEYS for allow in rules.get("allow", ()))
    return policy if readable else policy.replace(rules=None)


def split_record(record: PersonRecord, covered: Container[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """What such a door can read, and the rest: badges, PIN, passes, times of day, and the photos that are `covered`."""
    fields = record.to_json()
    samples = dict(enumerate(fields["portraits"]))
    unmatched = {
        place: samples.pop(place) for place, sample in list(samples.items()) if sample["photo"]["id"] in covered
    }
    readable = fields | {"person": in_whole_days(record.person).details(), "portraits": list(samples.values())}
    return readable, {"person": fields["person"], "samples": list(unmatched.items())}


def join_record(readable: dict[str, Any], rest: dict[str, Any] | None) -> PersonRecord:
    """An owner of protocol 1 sends no `rest`."""
    if not rest:
        return PersonRecord.from_json(readable)
    samples = list(readable["portraits"])
    for place, sample in rest["samples"]:
        samples.insert(place, sample)
    return PersonRecord.from_json(readable | {"person": rest["person"], "portraits": samples})
