"""Copies a door's log into the owner's, each entry once. The owner stores how far it got with the entries."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from mgface_edge.audit.entries import Entry, from_row, insert, log_path, open_log

EXCERPT_ENTRIES = 500


@dataclass(frozen=True)
class Mark:
    """The last entry taken from one log file. A log that is moved away and starts again has another id."""

    log_id: str
    number: int


@dataclass(frozen=True)
class Excerpt:
    after: Mark
    entries: tuple[Entry, ...]


def last_written(home: Path) -> list[int]:
    """Changes when the log does. Opening the log to see would itself write to the SD card."""
    times = []
    for suffix in ("", "-wal"):
        with suppress(OSError):
            times.append(Path(f"{log_path(home)}{suffix}").stat().st_mtime_ns)
    return times


def excerpt(home: Path, taken: Mark | None) -> Excerpt:
    """What follows `taken`. Without a mark from this log it has no entries, and only asks for one."""
    with open_log(home) as database:
        log_id, newest = database.execute(
            "SELECT log_id, (SELECT coalesce(max(seq), 0) FROM sqlite_sequence) FROM identity"
        ).fetchone()
        if taken is None or taken.log_id != log_id:
            return Excerpt(Mark(log_id, 0), ())
        if taken.number > newest:  # restored from a backup: new entries must not reuse the numbers that were taken
            database.execute("DELETE FROM sqlite_sequence")
            database.execute("INSERT INTO sqlite_sequence VALUES ('entries', ?)", (taken.number,))
        rows = database.execute(
            "SELECT * FROM entries WHERE id > ? ORDER BY id LIMIT ?", (taken.number, EXCERPT_ENTRIES)
        )
        return Excerpt(taken, tuple(map(from_row, rows)))


def merge(home: Path, door: str, offered: Excerpt) -> Mark:
    """Take what is new, unless that would leave a gap. Whatever an entry says, it is filed under `door`."""
    if offered.after.number and not offered.entries:
        return offered.after
    origin = (door, offered.after.log_id)
    with open_log(home) as database:
        (taken,) = database.execute(
            "SELECT coalesce(max(number), 0) FROM merged WHERE door = ? AND log_id = ?", origin
        ).fetchone()
        new = [replace(entry, door=door) for entry in offered.entries if entry.number > taken]
        if new and offered.after.number <= taken:
            taken = new[-1].number
            insert(database, new)
            database.execute("INSERT OR REPLACE INTO merged VALUES (?, ?, ?)", (*origin, taken))
    return Mark(offered.after.log_id, taken)
