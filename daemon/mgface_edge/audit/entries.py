"""The audit log's file, and writing to it. It is apart from the gallery, so damage to it loses nobody."""

import getpass
import json
import logging
import os
import sqlite3
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from mgface_edge.errors import UserError
from mgface_edge.events import OPENED
from mgface_edge.files import write_private
from mgface_edge.home import make_home
from mgface_edge.people.person import printable
from mgface_edge.people.wal import is_frozen

Kind = Literal["decision", "admin", "alarm", "lock"]
Outcome = Literal["let_in", "not_opened", "refused"]

_FEW_PEOPLE = 20
SCHEMA_VERSION = 2
SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT, time_ms INTEGER NOT NULL, kind TEXT NOT NULL, reason TEXT NOT NULL,
    door TEXT, person_id TEXT, actor TEXT, details TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS by_time ON entries (time_ms);
CREATE INDEX IF NOT EXISTS by_person ON entries (person_id, time_ms) WHERE person_id IS NOT NULL;
CREATE TABLE IF NOT EXISTS identity AS SELECT lower(hex(randomblob(8))) AS log_id;
CREATE TABLE IF NOT EXISTS merged (door TEXT, log_id TEXT, number INTEGER NOT NULL, PRIMARY KEY (door, log_id));
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""
# Entry.outcome, in SQL.
_OPENED = (
    "json_extract(details, '$.unlock') = 'sent' "
    f"AND coalesce(json_extract(details, '$.lock'), '{OPENED[0]}') IN {OPENED}"
)
OUTCOMES: dict[str, str] = {
    "let_in": f"{_OPENED} AND reason != 'test_unlock'",
    "not_opened": f"NOT ({_OPENED})",
    "refused": "kind = 'decision' AND reason != 'granted'",
}
# They only speed up searches, so a file with or without them has the same version.
INDEXES = f"""
CREATE INDEX IF NOT EXISTS by_reason ON entries (reason) WHERE reason != 'granted';
CREATE INDEX IF NOT EXISTS by_kind ON entries (kind) WHERE reason != 'granted';
CREATE INDEX IF NOT EXISTS by_door ON entries (door);
CREATE INDEX IF NOT EXISTS not_opened ON entries (id) WHERE {OUTCOMES["not_opened"]};
"""


@dataclass(frozen=True)
class Entry:
    """`reason` is a stable code: a decision's reason, an admin's action, an alarm, or what the lock did."""

    kind: Kind
    reason: str
    time: datetime = field(default_factory=lambda: datetime.now(UTC))
    door: str | None = None
    person_id: str | None = None
    actor: str | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    number: int = 0
    """Its place in the log, once it is written."""

    @property
    def outcome(self) -> Outcome | None:
        """What came of an attempt to get in. A grant whose unlock or lock failed is `not_opened`."""
        if unlock := self.details.get("unlock"):
            if unlock != "sent" or self.details.get("lock") not in (None, *OPENED):
                return "not_opened"
            return None if self.reason == "test_unlock" else "let_in"
        return "refused" if self.kind == "decision" and self.reason != "granted" else None


@dataclass(frozen=True)
class Query:
    """Every filter that is set must hold. `limit` keeps the entries that were written last."""

    since: datetime | None = None
    until: datetime | None = None
    person_ids: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    outcome: Outcome | None = None
    after_number: int = 0
    limit: int | None = None
    doors: tuple[str, ...] = ()
    before_number: int | None = None


def log_path(home: Path) -> Path:
    return home / "log.db"


@contextmanager
def open_log(home: Path) -> Iterator[sqlite3.Connection]:
    """One transaction. Nothing stays open, so a log that is mended or moved away works again at once."""
    path = log_path(home)
    try:
        make_home(home)
        if not path.exists():
            write_private(path, b"", replace=False)
        address = f"{path.absolute().as_uri()}?immutable={is_frozen(path):d}"
        with closing(sqlite3.connect(address, uri=True, timeout=4)) as database:
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > SCHEMA_VERSION:
                raise UserError(f"The log {path} was written by a newer mgface-edge", "Upgrade, or move the file away.")
            if version < SCHEMA_VERSION:
                database.executescript(SCHEMA + INDEXES)
            database.execute("PRAGMA secure_delete = ON")
            with database:
                yield database
    except (sqlite3.Error, OSError, ValueError) as error:
        raise UserError(
            f"The log {path} can't be used ({error})",
            "Check free space and permissions. If it is damaged, move it away: a new one is started.",
        ) from error


def append(home: Path, entries: Iterable[Entry]) -> None:
    with open_log(home) as database:
        insert(database, entries)


def insert(database: sqlite3.Connection, entries: Iterable[Entry]) -> None:
    rows = (
        (
            _ms(e.time),
            e.kind,
            e.reason,
            e.door,
            e.person_id,
            e.actor,
            json.dumps(e.details, separators=(",", ":"), default=str),
        )
        for e in entries
    )
    database.executemany("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", rows)


def record_admin(
    home: Path, action: str, person_id: str | Iterable[str] | None = None, actor: str | None = None, **details: Any
) -> None:
    """Logs what an admin did, an entry for each person. Pass no names. A broken log only gives a warning."""
    actor = printable(actor or current_user())
    people = [person_id] if person_id is None or isinstance(person_id, str) else person_id
    door = details.get("door")
    try:
        append(
            home, (Entry("admin", action, door=door, person_id=each, actor=actor, details=details) for each in people)
        )
    except UserError as error:
        logging.getLogger(__name__).warning("This action is not in the log. %s", error)


def current_user() -> str:
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return f"uid {os.getuid()}"


def find(home: Path, query: Query) -> Generator[Entry, None, None]:
    """In the order they were written, which is the true order even when the clock has stepped."""
    if log_path(home).exists():
        with open_log(home) as database:
            conditions, values = _where(database, query)
            matching = f"SELECT id FROM entries WHERE {conditions} ORDER BY id DESC LIMIT {query.limit}"
            wanted = f"id IN ({matching})" if query.limit else conditions
            rows = database.execute(f"SELECT * FROM entries WHERE {wanted} ORDER BY id", values)
            yield from map(from_row, rows)


def count(home: Path, query: Query) -> int:
    if not log_path(home).exists():
        return 0
    with open_log(home) as database:
        conditions, values = _where(database, query)
        return database.execute(f"SELECT count(*) FROM entries WHERE {conditions}", values).fetchone()[0]


def distinct(home: Path, column: Literal["door", "reason"]) -> list[str]:
    """Steps through the column's index from one value to the next. `granted` is not in it."""
    if not log_path(home).exists():
        return []
    indexed = "AND reason != 'granted'" if column == "reason" else ""
    found = [""]
    with open_log(home) as database:
        following = f"SELECT min({column}) FROM entries WHERE {column} > ? {indexed}"
        while value := database.execute(following, found[-1:]).fetchone()[0]:
            found.append(value)
    return found[1:]


def _where(database: sqlite3.Connection, query: Query) -> tuple[str, list[Any]]:
    """SQLite has no statistics here, so the narrowest filter is chosen for it: a unary + hides the others' indexes."""
    first, last = query.after_number + 1, (query.before_number or 2**62) - 1
    conditions: list[str] = []
    values: list[Any] = []
    if query.since or query.until:
        span = [_ms(query.since) if query.since else -(2**62), _ms(query.until) - 1 if query.until else 2**62]
        conditions, values = ["+time_ms BETWEEN ? AND ?"], span.copy()
        first, last = _narrowed(database, span, first, last)

    rare_reasons = bool(query.reasons) and "granted" not in query.reasons
    rare_kinds = bool(query.kinds) and "decision" not in query.kinds
    narrow = {
        "person_id": 0 < len(query.person_ids) <= _FEW_PEOPLE,
        "": query.outcome == "not_opened",
        "reason": rare_reasons,
        "kind": rare_kinds or query.outcome == "refused",
        "door": len(query.doors) == 1,
    }
    indexed = next((column for column, is_narrow in narrow.items() if is_narrow), None)
    filters = {"person_id": query.person_ids, "reason": query.reasons, "kind": query.kinds, "door": query.doors}
    for column, wanted in filters.items():
        if wanted:
            conditions.append(f"{'' if column == indexed else '+'}{column} IN (SELECT value FROM json_each(?))")
            values.append(json.dumps([printable(text) for text in wanted]))
            if len(wanted) == 1:  # only an equality lets the index give the order
                conditions[-1], values[-1] = conditions[-1].split()[0] + " = ?", printable(wanted[0])
    if rare_reasons or rare_kinds:
        conditions.append("reason != 'granted'")
    if query.outcome:
        conditions.append(("+" if query.outcome == "refused" and indexed != "kind" else "") + OUTCOMES[query.outcome])
    conditions.append(f"{'+' if indexed == 'person_id' else ''}id BETWEEN {first:d} AND {last:d}")
    return " AND ".join(conditions), values


def _narrowed(database: sqlite3.Connection, span: list[int], first: int, last: int) -> tuple[int, int]:
    """The entry numbers between which a span of time lies: nearly those of its two ends, unless the clock stepped."""
    within = "FROM entries WHERE time_ms BETWEEN ? AND ?"
    ends = f"SELECT (SELECT id {within} ORDER BY time_ms LIMIT 1), (SELECT id {within} ORDER BY time_ms DESC LIMIT 1)"
    low, high = database.execute(ends, span * 2).fetchone()
    strays = database.execute(f"SELECT min(id), max(id) {within} AND +id NOT BETWEEN ? AND ?", [*span, low, high])
    numbers = [number for number in (low, high, *strays.fetchone()) if number] or [0]
    return max(first, min(numbers)), min(last, max(numbers))


def from_row(row: tuple[Any, ...]) -> Entry:
    number, time_ms, kind, reason, door, person_id, actor, details = row
    time = datetime.fromtimestamp(time_ms / 1000, UTC)
    return Entry(kind, reason, time, door, person_id, actor, json.loads(details), number)


def _ms(time: datetime) -> int:
    return round(time.timestamp() * 1000)
