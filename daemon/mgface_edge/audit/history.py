"""How people's attempts to get in went, worked out from the log when someone asks. Nothing here is stored."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from mgface_edge.audit.entries import Entry, Query, find, log_path, open_log

RECENT_ATTEMPTS = 100
RECENT_ENTRIES = 10_000
"""Of the whole log, searched for those who often need a second try."""
SECOND_TRY_SECONDS = 20
OFTEN_COUNT, OFTEN_SHARE = 3, 0.25

# Grants by face that came straight after a face that was refused without a name, at the same door.
_SECOND_TRIES = f"""
SELECT person_id, (
    SELECT person_id IS NULL AND coalesce(instr(json_extract(details, '$.credentials'), 'face'), 1)
        AND grant.time_ms - time_ms BETWEEN 0 AND {SECOND_TRY_SECONDS * 1000}
    FROM entries WHERE door = grant.door AND id < grant.id AND +kind = 'decision' ORDER BY id DESC LIMIT 1
) FROM entries AS grant
WHERE +reason = 'granted' AND coalesce(instr(json_extract(details, '$.credentials'), 'face'), 1) AND
"""


@dataclass(frozen=True)
class History:
    person_id: str
    name: str | None = None
    let_in: int = 0
    not_opened: int = 0
    second_tries: int = 0
    refusals: dict[str, int] = field(default_factory=dict)
    """By reason, commonest first. A face that was not recognised is nobody's."""
    rows: list[dict] = field(default_factory=list)


def history_of(home: Path, person_id: str) -> tuple[History, list[Entry]]:
    """Over their last attempts, which are given too, newest first."""
    entries = find(home, Query(person_ids=(person_id,), limit=RECENT_ATTEMPTS))
    attempts = [entry for entry in entries if entry.outcome][::-1]
    outcomes = Counter(entry.outcome for entry in attempts)
    refusals = Counter(entry.reason for entry in attempts if entry.outcome == "refused")
    tries = _tries(home, "id IN (SELECT value FROM json_each(?))", json.dumps([entry.number for entry in attempts]))
    let_in, not_opened, again = outcomes["let_in"], outcomes["not_opened"], sum(tries[person_id])
    return History(person_id, None, let_in, not_opened, again, dict(refusals.most_common())), attempts


def often_twice(home: Path) -> list[History]:
    """Worst first."""
    tries = _tries(home, "id > (SELECT max(id) FROM entries) - ?", RECENT_ENTRIES)
    everyone = (History(person_id, let_in=len(own), second_tries=sum(own)) for person_id, own in tries.items())
    often = (one for one in everyone if one.second_tries >= max(OFTEN_COUNT, OFTEN_SHARE * one.let_in))
    return sorted(often, key=lambda one: (-one.second_tries / one.let_in, -one.second_tries))


def _tries(home: Path, condition: str, value: object) -> dict[str, list[bool]]:
    """For each person's grants, whether it was a second try."""
    tries = defaultdict(list)
    if log_path(home).exists():
        with open_log(home) as database:
            for person_id, second in database.execute(_SECOND_TRIES + condition, [value]):
                tries[person_id].append(bool(second))
    return tries
