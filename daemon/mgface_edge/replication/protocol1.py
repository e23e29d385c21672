"""The forms that a door of protocol 1 can read. They never let in someone whom the full forms would refuse."""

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


def readable_record(record: PersonRecord) -> dict[str, Any]:
    """Without badges, PIN and passes, and valid only on the days that are valid whole."""
    return record.to_json() | {"person": in_whole_days(record.person).details()}
