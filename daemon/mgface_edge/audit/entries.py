"""The log's file: appending entries and finding them. It is apart from the gallery, so it can't harm it."""

import getpass
import json
import logging
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from mgface_edge.errors import UserError
from mgface_edge.files import write_private
from mgface_edge.home import make_home
from mgface_edge.people.person import printable

Kind = Literal["decision", "admin", "alarm", "lock"]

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


@dataclass(frozen=True)
class Query:
    """Every filter that is set must hold. `limit` keeps the entries that were written last."""

    since: datetime | None = None
    until: datetime | None = None
    person_ids: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    refused: bool = False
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
        with closing(sqlite3.connect(path, timeout=4)) as database:
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > SCHEMA_VERSION:
                raise UserError(f"The log {path} was written by a newer mgface-edge", "Upgrade, or move the file away.")
            if version < SCHEMA_VERSION:
                database.executescript(SCHEMA)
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
    """Note what an admin did, an entry for each person. Pass no names. A broken log only gives a warning."""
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


def find(home: Path, query: Query) -> Iterator[Entry]:
    """In the order they were written, which is the true order even when the clock has stepped."""
    if not log_path(home).exists():
        return
    conditions: list[str] = ["id > ?" if query.after_number else "+id > ?"]  # unary + leaves the planner its indexes
    values: list[Any] = [query.after_number]
    if query.before_number is not None:
        conditions.append("id < ?")
        values.append(query.before_number)
    for condition, time in (("time_ms >= ?", query.since), ("time_ms < ?", query.until)):
        if time is not None:
            conditions.append(condition)
            values.append(_ms(time))
    filters = {"person_id": query.person_ids, "reason": query.reasons, "kind": query.kinds, "door": query.doors}
    for column, wanted in filters.items():
        if wanted:
            conditions.append(f"{column} IN ({', '.join('?' * len(wanted))})")
            values.extend(map(printable, wanted))
    if query.refused:
        conditions.append("kind = 'decision' AND reason != 'granted'")
    matching = f"SELECT id FROM entries WHERE {' AND '.join(conditions)} ORDER BY id DESC LIMIT ?"
    with open_log(home) as database:
        rows = database.execute(
            f"SELECT * FROM entries WHERE id IN ({matching}) ORDER BY id", [*values, query.limit or -1]
        )
        yield from map(from_row, rows)


def from_row(row: tuple[Any, ...]) -> Entry:
    number, time_ms, kind, reason, door, person_id, actor, details = row
    time = datetime.fromtimestamp(time_ms / 1000, UTC)
    return Entry(kind, reason, time, door, person_id, actor, json.loads(details), number)


def _ms(time: datetime) -> int:
    return round(time.timestamp() * 1000)
