"""Erasing people whose validity ended long ago.

The grace is counted in the daemon's running time, from when it first saw that they had expired. So neither a mistyped
year nor a clock that is ahead can shorten it.
"""

import math
from datetime import datetime, timedelta, tzinfo

from mgface_edge.people.person import Person, end_of
from mgface_edge.people.writer import Writer

DAY_SECONDS = 86400


def has_expired(person: Person, now: datetime, zone: tzinfo | None) -> bool:
    return person.valid_until is not None and end_of(person.valid_until, zone) <= now


def days_left(seconds_expired: float, grace_days: int) -> int:
    return max(0, math.ceil(grace_days - seconds_expired / DAY_SECONDS))


def purge(
    gallery: Writer, candidates: list[str], now: datetime, zone: tzinfo | None, grace_days: int, ran_seconds: float
) -> list[str]:
    """Count `ran_seconds` against those of `candidates` who have expired, and erase and return the due."""
    expired = [one for one in map(gallery.intact_person, candidates) if one and has_expired(one, now, zone)]
    gallery.count_expiry([person.id for person in expired], ran_seconds)
    seconds, long_ago = gallery.seconds_expired(), now - timedelta(days=grace_days)
    due = [one.id for one in expired if not days_left(seconds[one.id], grace_days) and has_expired(one, long_ago, zone)]
    for person_id in due:
        gallery.erase(person_id)
    return due
